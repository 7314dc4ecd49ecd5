"""Establish the facts that the table of meanings asks for."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from hamwise.learner.changes import Change, FolderChanges
from hamwise.learner.meaning import TEST_DOMAIN, Fact
from hamwise.learner.snapshot import Snapshot
from hamwise.learner.whereabouts import Copy, Whereabouts
from hamwise.mailboxes.mailbox import (
    ANSWERED,
    CLIENT_JUNK,
    CLIENT_NOT_JUNK,
    GRACE_ELAPSED,
    JUNK,
    NOT_JUNK,
    SEEN,
    Folder,
    Stat,
)
from hamwise.message.envelope import CORRESPONDENT
from hamwise.message.parse import Message
from hamwise.policy.rules import GTUBE
from hamwise.storage.bookkeeping import Location
from hamwise.storage.entry import HELD_FIELD
from hamwise.storage.lesson import Lesson

DELIVERY_SECONDS = 300  # for a slow delivery, and for a server whose clock differs from ours
MIN_REFILL = 5  # old messages that came from no other folder; with that many, the mailbox is being restored or filled

_UNKNOWN = Stat(float("inf"), 0)
_TAUGHT = {"spam": Fact.TAUGHT_SPAM, "ham": Fact.TAUGHT_HAM, "": Fact.NONE}
_FLAGS = {
    SEEN: Fact.READ,
    ANSWERED: Fact.ANSWERED,
    GRACE_ELAPSED: Fact.GRACE_ELAPSED,
    JUNK: Fact.MARKED_JUNK,
    NOT_JUNK: Fact.MARKED_NOT_JUNK,
    CLIENT_JUNK: Fact.CLIENT_JUNK,
}
_MARKS = Fact.MARKED_JUNK | Fact.MARKED_NOT_JUNK


class ChangedMail(NamedTuple):
    """A changed message, less its body."""

    source: FolderChanges
    change: Change
    facts: Fact  # of its header and its folder
    key: int  # of its location
    lesson: Lesson  # all but the label and the cause


def _those(conditions: dict[Fact, object]) -> Fact:
    return Fact(sum(fact.value for fact, holds in conditions.items() if holds))


def was_held(message: Message) -> bool:
    """Then someone has released it, and overruled our verdict."""
    header = message.verdict_header
    return bool(header and (HELD_FIELD.lower().encode(), header.delivery.encode()) in message.fields)


def facts_of_message(message: Message, folder: Folder) -> Fact:
    if GTUBE in message.content.text and message.header(b"message-id").strip().endswith(f"@{TEST_DOMAIN}>"):
        return Fact.TEST
    header, is_flagged = message.verdict_header, message.is_flagged()
    # A later filter may have rewritten so much that our signature fails. The verdict is then still no user's word.
    is_tagged = header.verdict == "spam" if header else is_flagged and b"x-hamwise" in message.values
    is_tagged = is_tagged and not was_held(message)
    return _those(
        {
            Fact.IN_JUNK: folder.role == "junk",
            Fact.IN_INBOX: folder.is_inbox(),
            Fact.NEW_CATEGORY: folder.category and not (header and header.category == folder.category),
            Fact.SIGNED: header,
            Fact.TAGGED: is_tagged,
            Fact.FLAGGED: is_flagged,
            Fact.CORRESPONDENT: header and header.verdict == "ham" and CORRESPONDENT in header.envelope.findings,
        }
    )


def junk_was_used(changed: Sequence[FolderChanges], unknown: Sequence[ChangedMail], filing: Location | None) -> bool:
    """Whether the tagged mail that has turned up outside Junk was filed there first, and moved while we didn't look.

    Otherwise it was delivered where it is. `unknown` is the changed mail that we never saw before, and `filing` is
    where the last tagged mail was delivered.
    """
    if filing and not filing.in_junk:
        return False
    tagged = [mail for mail in unknown if mail.change.arrived and Fact.TAGGED | Fact.FLAGGED in mail.facts]
    filed = sum(Fact.IN_JUNK in mail.facts for mail in tagged)
    # Where Junk doesn't tell how much went through it, other tagged mail must show that the rule is at work.
    estimate = float("inf") if filing and filed else filed
    counts = [changes.passed_through() for changes in changed if changes.folder.role == "junk"]
    return 0 < len(tagged) - filed <= sum(estimate if count is None else count for count in counts)


class Circumstances:
    """Of one sync of one mailbox. Ask only once all its changed mail has been read."""

    def __init__(
        self,
        changed: Sequence[FolderChanges],
        unchanged: Callable[[], list[tuple[Folder, Snapshot]]],
        has_lost_folder: bool,
        last_look: float,
        now: float,
    ) -> None:
        self._changed, self._unchanged, self._last_look, self._now = changed, unchanged, last_look, now
        # Dovecot makes Junk again as soon as it has been renamed.
        self._may_be_renaming = has_lost_folder or any(it.is_replaced and it.folder.role == "junk" for it in changed)

    @cached_property
    def _everywhere(self) -> Whereabouts:
        return Whereabouts(self._changed, self._unchanged(), self._now)

    @cached_property
    def _nearby(self) -> Whereabouts:
        """Enough for mail that was delivered since the last look, which is nearly all."""
        return Whereabouts(self._changed, (), self._now)

    def _is_old(self, stat: Stat) -> bool:
        """If so, we would have seen it at the last look, had it been in the mailbox."""
        return stat.received < self._last_look - DELIVERY_SECONDS

    @cached_property
    def _is_refilling(self) -> bool:
        old = [
            (source.folder, source.record_of(item))
            for source in self._changed
            if source.folder.role == "junk" or source.folder.is_inbox()
            for item, change in source.changes.items()
            if change.arrived and not source.was_below_floor(item) and self._is_old(source.stats.get(item, _UNKNOWN))
        ]
        if len(old) < MIN_REFILL:
            return False
        moved = sum(
            any(it.folder != folder and (it.was_there or it.has_left) for it in self._everywhere.copies_of(folder, own))
            for folder, own in old
        )
        return len(old) - moved - len(self._everywhere.unnamed_departures()) >= MIN_REFILL

    def facts(self, mail: ChangedMail, last: Location | None) -> Fact:
        source, change, facts = mail.source, mail.change, mail.facts
        folder, stat = source.folder, source.stats.get(change.item, _UNKNOWN)
        whereabouts = self._everywhere if last or stat.received <= self._last_look + 1 else self._nearby
        copies = whereabouts.copies_of(folder, source.record_of(change.item))
        across = [copy for copy in copies if copy.folder.role != folder.role]
        if last:
            facts |= (Fact.WAS_IN_JUNK if last.in_junk else Fact.WAS_KEPT) | _TAUGHT[last.taught]
            may_be_unnamed = last.in_junk != (folder.role == "junk")
        else:
            may_be_unnamed = folder.role == "junk" and self._is_old(stat) and not facts & (Fact.TAGGED | Fact.FLAGGED)
        if may_be_unnamed and not across:
            across = [copy for copy in whereabouts.unnamed_departures() if copy.folder.role != folder.role]
        facts |= _those(
            {
                Fact.FIRST_LOOK: source.first_look,
                Fact.IN_VIEW: source.may_be_view(),
                Fact.RENAMED: source.has_new_role or (source.stored is None and self._may_be_renaming),
                Fact.LEFT: any(copy.has_left for copy in across),
                Fact.STAYS: any(copy.is_there for copy in across),
                Fact.HANDLED: any(copy.record.flags & (SEEN | CLIENT_NOT_JUNK) for copy in across),
            }
        )
        if change.arrived:
            facts |= Fact.IMPORTED if self._is_imported(mail, facts, stat, copies) else Fact.ARRIVED
        return facts | _flag_facts(change.gained, facts)

    def _is_imported(self, mail: ChangedMail, facts: Fact, stat: Stat, copies: list[Copy]) -> bool:
        source, item = mail.source, mail.change.item
        key, is_old = source.record_of(item).key, self._is_old(stat)
        if key in source.before:
            return False  # a copy whose original has now gone
        earlier = [copy for copy in copies if copy.was_there or copy.has_left]
        # A move within a Maildir keeps the file. A restore makes a new file under the old name, or brings back a UID.
        born_by = max((copy.born_by for copy in earlier if copy.record.key == key), default=0) if stat.born else 0
        if stat.born > born_by > 0 or source.is_back(item):
            return True
        if any(copy.was_there and copy.folder == source.folder for copy in earlier):
            return True  # it was here already, under another name or UID
        is_known, has_left = facts & (Fact.WAS_IN_JUNK | Fact.WAS_KEPT), Fact.LEFT in facts
        if not has_left and (Fact.RENAMED in facts or (source.is_replaced and (is_old or is_known))):
            return True
        if born_by:
            return False
        if self._is_refilling:
            is_new_here = Fact.SIGNED in facts and not is_old
            return bool(facts & (Fact.TAUGHT_SPAM | Fact.TAUGHT_HAM)) or not (has_left or is_new_here)
        # Mail that our milter passed can only have been moved into Junk, if perhaps by way of the bin.
        return is_old and not (is_known or has_left or earlier or Fact.SIGNED | Fact.IN_JUNK in facts)


def _flag_facts(gained: int, facts: Fact) -> Fact:
    """Keywords count only if we can tell that they were set here, and lately. Otherwise the folder outranks them."""
    found = _those({fact: gained & flag for flag, fact in _FLAGS.items()})
    is_unwatched = facts & (Fact.FIRST_LOOK | Fact.IMPORTED)
    if is_unwatched and Fact.IN_JUNK not in facts:
        found &= ~Fact.CLIENT_JUNK
    if is_unwatched or (Fact.ARRIVED in facts and facts & (Fact.WAS_IN_JUNK | Fact.WAS_KEPT | Fact.LEFT)):
        return found & ~_MARKS
    if Fact.ARRIVED in facts and facts & (Fact.IN_JUNK | Fact.TAGGED | Fact.FLAGGED):
        found &= ~Fact.MARKED_JUNK  # a delivery agent may set it on a filter's verdict
    if Fact.ARRIVED | Fact.IN_JUNK in facts and Fact.TAGGED not in facts:
        found &= ~Fact.MARKED_NOT_JUNK  # it came along from the Inbox
    return found
