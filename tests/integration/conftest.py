import os
import tempfile
from pathlib import Path

import pytest

from testbed.machine import Machine


@pytest.fixture
def open_folder():
    """One that other accounts can enter."""
    with tempfile.TemporaryDirectory(prefix="hamwise-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def machine(open_folder):
    return Machine(open_folder)
