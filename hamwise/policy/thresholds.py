"""The last stage of the policy: from a score and a category to a verdict and an action."""

import math
import random

from hamwise.classifier.categories import category_name
from hamwise.classifier.model import Summary
from hamwise.classifier.probit import score_of
from hamwise.policy.budget import SPARED_SHARE, rejection_threshold
from hamwise.policy.reasons import Reason
from hamwise.settings import Action, Settings

_UNTRAINED = Reason("score", "the model lacks spam or ham", "untrained")
_HAM = Reason("score", "a low score", "ham")
_UNSURE = Reason("score", "a score below the threshold for spam", "unsure")


class Thresholds:
    def __init__(self, settings: Settings) -> None:
        self._actions = actions = settings.actions
        self._category_actions = {category_name(name): action for name, action in settings.categories.items()}
        self._unsure, self._spam = score_of(actions.unsure), score_of(actions.spam)
        harsher: tuple[Action, ...] = ("reject", "quarantine", "tag_subject")
        self._harsher = [(name, score_of(getattr(actions, name))) for name in harsher if getattr(actions, name)]

    def judge(self, summary: Summary, score: float, category: str) -> Reason:
        if not summary.is_trained():
            return _UNTRAINED
        if score < self._spam:
            return _UNSURE if score > self._unsure else _HAM
        if category in self._category_actions:
            return Reason("score", f"spam of the category {category}", "spam", self._category_actions[category])
        if score > self._budget(summary) and random.random() >= SPARED_SHARE:
            return Reason("score", "a score that the budget allows us to refuse", "spam", "reject")
        action: Action = next((action for action, least in self._harsher if score >= least), "tag")
        return Reason("score", f"a score that reaches the threshold to {action.replace('_', ' the ')}", "spam", action)

    def sampling_weight(self, summary: Summary) -> float:
        """The chance that good mail with a high score would reach a mailbox now, where it could be rescued."""
        if summary.is_trained() and (self._actions.reject or self._actions.quarantine):
            return 0.0
        return SPARED_SHARE if self._budget(summary) < math.inf else 1.0

    def _budget(self, summary: Summary) -> float:
        one_in = self._actions.reject_one_in
        return rejection_threshold(summary.ham_scores, one_in) if one_in else math.inf
