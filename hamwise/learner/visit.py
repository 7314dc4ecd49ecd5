"""One visit to one mailbox: from what has changed in its folders to lessons. It reads storage and writes nothing."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from hamwise.classifier.lesson import LABELS, PASSIVE, Label, Lesson
from hamwise.classifier.order import interleave
from hamwise.learner.listing import Change, Listing, Ripening
from hamwise.learner.mailbox import ANSWERED, JUNK, NOT_JUNK, RIPE, SEEN, Folder, Item, Mailbox, Vanished
from hamwise.learner.meaning import NOTHING_NEW, UNREAD, WAITING, Event, meaning
from hamwise.learner.teaching import lesson_from, skip_of
from hamwise.log import log
from hamwise.message.reading import NotMail, Site, read_saved
from hamwise.storage.bookkeeping import DAY, FORGOTTEN, FolderMark, Notes, Sighting, key_of
from hamwise.storage.store import Store

RIPENING_SECONDS = 6 * 3600  # between looks at a folder's read mail
MIN_SHARE = 10  # lessons of each label that any user may give, at first and each month after
MAX_FIRST_SHARE = 2000
BALANCE_FLOOR = 50  # a first look takes this many of a label, or twice the other label
SAMPLE_DAYS = 30
SAMPLES_IN_A_CAP = 3  # the cap holds this many months of routine ham

BEYOND_SAMPLE = "beyond this user's sample"


@dataclass
class Findings:
    lessons: list[Lesson] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    tally: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # user, folder, outcome

    def add(self, other: "Findings") -> None:
        self.lessons += other.lessons
        self.notes.add(other.notes)
        self.tally.update(other.tally)


class _Read(NamedTuple):
    """A changed message, less its body."""

    folder: Folder
    event: Event
    key: int
    lesson: Lesson  # all but the label and the cause


class Visit:
    def __init__(self, store: Store, mailbox: Mailbox, users: int, now: float, findings: Findings) -> None:
        """`users` is how many share the model. The results are added to `findings`."""
        self._store, self._mailbox, self._users, self._now = store, mailbox, users, now
        self._findings = findings
        self._key = key_of(mailbox.name)
        self._room: dict[Label, int] = {}

    def run(self, is_thorough: bool = False) -> None:
        """A thorough visit doesn't wait for a folder's turn to look at its read mail."""
        marks = self._store.bookkeeping.marks(self._key)
        self._is_first = not marks
        listings: dict[Folder, tuple[Listing, float]] = {}
        for folder in self._mailbox.folders():
            if folder.role == "ignored":
                self._count(folder, "never learned from", 0)
                continue
            mark = marks.pop(key_of(folder.place), None)
            is_due = bool(mark and mark.due and (is_thorough or mark.due <= self._now))
            if mark and mark.version and mark.version == folder.version and not is_due:
                continue
            grace = self._store.settings.learner.grace_days * DAY
            stored = self._store.bookkeeping.listing(self._key, key_of(folder.place))
            try:
                listing = Listing(self._mailbox, folder, stored, self._now, Ripening(self._now - grace, is_due))
            except Vanished:
                continue
            due = mark.due if mark and mark.due and not is_due else self._now + min(grace, RIPENING_SECONDS)
            listings[folder] = listing, due if listing.has_unripe else 0

        unsettled: dict[Folder, list[Item]] = {folder: [] for folder in listings}
        self._decide(self._read({folder: listing for folder, (listing, _) in listings.items()}, unsettled))
        for folder, (listing, due) in listings.items():
            mark = FolderMark("" if unsettled[folder] else folder.version, due)
            self._findings.notes.listed.append((self._key, key_of(folder.place), mark, listing.pack(unsettled[folder])))
        self._findings.notes.gone += [(self._key, folder) for folder in marks]

    @cached_property
    def _site(self) -> Site:
        return self._store.site()

    def _count(self, folder: Folder, outcome: str, count: int = 1) -> None:
        self._findings.tally[self._mailbox.user, folder.name, outcome] += count

    def _room_for(self, label: Label) -> int:
        """How many more lessons that nobody asked for this user may give. Corrections have no limit."""
        if label not in self._room:
            limits = self._store.settings.model
            share = (limits.max_spam if label == "spam" else limits.max_ham) // self._users
            if self._is_first:
                self._room[label] = min(MAX_FIRST_SHARE, max(MIN_SHARE, share))
            else:
                given = self._store.ledger.passive_count(self._mailbox.user, label, int(self._now - SAMPLE_DAYS * DAY))
                self._room[label] = max(MIN_SHARE, share // SAMPLES_IN_A_CAP) - given
        return self._room[label]

    def _read(self, listings: dict[Folder, Listing], unsettled: dict[Folder, list[Item]]) -> list[_Read]:
        """Newest first. Mail that can teach nothing, or only more routine ham than we want, is not read at all."""
        changes = [(folder, change) for folder, listing in listings.items() for change in listing.changes]
        # Ranks of different folders may not compare, so take each folder's newest in turn, answered mail first.
        changes.sort(key=lambda pair: (not pair[1].gained & ANSWERED, -pair[1].item.rank))
        turns: Counter[Folder] = Counter()
        places = {}
        for folder, change in changes:
            turns[folder] += 1
            places[folder, change] = turns[folder] / len(listings[folder].changes) if folder.role == "kept" else 0
        found, routine = [], 0
        for folder, change in sorted(changes, key=places.__getitem__):
            may_be_a_move = change.gained & (JUNK | NOT_JUNK) or (change.arrived and not self._is_first)
            if folder.role == "kept" and not may_be_a_move:
                if not change.gained & (ANSWERED | RIPE):
                    self._count(folder, WAITING if change.gained & SEEN else UNREAD)
                    continue
                if routine >= self._room_for("ham"):
                    self._count(folder, BEYOND_SAMPLE)
                    continue
                routine += 1
            try:
                found.append(self._read_one(folder, change, listings[folder].first_look))
            except Vanished:
                unsettled[folder].append(change.item)
            except NotMail as error:
                reason = f"can't be read: {error}"
                source = f"{folder.name}/{change.item.place}"
                log(f"{self._mailbox.user}: {source} {reason}")
                self._count(folder, reason)
                self._findings.notes.skipped.append(skip_of(self._mailbox.user, source, reason, self._now))
        return found

    def _read_one(self, folder: Folder, change: Change, first_look: bool) -> _Read:
        message = read_saved(self._mailbox.read(folder, change.item), self._site)
        stamp = message.stamp
        event = Event(
            folder.role == "junk",
            change.arrived,
            change.gained,
            first_look,
            stamp.verdict if stamp else "",
            message.is_flagged(),
            bool(folder.category) and not (stamp and stamp.category == folder.category),
        )
        lesson = lesson_from(message, self._mailbox.user, "ham", "kept", self._now)
        return _Read(folder, event, key_of(lesson.user, lesson.identity.hex(), stamp.delivery if stamp else ""), lesson)

    def _decide(self, found: list[_Read]) -> None:
        forgotten = {it.key: key_of(it.lesson.user, it.lesson.identity.hex(), FORGOTTEN) for it in found}
        known = self._store.bookkeeping.sightings([*forgotten, *forgotten.values()]) if found else {}
        taught: dict[int, _Read] = {}
        # If two copies turn up at once, the one where delivery would have put it came first.
        for read in sorted(found, key=lambda it: it.event.in_junk != (it.event.verdict == "spam")):
            folder, event, key, lesson = read
            last = known.get(key)
            outcome = meaning(event, last)
            is_unasked = not isinstance(outcome, str) and (event.first_look or outcome[1] in PASSIVE)
            if is_unasked and forgotten[key] in known and (last is None or last.in_junk == event.in_junk):
                outcome = "forgotten earlier"
            label = last.taught if last else ""
            if isinstance(outcome, str):
                self._count(folder, outcome)
                if outcome not in (UNREAD, WAITING, NOTHING_NEW):
                    self._findings.notes.skipped.append(skip_of(lesson.user, lesson, outcome, self._now))
            else:
                label, lesson.cause = outcome
                lesson.label, lesson.category = outcome[0], folder.category if label == "spam" else ""
                taught[key] = read
            if last or label or event.in_junk or event.verdict == "spam":
                in_junk = last.in_junk if last and not event.arrived else event.in_junk
                known[key] = self._findings.notes.seen[key] = Sighting(in_junk, label)
        self._sample([read for read in found if taught.get(read.key) is read])

    def _sample(self, taught: list[_Read]) -> None:
        """Keep every correction, and of the rest the newest that there is room for."""
        if self._is_first:
            offered = Counter(read.lesson.label for read in taught)
            for label, other in zip(LABELS, reversed(LABELS), strict=True):
                self._room[label] = min(self._room_for(label), max(BALANCE_FLOOR, 2 * offered[other]))
        ham_senders = {read.lesson.sender for read in taught if read.lesson.label == "ham"}
        lessons = []
        for folder, event, key, lesson in taught:
            # Some mail of theirs in an old Junk folder is no reason to file all of a correspondent's mail there.
            if self._is_first and event.in_junk and lesson.label == "spam" and lesson.sender in ham_senders:
                lesson.cause = "found"
            if self._is_first or lesson.cause in PASSIVE:
                if self._room_for(lesson.label) <= 0:
                    self._count(folder, BEYOND_SAMPLE)
                    if not event.in_junk:
                        del self._findings.notes.seen[key]
                    continue
                self._room[lesson.label] -= 1
            self._count(folder, f"{'/'.join(filter(None, (lesson.label, lesson.category)))}: {lesson.cause}")
            lessons.append(lesson)
        self._findings.lessons += interleave(lessons[::-1])
