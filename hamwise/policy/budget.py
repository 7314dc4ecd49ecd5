"""Rejection by budget: the lowest threshold that provably refuses no more than a given share of good mail.

The evidence is the scores that the site's ham had before it was learned. That sample is censored twice. Refused
mail is never labelled, so a random share is tagged instead, and ham that arrived meanwhile counts by that share.
And users overlook good mail in Junk, so each high-scoring ham that we know of stands for two.
"""

import bisect
import math
from functools import cache

from hamwise.classifier.ham_scores import HamScores
from hamwise.classifier.probit import score_of

SPARED_SHARE = 0.25
RESCUED_SHARE = 0.5
CONFIDENCE = 0.9


@cache
def _most_expected(observed: int) -> float:
    """The upper confidence bound on a Poisson mean, by Wilson and Hilferty's cube."""
    shape = observed + 1
    return shape * (1 - 1 / (9 * shape) + score_of(CONFIDENCE) / (3 * math.sqrt(shape))) ** 3


def rejection_threshold(scores: HamScores, one_in: int) -> float:
    """Mail that scores above it may be refused. Infinite until there is enough ham."""
    affordable = scores.total * RESCUED_SHARE / one_in
    allowed = bisect.bisect_right(range(len(scores.highest)), affordable, key=_most_expected)
    return scores.highest[-allowed] if allowed else math.inf


def ham_needed(scores: HamScores, one_in: int) -> int:
    return max(0, math.ceil(_most_expected(0) * one_in / RESCUED_SHARE - scores.total))
