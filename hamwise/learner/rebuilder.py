"""Rebuild the model in a process of its own, so that moves are still learned at once and the memory goes back."""

import os
import subprocess
import sys

import msgspec

from hamwise.errors import HamwiseError, describe
from hamwise.log import log
from hamwise.settings import Settings
from hamwise.storage.store import Store
from hamwise.training.trainer import Trainer


def start_rebuild(settings: Settings) -> subprocess.Popen[bytes]:
    """With the settings in force, which the file may no longer hold."""
    process = subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE)
    assert process.stdin
    with process.stdin as pipe:
        pipe.write(msgspec.json.encode(settings))
    return process


if __name__ == "__main__":
    os.nice(19)
    try:
        Trainer(Store(msgspec.json.decode(sys.stdin.buffer.read(), type=Settings))).rebuild()
    except (HamwiseError, OSError) as error:
        log(f"the rebuild failed: {describe(error)}")
        sys.exit(1)
