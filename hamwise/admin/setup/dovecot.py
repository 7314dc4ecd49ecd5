"""Have Dovecot file tagged mail into Junk, with the shipped files fitted to what is there."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from hamwise.admin.servers.dovecot import CONFIG, DROP_IN, Dovecot
from hamwise.admin.servers.programs import attempt, has_systemd, run, statements, text_of
from hamwise.admin.setup.changes import Edit, Files, read
from hamwise.admin.shipped import shipped, shipped_files
from hamwise.errors import HamwiseError
from hamwise.mailboxes.roles import role_of
from hamwise.settings import LearnerSettings

_PROTOCOLS = "lmtp", "lda"


def _quoted(name: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def _before_keys() -> Iterator[str]:
    """Dovecot 2.3 runs these scripts in order, and stops at the first that is unset."""
    return (f"sieve_before{number if number > 1 else ''}" for number in itertools.count(1))


def _without_section(text: str, heading: str) -> str:
    """Its comment goes with it."""
    return re.sub(rf"^(?:#.*\n)*{heading}.*\{{\n(?: .*\n)*\}}\n\n?", "", text, flags=re.MULTILINE)


def _is_as_shipped(text: str | None, *names: str) -> bool:
    return text is None or any(statements(text) == statements(shipped(name)) for name in names)


def _including_drop_in() -> Files:
    """A dovecot.conf that was written by hand often reads no other file."""
    text = text_of(CONFIG) or ""
    patterns = re.findall(r"^\s*!include(?:_try)?\s+(\S+)", text, re.MULTILINE)
    if any(DROP_IN.match(str(CONFIG.parent / it)) for it in patterns):
        return {}
    return {CONFIG: f"{text}\n!include_try {DROP_IN.relative_to(CONFIG.parent)}\n"}


def junk_folder(dovecot: Dovecot, learner: LearnerSettings) -> str:
    """Without the namespace's prefix."""
    rules = dovecot.filing_rules("before", "after", "default")
    filed = [folder.removeprefix(dovecot.prefix()) for path, folder in rules.items() if path.name != "junk.sieve"]
    mailboxes = dovecot.mailboxes()
    marked = [name for name, its in mailboxes.items() if "\\junk" in its.get("special_use", "").lower()]
    named = [name for name in mailboxes if role_of([name], learner) == ("junk", "")]
    # Dovecot's own settings mark Junk without making it, so that says least about the site.
    chosen = sorted(marked + named, key=lambda name: (mailboxes[name].get("auto", "no") == "no", name == "Junk"))
    return [*filed, *chosen, *learner.junk_folders, "Junk"][0]


class DovecotEditor:
    name = "Dovecot"

    def __init__(self, dovecot: Dovecot, script: Path) -> None:
        self._dovecot, self._script = dovecot, script

    def _drop_in(self, junk: str, needs_script: bool) -> str:
        dovecot = self._dovecot
        name = f"dovecot-{dovecot.series}.conf"
        if name not in shipped_files():
            raise HamwiseError(f"Hamwise has no settings for Dovecot {dovecot.series}; see docs/setup.md")
        text = "# Written by `hamwise setup`, and removed by its --undo.\n\n" + shipped(name).partition("\n\n")[2]
        if " " in dovecot.namespace:
            text = text.replace("namespace inbox", f"namespace {_quoted(dovecot.namespace.partition(' ')[2])}")
            text = text.replace('"inbox"', "inbox").replace("mailbox Junk", f"mailbox {_quoted(junk)}")
        else:  # only a section with a name can be added to
            text = _without_section(text, "namespace")
        if not needs_script:
            text = _without_section(text, "(?:plugin|sieve_script)")
        taken = [key for key, path in dovecot.scripts("before").items() if path != self._script]
        text = text.replace("  sieve_before =", f"  {next(key for key in _before_keys() if key not in taken)} =")
        return text.replace("/etc/hamwise/junk.sieve", str(self._script))

    def wanted(self, undone: Files, junk: str) -> Files:
        dovecot, script = self._dovecot, self._script
        if dovecot.error and not dovecot.is_broken_by_drop_in:
            return {}
        original = read(script, DROP_IN) | undone
        is_free = dovecot.is_broken_by_drop_in or _is_as_shipped(
            original[DROP_IN], "dovecot-2.3.conf", "dovecot-2.4.conf"
        )
        if not dovecot.has_sieve():
            return {DROP_IN: None} if is_free and DROP_IN.exists() else {}
        needs_script = not dovecot.filing_rules("before", "after").keys() - {script}
        files: Files = {}
        if needs_script and _is_as_shipped(original[script], "junk.sieve"):
            rule = shipped("junk.sieve").replace(':create "Junk"', f":create {_quoted(dovecot.prefix() + junk)}")
            if statements(rule) != statements(text_of(script) or ""):
                files[script] = rule
        elif needs_script and not dovecot.spam_folder(text_of(script)):
            raise HamwiseError(f"{script} has changes of yours, and files no spam; rename it, and try again")
        is_named = not needs_script or script in dovecot.script_files("before", "after")
        is_run = is_named and all(map(dovecot.loads_sieve, _PROTOCOLS)) and not dovecot.error
        if is_free and (files or not is_run):
            files |= {DROP_IN: self._drop_in(junk, needs_script)} | _including_drop_in()
        elif not is_run:
            raise HamwiseError(f"{DROP_IN} has changes of yours, and files no spam; rename it, and try again")
        return files

    def without(self, edit: Edit) -> Files:
        """A file that the admin has changed stays, and so does the script while their settings may name it."""
        files = read(*edit.after)
        if DROP_IN in files and files[DROP_IN] not in (None, edit.after[DROP_IN]):
            return files
        return {path: edit.before[path] if text == edit.after[path] else text for path, text in files.items()}

    def check(self, is_undoing: bool) -> None:
        changed = Dovecot()
        compiled = self._script.with_suffix(".svbin")
        compiled.unlink(missing_ok=True)
        if changed.error:
            raise HamwiseError(changed.error)
        if self._script in changed.scripts("before").values() and self._script.exists() and changed.has_sieve():
            run("sievec", self._script)
            if not all(folder.stat().st_mode & 0o001 for folder in self._script.parents):
                raise HamwiseError(f"users can't read {self._script}; run `chmod o+x` on the folders above it")
        keys = [key for key in changed.scripts("before") if key.startswith("sieve_before")]
        if is_undoing and (gaps := [key for key in itertools.islice(_before_keys(), len(keys)) if key not in keys]):
            raise HamwiseError(f"{gaps[0]} is free now, and later scripts won't run; renumber them, and reload Dovecot")
        # In 2.3, a protocol's list takes in the general one as it stands at that line.
        lost = {name for it in _PROTOCOLS for name in self._dovecot.plugins(it) - changed.plugins(it)} - {"sieve"}
        if lost and not is_undoing:
            raise HamwiseError(f"delivery would lose {', '.join(lost)}; set mail_plugins in a file before {DROP_IN}")
        works = changed.filing_rules("before", "after") and all(map(changed.loads_sieve, _PROTOCOLS))
        if changed.has_sieve() and not (works or is_undoing):
            raise HamwiseError(f"{DROP_IN} has no effect; look in `doveconf -n` for a later setting that overrides it")

    def reload(self) -> None:
        if self._dovecot.is_running():
            run("doveadm", "reload")
        elif self._dovecot.is_broken_by_drop_in and has_systemd() and attempt("systemctl", "is-failed", "dovecot"):
            run("systemctl", "restart", "dovecot")
