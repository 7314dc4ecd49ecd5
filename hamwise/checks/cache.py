"""DNS answers in a fixed amount of memory that all workers share, so that a name is asked for once on a host.

There is no lock. A reader that meets a half-written entry sees a wrong checksum, and takes it for a miss.
"""

import marshal
import mmap
import struct
import time
from collections.abc import Iterable
from typing import Any
from zlib import crc32

from xxhash import xxh3_64_intdigest

SHELVES = (256, 16_384), (1024, 8192), (16_384, 256)  # bytes in a slot, and slots; a larger entry isn't kept
WAYS = 8  # slots that one key may use on a shelf

_LABEL = struct.Struct("QdII")  # the key's hash, when it expires, and the entry's length and checksum


class _Shelf:
    def __init__(self, slot_bytes: int, slots: int) -> None:
        self.slot_bytes, self._sets = slot_bytes, slots // WAYS
        self._labels, self._entries = mmap.mmap(-1, slots * _LABEL.size), mmap.mmap(-1, slots * slot_bytes)

    def _slots(self, digest: int) -> Iterable[tuple[int, tuple[Any, ...]]]:
        first = digest % self._sets * WAYS
        return enumerate(_LABEL.iter_unpack(self._labels[first * _LABEL.size : (first + WAYS) * _LABEL.size]), first)

    def get(self, digest: int, now: float) -> bytes | None:
        for slot, (other, expires, length, checksum) in self._slots(digest):
            if other == digest and expires > now:
                entry = self._entries[slot * self.slot_bytes : slot * self.slot_bytes + length]
                return entry if crc32(entry) == checksum else None
        return None

    def put(self, digest: int, entry: bytes, expires: float) -> None:
        """In place of the same key's entry, or else of the one that expires first."""
        slot, _ = min(self._slots(digest), key=lambda it: (it[1][0] != digest, it[1][1]))
        self._entries[slot * self.slot_bytes : slot * self.slot_bytes + len(entry)] = entry
        _LABEL.pack_into(self._labels, slot * _LABEL.size, digest, expires, len(entry), crc32(entry))


class Cache:
    """Make it before forking. Values are whatever `marshal` takes."""

    def __init__(self) -> None:
        self._shelves = [_Shelf(*shelf) for shelf in SHELVES]

    def get(self, key: bytes) -> Any:
        """None if it holds nothing fresh."""
        digest, now = xxh3_64_intdigest(key), time.monotonic()
        for shelf in self._shelves:
            if entry := shelf.get(digest, now):
                found, value = marshal.loads(entry)
                return value if found == key else None
        return None

    def put(self, key: bytes, value: Any, seconds: float) -> None:
        entry = marshal.dumps((key, value))
        if shelf := next((shelf for shelf in self._shelves if len(entry) <= shelf.slot_bytes), None):
            shelf.put(xxh3_64_intdigest(key), entry, time.monotonic() + seconds)
