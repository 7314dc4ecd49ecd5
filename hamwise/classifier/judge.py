"""From a message and its recipients to one decision. The milter, `classify` and `explain` all ask this."""

import math
import random
from collections.abc import Sequence
from typing import Literal, get_args

import msgspec

from hamwise.classifier.budget import SPARED_SHARE
from hamwise.classifier.corrections import corrected_label
from hamwise.classifier.lesson import SITE, category_name
from hamwise.classifier.lists import Lists, contact_points
from hamwise.classifier.model import Model
from hamwise.classifier.probit import probability_of, score_of
from hamwise.classifier.rules import Rules
from hamwise.message.excerpt import take_excerpt
from hamwise.message.reading import Message
from hamwise.message.tokens import cut_up, tokenize
from hamwise.settings import Action, Settings
from hamwise.users import Users, names_of

Verdict = Literal["ham", "untrained", "unsure", "spam"]  # mildest first
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
ACTIONS: tuple[Action, ...] = get_args(Action)
WARINESS = 4
MAX_USERS = 2000  # behind one message's recipients; past that, nobody's own lists or corrections condemn it

_Ruling = tuple[Verdict, Action, str]  # and the reason


class Decision(msgspec.Struct):
    verdict: Verdict
    action: Action
    reason: str  # what decided, unless the classifier did alone
    score: float
    category: str
    exposure: float  # see Stamp

    @property
    def probability(self) -> float:
        return probability_of(self.score)


class Judge:
    def __init__(self, settings: Settings) -> None:
        self._actions = actions = settings.actions
        self._category_actions = {category_name(name): action for name, action in settings.categories.items()}
        self._rules = Rules(settings.rules)
        self._users = Users(settings.users)
        self._unsure, self._spam = score_of(actions.unsure), score_of(actions.spam)
        harsher: tuple[Action, ...] = ("reject", "quarantine", "tag_subject")
        self._thresholds = [(name, score_of(getattr(actions, name))) for name in harsher if getattr(actions, name)]

    def decide(self, model: Model, lists: Lists, message: Message, recipients: Sequence[str] = ()) -> Decision:
        """Where the recipients' verdicts differ, the mildest holds."""
        excerpt = take_excerpt(message)
        pieces = cut_up(excerpt)
        is_trained = model.summary.is_trained()
        rules = self._rules.matching(message)
        score = model.read(tokenize(pieces)).score + sum(rule.score for rule in rules)
        category = model.category(pieces)
        verdict, action, exposure = (
            self._by_score(model, score, category) if is_trained else ("untrained", "accept", 1.0)
        )
        common: _Ruling = verdict, action, ", ".join(f"rule {rule.name} {rule.score:+g}" for rule in rules)
        decisive = [(ACTIONS.index(rule.action), rule.action, rule.name) for rule in rules if rule.action]
        if decisive:
            _, action, name = min(decisive)
            common = "ham" if action == "accept" else "spam", action, f"rule {name}"

        corrections = model.facts["corrections"]
        if lists.kinds or corrections:
            is_personal = corrections or lists.kinds.keys() != {SITE}
            users = sorted({user for it in recipients for user in self._users.behind(it)}) if is_personal else []
            entities = pieces.entities
            if lists.contact_kinds:
                entities = contact_points(message, entities, not excerpt.end, lists.contact_kinds)
            rulings: list[_Ruling] = []
            for user in users if 0 < len(users) <= MAX_USERS else [SITE]:
                names = names_of(user) if user else ()
                if entry := lists.decide(message, entities, names):
                    is_allowed = entry.side == "allow"
                    rulings.append(("ham", "accept", str(entry)) if is_allowed else self._blocked(str(entry)))
                elif not decisive and (label := corrected_label(corrections, names, excerpt)):
                    rulings.append(_corrected(label == "spam", common))
                else:
                    rulings.append(common)
            common = min(rulings, key=lambda ruling: (VERDICTS.index(ruling[0]), ACTIONS.index(ruling[1]), ruling[2]))
        return Decision(*common, score, "" if common[0] == "ham" else category, exposure)

    def _blocked(self, reason: str) -> _Ruling:
        return "spam", self._actions.blocked, reason

    def _by_score(self, model: Model, score: float, category: str) -> tuple[Verdict, Action, float]:
        one_in = self._actions.reject_one_in
        budget = model.summary.ham_scores.threshold(one_in) if one_in else math.inf
        is_censored = self._actions.reject or self._actions.quarantine
        exposure = 0.0 if is_censored else SPARED_SHARE if budget < math.inf else 1.0
        if score < self._spam + _wariness(model.summary.spam, model.summary.ham):
            return "unsure" if score > self._unsure else "ham", "accept", exposure
        if category in self._category_actions:
            return "spam", self._category_actions[category], exposure
        if score > budget and random.random() >= SPARED_SHARE:
            return "spam", "reject", exposure
        return "spam", next((action for action, least in self._thresholds if score >= least), "tag"), exposure


def _wariness(spam: int, ham: int) -> float:
    """A model that has seen much spam and little ham takes any unfamiliar mail for spam, so it must score higher."""
    return WARINESS * max(0.0, math.log((spam + 1) / (ham + 1))) / (ham + 5)


def _corrected(is_spam: bool, common: _Ruling) -> _Ruling:
    """One move of a message can get mail tagged, but never refused."""
    if not is_spam:
        return "ham", "accept", "a recipient's correction"
    return common if common[0] == "spam" else ("spam", "tag", "a recipient's correction")
