"""The checks, in the order in which mail meets the parts."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from hamwise.admin.doctor import Note, access
from hamwise.admin.doctor.delivery import check_delivery
from hamwise.admin.doctor.verifier import check_verifier
from hamwise.admin.servers.dovecot import Dovecot
from hamwise.admin.servers.faults import dovecot_fault, filing_fault, find_dovecot, find_mta, mta_fault, other_filters
from hamwise.admin.servers.mta import Mta
from hamwise.admin.settings_check import check_settings
from hamwise.admin.status import learner_problems
from hamwise.checks.blocklists import blocklist_problems
from hamwise.checks.lookups import Lookups, run_to_end
from hamwise.checks.resolver import Resolver
from hamwise.errors import HamwiseError, describe
from hamwise.learner.learner import Learner
from hamwise.learner.meaning import FILED, TEST_DOMAIN, UNFILED
from hamwise.mailboxes.imap import IMAP_ERRORS, ImapMailbox
from hamwise.mailboxes.mailbox import Vanished
from hamwise.mailboxes.maildir import Maildir
from hamwise.message.context import ParseContext
from hamwise.message.parse import read_saved
from hamwise.milter.address import Address
from hamwise.milter.client import ask
from hamwise.storage.heartbeats import heartbeats, latest_heartbeat
from hamwise.storage.ledger import Selection
from hamwise.storage.store import Store
from hamwise.training.quality import quality_problems, recent_quality, suspect_users

MAX_CHECKED_MAILBOXES = 200
TEST_MAIL = f"From: test@{TEST_DOMAIN}\nSubject: A test by hamwise doctor\n\nDoes this get a verdict?\n".encode()


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAIL"]
    check: str
    text: str


class Doctor:
    def __init__(self, store: Store, mta_user: str | None, milter_user: str | None) -> None:
        self._store, self._settings = store, store.settings
        self._mta_user, self._milter_user = mta_user, milter_user

    def findings(self, mailbox: str | None = None) -> Iterator[Finding]:
        """With a mailbox, a test message is sent to it."""
        checks: dict[str, Callable[[], str]] = {
            "settings": self._check_settings,
            "storage": self._check_storage,
            "access": lambda: access.check_files(self._store, self._milter_user),
            "milter": self._check_milter,
            "DNS": self._check_dns,
            "MTA": self._check_mta,
            "verifier": self._check_verifier,
            "Dovecot": self._check_dovecot,
            "filing": self._check_filing,
            "learner": self._check_learner,
            "learning": self._check_learning,
            "mailboxes": self._check_mailboxes,
            "delivery": lambda: self._check_delivery(mailbox, failed),
        }
        failed: set[str] = set()
        for check, run in checks.items():
            try:
                if text := run():
                    yield Finding("ok", check, text)
            except Note as note:
                yield Finding("note", check, str(note))
            except (HamwiseError, OSError) as error:
                failed.add(check)
                yield Finding("FAIL", check, describe(error))

    @cached_property
    def _mta(self) -> Mta | None:
        _need_root("the MTA")
        return find_mta()

    @cached_property
    def _dovecot(self) -> Dovecot | None:
        _need_root("Dovecot")
        return find_dovecot()

    @cached_property
    def _learner(self) -> Learner:
        learner = Learner(self._store, is_dry_run=True)
        learner.discover()
        return learner

    def _check_settings(self) -> str:
        check_settings(self._settings)
        return "they are valid"

    def _check_storage(self) -> str:
        store = self._store
        if not store.ledger.database.exists():
            raise HamwiseError(f"{store.ledger.database.name} is not set up; start the learner, or `hamwise rebuild`")
        summary = store.models.load().summary
        if summary.secret != store.ledger.head().secret:
            raise HamwiseError("the model does not follow from the ledger; run `hamwise rebuild`")
        counts = store.ledger.counts()  # as in `status`; the model's own are weighted
        lessons = f"{counts.get('spam', 0)} spam and {counts.get('ham', 0)} ham"
        if not summary.is_trained():
            raise Note(f"{lessons}; no mail is tagged by its score until there is some of each")
        return f"{lessons} in {store.ledger.database.name}"

    def _check_milter(self) -> str:
        listen = self._settings.milter.listen
        try:
            result = ask(Address.parse(listen), TEST_MAIL)
        except OSError as error:
            cause = str(error.strerror or error).lower()
            raise HamwiseError(f"nothing answers on {listen}: {cause}; start hamwise-milter, or see its log") from None
        if result.action == "reject":
            return "a test message was refused, which is a verdict too"
        if "X-Hamwise" not in result.added:
            raise HamwiseError(f"a test message got no verdict on {listen}; the milter's log names the cause")
        has_ledger = self._store.ledger.database.exists()
        header = read_saved(
            result.message(), self._store.parse_context() if has_ledger else ParseContext()
        ).verdict_header
        if header is None:
            raise HamwiseError("the milter uses another model than the learner; give both one --config and --state")
        return f"a test message is {header.verdict}, by the learner's own model"

    def _check_dns(self) -> str:
        checks = self._settings.checks
        if not checks.enabled:
            return ""
        if run_to_end(lambda it: it.get("a.root-servers.net", "A"), Lookups(Resolver(checks.addresses()), 1)) is None:
            raise Note("no answer, so forgeries pass and allowed senders lack proof; see checks.nameservers")
        if problems := blocklist_problems(checks):
            raise HamwiseError(". ".join(problems))
        return "it answers"

    def _check_mta(self) -> str:
        address, mta = Address.parse(self._settings.milter.listen), self._mta
        access.check_socket(address, self._mta_user, "postfix" if mta and mta.name == "Postfix" else "")
        if mta is None:
            raise Note("neither Postfix nor Sendmail is set up on this machine")
        if fault := mta_fault(mta, address):
            raise HamwiseError(fault)
        for name, removal in other_filters(mta):
            raise Note(f"{mta.name} passes mail to Hamwise, and also to {name}; to leave it to Hamwise, {removal}")
        return f"{mta.name} {mta.version()} passes mail from outside to {address}"

    def _check_verifier(self) -> str:
        if not self._settings.milter.verifier:
            return ""
        maildirs = list(self._learner.maildirs.values()) if self._has_sources() else []
        return check_verifier(self._settings, self._mta, maildirs)

    def _check_dovecot(self) -> str:
        if self._dovecot is None:
            raise Note("it isn't on this machine")
        if fault := dovecot_fault(self._dovecot, self._mta):
            raise HamwiseError(fault)
        return f"{self._dovecot.version} is running, and its settings are valid"

    def _check_filing(self) -> str:
        if self._settings.milter.observe:
            raise Note("with milter.observe, Hamwise tags no mail")
        fault, has_ledger = filing_fault(self._mta, self._dovecot), self._store.ledger.database.exists()
        skips = self._store.bookkeeping.skips(Selection(), newest=100) if has_ledger else []
        newest = max((it for it in skips if it.reason in (FILED, UNFILED)), key=lambda it: it.time, default=None)
        was_filed = newest and newest.reason == FILED
        if fault:
            users = self._dovecot.users if self._dovecot and was_filed else []
            if any("x-spam" in rules.lower() for user in users for rules in user.own_rules()):
                raise Note("users' own rules file tagged mail; `hamwise setup` makes one for everybody")
            raise HamwiseError(fault)
        if newest and not was_filed:
            if fault is None:
                raise HamwiseError("tagged mail stays in the Inbox; add a rule, as docs/setup.md shows")
            raise Note("there is a rule, but the last tagged mail stayed in the Inbox; test it with --mailbox")
        if fault is None and not was_filed:
            raise Note("can't tell whether tagged mail is filed into Junk; test it with --mailbox")
        return "a rule files tagged mail into Junk"

    def _check_delivery(self, mailbox: str | None, failed: set[str]) -> str:
        if mailbox is None:
            return ""
        if failed & {"milter", "MTA", "Dovecot"}:
            raise Note("no test message was sent; mend the faults above first")
        return check_delivery(self._settings, self._mta, self._dovecot, mailbox)

    def _has_sources(self) -> bool:
        return bool(self._settings.learner.maildirs or self._settings.learner.imap)

    def _check_learner(self) -> str:
        learners = heartbeats(self._store.models.database)
        if not learners:
            text = "no learner has reported to this database; start hamwise-learner with the same settings"
            raise HamwiseError(text) if self._has_sources() else Note(text)
        if problems := learner_problems(learners):
            raise HamwiseError(". ".join(problems))
        return f"it reported to this database {min(it.silence for it in learners.values()):.0f} s ago"

    def _check_learning(self) -> str:
        if not self._store.ledger.database.exists():
            raise Note("nothing has been learned yet")
        quality = recent_quality(self._store, time.time())
        if problems := suspect_users(self._store.models.summary(), time.time()) + quality_problems(quality):
            raise HamwiseError(". ".join(problems))
        return f"of {quality.junk} recent messages in Junk, users moved {quality.missed} in and {quality.rescued} out"

    def _check_mailboxes(self) -> str:
        if not self._has_sources():
            raise Note("none are watched, so moves teach nothing; set maildirs or imap under [learner]")
        mailboxes: list[Maildir | ImapMailbox] = [*self._learner.accounts, *self._learner.maildirs.values()]
        if not mailboxes:
            patterns = " or ".join(self._settings.learner.maildirs)
            fix = "mend the pattern, or deliver a first message"
            if os.geteuid() == 0 and self._dovecot and (driver := self._dovecot.storage()[0]) not in ("maildir", ""):
                fix = f"{fix}. Dovecot has {driver} storage, which needs the IMAP source: see docs/setup.md"
            raise HamwiseError(f"no folder matches {patterns}; {fix}")
        heartbeat = latest_heartbeat(self._store.models.database)
        if heartbeat and not self._settings.database and heartbeat.mailboxes < len(mailboxes):
            raise HamwiseError(
                f"the learner sees {heartbeat.mailboxes} of {len(mailboxes)}; give it access, or reload it"
            )
        checked = mailboxes[:: 1 + len(mailboxes) // MAX_CHECKED_MAILBOXES]
        with_junk = sum(map(_has_junk, checked))
        if not with_junk and os.geteuid() == 0 and filing_fault(self._mta, self._dovecot) == "":
            raise Note(f"{len(mailboxes)} found; each gets its Junk folder with its first spam or login")
        if not with_junk:
            raise HamwiseError("none has a Junk folder yet; open Junk once in a mail client, or set junk_folders")
        return f"{len(checked)} of {len(mailboxes)} checked and readable, {with_junk} with a Junk folder"


def _need_root(part: str) -> None:
    if os.geteuid() != 0:
        raise Note(f"run as root to check {part}")


def _has_junk(mailbox: Maildir | ImapMailbox) -> bool:
    if isinstance(mailbox, Maildir):
        folders = mailbox.folders()
        if not folders and any(Path(mailbox.name).glob("dovecot*")):  # it makes the Inbox when that is first used
            return False
        if not folders:
            raise HamwiseError(
                f"{mailbox.name} is no Maildir; the pattern must match the folder that holds cur and new"
            )
        with suppress(Vanished):
            mailbox.items(folders[0])
    else:
        try:
            mailbox.connect()
            folders = mailbox.folders()
        except IMAP_ERRORS as error:
            raise HamwiseError(mailbox.explain(error)) from None
        finally:
            mailbox.close()
    return any(folder.role == "junk" for folder in folders)
