"""Reported mail on its way from the milter, which may not write to the database, to the learner."""

import os
import secrets
import time
from pathlib import Path

import msgspec

_FINISHED = ".report"


class Report(msgspec.Struct):
    user: str
    label: str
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


def decode_report(data: bytes) -> Report:
    """Raises ValueError."""
    try:
        return msgspec.msgpack.decode(data, type=Report)
    except msgspec.DecodeError:
        raise ValueError("it is no report") from None
