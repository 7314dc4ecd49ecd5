"""Which feature sets differ: a repeated-measures ANOVA with folds as subjects, then Fisher's LSD by paired t-tests."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

LEVEL = 0.05
_ROUNDING = 1e-20  # sums of squares below it are zero


class Anova(NamedTuple):
    f: float
    epsilon: float  # Greenhouse and Geisser's, by which both degrees of freedom are already multiplied
    freedom: tuple[float, float]
    p: float


class Finding(NamedTuple):
    anova: Anova
    pairs: list[tuple[float, float, float]]  # two sizes, and p
    best: float
    smallest: float  # that isn't significantly worse than the best


def repeated_measures(table: NDArray[np.float64]) -> Anova:
    """A row for each subject, a column for each condition."""
    subjects, conditions = table.shape
    within = table - table.mean(axis=1, keepdims=True)
    effects = within.mean(axis=0)
    scatter = (within - effects).T @ (within - effects)
    effect, error = subjects * (effects**2).sum(), np.trace(scatter)
    epsilon = error**2 / ((conditions - 1) * (scatter**2).sum()) if error > _ROUNDING else 1.0
    f = (subjects - 1) * effect / max(error, _ROUNDING) if effect > _ROUNDING else 0.0
    freedom = float(epsilon * (conditions - 1)), float(epsilon * (conditions - 1) * (subjects - 1))
    return Anova(float(f), float(epsilon), freedom, float(stats.f.sf(f, *freedom)))


def smallest_sufficient(figures: Mapping[float, Sequence[float]]) -> Finding:
    """`figures` has each size's figure on each fold; higher is better."""
    sizes = sorted(figures)
    anova = repeated_measures(np.array([figures[size] for size in sizes]).T)
    # On two conditions the ANOVA is the paired t-test, and unlike SciPy's it has an answer for equal figures.
    p = {pair: repeated_measures(np.array([figures[size] for size in pair]).T).p for pair in combinations(sizes, 2)}
    best = max(sizes, key=lambda size: np.mean(figures[size]))
    smallest = next(size for size in sizes if size == best or anova.p >= LEVEL or p[size, best] >= LEVEL)
    return Finding(anova, [(*pair, value) for pair, value in p.items()], best, smallest)
