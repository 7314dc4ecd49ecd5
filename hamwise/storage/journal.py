"""Frequent notes from the milter to the learner: a file in the spool, with a line of JSON for each.

Unlike a report, a note may be lost. Nothing is flushed to disk, and a full journal takes no more.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

MAX_BYTES = 16 << 20

Note = TypeVar("Note")

_SAFELY = os.O_NOFOLLOW | os.O_NONBLOCK


class Trapped(msgspec.Struct, array_like=True):
    """Mail that went only to trap addresses."""

    trap: str
    raw: bytes  # with our signed header


class Journal(Generic[Note]):
    def __init__(self, spool: Path, kind: type[Note]) -> None:
        self._kind = kind
        self._path = spool / f"{kind.__name__.lower()}.journal"
        self._taken = self._path.with_suffix(".taken")

    def append(self, note: Note) -> None:
        """Raises OSError."""
        line = b"\n" + msgspec.json.encode(note)  # a line that a full disk cut short then spoils no other
        for _ in range(2):
            with open(os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | _SAFELY, 0o640), "ab", 0) as file:
                status = os.fstat(file.fileno())
                if status.st_size + len(line) > MAX_BYTES:
                    raise OSError(f"{self._path} is full; check that `hamwise watch` runs")
                if not status.st_size:
                    os.fchmod(file.fileno(), 0o640)
                file.write(line)
                with suppress(FileNotFoundError):
                    if os.path.samestat(status, self._path.stat()):  # or the learner took it meanwhile
                        return

    def is_waiting(self) -> bool:
        return os.path.lexists(self._taken) or os.path.lexists(self._path)

    @contextmanager
    def taking(self) -> Iterator[list[Note]]:
        """The notes go once the block has ended well. Otherwise the next call gives them again."""
        if not os.path.lexists(self._taken):
            with suppress(FileNotFoundError):
                self._path.rename(self._taken)
        yield self._read()
        self._taken.unlink(missing_ok=True)

    def _read(self) -> list[Note]:
        """The account that faces the network wrote it, so it is trusted no more than a user's file."""
        notes = []
        with suppress(FileNotFoundError):
            if stat.S_ISREG(self._taken.lstat().st_mode):
                with open(os.open(self._taken, os.O_RDONLY | _SAFELY), "rb") as file:
                    for line in file.read(2 * MAX_BYTES).splitlines():
                        with suppress(ValueError, msgspec.DecodeError):
                            notes.append(msgspec.json.decode(line, type=self._kind))
        return notes
