"""Frequent notes from the milter to the learner: a file in the spool, with a line of JSON for each.

Unlike a report, a note may be lost. Nothing is flushed to disk, and a full journal takes no more. A note may also
come twice, so taking one in must be idempotent.
"""

import fcntl
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from hamwise.storage.entry import Entry

MAX_BYTES = 16 << 20
MAX_BACKLOG_BYTES = 100 * 10**6
MAX_NOTE_BYTES = 1 << 20

Note = TypeVar("Note")

_SAFELY = os.O_NOFOLLOW | os.O_NONBLOCK

# By path: the descriptor and last status of each file that this process appends to. They outlive a reload.
_open_files: dict[str, tuple[int, os.stat_result]] = {}
_appending = threading.Lock()


class Trapped(msgspec.Struct, array_like=True):
    """Mail that went only to trap addresses."""

    trap: str
    raw: bytes  # with our signed header


class Journal(Generic[Note]):
    def __init__(self, spool: Path, kind: type[Note], max_bytes: int = 0) -> None:
        self._kind, self.max_bytes = kind, max_bytes or MAX_BYTES
        self._spool = spool
        self._path, self._taken = (f"{spool}/{kind.__name__.lower()}.{ending}" for ending in ("journal", "taken"))

    def append(self, note: Note) -> None:
        """Raises OSError. It usually costs two system calls."""
        line = b"\n" + msgspec.json.encode(note)  # a line that a full disk cut short then spoils no other
        with _appending:
            for _ in range(3):
                descriptor, before = _open_files.pop(self._path) if self._path in _open_files else self._open()
                try:
                    if before.st_size + len(line) > self.max_bytes:
                        if not os.path.samestat(before, os.stat(self._path)):
                            continue
                        raise OSError(f"{self._path} is full; check that `hamwise watch` runs")
                    os.write(descriptor, line)
                    # Otherwise the learner took the file, perhaps before this line was in it.
                    if (after := os.stat(self._path)).st_ino == before.st_ino:
                        _open_files[self._path] = descriptor, after
                        return
                except FileNotFoundError:
                    continue
                finally:
                    if self._path not in _open_files:
                        os.close(descriptor)

    def _open(self) -> tuple[int, os.stat_result]:
        with open(os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | _SAFELY, 0o640), "ab", 0) as file:
            if not (status := os.fstat(file.fileno())).st_size:
                os.fchmod(file.fileno(), 0o640)
            return os.dup(file.fileno()), status

    def is_waiting(self) -> bool:
        return os.path.lexists(self._taken) or os.path.lexists(self._path)

    def waiting_bytes(self) -> int:
        total = 0
        for path in self._taken, self._path:
            with suppress(FileNotFoundError):
                total += os.lstat(path).st_size
        return total

    @contextmanager
    def taking(self) -> Iterator[Iterator[Note]]:
        """The notes go once the block has ended well. Otherwise the next call gives them again."""
        # Commands take notes too. The milter can't open the folder, so it can't hold this lock.
        folder = os.open(self._spool, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            if not os.path.lexists(self._taken):
                with suppress(FileNotFoundError):
                    os.rename(self._path, self._taken)
            yield self._read()
            Path(self._taken).unlink(missing_ok=True)
        finally:
            fcntl.flock(folder, fcntl.LOCK_UN)  # closing isn't enough while a forked worker lives
            os.close(folder)

    def _read(self) -> Iterator[Note]:
        """The account that faces the network wrote it, so it is trusted no more than a user's file."""
        decode, room = msgspec.json.Decoder(self._kind).decode, 2 * self.max_bytes
        with suppress(FileNotFoundError):
            if stat.S_ISREG(os.lstat(self._taken).st_mode):
                with open(os.open(self._taken, os.O_RDONLY | _SAFELY), "rb") as file:
                    while room > 0 and (line := file.readline(MAX_NOTE_BYTES)):
                        room -= len(line)
                        with suppress(ValueError, msgspec.DecodeError):
                            yield decode(line)


def backlog_in(spool: Path) -> Journal[Entry]:
    """Entries on their way to the record."""
    return Journal(spool, Entry, MAX_BACKLOG_BYTES)
