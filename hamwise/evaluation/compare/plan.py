"""What to compare: the options, and the grid of cells that they span."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from hamwise.evaluation.compare.methods import ALWAYS_BINARY, ALWAYS_TWO_WAY
from hamwise.evaluation.compare.splits import Ratio

OWN = "hamwise"
DEFAULT_FEATURES = (10, 25, 50, 100)


class Cell(NamedTuple):
    """One way to classify. None stands for whatever doesn't apply to it."""

    method: str
    part: str
    training: float  # percent
    boundary: str | None = None
    scheme: str | None = None
    weighting: str | None = None
    stemming: bool | None = None
    stop_words: bool | None = None
    placeholders: bool | None = None
    selection: str | None = None
    features: float | None = None  # percent
    threshold: float | None = None  # of keywords


@dataclass
class Plan:
    """The fields are the command's options."""

    methods: Sequence[str] = (OWN, "multinomial", "bernoulli", "graham", "robinson", "svm-linear")
    weightings: Sequence[str] = ("log-tf-idf",)
    parts: Sequence[str] = ("both",)
    stemming: Sequence[bool] = (False,)
    stop_words: Sequence[bool] = (True,)
    placeholders: Sequence[bool] = (False,)
    selection: Sequence[str] = ("information-gain",)
    features: Sequence[float] = ()
    keywords: Sequence[float] = ()
    schemes: Sequence[str] = ("multi-class", "one-against-rest")
    training: Sequence[float] = (100,)
    boundaries: Sequence[str] = ("own",)
    folds: int = 5
    holdout: float | None = None  # percent
    train_ratio: Ratio | None = None
    ratios: Sequence[Ratio | None] = (None,)
    measures: Sequence[str] = ()
    seed: int = 0

    def cells(self, by_category: bool) -> list[Cell]:
        """Those that read the mail alike are neighbours."""
        return list(dict.fromkeys(self._cells(by_category)))

    def _cells(self, by_category: bool) -> Iterator[Cell]:
        percents = self.features or (() if self.keywords else DEFAULT_FEATURES)
        term_sets = [
            *((name, percent, None) for name in self.selection for percent in sorted(percents) if percent < 100),
            *(("keywords", None, threshold) for threshold in self.keywords),
            *([(None, 100, None)] if 100 in percents else []),
        ]
        boundaries: Sequence[str | None] = [None] if by_category else self.boundaries
        term_options = product(self.parts, self.stemming, self.stop_words, self.placeholders)
        for (part, *switches), training, boundary, method in product(
            term_options, self.training, boundaries, self.methods
        ):
            if method == OWN:
                yield Cell(method, part, training, boundary, "one-against-rest" if by_category else None)
                continue
            schemes = ["one-against-rest"] if method in ALWAYS_TWO_WAY else self.schemes
            weightings = ["binary"] if method in ALWAYS_BINARY else self.weightings
            for scheme, weighting, terms in product(schemes if by_category else [None], weightings, term_sets):
                yield Cell._make((method, part, training, boundary, scheme, weighting, *switches, *terms))
