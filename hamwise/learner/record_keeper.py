"""The learner's work on the record: taking in the backlog, applying the limits, and fetching mail for the admin."""

from collections.abc import Iterator
from contextlib import suppress
from heapq import nlargest, nsmallest
from operator import attrgetter

from hamwise.errors import describe
from hamwise.learner.intake import take_entries
from hamwise.learner.learner import Learner
from hamwise.learner.sync import SyncResult
from hamwise.log import log
from hamwise.mailboxes.imap import IMAP_ERRORS, ImapMailbox
from hamwise.mailboxes.mailbox import Mailbox, Vanished
from hamwise.message.parse import Message, NotMail, read_saved
from hamwise.storage.database import StorageError
from hamwise.storage.entry import Entry
from hamwise.storage.feedback import Request
from hamwise.training.lessons import lesson_from
from hamwise.users import GLOBAL

MAX_LISTED = 10_000  # of a folder's newest messages
MAX_READ = 200  # of those, the nearest in time
MAX_MAILBOXES = 10


class RecordKeeper:
    def __init__(self, learner: Learner) -> None:
        self._learner, self._store = learner, learner.store
        self.failure = ""

    def run(self, now: float, is_thorough: bool) -> None:
        """A thorough run also applies the limits. A failure here is logged, and is no reason to stop learning."""
        store, released = self._store, self._learner.released
        try:
            take_entries(store, self._learner.users, now)
            if store.record.limits.enabled:
                while released:
                    store.record.set_hold(released.pop(), "released")
                for request in store.feedback.requests().values():
                    if not request.failure and (entry := store.record.get(request.entry)):
                        self._fetch(request, entry, now)
                if is_thorough:
                    store.record.expire(now)
            elif is_thorough:
                store.record.destroy()
            self.failure = ""
        except (StorageError, OSError) as error:
            self._learner.heartbeat.errors += 1
            if self.failure != describe(error):
                self.failure = describe(error)
                log(f"the record is behind: {self.failure}")

    def _fetch(self, request: Request, entry: Entry, now: float) -> None:
        """A request for mailboxes that aren't ours is left to the learner on another host."""
        learner, feedback = self._learner, self._store.feedback
        mailboxes: list[Mailbox] = [it for it in learner.maildirs.values() if it.user in entry.names]
        mailboxes += [it.twin() for it in learner.accounts if it.user in entry.names]
        failure = "it isn't in a recipient's mailbox, so it may be deleted; teach it from a file with `hamwise learn`"
        for mailbox in mailboxes[:MAX_MAILBOXES]:
            try:
                message = self._copy_in(mailbox, entry)
            except IMAP_ERRORS as error:
                message, failure = None, mailbox.explain(error) if isinstance(mailbox, ImapMailbox) else describe(error)
            if message:
                if feedback.requests().get(entry.number) == request:  # or the admin has undone it meanwhile
                    learner.commit(SyncResult([lesson_from(message, GLOBAL, request.label, "command", now)]), now)
                    feedback.drop_request(entry.number)
                return
        if mailboxes:
            feedback.put_request(request._replace(failure=failure))

    def _copy_in(self, mailbox: Mailbox, entry: Entry) -> Message | None:
        """The one whose signed header names the entry."""
        try:
            if isinstance(mailbox, ImapMailbox):
                mailbox.connect()
            for raw in _candidates(mailbox, entry):
                with suppress(NotMail):
                    message = read_saved(raw, self._store.parse_context())
                    if message.verdict_header and message.verdict_header.delivery == entry.id:
                        return message
            return None
        finally:
            if isinstance(mailbox, ImapMailbox):
                mailbox.close()


def _candidates(mailbox: Mailbox, entry: Entry) -> Iterator[bytes]:
    for folder in sorted(mailbox.folders(), key=lambda it: not (it.is_inbox() or it.role == "junk")):
        with suppress(Vanished, NotMail):
            stats = mailbox.stats(folder, nlargest(MAX_LISTED, mailbox.items(folder), key=attrgetter("rank")))
            nearest = nsmallest(MAX_READ, stats, key=lambda item: abs(stats[item].received - entry.time))
            for item in [item for item, header in mailbox.headers(folder, nearest) if entry.id.encode() in header]:
                yield mailbox.read(folder, item)
