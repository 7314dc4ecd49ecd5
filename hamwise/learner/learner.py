"""The learner's sources, and the one place where what they find is committed."""

import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from hamwise.errors import HamwiseError, describe
from hamwise.learner.reported import add_report
from hamwise.learner.sync import MailboxSync, SyncResult
from hamwise.learner.traps import trap_lessons
from hamwise.log import log
from hamwise.mailboxes.discovery import find_maildirs
from hamwise.mailboxes.imap import ImapMailbox, users_of
from hamwise.mailboxes.mailbox import Mailbox
from hamwise.mailboxes.maildir import Maildir
from hamwise.storage.bookkeeping import DAY, key_of
from hamwise.storage.correspondents import Sent
from hamwise.storage.database import StorageError
from hamwise.storage.heartbeats import Heartbeat
from hamwise.storage.journal import Journal, Trapped
from hamwise.storage.spool import waiting_reports
from hamwise.storage.store import Store
from hamwise.training.retention import expired, witnessed_time
from hamwise.training.trainer import LESSONS_A_COMMIT, Trainer
from hamwise.training.votes import withdraw
from hamwise.users import Roster, Users, user_name

FOLDERS_A_COMMIT = 500
STORE_RETRY_SECONDS = 2
LOGGED_LESSONS = 20  # a larger batch is logged as one line


