"""Change one program's files together: check them before it reloads, and remember how to take them back."""

import difflib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

from hamwise.admin.servers.programs import text_of
from hamwise.errors import HamwiseError, describe

Files = dict[Path, str | None]  # None: there is no such file


class Edit(NamedTuple):
    before: Files
    after: Files


class Editor(Protocol):
    """Of one program's settings."""

    name: str

    def without(self, edit: Edit) -> Files:
        """The files as they are now, less that edit. The admin has changed them since."""

    def check(self, is_undoing: bool) -> None:
        """Raises HamwiseError unless the program accepts its files."""

    def reload(self) -> None:
        """If it is running."""


def read(*paths: Path) -> Files:
    return {path: text_of(path) for path in paths}


def _replace(path: Path, content: bytes, new_mode: int = 0o644) -> None:
    """At once, behind any link, and with the owner and mode that it had."""
    path = path.resolve()
    if not path.parent.exists():
        path.parent.mkdir()
        path.parent.chmod(0o755)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".hamwise-") as scratch:
        new = Path(scratch, "new")
        with new.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        new.chmod(new_mode)
        if path.exists():
            os.chown(new, path.stat().st_uid, path.stat().st_gid)
            shutil.copystat(path, new)
        # Postfix's commands wait until a file is two seconds old, in case it is half written.
        os.utime(new, (time.time() - 2,) * 2)
        new.replace(path)


def _write(files: Files) -> None:
    for path, text in files.items():
        if text is None:
            path.unlink(missing_ok=True)
        elif text != text_of(path):
            _replace(path, text.encode(errors="surrogateescape"))


def differences(files: Files) -> list[str]:
    """From what is there now, as the lines of a unified diff. Comments are left out."""
    lines = []
    for path, text in files.items():
        if text != (now := text_of(path)):
            lines.append(f"{path}{' (new)' if now is None else ' (removed)' if text is None else ''}")
            diff = list(difflib.unified_diff((now or "").splitlines(), (text or "").splitlines(), n=0))[2:]
            lines += [f"  {it[0]} {it[1:]}" for it in diff if it[0] in "+-" and it[1:].strip()[:1] not in ("", "#")]
    return lines


class Journal:
    """What setup has changed. It lies beside the settings: the state folder is not root's, and root obeys this file."""

    _STORED = dict[str, dict[str, tuple[bytes | None, bytes | None]]]  # by program and path: before and after

    def __init__(self, path: Path) -> None:
        self._path = path
        self.edits: dict[str, Edit] = {}
        try:
            stored = msgspec.json.decode(text_of(path) or "{}", type=self._STORED)
        except msgspec.DecodeError as error:
            raise HamwiseError(f"{path}: {error}; restore it, or delete it and undo by hand") from None
        for name, files in stored.items():
            sides = ({Path(it): _decoded(pair[side]) for it, pair in files.items()} for side in (0, 1))
            self.edits[name] = Edit(*sides)

    def _save(self, name: str, edit: Edit | None) -> None:
        self.edits = {other: it for other, it in (self.edits | {name: edit}).items() if it}
        stored = {
            name: {str(path): (_encoded(before[path]), _encoded(after[path])) for path in after}
            for name, (before, after) in self.edits.items()
        }
        if stored:
            _replace(self._path, msgspec.json.encode(stored), 0o600)
        else:
            self._path.unlink(missing_ok=True)

    def undone(self, editor: Editor) -> Files:
        """The files that setup changed, as they would be without its changes."""
        if (edit := self.edits.get(editor.name)) is None:
            return {}
        return edit.before if read(*edit.after) == edit.after else editor.without(edit)

    def apply(self, editor: Editor, files: Files, broken: Path | None = None) -> None:
        """Undoing must not bring back the `broken` file that this replaces."""
        present, earlier = read(*files), self.edits.get(editor.name)
        before = present | self.undone(editor) | ({broken: None} if broken else {})
        self._save(editor.name, Edit(before, read(*before) | files))  # first, in case we are killed
        try:
            _write(files)
            editor.check(is_undoing=False)
            editor.reload()
        except BaseException as error:
            _write(present)
            self._save(editor.name, earlier)
            with suppress(HamwiseError, OSError):
                editor.check(is_undoing=True)
                editor.reload()
            if isinstance(error, HamwiseError | OSError):
                raise HamwiseError(f"{describe(error)}; the change is taken back") from None
            raise

    def undo(self, editor: Editor, files: Files) -> None:
        _write(files)
        self._save(editor.name, None)
        editor.check(is_undoing=True)
        editor.reload()


def _encoded(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="surrogateescape")


def _decoded(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="surrogateescape")
