"""Bayesian probit regression's one step: how a label moves a Gaussian posterior (assumed-density filtering)."""

import math
from statistics import NormalDist


def probability_of(score: float) -> float:
    return 0.5 * math.erfc(-score / math.sqrt(2))


def score_of(probability: float) -> float:
    return NormalDist().inv_cdf(probability) if probability < 1 else math.inf


def step(mean: float, variance: float, is_positive: bool, wrong_labels: float) -> tuple[float, float]:
    """Given the sum's posterior, the factors by which each weight's mean moves and its variance shrinks.

    `wrong_labels` is the share of labels taken to be mistakes. It bounds the harm that one of them can do.
    """
    deviation = math.sqrt(variance)
    sign = 1 if is_positive else -1
    margin = sign * mean / deviation
    honest = 1 - 2 * wrong_labels
    density = math.exp(-margin * margin / 2) / math.sqrt(2 * math.pi)
    surprise = honest * density / (wrong_labels + honest * probability_of(margin))
    return sign * surprise / deviation, max(0.0, surprise * (surprise + margin)) / variance
