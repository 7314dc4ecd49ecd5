"""One visit to one mailbox: from what has changed in its folders to lessons. It reads storage and writes nothing."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from hamwise.classifier.model import LABELS, Label
from hamwise.learner.meaning import FILED, NOTHING_NEW, UNFILED, UNREAD, WAITING, Event, Known, meaning
from hamwise.learner.snapshot import Change, FolderSnapshot
from hamwise.log import log
from hamwise.mailboxes.mailbox import ANSWERED, GRACE_ELAPSED, JUNK, NOT_JUNK, SEEN, Folder, Item, Mailbox, Vanished
from hamwise.message.context import ParseContext
from hamwise.message.parse import NotMail, read_saved
from hamwise.storage.bookkeeping import DAY, FORGOTTEN, FolderMark, Location, Notes, key_of
from hamwise.storage.lesson import HINTS, Lesson
from hamwise.storage.store import Store
from hamwise.training.lessons import lesson_from, skip_of
from hamwise.training.order import interleave

KEPT_CHECK_SECONDS = 6 * 3600  # between looks at a folder's read mail
MIN_SHARE = 10  # lessons of each label that any user may give, at first and each month after
MAX_FIRST_SHARE = 2000
BALANCE_FLOOR = 50  # a first look takes this many of a label, or twice the other label
SAMPLE_DAYS = 30
SAMPLES_IN_A_CAP = 3  # the cap holds this many months of routine ham

BEYOND_SAMPLE = "beyond this user's sample"


@dataclass
class SyncResult:
    lessons: list[Lesson] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    tally: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # user, folder, outcome
    unreadable: int = 0

    def add(self, other: "SyncResult") -> None:
        self.lessons += other.lessons
        self.notes.add(other.notes)
        self.tally.update(other.tally)
        self.unreadable += other.unreadable


class _ChangedMail(NamedTuple):
    """A changed message, less its body."""

    folder: Folder
    event: Event
    key: int
    lesson: Lesson  # all but the label and the cause


class MailboxSync:
    def __init__(self, store: Store, mailbox: Mailbox, users: int, now: float) -> None:
        """`users` is how many share the model."""
        self._store, self._mailbox, self._users, self._now = store, mailbox, users, now
        self._grace = store.settings.learner.grace_days * DAY
        self._key = key_of(mailbox.name)
        self._marks = store.bookkeeping.marks(self._key)  # of the folders that we have yet to meet
        self._is_first = not self._marks
        self._result = SyncResult()
        self._room: dict[Label, int] = {}
        self._snapshots: dict[Folder, FolderSnapshot] = {}
        self._unsettled: dict[Folder, list[Item]] = {}
        self._old_junk: set[Item] = set()

    @cached_property
    def _context(self) -> ParseContext:
        return self._store.parse_context()

    def run(self, is_thorough: bool) -> SyncResult:
        """A thorough visit doesn't wait for a folder's turn to look at its read mail."""
        marks = {}
        for folder in self._mailbox.folders():
            if folder.role == "ignored":
                self._count(folder, "never learned from", 0)
            elif mark := self._list(folder, is_thorough):
                marks[folder] = mark
        self._decide(self._read_changes())
        notes = self._result.notes
        for folder, mark in marks.items():
            unsettled = self._unsettled.get(folder, [])
            packed = self._snapshots[folder].pack(unsettled)
            notes.listed.append(
                (self._key, key_of(folder.place), FolderMark("", mark.due) if unsettled else mark, packed)
            )
        notes.gone += [(self._key, folder) for folder in self._marks]
        return self._result

    def _list(self, folder: Folder, is_thorough: bool) -> FolderMark | None:
        """The folder's next mark, or None if there is nothing to look at."""
        mark = self._marks.pop(key_of(folder.place), FolderMark("", 0))
        version = folder.version and f"{folder.version} {folder.role} {folder.category}"
        is_due = bool(mark.due) and (is_thorough or mark.due <= self._now)
        if version and version == mark.version and not is_due:
            return None
        try:
            stored = self._store.bookkeeping.snapshot(self._key, key_of(folder.place))
            snapshot = FolderSnapshot(self._mailbox, folder, stored, self._now)
            has_in_grace = snapshot.add_kept(self._now - self._grace, is_due)
            if snapshot.first_look and folder.role == "junk":
                times = zip(snapshot.changes, self._mailbox.received(folder, list(snapshot.changes)), strict=True)
                self._old_junk |= {item for item, received in times if received < self._now - self._grace}
        except Vanished:
            return None
        self._snapshots[folder] = snapshot
        due = mark.due if mark.due and not is_due else self._now + min(self._grace, KEPT_CHECK_SECONDS)
        return FolderMark(version, due if has_in_grace else 0)

    def _count(self, folder: Folder, outcome: str, count: int = 1) -> None:
        self._result.tally[self._mailbox.user, folder.name, outcome] += count

    def _room_for(self, label: Label) -> int:
        """How many more lessons that nobody asked for this user may give. Corrections have no limit."""
        if label not in self._room:
            limits = self._store.settings.model
            share = (limits.max_spam if label == "spam" else limits.max_ham) // self._users
            if self._is_first:
                self._room[label] = min(MAX_FIRST_SHARE, max(MIN_SHARE, share))
            else:
                given = self._store.ledger.hint_count(self._mailbox.user, label, int(self._now - SAMPLE_DAYS * DAY))
                self._room[label] = max(MIN_SHARE, share // SAMPLES_IN_A_CAP) - given
        return self._room[label]

    def _newest_first(self) -> list[tuple[Folder, Change]]:
        """Ranks of different folders may not compare, so the folders take turns. Answered mail leads each."""
        placed = []
        for folder, snapshot in self._snapshots.items():
            changes = sorted(snapshot.changes.values(), key=lambda it: (not it.gained & ANSWERED, -it.item.rank))
            placed += [(turn / len(changes), folder, change) for turn, change in enumerate(changes)]
        return [(folder, change) for _, folder, change in sorted(placed, key=lambda entry: entry[0])]

    def _read_changes(self) -> list[_ChangedMail]:
        """Mail that can teach nothing, or only more routine ham than we want, is not read at all."""
        found, routine = [], 0
        for folder, change in self._newest_first():
            may_be_a_move = not self._is_first and (change.arrived or change.gained & NOT_JUNK)
            if folder.role == "kept" and not may_be_a_move and not change.gained & JUNK:
                if not change.gained & (ANSWERED | GRACE_ELAPSED | NOT_JUNK):
                    self._count(folder, WAITING if change.gained & SEEN else UNREAD)
                    continue
                if routine >= self._room_for("ham"):
                    self._count(folder, BEYOND_SAMPLE)
                    continue
                routine += 1
            try:
                found.append(self._read(folder, change))
            except Vanished:
                self._unsettled.setdefault(folder, []).append(change.item)
            except NotMail as error:
                source, reason = f"{folder.name}/{change.item.place}", f"can't be read: {error}"
                log(f"{self._mailbox.user}: {source} {reason}")
                self._count(folder, reason)
                self._result.unreadable += 1
                self._result.notes.skipped.append(skip_of(self._mailbox.user, source, reason, self._now))
        return found

    def _read(self, folder: Folder, change: Change) -> _ChangedMail:
        message = read_saved(self._mailbox.read(folder, change.item), self._context)
        header, first_look = message.verdict_header, self._snapshots[folder].first_look
        event = Event(
            in_junk=folder.role == "junk",
            in_inbox=folder.name.upper() == "INBOX",
            arrived=change.arrived,
            gained=change.gained,
            first_look=first_look,
            renamed=first_look and bool(self._marks),
            is_old=change.item in self._old_junk,
            verdict=header.verdict if header else "",
            flagged=message.is_flagged(),
            new_category=bool(folder.category) and not (header and header.category == folder.category),
        )
        lesson = lesson_from(message, self._mailbox.user, "ham", "kept", self._now)
        delivery = header.delivery if header else message.header(b"received")  # so that a second one is no move
        return _ChangedMail(folder, event, key_of(lesson.user, lesson.identity.hex(), delivery), lesson)

    def _decide(self, found: list[_ChangedMail]) -> None:
        user, notes = self._mailbox.user, self._result.notes
        forgotten = {read.key: key_of(user, read.lesson.identity.hex(), FORGOTTEN) for read in found}
        filing = key_of(user)  # where the last mail that we tagged was delivered
        known = self._store.bookkeeping.locations([filing, *forgotten, *forgotten.values()]) if found else {}
        has_filing_rule = filing in known and known[filing].in_junk
        taught: dict[int, _ChangedMail] = {}
        # If two copies turn up at once, the one where delivery would have put it came first.
        for read in sorted(found, key=lambda it: it.event.in_junk != (it.event.verdict == "spam")):
            folder, event, key, lesson = read
            last = known.get(key)
            outcome = meaning(event, Known(last, forgotten[key] in known, has_filing_rule))
            label = last.taught if last else ""
            if isinstance(outcome, str):
                self._count(folder, outcome)
                if outcome not in (UNREAD, WAITING, NOTHING_NEW):
                    notes.skipped.append(skip_of(user, lesson, outcome, self._now))
                if outcome in (FILED, UNFILED) and event.verdict == "spam" and last is None:
                    notes.seen[filing] = Location(event.in_junk, "")
            else:
                lesson.label, lesson.cause = outcome
                label = lesson.label
                lesson.category = folder.category if label == "spam" else ""
                taught[key] = read
            if last or label or event.in_junk or event.flagged or event.verdict == "spam":
                in_junk = last.in_junk if last and not event.arrived else event.in_junk
                known[key] = notes.seen[key] = Location(in_junk, label)
        self._sample([read for read in found if taught.get(read.key) is read])

    def _sample(self, taught: list[_ChangedMail]) -> None:
        """Keep every correction, and of the rest the newest that there is room for."""
        if self._is_first:
            offered = Counter(read.lesson.label for read in taught)
            for label, other in zip(LABELS, reversed(LABELS), strict=True):
                self._room[label] = min(self._room_for(label), max(BALANCE_FLOOR, 2 * offered[other]))
        lessons = []
        for folder, event, key, lesson in taught:
            if self._is_first or lesson.cause in HINTS:
                if self._room_for(lesson.label) <= 0:
                    self._count(folder, BEYOND_SAMPLE)
                    if not event.in_junk:
                        del self._result.notes.seen[key]
                    continue
                self._room[lesson.label] -= 1
            self._count(folder, f"{'/'.join(filter(None, (lesson.label, lesson.category)))}: {lesson.cause}")
            lessons.append(lesson)
        self._result.lessons += interleave(lessons[::-1])
