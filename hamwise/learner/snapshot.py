"""What a folder held when we last looked, in 16 bytes a message. This is a storage format: add fields at the end.

Only the newest messages are listed one by one. The rest count as one sum, so the size levels off.
"""

from array import array
from collections.abc import Collection
from itertools import zip_longest
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from hamwise.mailboxes.mailbox import Item, Stat

MAX_LISTED = 2000
MOVE_SECONDS = 3600  # at most, between the two halves of a move: the copy and the deletion
_FLAG_BITS = 0xFF
_HALF = 0xFFFF_FFFF


class Record(NamedTuple):
    """One message. A part that isn't known is 0."""

    key: int  # of its name or UID
    flags: int
    fingerprint: int = 0  # of its delivery time and size, which are known without reading it
    mail: int = 0  # of its content and delivery, if we have read it


class Departure(NamedTuple):
    record: Record
    time: float
    born_by: int  # as in the last snapshot that had it


class Older(msgspec.Struct, array_like=True):
    """The messages that aren't listed."""

    floor: int = 0  # the lowest rank that is listed
    count: int = 0
    total: int = 0  # of their keys
    time: float = 0

    @staticmethod
    def below(floor: int, keys: dict[Item, int], now: float) -> "Older":
        older = [key for item, key in keys.items() if item.rank < floor]
        return Older(floor, len(older), sum(older) % (1 << 64), now)


class Snapshot(msgspec.Struct, array_like=True):
    epoch: str  # the source's, then the folder's role and category
    older: Older
    opened: dict[int, float] = {}  # when we saw that each was read, until its grace period is over
    entries: bytes = b""  # each a key, with the flags in its lowest byte
    # Release 0.1.0 stored none of the following.
    details: bytes = b""  # each entry's fingerprint and mail
    instance: str = ""  # these three are the Folder's
    changed: int = 0
    next_rank: int = 0
    born_by: int = 0  # every file in it had been created by then
    departures: list[Departure] = []  # the recent ones
    deleted: set[int] = set()  # marked for deletion, which can be undone
    is_view: bool = False  # it has shown copies of Junk for longer than a move takes, as a virtual folder does
    copies: dict[int, float] = {}  # when each came whose original may yet be deleted
    filed: dict[int, tuple[float, float]] = {}  # the delivery time and score of what we filed and haven't learned

    @staticmethod
    def unpack(packed: bytes | None) -> "Snapshot | None":
        return msgspec.msgpack.decode(packed, type=Snapshot) if packed else None

    def pack(self, records: Collection[Record]) -> bytes:
        self.entries = array("Q", [it.key | it.flags for it in records]).tobytes()
        self.details = array("Q", [it.fingerprint << 32 | it.mail for it in records]).tobytes()
        return msgspec.msgpack.encode(self)

    def records(self) -> dict[int, Record]:
        pairs = zip_longest(array("Q", self.entries), array("Q", self.details), fillvalue=0)
        found = (Record(entry & ~_FLAG_BITS, entry & _FLAG_BITS, more >> 32, more & _HALF) for entry, more in pairs)
        return {record.key: record for record in found}

    def recent_departures(self, now: float) -> list[Departure]:
        return [it for it in self.departures if abs(now - it.time) <= MOVE_SECONDS]


def key_of_item(item: Item) -> int:
    return xxh3_64_intdigest(item.key.encode(errors="surrogateescape")) & ~_FLAG_BITS


def fingerprint_of(stat: Stat) -> int:
    return xxh32_intdigest(b"%d %d" % (stat.received, stat.size))


def mail_of(location_key: int) -> int:
    return location_key & _HALF
