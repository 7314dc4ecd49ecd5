"""Choose the terms to keep. Everything here is given training messages only."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy
from sklearn.feature_extraction.text import TfidfTransformer

from hamwise.evaluation.compare.splits import Rows
from hamwise.evaluation.compare.terms import Matrix

Values = NDArray[np.float64]

# Each takes `present`, the messages of each class (row) that hold each term (column), and a column of class sizes.


def _document_frequency(present: Values, sizes: Values) -> Any:
    return present.sum(axis=0)


def _chi_square(present: Values, sizes: Values) -> Any:
    rate = present.sum(axis=0) / sizes.sum()
    return ((present - sizes * rate) ** 2 / sizes).sum(axis=0) / np.maximum(rate * (1 - rate), 1e-12)


def _information_gain(present: Values, sizes: Values) -> Any:
    def total_entropy(counts: Values) -> Any:
        return xlogy(counts.sum(axis=0), counts.sum(axis=0)) - xlogy(counts, counts).sum(axis=0)

    return (total_entropy(sizes) - total_entropy(present) - total_entropy(sizes - present)) / sizes.sum()


def _gini(present: Values, sizes: Values) -> Any:
    """The form used for text: the sum over classes of P(term | class)² P(class | term)²."""
    return ((present / sizes * present / present.sum(axis=0)) ** 2).sum(axis=0)


CRITERIA: dict[str, Callable[[Values, Values], Any]] = {
    "df": _document_frequency,
    "chi-square": _chi_square,
    "information-gain": _information_gain,
    "gini": _gini,
}


def best_terms(counts: Matrix, classes: NDArray[Any], criterion: str, percent: float) -> Rows:
    members = (np.unique(classes)[:, None] == classes).astype(float)
    worth = CRITERIA[criterion](members @ counts.sign(), members.sum(axis=1, keepdims=True))
    return np.sort(np.argsort(-worth, kind="stable")[: max(1, round(len(worth) * percent / 100))])


def keywords(counts: Matrix, classes: NDArray[Any], threshold: float) -> Rows:
    """Terms that reach this weight in some class's summed TF-IDF, at unit length. "The rest" has no keywords."""
    members = classes[None] if classes.dtype == bool else np.unique(classes)[:, None] == classes
    totals = members.astype(float) @ TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    weights = (totals / np.maximum(np.linalg.norm(totals, axis=1, keepdims=True), 1e-12)).max(axis=0)
    return np.flatnonzero(weights >= min(threshold, weights.max()))
