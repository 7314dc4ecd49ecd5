"""The two classic ways to combine each word's spam probability. Scores are above 0 for spam."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from scipy.stats import chi2

from hamwise.evaluation.compare.terms import Matrix

GRAHAM_WORDS = 15
GRAHAM_MIN_COUNT = 5
GRAHAM_RARE = 0.4
GRAHAM_THRESHOLD = 0.9
ROBINSON_STRENGTH = 1.0  # of the prior, 0.5
ROBINSON_MIN_DEVIATION = 0.1


def _counts(training: Matrix, is_spam: NDArray[np.bool_], ham_weight: int) -> tuple[Any, Any]:
    """Each word's number of messages, and its probability of spam were the classes equally large."""
    spam, ham = is_spam @ training, ham_weight * (~is_spam @ training)
    in_spam, in_ham = spam / is_spam.sum(), np.minimum(1, ham / (~is_spam).sum())
    return spam + ham, in_spam / (in_spam + in_ham)


def graham(training: Matrix, is_spam: NDArray[np.bool_], test: Matrix) -> Any:
    """Naive Bayes on the most telling words, with ham counted twice."""
    seen, probabilities = _counts(training, is_spam, ham_weight=2)
    odds = logit(np.where(seen < GRAHAM_MIN_COUNT, GRAHAM_RARE, probabilities.clip(0.01, 0.99)))
    # Many words tie at 0.01 and 0.99, and the commoner go first.
    order = np.lexsort((-seen, -np.abs(odds).round(9)))
    ranked = test[:, order].sorted_indices()
    ranked.data[np.arange(ranked.nnz) - ranked.indptr[:-1].repeat(np.diff(ranked.indptr)) >= GRAHAM_WORDS] = 0
    return ranked @ odds[order] - logit(GRAHAM_THRESHOLD)


def robinson(training: Matrix, is_spam: NDArray[np.bool_], test: Matrix) -> Any:
    """Fisher's method both ways. The log ratio has the sign of the usual indicator, and saturates far later."""
    seen, probabilities = _counts(training, is_spam, ham_weight=1)
    beliefs = (ROBINSON_STRENGTH / 2 + seen * probabilities) / (ROBINSON_STRENGTH + seen)
    telling = np.abs(beliefs - 0.5) >= ROBINSON_MIN_DEVIATION
    freedom = 2 * np.maximum(1, test @ telling)
    spam, ham = (chi2.sf(-2 * (test @ (telling * np.log(it))), freedom) for it in (beliefs, 1 - beliefs))
    return np.log(spam + 1e-300) - np.log(ham + 1e-300)
