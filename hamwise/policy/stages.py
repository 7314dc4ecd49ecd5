"""The policy: stages in order of precedence, each of which may give a verdict."""

from collections.abc import Callable, Sequence

import msgspec

from hamwise.classifier.model import Model
from hamwise.message.entities import Entity
from hamwise.message.excerpt import Excerpt
from hamwise.policy.corrections import corrected_label
from hamwise.policy.lists import Lists
from hamwise.policy.reasons import ACTIONS, VERDICTS, Reason, Verdict
from hamwise.policy.thresholds import Thresholds
from hamwise.settings import Action, Rule, Settings

Names = tuple[str, ...]  # of one recipient
Decision = tuple[Verdict, Action, list[Reason]]


class Evidence(msgspec.Struct):
    """What the stages need to know of a message."""

    excerpt: Excerpt
    contacts: list[Entity]  # of the kinds that the lists hold
    rules: list[Rule]  # that match
    is_test: bool  # it holds the GTUBE string


class Case(msgspec.Struct):
    evidence: Evidence
    score: float
    category: str
    model: Model
    lists: Lists


class Policy:
    def __init__(self, settings: Settings) -> None:
        self._blocked = settings.actions.blocked
        self.thresholds = Thresholds(settings)
        # The score comes after these, and always has a verdict.
        self._stages: list[Callable[[Case, Names], Reason | None]] = [self._lists, _rules, _test_string, _corrections]

    def decide(self, case: Case, recipients: Sequence[Names]) -> Decision:
        """Where the recipients' verdicts differ, the mildest holds."""
        by_score = self.thresholds.judge(case.model.summary, case.score, case.category)
        decisions = [
            _settle([*filter(None, [stage(case, names) for stage in self._stages]), by_score]) for names in recipients
        ]
        return min(decisions, key=lambda it: (VERDICTS.index(it[0]), ACTIONS.index(it[1]), it[2][0].text))

    def _lists(self, case: Case, names: Names) -> Reason | None:
        entry = case.lists.deciding_entry(case.evidence.excerpt, case.evidence.contacts, names)
        if entry is None:
            return None
        if entry.side == "allow":
            return Reason("list", str(entry), "ham")
        return Reason("list", str(entry), "spam", self._blocked)


def _rules(case: Case, _: Names) -> Reason | None:
    """Of several, the mildest holds, so that an admin can write one rule as an exception to another."""
    acting = [(ACTIONS.index(rule.action), rule.action, rule.name) for rule in case.evidence.rules if rule.action]
    if not acting:
        return None
    _rank, action, name = min(acting)
    return Reason("rule", f"rule {name}", "ham" if action == "accept" else "spam", action)


def _test_string(case: Case, _: Names) -> Reason | None:
    return Reason("rule", "rule GTUBE", "spam", "tag") if case.evidence.is_test else None


def _corrections(case: Case, names: Names) -> Reason | None:
    """One move of a message can get mail tagged, but never refused."""
    label = corrected_label(case.model.indexes["corrections"], names, case.evidence.excerpt)
    return label and Reason("correction", "a recipient's correction", label, "tag" if label == "spam" else "accept")


def _settle(reasons: list[Reason]) -> Decision:
    """The first reason gives the verdict. If that is spam, the harshest action among it and the reasons for spam that
    directly follow it applies: more evidence of spam never softens the action.
    """
    first = deciding = reasons[0]
    for reason in reasons[1:] if first.verdict == "spam" else ():
        if reason.verdict != "spam":
            break
        deciding = max(deciding, reason, key=lambda it: ACTIONS.index(it.action))
    assert first.verdict
    marked = [it if it is first or it is deciding else it._replace(effect="passed over") for it in reasons]
    return first.verdict, deciding.action, marked
