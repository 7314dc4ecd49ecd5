"""What a folder held when we last looked, in eight bytes a message, and what has changed since.

Only the newest messages are listed one by one. The rest count as one sum, so the size levels off.
"""

import heapq
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from hamwise.mailboxes.mailbox import ANSWERED, GRACE_ELAPSED, JUNK, NOT_JUNK, SEEN, Folder, Item, Mailbox

MAX_LISTED = 2000
_FLAG_BITS = 0xFF


class _Older(msgspec.Struct, array_like=True):
    """The messages that aren't listed."""

    floor: int = 0  # the lowest rank that is listed
    count: int = 0
    total: int = 0  # of their hashes
    time: float = 0

    @staticmethod
    def below(floor: int, items: list[Item], now: float) -> "_Older":
        hashes = [_hash(item) for item in items if item.rank < floor]
        return _Older(floor, len(hashes), sum(hashes) % (1 << 64), now)


class _Stored(msgspec.Struct, array_like=True):
    epoch: str
    older: _Older
    opened: dict[int, float]  # when we saw that each was read, until it is ripe
    entries: bytes  # each a hash, with the flags in its lowest byte


class Change(NamedTuple):
    item: Item
    arrived: bool
    gained: int


def _hash(item: Item) -> int:
    return xxh3_64_intdigest(item.key.encode(errors="surrogateescape")) & ~_FLAG_BITS


def _flags_of(item: Item) -> int:
    """Marked both ways is marked neither way (RFC 9051 2.3.2)."""
    return item.flags & ~(JUNK | NOT_JUNK) if item.flags & JUNK and item.flags & NOT_JUNK else item.flags


class FolderSnapshot:
    """Compares a folder with its stored snapshot, and makes the next one."""

    def __init__(self, mailbox: Mailbox, folder: Folder, packed: bytes | None, now: float) -> None:
        self._mailbox, self._folder, self._now = mailbox, folder, now
        epoch = f"{folder.epoch} {folder.role} {folder.category}"  # a folder that gets a new role is read afresh
        stored = msgspec.msgpack.decode(packed, type=_Stored) if packed else None
        self.first_look = stored is None or stored.epoch != epoch
        items = mailbox.items(folder)
        floor = min(heapq.nlargest(MAX_LISTED, (item.rank for item in items))) if len(items) > MAX_LISTED else 0
        self._next = _Stored(epoch, _Older.below(floor, items, now), {}, b"")
        self._last = self._next if stored is None or self.first_look else stored
        self._before = {entry & ~_FLAG_BITS: entry & _FLAG_BITS for entry in array("Q", self._last.entries)}
        self._flags: dict[int, int] = {}
        self._in_grace: list[Item] = []
        self.changes: dict[Item, Change] = {}
        self._compare(items)

    def _moved_in(self, items: list[Item]) -> set[Item]:
        """Old mail that has come into the folder. If there is less old mail than before, that is the change."""
        last = self._last.older
        now = _Older.below(last.floor, items, self._now)
        if now.total == last.total or now.count < last.count:
            return set()
        return set(self._mailbox.moved_since(self._folder, [it for it in items if it.rank < last.floor], last.time))

    def _compare(self, items: list[Item]) -> None:
        moved_in, floor, old_floor = self._moved_in(items), self._next.older.floor, self._last.older.floor
        against_role = JUNK if self._folder.role == "kept" else NOT_JUNK  # so rare that it is listed however old
        for item in items:
            is_listed = item.rank >= floor or _flags_of(item) & against_role
            is_recent = item.rank >= old_floor or item in moved_in
            if not (is_listed or is_recent):
                continue
            key, flags = _hash(item), _flags_of(item)
            before = self._before.get(key)
            arrived = before is None and is_recent
            if before is None:
                # Mail too old to have been listed has had its chance to teach.
                before = 0 if arrived else GRACE_ELAPSED | flags & ~against_role
            if is_listed:
                self._flags[key] = flags | before & GRACE_ELAPSED
            if arrived or flags & ~before & (ANSWERED | JUNK | NOT_JUNK):
                self.changes[item] = Change(item, arrived, flags & ~before)
            if self._folder.role == "kept" and flags & SEEN and not before & GRACE_ELAPSED:
                self._in_grace.append(item)
                if key in self._last.opened or not (arrived or before & SEEN):
                    self._next.opened[key] = self._last.opened.get(key, self._now)

    def add_kept(self, before: float, is_due: bool) -> bool:
        """Add to the changes the mail that was read before that moment, and say whether any must still wait.

        Where we didn't see it being read, its delivery counts. Unless it is due, only arrivals are looked at.
        """
        items = [item for item in self._in_grace if is_due or item in self.changes]
        waiting = len(self._in_grace)
        for item, received in zip(items, self._mailbox.received(self._folder, items), strict=True):
            key = _hash(item)
            if max(received, self._next.opened.get(key, 0)) <= before:
                change = self.changes.get(item, Change(item, False, 0))
                self.changes[item] = change._replace(gained=change.gained | GRACE_ELAPSED)
                self._next.opened.pop(key, None)
                waiting -= 1
                if key in self._flags:
                    self._flags[key] |= GRACE_ELAPSED
        return waiting > 0

    def pack(self, unsettled: Sequence[Item]) -> bytes:
        """The unsettled items stay as they were, so that they count as changed next time too."""
        for key in map(_hash, unsettled):
            if key in self._before:
                self._flags[key] = self._before[key]
            else:
                self._flags.pop(key, None)
        if any(item.rank < self._next.older.floor for item in unsettled):
            self._next.older = msgspec.structs.replace(self._last.older, count=0, total=0)
        self._next.entries = array("Q", [key | flags for key, flags in self._flags.items()]).tobytes()
        return msgspec.msgpack.encode(self._next)
