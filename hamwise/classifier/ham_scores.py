"""The highest scores that the site's good mail had before it was learned."""

import bisect

import msgspec

KEPT_SCORES = 300


class HamScores(msgspec.Struct):
    # The ham seen, each counted by its sampling weight: the chance that it would have been seen with a high score too.
    total: float = msgspec.field(default=0, name="exposure")
    highest: list[float] = []  # ascending

    def add(self, score: float, sampling_weight: float) -> None:
        self.total += sampling_weight
        if len(self.highest) < KEPT_SCORES or score > self.highest[0]:
            bisect.insort(self.highest, score)
            del self.highest[:-KEPT_SCORES]
