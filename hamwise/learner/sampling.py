"""How many lessons that nobody asked for one user may give. After the first look, corrections have no limit."""

from collections import Counter
from collections.abc import Iterable

from hamwise.classifier.model import LABELS, Label
from hamwise.storage.bookkeeping import DAY
from hamwise.storage.lesson import HINTS, Lesson
from hamwise.storage.store import Store

MIN_SHARE = 10  # lessons of each label that any user may give, at first and each month after
MAX_FIRST_SHARE = 2000
BALANCE_FLOOR = 50  # a first look takes this many of a label, or twice the other label
SAMPLE_DAYS = 30
SAMPLES_IN_A_CAP = 3  # the cap holds this many months of hints


class Sample:
    def __init__(self, store: Store, user: str, users: int, is_first: bool, now: float) -> None:
        """`users` is how many share the model."""
        self._store, self._user, self._users, self._is_first, self._now = store, user, users, is_first, now
        self._room: dict[Label, int] = {}

    def room(self, label: Label) -> int:
        if label not in self._room:
            limits = self._store.settings.model
            share = (limits.max_spam if label == "spam" else limits.max_ham) // self._users
            if self._is_first:
                self._room[label] = min(MAX_FIRST_SHARE, max(MIN_SHARE, share))
            else:
                now = int(self._now)  # lessons from a time when the clock was wrong may lie far ahead
                given = self._store.ledger.hint_count(self._user, label, now - SAMPLE_DAYS * DAY, now + DAY)
                self._room[label] = max(MIN_SHARE, share // SAMPLES_IN_A_CAP) - given
        return self._room[label]

    def balance(self, offered: Iterable[Lesson]) -> None:
        if self._is_first:
            counts = Counter(lesson.label for lesson in offered)
            for label, other in zip(LABELS, reversed(LABELS), strict=True):
                self._room[label] = min(self.room(label), max(BALANCE_FLOOR, 2 * counts[other]))

    def takes(self, lesson: Lesson) -> bool:
        """Uses up room."""
        if self._is_first or lesson.cause in HINTS:
            if self.room(lesson.label) <= 0:
                return False
            self._room[lesson.label] -= 1
        return True
