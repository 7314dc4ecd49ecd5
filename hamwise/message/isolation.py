"""Open attachments in a process of their own, so that a library that hangs or crashes costs only that file's text.

The process starts with the first file that needs it, serves later ones, and ends when it is idle. It is started
afresh and not forked, because the milter has threads.
"""

import os
import socket
import struct
import sys
import threading
import time
from typing import TYPE_CHECKING, Literal

import msgspec

if TYPE_CHECKING:
    from subprocess import Popen

CPU_SECONDS = 1.0  # for one file
WAIT_SECONDS = 2.0  # for all of a message's files
MAX_ANSWER_BYTES = 10 << 20
# Other mail waits meanwhile. So slow files may take only this share of the time, once the reserve is used up.
SLOW_SECONDS = 0.3
SLOW_SHARE = 0.1
RESERVE_SECONDS = 4.0

Format = Literal["pdf", "calendar", "tnef", "signed"]

_LENGTH = struct.Struct("!I")  # comes before each request and answer


class File(msgspec.Struct, array_like=True):
    """Something found inside an attachment."""

    kind: str  # as in Content-Type
    name: str  # empty for the attachment's own text
    data: bytes


class Reader:
    def __init__(self, command: tuple[str, ...] = ("-m", "hamwise.message.reader_process")) -> None:
        self._command = command
        self._reserve, self._counted_at = RESERVE_SECONDS, time.monotonic()
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[Popen[bytes], socket.socket] | None = None

    def open(self, kind: Format, data: bytes, charset: bytes, deadline: float) -> list[File] | None:
        """None if it can't be done by `deadline`, a monotonic time."""
        with self._lock:
            start = time.monotonic()
            self._reserve = min(RESERVE_SECONDS, self._reserve + SLOW_SHARE * (start - self._counted_at))
            self._counted_at = start
            if self._reserve <= 0 or start >= deadline:
                return None
            request = msgspec.msgpack.encode((kind, data, charset))
            files = None
            # A process that was running may just have ended of its own accord, so a new one gets a try.
            for _ in range(2 if self._running else 1):
                try:
                    files = self._ask(request, deadline)
                    break
                except (OSError, EOFError, msgspec.DecodeError):
                    if not self._stop():
                        break
            spent = time.monotonic() - start
            self._reserve -= spent if files is None else max(0, spent - SLOW_SECONDS)
            return files

    def _ask(self, request: bytes, deadline: float) -> list[File]:
        _, channel = self._running = self._running or self._start()
        send(channel, request, deadline)
        return msgspec.msgpack.decode(receive(channel, deadline), type=list[File])

    def _start(self) -> tuple["Popen[bytes]", socket.socket]:
        from subprocess import DEVNULL, Popen

        ours, theirs = socket.socketpair()
        with theirs:
            # -P keeps the working folder, which may hold a stranger's files, off the module path.
            command = [sys.executable, "-P", *self._command]
            return Popen(command, stdin=theirs.fileno(), stdout=DEVNULL, stderr=DEVNULL), ours

    def _stop(self) -> bool:
        """Whether the process had ended normally."""
        if not self._running:
            return False
        (process, channel), self._running = self._running, None
        channel.close()
        process.kill()
        return process.wait() == 0


def send(channel: socket.socket, data: bytes, deadline: float) -> None:
    channel.settimeout(max(deadline - time.monotonic(), 0.001))
    channel.sendall(_LENGTH.pack(len(data)) + data, socket.MSG_NOSIGNAL)


def receive(channel: socket.socket, deadline: float) -> bytes:
    (size,) = _LENGTH.unpack(_read(channel, _LENGTH.size, deadline))
    return _read(channel, min(size, 2 * MAX_ANSWER_BYTES), deadline)


def _read(channel: socket.socket, size: int, deadline: float) -> bytes:
    data = bytearray()
    while len(data) < size:
        channel.settimeout(max(deadline - time.monotonic(), 0.001))
        if not (piece := channel.recv(min(size - len(data), 1 << 20))):
            raise EOFError
        data += piece
    return bytes(data)


READER = Reader()
