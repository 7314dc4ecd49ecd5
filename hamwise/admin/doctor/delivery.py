"""Follow a test message through the MTA into a Junk folder, and remove it."""

import json
import os
import re
import smtplib
import time
from email.utils import formatdate, make_msgid
from pathlib import Path

from hamwise.admin.doctor import Note
from hamwise.admin.servers.dovecot import Dovecot, User
from hamwise.admin.servers.faults import PROCMAIL_RULES, other_filters
from hamwise.admin.servers.mta import Mta, public_domains
from hamwise.admin.servers.programs import attempt, run, statements, text_of
from hamwise.errors import HamwiseError
from hamwise.learner.meaning import TEST_DOMAIN
from hamwise.mailboxes.roles import role_of
from hamwise.policy.rules import GTUBE
from hamwise.settings import Settings

WAIT_SECONDS = 30

# Its Received field makes it mail from outside, even where site.networks has loopback. The learner passes it over.
_MESSAGE = f"""\
Received: from {TEST_DOMAIN} (unknown [192.0.2.1]) by localhost with ESMTP; {{date}}
From: Hamwise <test@{TEST_DOMAIN}>
To: <{{address}}>
Date: {{date}}
Message-ID: {{identity}}
Auto-Submitted: auto-generated
Subject: A test by hamwise doctor

Your administrator is testing the spam filter. This message can be deleted.

{GTUBE}
"""
_FORWARDING = re.compile(r"\b(redirect|notify|pipe)\b|^!|\$SENDMAIL", re.MULTILINE)  # in Sieve or procmail


def _own_forwarding(user: User) -> str:
    """The user's rule that might pass the message on."""
    home = Path(user.home or "/nonexistent")
    if any((home / name).exists() for name in (".forward", ".mailfilter")):
        return f"{home} has a .forward or .mailfilter"
    listed = (attempt("doveadm", "sieve", "list", "-u", user.name) or "").splitlines()
    scripts = [attempt("doveadm", "sieve", "get", "-u", user.name, it.removesuffix("ACTIVE").strip()) for it in listed]
    return "a rule of theirs forwards mail" if _forwards([*scripts, *user.own_rules()]) else ""


def _forwards(scripts: list[str | None]) -> bool:
    return any(_FORWARDING.search("\n".join(statements(script or ""))) for script in scripts)


def _site_forwarding(mta: Mta, dovecot: Dovecot) -> str:
    paths = dovecot.script_files("before", "after", "default") + [PROCMAIL_RULES] * (mta.agent() == "procmail")
    return next((f"{path} forwards mail" for path in paths if _forwards([text_of(path)])), "")


def message_for(address: str, identity: str) -> str:
    return _MESSAGE.format(address=address, identity=identity, date=formatdate(localtime=True))


def _send(mta: Mta, address: str, message: str) -> None:
    """From the null sender, so that nothing answers or bounces it."""
    host, port = mta.smtp_address()
    try:
        with smtplib.SMTP(host, port, local_hostname=mta.hostname(), timeout=WAIT_SECONDS) as smtp:
            smtp.sendmail("", address, message)
    except (smtplib.SMTPResponseException, smtplib.SMTPRecipientsRefused) as refusal:
        code, reply = refusal.recipients[address] if hasattr(refusal, "recipients") else refusal.args[:2]
        said = f"{mta.name} refused the test message: {code} {os.fsdecode(reply)}"
        if isinstance(refusal, smtplib.SMTPDataError) and (others := other_filters(mta)):
            raise Note(f"{said}; {others[0].name} may refuse all test spam, so try again once it is gone") from None
        raise HamwiseError(f"{said}; its log says which setting did") from None
    except OSError as error:
        raise HamwiseError(f"{mta.name} doesn't answer on {host}:{port}: {error}; see its log") from None


def _take_out(user: User, identity: str) -> list[dict[str, str]]:
    """Wait for the message, and remove it. Gives each copy's folder and fields."""
    query = "savedsince", "1d", "header", "Message-ID", identity
    fields = "mailbox hdr.x-hamwise hdr.x-spam-flag"
    deadline = time.monotonic() + WAIT_SECONDS
    while not (copies := json.loads(run("doveadm", "-f", "json", "fetch", "-u", user.name, fields, *query) or "[]")):
        if time.monotonic() > deadline:
            return []
        time.sleep(0.3)
    for copy in copies:
        run("doveadm", "expunge", "-u", user.name, "mailbox", copy["mailbox"], *query)
    return list(copies)


def check_delivery(settings: Settings, mta: Mta | None, dovecot: Dovecot | None, mailbox: str) -> str:
    if not (mta and dovecot):
        raise HamwiseError("a test message needs both the MTA and Dovecot on this machine; leave --mailbox out")
    name, _, domain = mailbox.lower().partition("@")
    address = f"{name}@{domain or [*public_domains(mta.domains()), mta.hostname()][0]}"
    if not re.fullmatch(r"\w[\w.'-]*@[\w.-]+", address, re.ASCII):
        raise HamwiseError(f"{mailbox!r} is no plain address; write it as in alice@example.org")
    if not (user := dovecot.user(address) or dovecot.user(name)):
        raise HamwiseError(f"Dovecot knows no user {mailbox}; name a mailbox, and not an alias")
    if detour := mta.detour(address) or _own_forwarding(user) or _site_forwarding(mta, dovecot):
        raise HamwiseError(f"nothing was sent, as mail to {address} might leave this machine: {detour}; name another")
    identity = make_msgid(domain=TEST_DOMAIN)
    _send(mta, address, message_for(address, identity))
    if not (copies := _take_out(user, identity)):
        fix = f"see `hamwise trace --held`, `mailq` and the log for {identity}"
        raise HamwiseError(f"the test message didn't arrive in {WAIT_SECONDS} s; {fix}")
    folder, verdict, flag = (copies[0][key] for key in ("mailbox", "hdr.x-hamwise", "hdr.x-spam-flag"))
    is_in_junk = role_of(re.split("[./]", folder), settings.learner)[0] == "junk"
    if not verdict and (others := other_filters(mta)):  # its report on spam takes the place of the message
        text = f"the test message reached {folder} as {others[0].name} rewrote it; try again once that is gone"
        raise Note(text) if is_in_junk else HamwiseError(text)
    if not verdict.startswith("verdict=spam"):
        cause = "an allow entry or a rule passed it" if verdict else "it wasn't scanned; see the milter's log"
        raise HamwiseError(f"the test message reached {folder}, but {cause}")
    if settings.milter.observe:
        raise Note(f"the test message was scanned and reached {folder}; with milter.observe, Hamwise files nothing")
    if not flag:
        raise HamwiseError(
            f"the test message reached {folder} without X-Spam-Flag; take out the filter that removes it"
        )
    if folder.upper() == "INBOX":
        raise HamwiseError("the test message was tagged, and reached the Inbox; mend any fault above, or see the log")
    if not is_in_junk:
        raise HamwiseError(f"spam goes to {folder}, which the learner takes for no Junk folder; add it to junk_folders")
    return f"a test message went through {mta.name} into {folder} of {user.name}, and was removed"
