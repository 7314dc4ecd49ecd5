"""What the learner needs of a user's mailbox, wherever it is kept. No source ever changes one."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from hamwise.mailboxes.roles import Role

# Flags, as bits. A message marked for deletion is left out altogether.
SEEN, ANSWERED, JUNK, NOT_JUNK = 1, 2, 4, 8
GRACE_ELAPSED = 16  # ours: read, and kept past the grace period
KEYWORDS = {
    "$junk": JUNK,
    "junk": JUNK,
    "$notjunk": NOT_JUNK,
    "notjunk": NOT_JUNK,
    "$nonjunk": NOT_JUNK,
    "nonjunk": NOT_JUNK,
}


class Folder(NamedTuple):
    name: str  # as a person would write it
    place: str  # as the source finds it
    role: Role
    category: str
    version: str  # differs after any change; empty if the source can't promise that
    epoch: str = ""  # keys from different epochs have nothing to do with each other


class Item(NamedTuple):
    key: str  # stays the same when flags change
    rank: int  # higher is newer
    flags: int
    place: str


class Vanished(Exception):
    """The message or folder was moved or renamed since it was listed, which is normal."""


class Mailbox(Protocol):
    user: str
    name: str  # tells it from every other mailbox

    def folders(self) -> list[Folder]: ...

    def items(self, folder: Folder) -> list[Item]: ...

    def received(self, folder: Folder, items: Sequence[Item]) -> list[float]:
        """When each was delivered."""

    def moved_since(self, folder: Folder, items: Sequence[Item], moment: float) -> list[Item]:
        """Those that may have come into the folder since then, although their rank is old."""

    def read(self, folder: Folder, item: Item) -> bytes:
        """Raises NotMail or Vanished."""
