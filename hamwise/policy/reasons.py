"""Verdicts, and the reasons for them."""

from typing import Literal, NamedTuple, get_args

from hamwise.settings import Action

Verdict = Literal["ham", "untrained", "unsure", "spam"]  # mildest first
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
ACTIONS: tuple[Action, ...] = get_args(Action)


class Reason(NamedTuple):
    """What one stage of the policy says of a message."""

    stage: Literal["list", "rule", "correction", "correspondent", "check", "score"]
    text: str
    verdict: Verdict | None = None  # None for what can't decide, such as a rule that only moves the score
    action: Action = "accept"
    effect: Literal["decided", "adjusted", "passed over"] = "decided"
