"""The MTA's hold queue, which needs root. Other accounts ask the service behind hamwise-release.socket.

That service trusts nothing that it is sent, parses no mail, and touches only a message that Hamwise itself held.
"""

import os
import re
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import msgspec

from hamwise.errors import HamwiseError, describe
from hamwise.message.parse import MAX_MESSAGE_BYTES
from hamwise.settings import ReleaseSettings
from hamwise.storage.entry import HELD_FIELD, SECOND

TIMEOUT = 60
MAX_REQUEST_BYTES = 1000
# Postfix bounces mail that is older than its queue lifetime at the first failure. Requeued mail starts afresh.
REQUEUE_SECONDS = 2 * 86_400

_POSTFIX = Path("/usr/sbin")
_AS_A_UNIT = "systemd-run", "--quiet", "--collect", "--property=ExitType=cgroup"


class Request(msgspec.Struct, forbid_unknown_fields=True):
    verb: Literal["read", "release"]
    queue_id: Annotated[str, msgspec.Meta(pattern=r"^[0-9A-Za-z]{5,40}\Z")]
    id: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}\Z")]  # the entry's


class Reply(msgspec.Struct):
    message: bytes = b""  # empty if the queue doesn't hold it
    error: str = ""


def _run(*command: str) -> bytes:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        raise HamwiseError(f"{command[0]} took more than {TIMEOUT} s; see the mail log") from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).decode(errors="replace").split())
        raise HamwiseError(f"{command[0]} failed: {said or done.returncode}; see the mail log")
    return done.stdout


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_MESSAGE_BYTES)


class _Postfix:
    def __init__(self, config: str) -> None:
        self._options = ["-c", config] if config else []

    def _run(self, program: str, *arguments: str) -> bytes:
        return _run(str(_POSTFIX / program), *self._options, *arguments)

    def read(self, queue_id: str) -> bytes:
        hold = Path(os.fsdecode(self._run("postconf", "-hx", "queue_directory").strip()), "hold")
        file = next(hold.rglob(queue_id), None)
        return self._run("postcat", "-bh", str(file))[:MAX_MESSAGE_BYTES] if file else b""

    def release(self, queue_id: str, age: float) -> None:
        """Neither way leads through the milter again."""
        is_old = age > REQUEUE_SECONDS
        self._run("postsuper", "-r" if is_old else "-H", queue_id, "hold")
        with suppress(HamwiseError):  # Postfix is stopped, and delivers it once it runs
            self._run(*(("postkick", "public", "pickup", "W") if is_old else ("postqueue", "-i", queue_id)))


class _Sendmail:
    def __init__(self, command: list[str]) -> None:
        self._command = command

    def read(self, queue_id: str) -> bytes:
        """Sendmail has no command for it, so this joins the control file's H lines and the data file."""
        listing = _run(*self._command, "-bp", "-qQ", f"-qI{queue_id}")
        for folder in re.findall(rb"^\s*(/.*) \(\d+ requests?\)$", listing, re.MULTILINE):
            queue = Path(os.fsdecode(folder).removesuffix("/df"))
            files = [next(queue.rglob(kind + queue_id), None) for kind in ("hf", "df")]
            if files[0] and files[1]:
                fields = re.findall(rb"^H\?[^?P]*\?(.*\n(?:[ \t].*\n)*)", _start_of(files[0]), re.MULTILINE)
                header = re.sub(rb"\xff(.)", rb"\1", b"".join(fields))  # it quotes some 8-bit bytes
                return header + b"\n" + _start_of(files[1])
        return b""

    def release(self, queue_id: str, age: float) -> None:
        _run(*self._command, "-qQ", f"-qI{queue_id}", "-Q")
        # Sendmail delivers in the process that runs the queue. That may be slow, and its mailers would fail in the
        # service's sandbox. If this fails, the next run of the queue delivers it.
        apart = _AS_A_UNIT if "HAMWISE_SANDBOXED" in os.environ else ("setsid", "--fork")
        quiet = subprocess.DEVNULL
        subprocess.run([*apart, *self._command, f"-qI{queue_id}"], stdin=quiet, stdout=quiet, stderr=quiet)


def _carry_out(settings: ReleaseSettings, request: Request) -> bytes:
    is_postfix = not settings.sendmail and (_POSTFIX / "postsuper").exists()
    mta = _Postfix(settings.postfix_config) if is_postfix else _Sendmail(settings.sendmail or ["/usr/sbin/sendmail"])
    message = mta.read(request.queue_id)
    # Queue ids are used again, and the admin holds mail too. The milter removes any X-Hamwise that a sender wrote.
    header, ours = message.partition(b"\n\n")[0], request.id.encode()
    marks = rb"^X-Hamwise:.*; delivery=%s;" % ours, rb"^%s: *%s$" % (HELD_FIELD.encode(), ours)
    if not all(re.search(mark, header, re.MULTILINE) for mark in marks):
        return b""
    if request.verb == "release":
        mta.release(request.queue_id, time.time() - int(request.id, 16) / SECOND)
    return message


def _answer(settings: ReleaseSettings, line: bytes) -> Reply:
    try:
        return Reply(_carry_out(settings, msgspec.json.decode(line, type=Request)))
    except (msgspec.DecodeError, UnicodeError) as error:
        return Reply(error=f"that names no held message: {error}")
    except (HamwiseError, OSError) as error:
        return Reply(error=describe(error))


def serve(settings: ReleaseSettings, source: BinaryIO, sink: BinaryIO) -> None:
    """Answer one request."""
    sink.write(msgspec.msgpack.encode(_answer(settings, source.readline(MAX_REQUEST_BYTES))))


def ask(settings: ReleaseSettings, request: Request) -> bytes:
    """Gives the message, or nothing if this host's queue doesn't hold it."""
    line = msgspec.json.encode(request) + b"\n"
    reply = _answer(settings, line) if os.geteuid() == 0 else _ask_service(settings.socket, line)
    if reply.error:
        raise HamwiseError(reply.error)
    return reply.message


def _ask_service(path: str, line: bytes) -> Reply:
    try:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as file:
            connection.settimeout(2 * TIMEOUT)
            connection.connect(path)
            connection.sendall(line)
            return msgspec.msgpack.decode(file.read(), type=Reply)
    except (OSError, msgspec.DecodeError) as error:
        cause = str(getattr(error, "strerror", None) or "it gave no answer").lower()
        return Reply(error=f"held mail needs root or {path}: {cause}; use sudo, or start hamwise-release.socket")
