"""Reported mail on its way from the milter, which may not write to the database, to the learner."""

import os
import secrets
import time
from pathlib import Path

import msgspec

from hamwise.classifier.model import Label
from hamwise.message.parse import MAX_MESSAGE_BYTES

_FINISHED = ".report"


class Report(msgspec.Struct):
    user: str
    label: Label
    wrapper: bytes


def spool_report(spool: Path, report: Report) -> None:
    """The milter can't list the folder, and the name can't be guessed, so it can't read a report back later."""
    partial = spool / f"{time.time_ns()}-{secrets.token_hex(12)}"
    try:
        with open(partial, "xb") as file:
            os.fchmod(file.fileno(), 0o640)
            file.write(msgspec.msgpack.encode(report))
            file.flush()
            os.fsync(file.fileno())
        partial.rename(partial.with_suffix(_FINISHED))
    finally:
        partial.unlink(missing_ok=True)


def waiting_reports(spool: Path) -> list[Path]:
    return sorted(spool.glob(f"*{_FINISHED}"))


def read_report(path: Path) -> Report | None:
    """The account that faces the network wrote it, so it is trusted no more than a user's file."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return msgspec.msgpack.decode(file.read(2 * MAX_MESSAGE_BYTES) or b"", type=Report)
    except PermissionError:
        raise
    except (OSError, ValueError, msgspec.DecodeError):
        return None
