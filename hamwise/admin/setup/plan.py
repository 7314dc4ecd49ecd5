"""What setup finds, what it would change, and what it leaves to the admin."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hamwise.admin.servers.dovecot import DROP_IN, Dovecot
from hamwise.admin.servers.faults import dovecot_fault, filing_fault, find_dovecot, find_mta, mta_fault, other_filters
from hamwise.admin.servers.mta import Mta, name_of, public_domains, reachable
from hamwise.admin.servers.postfix import Postfix
from hamwise.admin.servers.sendmail import Sendmail
from hamwise.admin.setup import site
from hamwise.admin.setup.changes import Editor, Files, Journal, differences, read
from hamwise.admin.setup.dovecot import DovecotEditor, junk_folder
from hamwise.admin.setup.postfix import PostfixEditor
from hamwise.admin.setup.sendmail import SendmailEditor
from hamwise.admin.setup.settings_file import SettingsEditor, Values, edited, values_in
from hamwise.admin.shipped import shipped
from hamwise.errors import HamwiseError, describe
from hamwise.mailboxes.discovery import find_maildirs
from hamwise.mailboxes.roles import role_of
from hamwise.milter.address import Address
from hamwise.settings import Settings, load_settings
from hamwise.settings.reading import DEFAULT_FILE

# Spamhaus's lists, with the answers that mean spam. The domain list's others are good domains that were abused.
_SPAMHAUS = {
    "zen": {"kind": "client", "codes": ["127.0.0.2/31", "127.0.0.4/30", "127.0.0.9", "127.0.0.10/31"]},
    "dbl": {"kind": "domain", "codes": ["127.0.1.2", "127.0.1.4/30"]},
}


class Step:
    def __init__(self, editor: Editor, files: Files, change: Callable[[Editor, Files], None]) -> None:
        self.program, self.lines = editor.name, differences(files)
        self._change, self._shown = partial(change, editor, files), read(*files)

    def carry_out(self) -> None:
        if read(*self._shown) != self._shown:
            raise HamwiseError("its files were edited meanwhile; run setup again")
        self._change()


@dataclass
class Plan:
    found: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, editor: Editor, wanted: Callable[[], Files], change: Callable[[Editor, Files], None]) -> None:
        """One program's trouble doesn't hold up the others."""
        try:
            files = wanted()
        except (HamwiseError, OSError) as error:
            self.failures.append(f"{editor.name}: {describe(error)}")
        else:
            if (step := Step(editor, files, change)).lines:
                self.steps.append(step)


def _mta_editor(mta: Postfix | Sendmail) -> PostfixEditor | SendmailEditor:
    return PostfixEditor(mta) if isinstance(mta, Postfix) else SendmailEditor(mta)


class Setup:
    def __init__(self, config: Path | None) -> None:
        if os.geteuid() != 0:
            raise HamwiseError("only root can read and change the mail servers' settings; use sudo")
        self._file = SettingsEditor((config or DEFAULT_FILE).absolute())
        self._script = self._file.path.with_name("junk.sieve")
        self._journal = Journal(self._file.path.with_name("setup.json"))

    def settings(self) -> Settings:
        return load_settings(None if self._file.path == DEFAULT_FILE else self._file.path)

    def plan(self, spamhaus_key: str | None) -> Plan:
        """With an empty key the public lists are turned on, and with None, no list."""
        settings, mta, dovecot, plan, journal = self.settings(), find_mta(), find_dovecot(), Plan(), self._journal
        if not (mta or dovecot):
            raise HamwiseError("found neither Postfix, Sendmail nor Dovecot; install and configure them first")
        listen, values = Address.parse(settings.milter.listen), Values()
        if mta:
            values |= self._from_mta(mta, dovecot, settings, plan)
        else:
            plan.notes.append("Neither Postfix nor Sendmail is here. Run setup also where mail comes in.")
        if dovecot:
            values |= self._from_dovecot(dovecot, settings, plan)
        if spamhaus_key is not None:
            values |= _spamhaus(spamhaus_key, self._values().get(("checks", "blocklists"), []))

        def write_settings(editor: Editor, files: Files) -> None:
            if spamhaus_key:
                self._file.make_private()
            journal.apply(editor, files)

        # The MTA comes last, so that all is ready for the first mail.
        plan.add(self._file, lambda: {self._file.path: edited(self._file.text(), values)}, write_settings)
        if dovecot and (dovecot.is_broken_by_drop_in or not settings.milter.observe):
            filing, junk = DovecotEditor(dovecot, self._script), junk_folder(dovecot, settings.learner)
            apply = partial(journal.apply, broken=DROP_IN if dovecot.is_broken_by_drop_in else None)
            plan.add(filing, lambda: filing.wanted(journal.undone(filing), junk), apply)
        if mta and not mta.obstacle():
            editor, has_verifier = _mta_editor(mta), bool(settings.milter.verifier)
            plan.add(editor, lambda: editor.wanted(journal.undone(editor), listen, has_verifier), journal.apply)
        return plan

    def _values(self) -> Values:
        return values_in(self._file.text())

    def _from_mta(self, mta: Mta, dovecot: Dovecot | None, settings: Settings, plan: Plan) -> Values:
        ours, present = reachable(Address.parse(settings.milter.listen)), self._values()
        others = [name_of(it.entry) or it.entry for it in mta.milters() if it.address != ours]
        candidates = {user.name.partition("@")[2] for user in dovecot.users} - {""} if dovecot else set()
        domains = public_domains(mta.domains(candidates))
        plan.found.append(f"{mta.name} {mta.version()}, for {_some(domains) or 'no public domain'}")
        plan.found += [f"other milters, which stay: {', '.join(others)}"] * bool(others)
        if ("site", "domains") in present:
            if missing := site.unlisted(domains, settings):
                plan.notes.append(f"site.domains stays as it is, without {_some(missing)}.")
        elif unproved := site.without_spf(domains, settings):
            domains = [domain for domain in domains if domain not in unproved]
            plan.notes.append(
                f"There is no SPF record for {_some(unproved)}, so good mail in that name would look forged. "
                "Publish one, and then add the name to site.domains."
            )
        found: Values = {
            ("site", "domains"): domains,
            ("site", "gateways"): site.public_networks(mta.trusted_networks(), settings),
            ("users", "aliases"): site.usable_aliases(mta.alias_files()),
            ("users", "delimiters"): mta.delimiters() if mta.delimiters() != settings.users.delimiters else "",
        }
        values = {key: value for key, value in found.items() if value and key not in present}
        if ("site", "domains") in values:
            plan.notes.append(
                "Outside mail from site.domains is tagged unless SPF or DKIM proves it. "
                "Check that this holds for any shop or newsletter that sends in your name."
            )
        if gateways := values.get(("site", "gateways")):
            plan.notes.append(
                f"{mta.name} relays for {_some(gateways)}. As site.gateways, their mail is scanned. "
                "Move any that passes on no mail from outside to site.networks."
            )
        for name, removal in other_filters(mta):
            plan.notes.append(
                f"{name} stays on, and where it writes X-Spam-Flag after Hamwise, it decides what is filed. "
                f"Once `hamwise status` shows 50 spam and 50 ham, {removal}."
                + " Bring its allow and block lists along first, as docs/setup.md shows."
                * (name == "SpamAssassin")
            )
        return values

    def _from_dovecot(self, dovecot: Dovecot, settings: Settings, plan: Plan) -> Values:
        learner, values = settings.learner, Values()
        junk, driver = junk_folder(dovecot, learner), dovecot.storage()[0]
        plan.found.append(
            f"Dovecot {dovecot.version}, with {driver or 'any'} storage and spam in {dovecot.prefix()}{junk}"
        )
        plan.found += ["Dovecot can't start with the file that is installed for Hamwise"] * dovecot.is_broken_by_drop_in
        if role_of(re.split("[./]", junk), learner) != ("junk", ""):
            values["learner", "junk_folders"] = [*learner.junk_folders, junk]
        if learner.imap:
            return values
        known = self._values().get(("learner", "maildirs"), [])
        is_chosen = known != values_in(shipped("hamwise.toml"))["learner", "maildirs"] and any(
            map(find_maildirs, known)
        )
        if (patterns := site.maildir_patterns(dovecot, known)) and is_chosen:
            plan.notes.append(f"learner.maildirs stays as it is, without {_some(patterns)}.")
        elif patterns:
            known = values["learner", "maildirs"] = known + patterns
        if not dovecot.is_running():
            plan.notes.append(
                "Dovecot was down, and couldn't name its users' mailboxes. Run setup again once it is up."
            )
        count = len({path for pattern in known for path in find_maildirs(pattern)})
        plan.found.append(f"{count} Maildir{'s' * (count != 1)} to learn from")
        if not count and driver not in ("maildir", ""):
            plan.notes.append(
                f"Hamwise learns from {driver} storage only over IMAP, and learns nothing until then. "
                "Add the IMAP source, or convert to Maildir: docs/setup.md shows both."
            )
        return values

    def remaining(self) -> list[str]:
        """The faults that are left, each with its fix."""
        settings, mta, dovecot = self.settings(), find_mta(), find_dovecot()
        faults = [
            mta and mta_fault(mta, Address.parse(settings.milter.listen)),
            dovecot and dovecot_fault(dovecot, mta),
            not settings.milter.observe and filing_fault(mta, dovecot),
        ]
        return [fault for fault in faults if fault]

    def left_by_hand(self) -> list[str]:
        """After undoing: what still needs Hamwise."""
        with suppress(HamwiseError, OSError):
            listen = Address.parse(self.settings().milter.listen)
            if (mta := find_mta()) and mta.is_connected(listen) and not mta.obstacle():
                return [f"{mta.name} still names {listen}, by a line that setup didn't write; take it out yourself"]
        return []

    def undoing(self) -> Plan:
        """This needs no valid settings. The MTA comes first, as its turn matters most to the flow of mail."""
        plan, journal = Plan(), self._journal
        makers: dict[str, Callable[[], Editor]] = {
            "Postfix": lambda: PostfixEditor(Postfix()),
            "Sendmail": lambda: SendmailEditor(Sendmail()),
            "Dovecot": lambda: DovecotEditor(Dovecot(), self._script),
            "Hamwise": lambda: self._file,
        }
        for name in filter(journal.edits.__contains__, makers):
            try:
                editor = makers[name]()
                files = journal.undone(editor)
            except (HamwiseError, OSError) as error:
                plan.failures.append(f"{name}: {describe(error)}")
                continue
            plan.steps.append(Step(editor, files, journal.undo))
            kept = [path for path, text in files.items() if text != journal.edits[name].before[path]]
            plan.notes += [f"{path} keeps what was changed or is needed since setup." for path in kept]
        return plan


def _spamhaus(key: str, present: list[dict[str, str]]) -> Values:
    if not re.fullmatch("[A-Za-z0-9]{20,}|", key):
        raise HamwiseError("a key of Spamhaus is some 26 letters and digits; give it whole, without the zone's name")
    if any("spamhaus" in it["zone"] for it in present):
        return {}
    zone = f"{key}.{{}}.dq.spamhaus.net" if key else "{}.spamhaus.org"
    return {("checks", "blocklists"): present + [{"zone": zone.format(name)} | it for name, it in _SPAMHAUS.items()]}


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)
