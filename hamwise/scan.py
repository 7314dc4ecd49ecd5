"""The one path from a message to its verdict. The milter, `classify`, `explain` and `evaluate` all take it."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from hamwise.classifier.categories import word_slots
from hamwise.classifier.evidence import part_shares
from hamwise.classifier.features import extract_features
from hamwise.classifier.model import Model
from hamwise.classifier.probit import probability_of
from hamwise.classifier.tokens import Tokens, tokenize
from hamwise.message.envelope import CORRESPONDENT
from hamwise.message.excerpt import take_excerpt
from hamwise.message.origin import clean_host
from hamwise.message.parse import Message
from hamwise.policy.corrections import is_post
from hamwise.policy.correspondents import is_correspondent
from hamwise.policy.history import history_of
from hamwise.policy.impersonation import Impersonation
from hamwise.policy.lists import Lists, contact_points
from hamwise.policy.reasons import Reason, Verdict
from hamwise.policy.rules import GTUBE, Rules
from hamwise.policy.stages import Case, Evidence, Policy
from hamwise.settings import Action, Settings
from hamwise.storage.entry import MAX_SUBJECT, Entry
from hamwise.users import GLOBAL, Users, names_of

MAX_USERS = 2000  # behind one message's recipients; past that, their own lists and corrections are passed over


class Examined(msgspec.Struct):
    """A message once it has been read. Nothing here depends on what the model has learned."""

    evidence: Evidence
    tokens: Tokens
    category_words: NDArray[np.intp] | None  # None at a site without categories


class Result(msgspec.Struct):
    verdict: Verdict
    action: Action
    score: float
    category: str
    reasons: list[Reason]
    sampling_weight: float  # see Thresholds.sampling_weight
    shares: list[float]  # see evidence.part_shares

    @property
    def probability(self) -> float:
        return probability_of(self.score)

    def because(self) -> str:
        """What decided or moved the score, in a few words. Empty if the classifier decided alone."""
        deciding = [it.text for it in self.reasons if it.effect == "decided" and it.stage != "score"]
        return ", ".join(deciding or [it.text for it in self.reasons if it.effect == "adjusted"])

    def caveats(self) -> str:
        """What an admin might have expected to decide, with why it didn't."""
        return ", ".join([it.text for it in self.reasons if it.effect == "passed over" and not it.verdict])

    def entry(self, message: Message, number: int = 0) -> Entry:
        """For the record, but for what only the SMTP session tells."""
        return Entry(
            self.verdict,
            self.action,
            number,
            client=message.envelope.client,
            sender=message.sender,
            subject=message.subject[:MAX_SUBJECT],
            score=self.score,
            category=self.category,
            reasons=self.reasons,
            findings=message.envelope.findings,
            tricks=sorted(message.content.tricks),
            shares=self.shares,
        )


def _add_findings(message: Message, findings: list[str]) -> None:
    if findings:
        merged = tuple(dict.fromkeys([*message.envelope.findings, *findings]))
        message.envelope = msgspec.structs.replace(message.envelope, findings=merged)


class Scanner:
    """Making one checks the settings."""

    def __init__(self, settings: Settings) -> None:
        self._rules = Rules(settings.rules)
        self._policy = Policy(settings)
        self._users = Users(settings.users)
        self._impersonation = Impersonation(settings.site)

    def scan(self, model: Model, lists: Lists, message: Message, recipients: Sequence[str] = ()) -> Result:
        """Adds what the site knows of the sender to the message's findings, unless the milter has signed them."""
        if message.envelope.authenticated and not message.verdict_header:
            _add_findings(message, self._acquaintance(model, message, recipients))
        return self.conclude(model, lists, self.examine(model, lists, message), recipients)

    def examine(self, model: Model, lists: Lists, message: Message) -> Examined:
        """The first half of `scan`, which a replay runs ahead on other cores."""
        if not message.verdict_header:
            _add_findings(message, self._impersonation.findings(message))
        excerpt = take_excerpt(message)
        features = extract_features(excerpt)
        kinds = lists.contact_kinds
        contacts = contact_points(message, features.entities, not excerpt.end, kinds) if kinds else []
        evidence = Evidence(excerpt, contacts, self._rules.matching(message), GTUBE in message.content.text)
        return Examined(evidence, tokenize(features), word_slots(features) if model.summary.category_names else None)

    def conclude(self, model: Model, lists: Lists, examined: Examined, recipients: Sequence[str] = ()) -> Result:
        """The second half of `scan`."""
        rules = [rule for rule in examined.evidence.rules if rule.score]
        prediction = model.predict(examined.tokens)
        score = model.calibrated(prediction) + sum([rule.score for rule in rules])
        category = "" if examined.category_words is None else model.category(examined.category_words)
        case = Case(examined.evidence, score, category, model, lists)
        verdict, action, reasons = self._policy.decide(case, self._people(model, lists, recipients))
        reasons += [Reason("rule", f"rule {rule.name} {rule.score:+g}", effect="adjusted") for rule in rules]
        category = "" if verdict == "ham" else category
        sampling_weight = self._policy.thresholds.sampling_weight(model.summary)
        return Result(verdict, action, score, category, reasons, sampling_weight, part_shares(prediction))

    def _acquaintance(self, model: Model, message: Message, recipients: Sequence[str]) -> list[str]:
        """The findings about a proved sender."""
        found = [] if message.envelope.proof() else [f"proved {clean_host(message.sender.rpartition('@')[2])}"]
        if is_post(message.values):  # its From may be the list's, which all posters share
            return found
        if senders := model.indexes["senders"]:  # where nobody is known, being new says nothing
            found.append(history_of(senders, message.sender))
        if index := model.indexes["correspondents"]:
            names = [name for person in self._names(model, recipients) for name in person]
            found += [CORRESPONDENT] * is_correspondent(index, model.summary.secret, names, message)
        return found

    def _people(self, model: Model, lists: Lists, recipients: Sequence[str]) -> list[tuple[str, ...]]:
        """The names of each person whom the message reaches. It is one nameless person if nobody's own word matters."""
        if not model.indexes["corrections"] and lists.kinds.keys() <= {GLOBAL}:
            return [()]
        return self._names(model, recipients)

    def _names(self, model: Model, recipients: Sequence[str]) -> list[tuple[str, ...]]:
        roster = model.summary.roster
        users = sorted({user for recipient in recipients for user in self._users.behind(recipient, roster)})
        return [names_of(user, roster) for user in users] if 0 < len(users) <= MAX_USERS else [()]
