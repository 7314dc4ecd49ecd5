"""What a finding about the sender is worth before any lesson. The model learns a correction to each."""

from collections.abc import Iterable

PRIORS: dict[str, float] = {}


def prior_of(findings: Iterable[str]) -> float:
    """In the units of the model's sum. A score is that sum over its deviation, which is about 1 at first."""
    return sum([PRIORS.get(finding, 0.0) for finding in findings])
