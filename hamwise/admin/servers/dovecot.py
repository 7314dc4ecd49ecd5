"""Dovecot 2.3 or 2.4, as doveconf and doveadm describe it."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hamwise.admin.servers.programs import Refusal, attempt, find, run, statements, text_of

CONFIG = Path("/etc/dovecot/dovecot.conf")
DROP_IN = CONFIG.parent / "conf.d/99-hamwise.conf"
MAX_USERS = 50  # whose mailboxes are looked up

_FILING_RULE = re.compile(r'"x-spam-(?:flag|status)"[^}]*?\bfileinto[^";]*"([^"]+)"', re.IGNORECASE)

Tree = dict[tuple[str, ...], str]  # the sections around each setting and its name, to its value


class User(NamedTuple):
    name: str
    home: str
    maildir: str  # empty if the mail is stored in another form

    def own_rules(self) -> list[str]:
        """The text of their Sieve and procmail rules, in the usual places."""
        paths = (Path(self.home or "/nonexistent", name) for name in (".dovecot.sieve", ".procmailrc"))
        return [text_of(path) or "" for path in paths if path.is_file()]


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text.startswith('"') and text.endswith('"') else text


def _tree(*options: str | Path) -> Tree:
    """What differs from the defaults. Unlike doveadm, this reads the files and doesn't ask the running server."""
    tree: Tree = {}
    sections: list[str] = []
    for line in statements(run("doveconf", *options, "-n")):
        name, equals, value = line.partition(" =")
        if line == "}":
            del sections[-1:]
        elif equals:
            tree[*sections, name] = _unquoted(value.strip())
        elif line.endswith("{"):
            kind, _, label = line[:-1].strip().partition(" ")
            sections.append(f"{kind} {_unquoted(label)}".strip())
    return tree


def _tree_without_drop_in() -> Tree:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "dovecot")
        shutil.copytree(CONFIG.parent, copy, symlinks=False, copy_function=os.symlink, ignore_dangling_symlinks=True)
        (copy / DROP_IN.relative_to(CONFIG.parent)).unlink()
        return _tree("-c", copy / CONFIG.name)


class Dovecot:
    """Making one raises Refusal if Dovecot isn't installed."""

    def __init__(self) -> None:
        self.version = run("dovecot", "--version").split()[0].partition("-")[0]
        self.series = ".".join(self.version.split(".")[:2])
        self.tree: Tree = {}
        self.error = ""  # why it would fail at its next start
        self.is_broken_by_drop_in = False  # the tree then is what holds without that file
        try:
            self.tree = _tree()
        except Refusal as refusal:
            self.error = str(refusal)
            if DROP_IN.exists() and os.geteuid() == 0:
                with suppress(Refusal):
                    self.tree, self.is_broken_by_drop_in = _tree_without_drop_in(), True

    def is_running(self) -> bool:
        return attempt("doveadm", "service", "status") is not None

    def has_sieve(self) -> bool:
        return bool(find("sievec"))

    def plugins(self, protocol: str) -> set[str]:
        """A list replaces the one around it, and each line of a 2.4 block switches one plugin."""
        found: set[str] = set()
        for setting in ("mail_plugins",), (f"protocol {protocol}", "mail_plugins"):
            found = set(self.tree[setting].split()) if setting in self.tree else found
            switches = {key[-1]: value for key, value in self.tree.items() if key[:-1] == setting}
            found = {name for name in found | switches.keys() if switches.get(name) != "no"}
        return found

    def loads_sieve(self, protocol: str) -> bool:
        return "sieve" in self.plugins(protocol)

    def scripts(self, *stages: str) -> dict[str, Path]:
        """The site's own Sieve scripts, or folders of them, that run "before" or "after" a user's, or by "default"."""
        found = {}
        for (*sections, name), value in self.tree.items():
            if sections == ["plugin"] and re.fullmatch(rf"sieve_({'|'.join(stages)})\d*", name):
                found[name] = Path(value.removeprefix("file:").partition(";")[0])
            elif name in ("type", "sieve_script_type") and value in stages:
                path = self.tree.get((*sections, "path")) or self.tree.get((*sections, "sieve_script_path"), "")
                found[sections[-1]] = Path(path)
        return found

    def script_files(self, *stages: str) -> list[Path]:
        places = self.scripts(*stages).values()
        return [path for it in places for path in (sorted(it.glob("*.sieve")) if it.is_dir() else [it])]

    def spam_folder(self, script: str | None) -> str:
        """Where a script files mail on a field that Hamwise writes. Empty if it doesn't, or no namespace has that."""
        rule = _FILING_RULE.search(" ".join(statements(script or "")))
        prefixes = tuple(self.tree.get((key[0], "prefix"), "") for key in self.tree if key[0].split()[0] == "namespace")
        return rule[1] if rule and rule[1].startswith(prefixes or "") else ""

    def filing_rules(self, *stages: str) -> dict[Path, str]:
        """The scripts that file what Hamwise tags, each with its folder."""
        return {path: folder for path in self.script_files(*stages) if (folder := self.spam_folder(text_of(path)))}

    @cached_property
    def namespace(self) -> str:
        """The section that holds the Inbox. Empty if there is none."""
        inboxes = (key[0] for key, value in self.tree.items() if key[1:] == ("inbox",) and value == "yes")
        return next((section for section in inboxes if section.startswith("namespace")), "")

    def prefix(self) -> str:
        return self.tree.get((self.namespace, "prefix"), "")

    def mailboxes(self) -> dict[str, dict[str, str]]:
        """The folders that the settings give every user, each with its settings."""
        found: dict[str, dict[str, str]] = {}
        for key, value in self.tree.items():
            if len(key) == 3 and key[0] == self.namespace and key[1].startswith("mailbox "):
                found.setdefault(key[1].removeprefix("mailbox "), {})[key[2]] = value
        return found

    def storage(self) -> tuple[str, str]:
        """The format, such as "maildir" or "mbox", and the path with its variables."""
        if self.series == "2.3":
            driver, _, rest = self.tree.get(("mail_location",), "").partition(":")
            return driver, rest.partition(":")[0]
        return self.tree.get(("mail_driver",), ""), self.tree.get(("mail_path",), "")

    def reads_spool(self) -> bool:
        """Whether each Inbox is the mbox that the MTA fills by itself."""
        inbox = self.tree.get(("mail_inbox_path",)) or self.tree.get(("mail_location",), "").partition("INBOX=")[2]
        return self.storage()[0] == "mbox" and inbox.startswith(("/var/mail/", "/var/spool/mail/"))

    def user(self, name: str) -> User | None:
        if (answer := attempt("doveadm", "user", "--", name)) is None:
            return None
        fields = dict(line.partition("\t")[::2] for line in answer.splitlines())
        driver, path = self.storage()[0], fields.get("mail_path", "")
        if "mail" in fields:
            driver, path = [*fields["mail"].split(":"), ""][:2]
        home = fields.get("home", "")
        path = re.sub("^~", lambda _: home, path or "~/Maildir")
        return User(name, home, path.rstrip("/") if fields.get("mail_driver", driver) in ("maildir", "") else "")

    @cached_property
    def users(self) -> list[User]:
        """A sample. It is empty while Dovecot is down, and if its userdb can't list them."""
        names = (attempt("doveadm", "user", "*") or "").splitlines()
        return list(filter(None, map(self.user, names[:: 1 + len(names) // MAX_USERS])))
