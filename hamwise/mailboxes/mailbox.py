"""What the learner needs of a user's mailbox, wherever it is kept. No source ever changes one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from hamwise.mailboxes.roles import Role

MAX_HEADER_BYTES = 32 << 10

# Flags, as bits, which snapshots store.
SEEN, ANSWERED, JUNK, NOT_JUNK = 1, 2, 4, 8
GRACE_ELAPSED = 16  # ours: it has stayed where it is for the grace period
CLIENT_JUNK, CLIENT_NOT_JUNK = 32, 64  # Thunderbird's own filter sets one of these on all new mail
RECENT = 128  # in a Maildir's new/
DELETED = 256  # but not yet expunged; a snapshot counts it as gone
KEYWORDS = {
    "$junk": JUNK,
    "$notjunk": NOT_JUNK,
    "$nonjunk": NOT_JUNK,
    "junk": CLIENT_JUNK,
    "notjunk": CLIENT_NOT_JUNK,
    "nonjunk": CLIENT_NOT_JUNK,
}


class Folder(NamedTuple):
    name: str  # as a person would write it
    place: str  # as the source finds it
    role: Role
    category: str
    version: str  # differs after any change; empty if the source can't promise that
    epoch: str = ""  # keys from different epochs have nothing to do with each other
    instance: str = ""  # Maildir: differs if the folder was replaced by another of the same name
    changed: int = 0  # Maildir: when a file last came, went or was renamed
    next_rank: int = 0  # IMAP: UIDNEXT
    is_sent: bool = False  # its role is "ignored", but it shows whom the user writes to

    def is_inbox(self) -> bool:
        return self.name.upper() == "INBOX"


class Item(NamedTuple):
    key: str  # stays the same when flags change
    rank: int  # higher is newer
    flags: int
    place: str


class Stat(NamedTuple):
    """Of a message. `born` and `changed` are in nanoseconds by the file system's clock, as in Folder; 0 is unknown."""

    received: float  # when it was delivered; a move keeps it
    size: int
    born: int = 0
    changed: int = 0


class Vanished(Exception):
    """The message or folder was moved or renamed since it was listed, which is normal."""


class Mailbox(Protocol):
    user: str
    name: str  # tells it from every other mailbox

    def folders(self) -> list[Folder]: ...

    def items(self, folder: Folder) -> list[Item]: ...

    def stats(self, folder: Folder, items: Sequence[Item]) -> dict[Item, Stat]:
        """Leaves out those that have vanished."""

    def read(self, folder: Folder, item: Item) -> bytes:
        """Raises NotMail or Vanished."""

    def headers(self, folder: Folder, items: Sequence[Item]) -> Iterator[tuple[Item, bytes]]:
        """At least the header of each, or nothing for one that is no mail. Leaves out those that have vanished."""
