"""The figures by which spam filters are judged, from labels and scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hamwise.classifier.probit import probability_of
from hamwise.errors import HamwiseError
from hamwise.settings import read_text

RELIABILITY_EDGES = (0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)


@dataclass
class Scores:
    """In order of arrival."""

    is_spam: NDArray[np.bool_]
    values: NDArray[np.float64]

    @staticmethod
    def of(results: Iterable[tuple[str, float]]) -> "Scores":
        pairs = list(results)
        return Scores(np.array([label == "spam" for label, _ in pairs], bool), np.array([s for _, s in pairs], float))

    @property
    def spam(self) -> NDArray[np.float64]:
        return self.values[self.is_spam]

    @property
    def ham(self) -> NDArray[np.float64]:
        return self.values[~self.is_spam]

    def has_both(self) -> bool:
        return 0 < int(self.is_spam.sum()) < len(self.is_spam)

    def area_above_roc(self) -> float:
        """(1-ROCA)%: how often a ham outscores a spam, ties counting half."""
        ham, spam = np.sort(self.ham), self.spam
        below = (ham.searchsorted(spam, "left") + ham.searchsorted(spam, "right")) / 2
        return float(100 * (1 - below.mean() / len(ham)))

    def spam_missed(self) -> float:
        """The % of spam missed at the lowest threshold that loses no more than 0.1% of the ham."""
        ham = np.sort(self.ham)
        return float(100 * (self.spam <= ham[-1 - len(ham) // 1000]).mean())

    def tagged(self, threshold: float) -> tuple[float, float]:
        """The % of ham and of spam that reach this score."""
        return float(100 * (self.ham >= threshold).mean()), float(100 * (self.spam >= threshold).mean())

    def reliability(self) -> list[tuple[float, float, int, float, float]]:
        """For each band of probability: its ends, its messages, their mean probability and their share of spam."""
        probabilities = np.array([probability_of(value) for value in self.values.tolist()])
        bands = np.digitize(probabilities, RELIABILITY_EDGES[1:-1])
        return [
            (
                low,
                RELIABILITY_EDGES[band + 1],
                int(inside.sum()),
                probabilities[inside].mean(),
                self.is_spam[inside].mean(),
            )
            for band, low in enumerate(RELIABILITY_EDGES[:-1])
            if (inside := bands == band).any()
        ]

    def write(self, path: Path) -> None:
        rows = zip(self.is_spam.tolist(), self.values.tolist(), strict=True)
        path.write_text("".join(f"{'spam' if is_spam else 'ham'} {value!r}\n" for is_spam, value in rows))

    @staticmethod
    def read(path: Path) -> "Scores":
        results = []
        for number, line in enumerate(read_text(path).lower().splitlines(), 1):
            try:
                if line.strip():
                    label, text = line.split()
                    if label not in ("spam", "ham") or not np.isfinite(float(text)):
                        raise ValueError
                    results.append((label, float(text)))
            except ValueError:
                raise HamwiseError(f"{path}, line {number}: expected 'spam SCORE' or 'ham SCORE'") from None
        if not results:
            raise HamwiseError(f"{path} holds no scores; write it with `hamwise evaluate --scores`")
        return Scores.of(results)
