"""Check an installation end to end. Each failure names its fix."""

import os
import pwd
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from hamwise.admin.status import learner_problems
from hamwise.errors import HamwiseError, describe
from hamwise.learner.learner import Learner
from hamwise.learner.meaning import FILED, UNFILED
from hamwise.mailboxes.imap import IMAP_ERRORS, ImapMailbox
from hamwise.mailboxes.mailbox import Vanished
from hamwise.mailboxes.maildir import Maildir
from hamwise.message.context import ParseContext
from hamwise.message.parse import read_saved
from hamwise.milter.address import Address
from hamwise.milter.client import Connection, ask
from hamwise.milter.filtering import Filter
from hamwise.storage.heartbeats import latest_heartbeat
from hamwise.storage.ledger import Selection
from hamwise.storage.store import Store
from hamwise.training.quality import quality_problems, recent_quality, suspect_users

MAX_CHECKED_MAILBOXES = 200
TEST_MAIL = b"From: doctor@example.org\nTo: postmaster@example.org\nSubject: A test\n\nDoes this get a verdict?\n"


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAIL"]
    check: str
    text: str


def _account(name: str) -> pwd.struct_passwd | None:
    with suppress(KeyError):
        return pwd.getpwnam(name)
    return None


def _can(account: pwd.struct_passwd, attempt: Callable[[], object]) -> bool:
    """Whether the attempt succeeds for that account. Only root can ask."""
    if not (pid := os.fork()):
        status = 1
        try:
            os.initgroups(account.pw_name, account.pw_gid)
            os.setgid(account.pw_gid)
            os.setuid(account.pw_uid)
            status = int(attempt() is False)
        finally:
            os._exit(status)
    return os.waitpid(pid, 0)[1] == 0


def _may(account: pwd.struct_passwd, path: Path, mode: int) -> bool:
    return _can(account, lambda: os.access(path, mode))


