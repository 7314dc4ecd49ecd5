"""Which lessons to drop, so that the ledger levels off and no quiet site is left without a model."""

from collections import Counter
from collections.abc import Sequence

from hamwise.settings import ModelSettings
from hamwise.storage.bookkeeping import DAY
from hamwise.storage.lesson import HINTS, Lesson
from hamwise.users import GLOBAL

ALWAYS_KEPT = 2000  # of each label, however old
TRIMMED_TO = 0.95  # of a cap, because each expiry costs a rebuild
FAIR_SHARE = 0.25  # of a cap; what one user holds beyond that goes before other users' corrections


def expired(lessons: Sequence[Lesson], limits: ModelSettings, now: float) -> list[Lesson]:
    """`lessons` are all of them, in the ledger's order."""
    doomed = []
    for label, cap in ("spam", limits.max_spam), ("ham", limits.max_ham):
        held = [lesson for lesson in lessons if lesson.label == label]
        oldest = now - limits.keep_days * DAY
        aged = {lesson.id for lesson in held[:-ALWAYS_KEPT] if lesson.time < oldest}
        doomed += [lesson for lesson in held if lesson.id in aged]
        held = [lesson for lesson in held if lesson.id not in aged]
        if len(held) > cap:
            doomed += _least_valued_first(held, cap)[: len(held) - max(1, int(TRIMMED_TO * cap))]
    return doomed


def _least_valued_first(held: list[Lesson], cap: int) -> list[Lesson]:
    newer: Counter[str] = Counter()
    ranked = []
    for lesson in reversed(held):
        newer[lesson.user] += 1
        is_within_share = lesson.user == GLOBAL or newer[lesson.user] <= FAIR_SHARE * cap
        ranked.append((lesson.cause not in HINTS, is_within_share, lesson.id, lesson))
    return [entry[-1] for entry in sorted(ranked)]
