"""A map from 64-bit hashes to lesson ids, in two arrays that processes can share."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

Entries = tuple[NDArray[np.uint64], NDArray[np.int64]]


class HashIndex:
    """An id may be negative. Of two for one key, the later lesson's holds, in whichever order they come."""

    def __init__(self) -> None:
        self._keys: NDArray[np.uint64] = np.zeros(0, np.uint64)
        self._values: NDArray[np.int64] = np.zeros(0, np.int64)
        self._recent: dict[int, int] = {}

    def __bool__(self) -> bool:
        return bool(len(self._keys) or self._recent)

    def __contains__(self, key: int) -> bool:
        return self.latest([key]) != 0

    def latest(self, keys: list[int]) -> int:
        """The latest id that any of these keys has, or 0."""
        found = [self._recent[key] for key in keys if key in self._recent]
        held = self._keys.data  # for a few keys, NumPy's own search takes longer to set up than this takes to run
        for key in keys:
            if (place := bisect_left(held, key)) < len(held) and held[place] == key:
                found.append(self._values.item(place))
        return max(found, key=abs, default=0)

    def update(self, entries: dict[int, int]) -> None:
        for key, value in entries.items():
            self._recent[key] = max(self._recent.get(key, 0), value, key=abs)

    def recent(self) -> Entries:
        return np.array(list(self._recent), np.uint64), np.array(list(self._recent.values()), np.int64)

    def everything(self) -> Entries:
        self.settle()
        return self._keys, self._values

    def settle(self) -> None:
        if self._recent:
            self.merge(*self.recent())
            self._recent = {}

    def merge(self, keys: NDArray[np.uint64], values: NDArray[np.int64]) -> None:
        order = np.argsort(keys, kind="stable")
        keys, values = keys[order], values[order]
        places = self._keys.searchsorted(keys)
        known = places < len(self._keys)
        known[known] = self._keys[places[known]] == keys[known]
        merged = self._values.copy()
        old = merged[places[known]]
        merged[places[known]] = np.where(np.abs(values[known]) > np.abs(old), values[known], old)
        self._values = np.insert(merged, places[~known], values[~known])
        self._keys = np.insert(self._keys, places[~known], keys[~known])
