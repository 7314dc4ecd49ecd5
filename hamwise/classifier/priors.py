"""What a finding about the sender is worth before any lesson. The model learns a correction to each.

A pass is worth little, because spammers sign their own domains. So is a failure of SPF or DKIM alone, because
forwarders and lists cause those. What must be tagged from the first day is the policy's business.
"""

from collections.abc import Iterable

from hamwise.message.envelope import (
    CORRESPONDENT,
    KEPT_SENDER,
    LONG_KNOWN_SENDER,
    LOOK_ALIKE_DOMAIN,
    NEW_SENDER,
    OWN_DOMAIN_FORGED,
    PROTECTED_NAME,
    REPORTED_SENDER,
)

PRIORS: dict[str, float] = {
    "spf=fail": 0.15,
    "spf=softfail": 0.08,
    "spf=none": 0.08,
    "spf=permerror": 0.05,
    "dkim=pass": -0.03,
    "dkim=none": 0.05,
    "dkim=fail": 0.05,
    "dmarc=pass": -0.07,
    "dmarc=fail none": 0.15,
    "dmarc=fail quarantine": 0.3,
    "dmarc=fail reject": 0.3,
    "dmarc=permerror": 0.3,
    OWN_DOMAIN_FORGED: 0.2,
    PROTECTED_NAME: 0.2,
    LOOK_ALIKE_DOMAIN: 0.2,
    CORRESPONDENT: -0.3,
    NEW_SENDER: 0.03,
    KEPT_SENDER: -0.15,
    LONG_KNOWN_SENDER: -0.3,
    REPORTED_SENDER: 0.3,
    # For each list, whose label follows.
    "listed client": 0.5,
    "listed domain": 0.7,
}


def prior_of(findings: Iterable[str]) -> float:
    """In the units of the model's sum. A score is that sum over its deviation, which is about 1 at first."""
    return sum([PRIORS.get(finding) or PRIORS.get(finding.rpartition(" ")[0], 0.0) for finding in findings])
