"""Which stage decides, for every way in which two or more can meet."""

import pytest
from msgspec.structs import replace

from hamwise.classifier.model import Model, Summary
from hamwise.policy.lists import Entry, Lists
from hamwise.policy.rules import GTUBE
from hamwise.scan import Scanner
from hamwise.settings import ActionSettings, Rule, Settings
from testbed import made_up
from testbed.lessons import alternating, lesson, model_of, read

RULES = [
    *(Rule(name=action, pattern=f"rule-{action}", action=action) for action in ("accept", "tag", "quarantine")),
    Rule(name="high", pattern="high-score", score=50),
    Rule(name="low", pattern="low-score", score=-50),
]
FINDINGS = {"forged": "dmarc=fail reject", "written-to": "correspondent", "misnamed": "protected name"}
ENTRIES = {
    f"{owner}-{side}": Entry(user, "client", "192.0.2.1/32", side)
    for owner, user in (("own", "alice"), ("site", ""))
    for side in ("allow", "block")
}


def scanned(facts):
    """Of a message of which these things are true. Only a high score is enough to refuse it."""
    text = facts.replace("gtube", GTUBE)
    raw = b"Received: from a (a.example.net [192.0.2.1]) by mx.example.org\n" + made_up.mail(text)
    corrections = [lesson(raw, label, "alice") for label in ("spam", "ham") if f"corrected-{label}" in facts]
    model = Model(Summary()) if "untrained" in facts else model_of([*alternating(range(2)), *corrections])
    entries = [entry for name, entry in ENTRIES.items() if name in facts]
    lists = Lists({it[:3]: it for it in entries}, kinds={it.user: ["client/32"] for it in entries})
    scanner = Scanner(Settings(rules=RULES, actions=ActionSettings(reject=0.999999)))
    message = read(raw)
    message.envelope = replace(message.envelope, findings=tuple(it for fact, it in FINDINGS.items() if fact in facts))
    return scanner.scan(model, lists, message, ["alice@example.org"])


@pytest.mark.parametrize(
    ("facts", "verdict", "action", "stage"),
    [
        ("low-score", "ham", "accept", "score"),
        ("high-score", "spam", "reject", "score"),
        ("high-score untrained", "untrained", "accept", "score"),
        ("high-score corrected-ham", "ham", "accept", "correction"),
        ("low-score corrected-spam", "spam", "tag", "correction"),
        ("high-score corrected-spam", "spam", "reject", "correction"),
        ("low-score corrected-ham rule-tag", "spam", "tag", "rule"),
        ("high-score corrected-spam rule-accept", "ham", "accept", "rule"),
        ("low-score rule-quarantine rule-tag", "spam", "tag", "rule"),
        ("high-score rule-tag", "spam", "reject", "rule"),
        ("untrained forged", "spam", "tag", "check"),
        ("low-score forged", "spam", "tag", "check"),
        ("high-score forged", "spam", "reject", "check"),
        ("forged corrected-ham", "ham", "accept", "correction"),
        ("forged rule-accept", "ham", "accept", "rule"),
        ("forged site-allow", "ham", "accept", "list"),
        ("high-score written-to", "ham", "accept", "correspondent"),
        ("written-to misnamed", "ham", "accept", "correspondent"),
        ("written-to corrected-spam", "spam", "tag", "correction"),
        ("written-to site-block", "spam", "tag", "list"),
        ("untrained misnamed", "spam", "tag", "check"),
        ("untrained gtube", "spam", "tag", "rule"),
        ("high-score gtube", "spam", "reject", "rule"),
        ("low-score gtube rule-quarantine", "spam", "quarantine", "rule"),
        ("high-score rule-quarantine site-allow", "ham", "accept", "list"),
        ("low-score rule-accept site-block", "spam", "tag", "list"),
        ("untrained site-block", "spam", "tag", "list"),
        ("high-score site-block", "spam", "reject", "list"),
        ("low-score rule-quarantine site-block", "spam", "quarantine", "list"),
        ("high-score corrected-ham site-block", "spam", "tag", "list"),
        ("high-score site-block own-allow", "ham", "accept", "list"),
        ("low-score site-allow own-block", "spam", "tag", "list"),
    ],
)
def test_the_first_stage_gives_the_verdict_and_more_evidence_of_spam_never_softens_it(facts, verdict, action, stage):
    result = scanned(facts)
    assert (result.verdict, result.action, result.reasons[0].stage) == (verdict, action, stage)


def test_the_reasons_name_what_decided_what_was_passed_over_and_what_moved_the_score():
    result = scanned("high-score corrected-spam site-allow")
    assert [(it.stage, it.verdict, it.effect) for it in result.reasons] == [
        ("list", "ham", "decided"),
        ("correction", "spam", "passed over"),
        ("score", "spam", "passed over"),
        ("rule", None, "adjusted"),
    ]
    assert result.because() == "allow client 192.0.2.1/32"
