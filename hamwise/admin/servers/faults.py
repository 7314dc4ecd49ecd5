"""Find the servers, and what keeps them from scanning and filing mail. Each fault names its fix."""

import re
from contextlib import suppress
from pathlib import Path

from hamwise.admin.servers.dovecot import DROP_IN, Dovecot
from hamwise.admin.servers.mta import Mta, OtherFilter, name_of
from hamwise.admin.servers.postfix import Postfix
from hamwise.admin.servers.programs import Refusal, find, statements, text_of
from hamwise.admin.servers.sendmail import Sendmail
from hamwise.errors import HamwiseError
from hamwise.milter.address import Address

PROCMAIL_RULES = Path("/etc/procmailrc")
# In Sieve or procmail.
_DISCARDING = re.compile(r'x-spam-(?:flag|status)(?:"[^}]*\b(?:discard|e?reject)\b|.*\n(?:\*.*\n)*/dev/null)')


def find_mta() -> Postfix | Sendmail | None:
    try:
        return Postfix()
    except Refusal as refusal:
        if find("postconf") and "No such file" not in str(refusal):
            raise HamwiseError(f"{refusal}; mend that, and run `postfix check`") from None
    with suppress(Refusal):
        return Sendmail()
    return None


def find_dovecot() -> Dovecot | None:
    with suppress(Refusal):
        return Dovecot()
    return None


def _rules_in(path: Path) -> str:
    return "\n".join(statements(text_of(path) or "")).lower()


def other_filters(mta: Mta) -> list[OtherFilter]:
    found = mta.other_filters()
    if mta.agent() == "procmail" and (name := name_of(_rules_in(PROCMAIL_RULES))) == "SpamAssassin":
        found.append(OtherFilter(name, f"take the recipe that runs it out of {PROCMAIL_RULES}"))
    return found


def mta_fault(mta: Mta, listen: Address) -> str:
    if obstacle := mta.obstacle():
        return obstacle
    if not mta.is_connected(listen):
        return f"{mta.name} doesn't pass mail from outside to {listen}; run `hamwise setup`"
    return "" if mta.is_running() else f"{mta.name} isn't running; run `systemctl start {mta.name.lower()}`"


def dovecot_fault(dovecot: Dovecot, mta: Mta | None) -> str:
    if dovecot.error:
        fix = f"run `hamwise setup`, which replaces {DROP_IN.name}" if dovecot.is_broken_by_drop_in else "mend that"
        return f"Dovecot can't start with its settings: {dovecot.error}; {fix}"
    if not dovecot.is_running():
        return "Dovecot isn't running; run `systemctl start dovecot`"
    if not dovecot.has_sieve() and (dovecot.loads_sieve("lmtp") or dovecot.loads_sieve("lda")):
        return "Dovecot can't deliver, as it loads Sieve and that is missing; run `apt install dovecot-sieve`"
    # Postfix runs a mailbox_command as the user, who can't take on that group.
    needs_group = dovecot.reads_spool() and dovecot.tree.get(("mail_privileged_group",))
    if needs_group and isinstance(mta, Postfix) and mta.agent() == "lda" and not mta.has_virtual_users():
        return f"dovecot-lda may not write to /var/mail, so mail is deferred; {_lmtp_steps(dovecot)}"
    return ""


def _lmtp_steps(dovecot: Dovecot) -> str:
    return (
        "use LMTP, which leaves mail where it is. It takes none for root, so give root an alias, then run:\n"
        "apt install dovecot-lmtpd dovecot-sieve\n"
        f"hamwise deploy dovecot-{dovecot.series}-lmtp.conf > {DROP_IN.parent}/98-lmtp.conf && doveadm reload\n"
        "postconf -e mailbox_transport=lmtp:unix:private/dovecot-lmtp && postfix reload\n"
        "hamwise setup"
    )


def _handing_over(mta: Mta, dovecot: Dovecot | None) -> str:
    if dovecot and isinstance(mta, Postfix) and not mta.has_virtual_users():
        driver, path = dovecot.storage()
        in_home = path.replace("%{home}", "~").replace("%h", "~").rstrip("/") + "/"
        is_same = (driver, in_home) == ("maildir", f"~/{mta['home_mailbox']}")
        if is_same or (dovecot.reads_spool() and not mta["home_mailbox"]):
            return _lmtp_steps(dovecot)
    return "have it deliver through Dovecot's LMTP, as docs/setup.md shows, and run `hamwise setup`"


def filing_fault(mta: Mta | None, dovecot: Dovecot | None) -> str | None:
    """Why tagged mail doesn't reach Junk. Empty if a rule files it, and None if that can't be told from here."""
    agent = mta.agent() if mta else "unknown"
    if mta and agent == "itself":
        return f"{mta.name} delivers mail by itself, so no rule files spam into Junk; {_handing_over(mta, dovecot)}"
    scripts = dovecot.script_files("before", "after", "default") if dovecot else []
    for path in [PROCMAIL_RULES] if agent == "procmail" else scripts:
        if _DISCARDING.search(_rules_in(path)):
            return f"{path} discards tagged mail, so nobody can rescue a mistake; have it file that into Junk"
    if agent == "procmail":
        if re.search("x-spam-(flag|status)", _rules_in(PROCMAIL_RULES)):
            return ""
        return f"no rule files spam into Junk; add the recipe in docs/setup.md to {PROCMAIL_RULES}"
    if dovecot is None or dovecot.error:
        return None
    if not dovecot.has_sieve():
        return "no rule files spam into Junk; run `apt install dovecot-sieve`, and then `hamwise setup`"
    is_run = dovecot.loads_sieve("lda" if agent == "lda" else "lmtp")
    if not (is_run and dovecot.filing_rules("before", "after", "default")):
        return f"no rule files spam into {dovecot.prefix()}Junk; run `hamwise setup`"
    return "" if agent != "unknown" or mta is None else None
