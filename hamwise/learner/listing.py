"""What a folder held when we last looked, in eight bytes a message, and what has changed since.

Only the newest messages are listed one by one. The rest count as one sum, so the size levels off.
"""

import heapq
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from hamwise.learner.mailbox import ANSWERED, JUNK, NOT_JUNK, RIPE, SEEN, Folder, Item, Mailbox

MAX_LISTED = 2000
_FLAG_BITS = 0xFF


class _Stored(msgspec.Struct, array_like=True):
    epoch: str
    time: float
    floor: int  # the lowest rank that is listed
    older: int  # the sum of the hashes below it
    entries: bytes  # each a hash, with the flags in its lowest byte


class Change(NamedTuple):
    item: Item
    arrived: bool
    gained: int


def _hash(key: str) -> int:
    return xxh3_64_intdigest(key.encode(errors="surrogateescape")) & ~_FLAG_BITS


def _sum_below(floor: int, items: list[Item]) -> int:
    return sum(_hash(item.key) for item in items if item.rank < floor) % (1 << 64)


@dataclass
class Ripening:
    before: float  # read mail that was received before then is ripe
    is_due: bool  # look at all read mail, not only at what has just come


class Listing:
    """Compares a folder with its stored listing, and makes the next one."""

    def __init__(self, mailbox: Mailbox, folder: Folder, packed: bytes | None, now: float, ripening: Ripening) -> None:
        stored = msgspec.msgpack.decode(packed, type=_Stored) if packed else None
        if stored and stored.epoch != folder.epoch:
            stored = None
        self.first_look = stored is None
        self._before = {it & ~_FLAG_BITS: it & _FLAG_BITS for it in array("Q", stored.entries if stored else b"")}
        items = mailbox.items(folder)
        floor = min(heapq.nlargest(MAX_LISTED, (item.rank for item in items))) if len(items) > MAX_LISTED else 0
        self._next = _Stored(folder.epoch, now, floor, _sum_below(floor, items), b"")
        old_floor = stored.floor if stored else floor
        moved_in: set[Item] = set()
        if stored and stored.older != _sum_below(old_floor, items):
            moved_in = set(mailbox.moved_since(folder, [it for it in items if it.rank < old_floor], stored.time))

        self._flags: dict[int, int] = {}
        changes: dict[Item, Change] = {}
        unripe = []
        self.has_unripe = False
        for item in items:
            # Marked both ways is marked neither way (RFC 9051 2.3.2).
            flags = item.flags & ~(JUNK | NOT_JUNK) if item.flags & JUNK and item.flags & NOT_JUNK else item.flags
            is_marked = flags & (JUNK | NOT_JUNK)
            if item.rank < min(floor, old_floor) and not is_marked and item not in moved_in:
                continue
            key = _hash(item.key)
            before = self._before.get(key)
            arrived = before is None and (item.rank >= old_floor or item in moved_in)
            if before is None:
                # Mail too old to have been listed has had its chance to count as kept.
                before = 0 if arrived else RIPE | flags & (SEEN | ANSWERED)
            if item.rank >= floor or is_marked:
                self._flags[key] = flags | before & RIPE
            if arrived or flags & ~before & ~SEEN:
                changes[item] = Change(item, arrived, flags & ~before)
            if folder.role == "kept" and flags & SEEN and not before & RIPE:
                # Spam is often opened just before it is deleted, so mail that has just been read waits its turn.
                if arrived or ripening.is_due:
                    unripe.append(item)
                else:
                    self.has_unripe = True
        for item, received in zip(unripe, mailbox.received(folder, unripe), strict=True):
            if received > ripening.before:
                self.has_unripe = True
                continue
            change = changes.get(item, Change(item, False, 0))
            changes[item] = change._replace(gained=change.gained | RIPE)
            if (key := _hash(item.key)) in self._flags:
                self._flags[key] |= RIPE
        self.changes = list(changes.values())

    def pack(self, unsettled: Iterable[Item]) -> bytes:
        """The unsettled items stay as they were, so that they count as changed next time too."""
        for key in (_hash(item.key) for item in unsettled):
            if key in self._before:
                self._flags[key] = self._before[key]
            else:
                self._flags.pop(key, None)
        self._next.entries = array("Q", [key | flags for key, flags in self._flags.items()]).tobytes()
        return msgspec.msgpack.encode(self._next)
