"""What one worker has done, in memory that the supervisor can read and that outlasts the worker."""

import bisect
import mmap
import time

from hamwise.policy.reasons import ACTIONS, VERDICTS

OUTCOMES = (*VERDICTS, "unscored", "error")
TAKEN_ACTIONS = (*ACTIONS, "defer")
LATENCY_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, float("inf"))

_NAMES = (*OUTCOMES, *TAKEN_ACTIONS, *LATENCY_BOUNDS, "seconds", "last beat", "last error")
_PLACES = {name: place for place, name in enumerate(_NAMES)}


class Counters:
    def __init__(self) -> None:
        self._values = memoryview(mmap.mmap(-1, 8 * len(_NAMES))).cast("d")

    def __getitem__(self, name: str | float) -> float:
        return self._values[_PLACES[name]]

    def beat(self) -> None:
        self._values[_PLACES["last beat"]] = time.monotonic()

    def count(self, outcome: str, action: str, seconds: float) -> None:
        values = self._values
        values[_PLACES[outcome]] += 1
        values[_PLACES[action]] += 1
        values[_PLACES[LATENCY_BOUNDS[bisect.bisect_left(LATENCY_BOUNDS, seconds)]]] += 1
        values[_PLACES["seconds"]] += seconds
        if outcome == "error":
            values[_PLACES["last error"]] = time.time()