class Learner:
    """A dry run leaves the store as it is. Making one checks the settings."""

    def __init__(self, store: Store, is_dry_run: bool = False) -> None:
        settings = store.settings.learner
        self._sent, self._trapped = Journal(store.spool, Sent), Journal(store.spool, Trapped)
        has_addresses = settings.report_spam or settings.report_ham or store.settings.site.traps
        self.has_sources = bool(settings.maildirs or settings.imap or has_addresses or self._sent.is_waiting())
        self.store, self.trainer, self._is_dry_run = store, Trainer(store), is_dry_run
        self.users = Users(store.settings.users)
        self.maildirs: dict[str, Maildir] = {}
        self.accounts = [
            ImapMailbox(account, login, user_name(login), settings)
            for account in settings.imap
            for login in users_of(account)
        ]
        self.heartbeat = Heartbeat(0)
        self.failures: dict[str, str] = {}  # by mailbox
        self.tally: Counter[tuple[str, str, str]] = Counter()  # of a dry run
        self.unreadable = 0
        self.released: list[int] = []  # for the record: the entries of held mail that has turned up in a mailbox
        self.writing = threading.Lock()  # the store's own lock tells processes apart, but not threads

    def discover(self) -> list[str]:
        """Match the patterns again. Gives the Maildirs that are new."""
        settings = self.store.settings.learner
        owners = {path: owner for pattern in settings.maildirs for path, owner in find_maildirs(pattern).items()}
        new = [path for path in owners if path not in self.maildirs]
        for path in self.maildirs.keys() - owners.keys():
            del self.maildirs[path]
            self.failures.pop(path, None)
        self.maildirs |= {path: Maildir(path, user_name(owners[path]), settings) for path in new}
        self.trainer.mailbox_owners = {it.user for it in self.maildirs.values()} | {it.user for it in self.accounts}
        return new

    def fail(self, name: str, cause: str) -> None:
        """Logged once, however often it recurs."""
        self.heartbeat.errors += 1
        if self.failures.get(name) != cause:
            log(cause)
        self.failures[name] = cause

    def fail_account(self, mailbox: ImapMailbox, error: Exception) -> None:
        mailbox.close()
        if not mailbox.is_interrupted:
            self.fail(mailbox.name, mailbox.explain(error))

    def sync(self, mailbox: Mailbox, result: SyncResult, now: float, is_thorough: bool = False) -> bool:
        """False if the mailbox failed, which is no reason to neglect the others. Raises StorageError."""
        try:
            if isinstance(mailbox, ImapMailbox):
                mailbox.connect()
            users = max(1, len(self.maildirs) + len(self.accounts))
            own = MailboxSync(self.store, mailbox, users, now).run(is_thorough)
        except StorageError:
            raise
        except Exception as error:
            if isinstance(mailbox, ImapMailbox):
                self.fail_account(mailbox, error)
            else:
                self.fail(mailbox.name, f"{mailbox.user}: {describe(error)}")
            return False
        if self.failures.pop(mailbox.name, None):
            log(f"{mailbox.name} can be read again")
        result.add(own)
        return True

    def commit(self, result: SyncResult, now: float) -> None:
        """Lessons first: after a crash between the two writes, the same changes are found again and change nothing."""
        self.unreadable += result.unreadable
        self.released += result.released * self.store.record.limits.enabled
        if self._is_dry_run:
            self.tally.update(result.tally)
        if self._is_dry_run or not (result.lessons or result.sent or result.notes):
            return
        with self.writing, self.trainer.writing():
            outcomes = self.trainer.record(result.lessons)
            self.store.correspondents.add(result.sent, now)
            if result.lessons or result.sent:
                self.trainer.catch_up()
            self.store.bookkeeping.note(result.notes, now)
        self.heartbeat.lessons += (learned := outcomes.total() - outcomes["unchanged"])
        if learned > LOGGED_LESSONS:
            log(f"learned {learned} lessons")
        for lesson in result.lessons if learned <= LOGGED_LESSONS else ():
            if lesson.id:
                log(f"learned {lesson.label} ({lesson.cause}) for {lesson.user}: {lesson.identity.hex()[:12]}")

    def take_reports(self, now: float) -> None:
        for path in waiting_reports(self.store.spool):
            result = SyncResult()
            add_report(path, self.store.parse_context(), lambda it: self._user_of(it, self.store.roster()), now, result)
            self.commit(result, now)
            if not self._is_dry_run:
                path.unlink(missing_ok=True)

    def take_journals(self, now: float) -> None:
        """A dry run leaves them. Notes that an earlier run took and didn't finish come first, hence two rounds."""
        for _ in range(0 if self._is_dry_run else 2):
            if self._sent.is_waiting():
                with self._sent.taking() as notes:
                    mail, roster = list(notes), self.store.roster()
                    users = {login: self._user_of(login, roster) for login in {it.user for it in mail}}
                    self.commit(SyncResult(sent=[Sent(users[it.user], it.time, it.addressees) for it in mail]), now)
            if self._trapped.is_waiting():
                with self._trapped.taking() as trapped:
                    self.commit(SyncResult(trap_lessons(self.store, list(trapped), now)), now)

    def _user_of(self, login: str, roster: Roster) -> str:
        """A login that could mean several mailboxes stays as it is."""
        with suppress(HamwiseError):
            return self.users.named(login, roster)
        return user_name(login)

    def expire(self, now: float) -> None:
        limits = self.store.settings.model
        with self.writing, self.trainer.writing():
            lessons = self.store.ledger.after(0)
            if doomed := expired(lessons, limits, now):
                withdraw(self.store.ledger, doomed)
                log(f"{len(doomed)} lessons expired")
            by_lessons = witnessed_time((lesson.time // DAY for lesson in lessons), now)
            by_sent_mail = witnessed_time(self.store.correspondents.days(), now)
            self.store.correspondents.expire(max(by_lessons, by_sent_mail), limits.keep_days)
            present = [*self.maildirs, *(account.name for account in self.accounts)]
            self.store.bookkeeping.expire(by_lessons, limits.keep_days, map(key_of, present))

    def catch_up(self, mailboxes: Iterable[Mailbox], now: float) -> None:
        """Sync each of them once."""
        result = SyncResult()
        for mailbox in mailboxes:
            self.sync(mailbox, result, now, is_thorough=True)
            if isinstance(mailbox, ImapMailbox):
                mailbox.close()
            found = len(result.lessons) + len(result.sent)
            if found >= LESSONS_A_COMMIT or len(result.notes.listed) >= FOLDERS_A_COMMIT:
                self.commit(result, now)
                result = SyncResult()
        self.commit(result, now)

    def run_once(self) -> None:
        now = time.time()
        self.discover()
        self.catch_up([*self.maildirs.values(), *self.accounts], now)
        self.take_reports(now)
        self.take_journals(now)
        if not self._is_dry_run:
            self.expire(now)
            self.trainer.catch_up()
            if not self.trainer.is_exact():
                self.trainer.rebuild()
