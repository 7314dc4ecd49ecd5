"""The policy: stages in order of precedence, each of which may give a verdict."""

from collections.abc import Callable, Sequence

import msgspec

from hamwise.classifier.model import Model
from hamwise.message.entities import Entity
from hamwise.message.envelope import CORRESPONDENT
from hamwise.message.excerpt import Excerpt
from hamwise.policy.corrections import corrected_label
from hamwise.policy.impersonation import impersonation, is_namesake
from hamwise.policy.lists import Lists
from hamwise.policy.reasons import ACTIONS, VERDICTS, Reason, Verdict
from hamwise.policy.relays import forgery, is_wanted, listing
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


Stage = Callable[[Case, Names], list[Reason]]


class Policy:
    def __init__(self, settings: Settings) -> None:
        self._actions = settings.actions
        self.thresholds = Thresholds(settings)
        # The score comes after these, and always has a verdict.
        self._stages: list[Stage] = [self._lists, _rules, _test_string, _corrections, _correspondent, self._checks]

    def decide(self, case: Case, recipients: Sequence[Names]) -> Decision:
        """Where the recipients' verdicts differ, the mildest holds."""
        by_score = self.thresholds.judge(case.model.summary, case.score, case.category)
        decisions = [
            _settle([*[reason for stage in self._stages for reason in stage(case, names)], by_score])
            for names in recipients
        ]
        return min(decisions, key=lambda it: (VERDICTS.index(it[0]), ACTIONS.index(it[1]), it[2][0].text))

    def _lists(self, case: Case, names: Names) -> list[Reason]:
        entry, unproved = case.lists.deciding_entry(case.evidence.excerpt, case.evidence.contacts, names)
        reasons = [Reason("list", f"{it} matches, but the sender is unproved") for it in unproved]
        if entry and entry.side == "allow":
            reasons.append(Reason("list", str(entry), "ham"))
        elif entry:
            reasons.append(Reason("list", str(entry), "spam", self._actions.blocked))
        return reasons

    def _checks(self, case: Case, names: Names) -> list[Reason]:
        envelope, actions = case.evidence.excerpt.envelope, self._actions
        if not envelope.findings:
            return []
        found = (forgery(envelope), actions.forged), (listing(envelope, "client"), actions.listed)
        reasons = [Reason("check", text, "spam", action) for text, action in found if text and action != "accept"]
        if reasons and is_wanted(case.model.indexes["corrections"], names, envelope):
            reasons = [Reason("check", f"{it.text}, but mail from this relay is wanted") for it in reasons]
        if (text := impersonation(envelope)) and actions.impersonation != "accept":
            if is_namesake(case.model.indexes["corrections"], names, case.evidence.excerpt.sender):
                reasons.append(Reason("check", f"{text}, but mail from this address was rescued"))
            else:
                reasons.append(Reason("check", text, "spam", actions.impersonation))
        if (text := listing(envelope, "domain")) and actions.listed != "accept":
            if case.model.summary.is_trained() and case.score < 0:  # good mail may well speak of a bad link
                reasons.append(Reason("check", f"{text}, but the score is low all the same"))
            else:
                reasons.append(Reason("check", text, "spam", actions.listed))
        return reasons


def _rules(case: Case, _: Names) -> list[Reason]:
    """Of several, the mildest holds, so that an admin can write one rule as an exception to another."""
    acting = [(ACTIONS.index(rule.action), rule.action, rule.name) for rule in case.evidence.rules if rule.action]
    if not acting:
        return []
    _rank, action, name = min(acting)
    return [Reason("rule", f"rule {name}", "ham" if action == "accept" else "spam", action)]


def _test_string(case: Case, _: Names) -> list[Reason]:
    return [Reason("rule", "rule GTUBE", "spam", "tag")] if case.evidence.is_test else []


def _corrections(case: Case, names: Names) -> list[Reason]:
    """One move of a message can get mail tagged, but never refused."""
    label = corrected_label(case.model.indexes["corrections"], names, case.evidence.excerpt)
    action: Action = "tag" if label == "spam" else "accept"
    return [Reason("correction", "a recipient's correction", label, action)] if label else []


def _correspondent(case: Case, _: Names) -> list[Reason]:
    is_one = CORRESPONDENT in case.evidence.excerpt.envelope.findings
    return [Reason("correspondent", "a recipient wrote to this proved sender", "ham")] if is_one else []


def _settle(reasons: list[Reason]) -> Decision:
    """The first reason with a verdict gives it. If that is spam, the harshest action among it and the reasons for spam
    that directly follow it applies: more evidence of spam never softens the action.
    """
    first, *others = [reason for reason in reasons if reason.verdict]
    deciding = first
    for reason in others if first.verdict == "spam" else ():
        if reason.verdict != "spam":
            break
        deciding = max(deciding, reason, key=lambda it: ACTIONS.index(it.action))
    assert first.verdict
    marked = [it if it is first or it is deciding else it._replace(effect="passed over") for it in reasons]
    return first.verdict, deciding.action, marked