class Doctor:
    def __init__(self, store: Store, mta_user: str | None, milter_user: str | None) -> None:
        self._store, self._settings = store, store.settings
        self._mta_user, self._milter_user = mta_user, milter_user

    def findings(self) -> Iterator[Finding]:
        for check, run in (
            ("settings", self._check_settings),
            ("storage", self._check_storage),
            ("access", self._check_access),
            ("milter", self._check_milter),
            ("MTA", self._check_mta),
            ("learner", self._check_learner),
            ("learning", self._check_learning),
            ("mailboxes", self._check_mailboxes),
        ):
            try:
                yield Finding("ok", check, run())
            except _Note as note:
                yield Finding("note", check, str(note))
            except (HamwiseError, OSError) as error:
                yield Finding("FAIL", check, describe(error))

    def _named(self, name: str | None, default: str) -> pwd.struct_passwd | None:
        if name and not _account(name):
            raise HamwiseError(f"there is no account {name}; check the name")
        return _account(name or default) if os.geteuid() == 0 else None

    def _check_settings(self) -> str:
        Address.parse(self._settings.milter.listen)
        Filter(self._settings, self._store.spool)
        return "they are valid"

    def _check_storage(self) -> str:
        store = self._store
        if not store.ledger.database.exists():
            raise HamwiseError(f"{store.ledger.database.name} is not set up; start the learner, or `hamwise rebuild`")
        summary = store.models.load().summary
        if summary.secret != store.ledger.head().secret:
            raise HamwiseError("the model does not follow from the ledger; run `hamwise rebuild`")
        if not summary.is_trained():
            raise _Note(
                f"{summary.spam:.0f} spam and {summary.ham:.0f} ham; no mail is tagged until there is some of each"
            )
        return f"{summary.spam:.0f} spam and {summary.ham:.0f} ham in {store.ledger.database.name}"

    def _check_access(self) -> str:
        store = self._store
        if os.geteuid() != 0:
            raise _Note("run as root to check the services' accounts")
        owner = store.folder.stat()
        ledger, model = store.ledger.database.path, store.models.database.path
        lists = store.lists.database.path
        files = [path for path in (ledger, model, lists) if path and path.exists()]
        learner = pwd.getpwuid(owner.st_uid) if owner.st_uid in {it.pw_uid for it in pwd.getpwall()} else None
        for path in store.folder, store.spool, *files:
            if learner and not _may(learner, path, os.R_OK | os.W_OK):
                raise HamwiseError(f"{learner.pw_name}, the learner, can't write {path}; chown it to {learner.pw_name}")
        milter = self._named(self._milter_user, "hamwise" if owner.st_uid else "")
        if milter is None or milter.pw_uid == owner.st_uid:
            raise _Note("the milter has no account of its own, so it can read excerpts; see docs/installing.md")
        fix = "run `systemd-tmpfiles --create` with the shipped hamwise.tmpfiles"
        for path, mode in (
            (store.spool, os.W_OK | os.X_OK),
            (model or store.cache, os.R_OK),
            (lists or store.cache, os.R_OK),
        ):
            if path.exists() and not _may(milter, path, mode):
                raise HamwiseError(f"{milter.pw_name}, the milter, can't use {path}; {fix}")
        if ledger and _may(milter, ledger, os.R_OK):
            raise HamwiseError(f"{milter.pw_name}, the milter, can read users' mail in {ledger}; chmod it to 600")
        return "the learner can write, and the milter can read the model" + " but not the ledger" * bool(ledger)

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

    def _check_mta(self) -> str:
        address = Address.parse(self._settings.milter.listen)
        mta = self._named(self._mta_user, "postfix")
        if mta and not _can(mta, lambda: Connection(address)):
            fix = f"put it in a setgid folder of {mta.pw_name}'s group" if isinstance(address.target, str) else ""
            raise HamwiseError(
                f"{mta.pw_name} can't reach {address}; start the milter, and {fix or 'check any firewall'}"
            )
        if postconf := shutil.which("postconf", path=f"{os.defpath}:/usr/sbin"):
            milters = subprocess.run([postconf, "-xh", "smtpd_milters"], capture_output=True, text=True).stdout
            sign = os.path.basename(address.target) if isinstance(address.target, str) else f":{address.target[1]}"
            if sign not in milters:
                raise _Note(f"smtpd_milters doesn't name {address}; add the lines of `hamwise deploy postfix.cf`")
        if mta is None:
            raise _Note("run as root, with --mta-user if it isn't postfix, to check that the MTA can reach the milter")
        return f"{mta.pw_name} can reach {address}"

    def _has_sources(self) -> bool:
        return bool(self._settings.learner.maildirs or self._settings.learner.imap)

    def _check_learner(self) -> str:
        heartbeat = latest_heartbeat(self._store.models.database)
        if heartbeat is None:
            text = "no learner has reported to this database; start hamwise-learner with the same settings"
            raise HamwiseError(text) if self._has_sources() else _Note(text)
        if problems := learner_problems(heartbeat):
            raise HamwiseError(problems[0])
        recent = [skip.reason for skip in self._store.bookkeeping.skips(Selection(), newest=100)]
        if UNFILED in recent and FILED not in recent:
            raise _Note("tagged mail stays in the Inbox; have Dovecot deliver it, as docs/installing.md shows")
        return f"it reported to this database {time.time() - heartbeat.time:.0f} s ago"

    def _check_learning(self) -> str:
        if not self._store.ledger.database.exists():
            raise _Note("nothing has been learned yet")
        quality = recent_quality(self._store, time.time())
        if problems := suspect_users(self._store.models.summary(), time.time()) + quality_problems(quality):
            raise HamwiseError(". ".join(problems))
        return f"of {quality.junk} recent messages in Junk, users moved {quality.missed} in and {quality.rescued} out"

    def _check_mailboxes(self) -> str:
        if not self._has_sources():
            raise _Note("none are watched, so moves teach nothing; set maildirs or imap under [learner]")
        learner = Learner(self._store, is_dry_run=True)
        learner.discover()
        mailboxes: list[Maildir | ImapMailbox] = [*learner.accounts, *learner.maildirs.values()]
        if not mailboxes:
            patterns = " or ".join(self._settings.learner.maildirs)
            raise HamwiseError(f"no folder matches {patterns}; mend the pattern, or deliver a first message")
        heartbeat = latest_heartbeat(self._store.models.database)
        if heartbeat and not self._settings.database and heartbeat.mailboxes < len(mailboxes):
            raise HamwiseError(
                f"the learner sees {heartbeat.mailboxes} of {len(mailboxes)}; give it access, or reload it"
            )
        checked = mailboxes[:: 1 + len(mailboxes) // MAX_CHECKED_MAILBOXES]
        with_junk = sum(map(_has_junk, checked))
        if not with_junk:
            raise HamwiseError("none has a Junk folder yet; open Junk once in a mail client, or set junk_folders")
        return f"{len(checked)} of {len(mailboxes)} checked and readable, {with_junk} with a Junk folder"


class _Note(Exception):
    """Worth knowing, but no fault."""


def _has_junk(mailbox: Maildir | ImapMailbox) -> bool:
    if isinstance(mailbox, Maildir):
        folders = mailbox.folders()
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
