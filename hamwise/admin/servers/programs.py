"""Run the mail servers' own commands."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from hamwise.errors import HamwiseError

TIMEOUT = 150  # seconds; Sendmail sleeps for a minute on a host without a full name


class Refusal(HamwiseError):
    """A command failed. The text is its own."""


def find(program: str) -> str | None:
    return shutil.which(program, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/usr/bin")


def run(program: str, *arguments: str | Path, input: str = "") -> str:
    if not (path := find(program)):
        raise Refusal(f"{program} isn't installed")
    command = [path, *map(str, arguments)]
    try:
        done = subprocess.run(
            command, input=input, capture_output=True, encoding="utf-8", errors="surrogateescape", timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"{program} gave no answer in {TIMEOUT} s") from None
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip()).splitlines()[-3:]
        raise Refusal(" ".join(said) or f"`{' '.join([program, *command[1:]])}` failed; the mail log has the cause")
    return done.stdout


def attempt(program: str, *arguments: str | Path, input: str = "") -> str | None:
    """None if it fails."""
    with suppress(Refusal):
        return run(program, *arguments, input=input)
    return None


def has_systemd() -> bool:
    return os.path.isdir("/run/systemd/system")


def text_of(path: Path) -> str | None:
    """Exactly as it is, so that it can be written back. None if there is no such file."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return path.read_bytes().decode(errors="surrogateescape")
    return None


def statements(text: str) -> list[str]:
    """The lines of a settings file or a script, without comments or indentation."""
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
