"""One sync of one mailbox: from what has changed in its folders to lessons. It reads storage and writes nothing."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from hamwise.learner.changes import Change, FolderChanges
from hamwise.learner.facts import ChangedMail, Circumstances, facts_of_message, junk_was_used, was_held
from hamwise.learner.meaning import COPIED, FILED, NOTHING_NEW, UNFILED, UNREAD, WAITING, Fact, Meaning, meaning
from hamwise.learner.sampling import Sample
from hamwise.learner.sent import read_sent
from hamwise.learner.snapshot import Snapshot, mail_of
from hamwise.learner.whereabouts import Whereabouts
from hamwise.log import log
from hamwise.mailboxes.mailbox import (
    ANSWERED,
    CLIENT_JUNK,
    GRACE_ELAPSED,
    JUNK,
    NOT_JUNK,
    SEEN,
    Folder,
    Mailbox,
    Vanished,
)
from hamwise.message.context import ParseContext
from hamwise.message.parse import NotMail, read_saved
from hamwise.storage.bookkeeping import DAY, FORGOTTEN, FolderMark, Location, Notes, key_of
from hamwise.storage.correspondents import Sent
from hamwise.storage.lesson import Lesson
from hamwise.storage.store import Store
from hamwise.training.lessons import lesson_from, skip_of, unwrap
from hamwise.training.order import interleave

GRACE_CHECK_SECONDS = 6 * 3600  # between looks at mail whose grace period is running
SNAPSHOT_VERSION = 2  # raising it has every folder compared once, which fills in what older snapshots lack

BEYOND_SAMPLE = "beyond this user's sample"


@dataclass
class SyncResult:
    lessons: list[Lesson] = field(default_factory=list)
    sent: list[Sent] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    tally: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # user, folder, outcome
    unreadable: int = 0
    released: list[int] = field(default_factory=list)  # see Learner.released

    def add(self, other: "SyncResult") -> None:
        self.lessons += other.lessons
        self.sent += other.sent
        self.notes.add(other.notes)
        self.tally.update(other.tally)
        self.unreadable += other.unreadable
        self.released += other.released


def _score_of(mail: ChangedMail) -> float:
    return float("inf") if mail.lesson.arrival_score is None else mail.lesson.arrival_score


class MailboxSync:
    def __init__(self, store: Store, mailbox: Mailbox, users: int, now: float) -> None:
        """`users` is how many share the model."""
        self._store, self._mailbox, self._users, self._now = store, mailbox, users, now
        self._grace = store.settings.learner.grace_days * DAY
        self._key = key_of(mailbox.name)
        self._marks = store.bookkeeping.marks(self._key)  # of the folders that we have yet to meet
        self._is_first = not self._marks
        self._last_look = min(now, max((mark.time for mark in self._marks.values()), default=now - self._grace))
        self._sample = Sample(store, mailbox.user, users, self._is_first, now)
        self._result = SyncResult()
        self._changed: dict[FolderChanges, FolderMark] = {}  # each with its next mark
        self._unchanged: list[Folder] = []

    @cached_property
    def _context(self) -> ParseContext:
        return self._store.parse_context()

    def run(self, is_thorough: bool) -> SyncResult:
        """A thorough sync doesn't wait for a folder's turn to look at the mail whose grace period is running."""
        for folder in self._mailbox.folders():
            if folder.role == "ignored":
                self._count(folder, "never learned from", 0)
            else:
                self._compare(folder, is_thorough)
            if folder.is_sent:
                self._read_sent(folder)
        self._add_moved_copies()
        self._take(self._decide(self._read_changes()))
        notes = self._result.notes
        for changes, (version, due, time) in self._changed.items():
            must_look_again = changes.unsettled or changes.next.copies
            mark = FolderMark("" if must_look_again else version, due if changes.has_mail_in_grace() else 0, time)
            notes.listed.append((self._key, key_of(changes.folder.place), mark, changes.pack()))
        notes.gone += [(self._key, folder) for folder in self._marks]
        return self._result

    def _snapshot(self, folder: Folder) -> Snapshot | None:
        return Snapshot.unpack(self._store.bookkeeping.snapshot(self._key, key_of(folder.place)))

    def _compare(self, folder: Folder, is_thorough: bool) -> None:
        mark = self._marks.pop(key_of(folder.place), FolderMark("", 0, 0))
        version = folder.version and f"{SNAPSHOT_VERSION} {folder.version} {folder.role} {folder.category}"
        is_due = bool(mark.due) and (is_thorough or not self._now < mark.due <= self._now + GRACE_CHECK_SECONDS)
        if version and version == mark.version and not is_due:
            self._unchanged.append(folder)
            return
        try:
            changes = FolderChanges(self._mailbox, folder, self._snapshot(folder), self._now)
            if folder.role == "junk":
                changes.add_filed(self._now - self._grace, is_due, lambda: self._sample.room("spam"))
            else:
                changes.add_kept(self._now - self._grace, is_due)
        except Vanished:
            self._unchanged.append(folder)
            return
        due = mark.due if mark.due and not is_due else self._now + min(self._grace, GRACE_CHECK_SECONDS)
        self._changed[changes] = FolderMark(version, due, int(self._now))

    def _read_sent(self, folder: Folder) -> None:
        key = key_of(folder.place, "sent")
        mark = self._marks.pop(key, None)
        if not (mark and folder.version and mark.version == folder.version):
            listed = self._store.bookkeeping.snapshot(self._key, key) or b""
            with suppress(Vanished):
                sent, listed = read_sent(self._mailbox, folder, listed, self._context.secret.decode(), self._users)
                self._result.sent += sent
                self._result.notes.listed.append((self._key, key, FolderMark(folder.version, 0, 0), listed))

    def _add_moved_copies(self) -> None:
        if any(changes.next.copies for changes in self._changed):
            whereabouts = Whereabouts(list(self._changed), (), self._now)
            for changes in self._changed:
                changes.add_moved_copies(whereabouts.has_just_left)

    def _count(self, folder: Folder, outcome: str, count: int = 1) -> None:
        self._result.tally[self._mailbox.user, folder.name, outcome] += count

    def _newest_first(self) -> list[tuple[FolderChanges, Change]]:
        """Ranks of different folders may not compare, so the folders take turns. Answered mail leads each."""
        placed = []
        for source in self._changed:
            changes = sorted(source.changes.values(), key=lambda it: (not it.gained & ANSWERED, -it.item.rank))
            placed += [(turn / len(changes), source, change) for turn, change in enumerate(changes)]
        return [(source, change) for _, source, change in sorted(placed, key=lambda entry: entry[0])]

    def _read_changes(self) -> list[ChangedMail]:
        """Mail that can teach nothing, or only more ham than the sample has room for, is not read at all."""
        found, hints = [], 0
        for source, change in self._newest_first():
            folder = source.folder
            is_news = change.arrived or change.gained & (JUNK | NOT_JUNK | CLIENT_JUNK)
            if folder.role == "kept" and (self._is_first or not is_news):
                if not change.gained & (ANSWERED | GRACE_ELAPSED):
                    self._count(folder, WAITING if change.gained & SEEN else UNREAD)
                    continue
                if hints >= self._sample.room("ham"):
                    self._count(folder, BEYOND_SAMPLE)
                    continue
                hints += 1
            try:
                found.append(self._read(source, change))
            except Vanished:
                source.unsettled.append(change.item)
            except NotMail as error:
                name, reason = f"{folder.name}/{change.item.place}", f"can't be read: {error}"
                log(f"{self._mailbox.user}: {name} {reason}")
                self._count(folder, reason)
                self._result.unreadable += 1
                self._result.notes.skipped.append(skip_of(self._mailbox.user, name, reason, self._now))
        return found

    def _read(self, source: FolderChanges, change: Change) -> ChangedMail:
        message = unwrap(read_saved(self._mailbox.read(source.folder, change.item), self._context), self._context)
        lesson, header = lesson_from(message, self._mailbox.user, "ham", "kept", self._now), message.verdict_header
        delivery = header.delivery if header else message.header(b"received")  # so that a second one is no move
        key = key_of(lesson.user, lesson.identity.hex(), delivery)
        if was_held(message):
            self._result.released.append(int(delivery, 16))
        source.identify(change.item, mail_of(key))
        return ChangedMail(source, change, facts_of_message(message, source.folder), key, lesson)

    def _decide(self, found: list[ChangedMail]) -> list[ChangedMail]:
        """Gives the mail that teaches, with its lessons filled in."""
        if not found:
            return []
        user, changed = self._mailbox.user, list(self._changed)
        forgotten = {mail.key: key_of(user, mail.lesson.identity.hex(), FORGOTTEN) for mail in found}
        known = self._store.bookkeeping.locations([key_of(user), *forgotten, *forgotten.values()])
        filing = known.get(key_of(user))  # where the last mail that we tagged was delivered
        shared = Fact.FILING_RULE if filing and filing.in_junk else Fact.NONE
        if not self._is_first and junk_was_used(changed, [mail for mail in found if mail.key not in known], filing):
            shared |= Fact.JUNK_WAS_USED

        def unchanged() -> list[tuple[Folder, Snapshot]]:
            return [(folder, snapshot) for folder in self._unchanged if (snapshot := self._snapshot(folder))]

        circumstances = Circumstances(changed, unchanged, bool(self._marks), self._last_look, self._now)
        teaching: dict[int, ChangedMail] = {}
        # If two copies turn up at once, the one where delivery would have put it came first.
        for mail in sorted(found, key=lambda it: (Fact.IN_JUNK in it.facts) != (Fact.TAGGED in it.facts)):
            facts = shared | circumstances.facts(mail, known.get(mail.key))
            outcome = meaning(facts | Fact.FORGOTTEN if forgotten[mail.key] in known else facts)
            if isinstance(outcome, str):
                self._pass_over(mail, outcome, facts)
            else:
                mail.lesson.label, mail.lesson.cause = outcome
                mail.lesson.category = mail.source.folder.category if outcome[0] == "spam" else ""
                teaching[mail.key] = mail
            if location := _next_location(known.get(mail.key), facts, outcome):
                known[mail.key] = self._result.notes.seen[mail.key] = location
        return [mail for mail in found if teaching.get(mail.key) is mail]

    def _pass_over(self, mail: ChangedMail, reason: str, facts: Fact) -> None:
        notes, is_new = self._result.notes, not facts & (Fact.WAS_IN_JUNK | Fact.WAS_KEPT)
        self._count(mail.source.folder, reason)
        if reason == COPIED:
            mail.source.note_copy(mail.change.item)
        if reason == FILED and Fact.GRACE_ELAPSED not in facts:
            mail.source.note_filed(mail.change.item, _score_of(mail))
        if reason not in (UNREAD, WAITING, NOTHING_NEW) and (is_new or reason != FILED):
            notes.skipped.append(skip_of(self._mailbox.user, mail.lesson, reason, self._now))
        if reason in (FILED, UNFILED) and is_new and Fact.SIGNED | Fact.TAGGED in facts:
            notes.seen[key_of(self._mailbox.user)] = Location(reason == FILED, "")

    def _take(self, teaching: list[ChangedMail]) -> None:
        """The sample takes the newest first, and last what we filed, of which the lowest scores teach most."""
        self._sample.balance(mail.lesson for mail in teaching)
        refused = set()
        for mail in sorted(teaching, key=lambda it: _score_of(it) if it.lesson.cause == "filed" else float("-inf")):
            folder, lesson = mail.source.folder, mail.lesson
            if self._sample.takes(lesson):
                self._count(folder, f"{'/'.join(filter(None, (lesson.label, lesson.category)))}: {lesson.cause}")
                continue
            self._count(folder, BEYOND_SAMPLE)
            refused.add(mail.key)
            if lesson.cause == "filed":
                mail.source.note_filed(mail.change.item, _score_of(mail))
            elif lesson.label == "ham":
                del self._result.notes.seen[mail.key]
        self._result.lessons += interleave([mail.lesson for mail in reversed(teaching) if mail.key not in refused])


def _next_location(last: Location | None, facts: Fact, outcome: Meaning) -> Location | None:
    """None if there is nothing to remember."""
    in_junk = Fact.IN_JUNK in facts
    has_come = facts & (Fact.ARRIVED | Fact.IMPORTED)
    if isinstance(outcome, str) or outcome[1] == "filed":
        # A further copy says nothing about where the mail is, nor does one that housekeeping made of it.
        if outcome == COPIED or (Fact.STAYS in facts and not in_junk) or Fact.IMPORTED | Fact.LEFT in facts:
            return None
        if not (last or in_junk or facts & (Fact.TAGGED | Fact.FLAGGED)):
            return None
        taught = last.taught if last else ""
    else:
        taught = outcome[0]
    return Location(last.in_junk if last and not has_come else in_junk, taught)
