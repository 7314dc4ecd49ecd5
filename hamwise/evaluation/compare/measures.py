"""How well one method did on one test set. Every figure but the time is a share, from 0 to 1."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_fscore_support, roc_curve

from hamwise.evaluation.compare.splits import Labels
from hamwise.evaluation.figures import Scores

Figures = dict[str, float]


def spam_figures(labels: Labels, scores: NDArray[np.float64], seconds: float) -> Figures:
    is_spam, is_tagged = labels == "spam", scores > 0
    recall, ham_lost = is_tagged[is_spam].mean(), is_tagged[~is_spam].mean()
    return {
        "auc": 1 - Scores(is_spam, scores).area_above_roc() / 100,
        "hard_auc": (1 + recall - ham_lost) / 2,
        "accuracy": (is_tagged == is_spam).mean(),
        "precision": (is_tagged & is_spam).sum() / max(1, is_tagged.sum()),
        "recall": recall,
        "ham_lost": ham_lost,
        "seconds": seconds,
    }


def balanced_boundary(is_spam: NDArray[np.bool_], scores: NDArray[np.float64]) -> float:
    """Where the shares of ham lost and of spam missed add up to least: halfway between two neighbouring scores."""
    ham_lost, recall, cuts = roc_curve(is_spam, scores, drop_intermediate=False)
    best = 1 + int((recall - ham_lost)[1:].argmax())  # the first cut is infinite
    return float(cuts[best : best + 2].mean())


def category_figures(labels: Labels, winners: Labels, claims: dict[str, NDArray[np.bool_]], seconds: float) -> Figures:
    """`claims` holds each category's own yes or no. Without them, a category claims the messages that it wins."""
    names = np.unique(labels).tolist()
    precision, recall, f1, _ = precision_recall_fscore_support(
        labels, winners, labels=names, average="macro", zero_division=0
    )
    two_way = [(claims.get(name, winners == name) == (labels == name)).mean() for name in names]
    return {
        "accuracy": (winners == labels).mean(),
        "macro_f1": f1,
        "precision": precision,
        "recall": recall,
        "two_way": float(np.mean(two_way)),
        "worst_two_way": min(two_way),
        "seconds": seconds,
    }
