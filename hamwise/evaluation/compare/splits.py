"""Stratified draws of messages. They depend on the labels and the seed alone, and keep the input's order."""

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.str_]
Rows = NDArray[np.intp]
Split = tuple[Rows, Rows]  # training and test
Ratio = tuple[int, int]  # ham to spam


def _shuffled_classes(labels: Labels, seed: int) -> dict[str, Rows]:
    order = np.random.default_rng(seed).permutation(len(labels))
    return {name: order[labels[order] == name] for name in np.unique(labels).tolist()}


def stratified_share(labels: Labels, share: float, seed: int) -> Rows:
    """At least one of each class. A smaller share is part of every larger one."""
    drawn = [rows[: max(1, round(share * len(rows)))] for rows in _shuffled_classes(labels, seed).values()]
    return np.sort(np.concatenate([np.empty(0, np.intp), *drawn]))


def holdout(labels: Labels, test_share: float, seed: int) -> Split:
    training = stratified_share(labels, 1 - test_share, seed)
    return training, np.setdiff1d(np.arange(len(labels)), training)


def folds(labels: Labels, count: int, seed: int) -> list[Split]:
    dealt = np.concatenate(list(_shuffled_classes(labels, seed).values()))
    tests = [np.sort(dealt[fold::count]) for fold in range(count)]
    return [(np.setdiff1d(dealt, test), test) for test in tests]


def at_ratio(labels: Labels, ratio: Ratio | None, seed: int) -> Rows:
    """As many as the ratio allows: all of one class and a draw of the other."""
    if ratio is None:
        return np.arange(len(labels))
    classes = _shuffled_classes(labels, seed)
    pairs = list(zip((classes["ham"], classes["spam"]), ratio, strict=True))
    unit = min(len(rows) / part for rows, part in pairs)
    return np.sort(np.concatenate([rows[: max(1, round(unit * part))] for rows, part in pairs]))
