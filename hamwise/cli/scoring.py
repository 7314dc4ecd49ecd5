"""`classify` and `explain`."""

import json
import os
import re
from argparse import Namespace
from typing import Any

from hamwise.admin.trace import look_up
from hamwise.classifier.evidence import Evidence, strongest_evidence
from hamwise.classifier.probit import probability_of
from hamwise.cli.common import Skips, settings_from, user_from
from hamwise.cli.record import afterwards_rows, row_of
from hamwise.errors import HamwiseError
from hamwise.log import log, plain
from hamwise.mailboxes.files import find_mail, read_each
from hamwise.message.excerpt import take_excerpt
from hamwise.message.normalise import condense
from hamwise.message.parse import Message, NotMail
from hamwise.scan import Scanner
from hamwise.storage.store import Store

SHOWN_CHARACTERS = 600

_WHEN = {"evidence": "", "evidence_today": ", by today's model"}


class _Scorer:
    def __init__(self, arguments: Namespace) -> None:
        settings = settings_from(arguments)
        store = Store(settings)
        self._scanner = Scanner(settings)
        self._recipients = [arguments.user] if user_from(arguments, store) else []  # refuses an ambiguous name
        self.model, self._lists = store.models.load(), store.lists.load()
        self.context = settings.parse_context(self.model.summary.secret)
        store.close()  # forked workers must not share a connection

    def result(self, source: str, message: Message) -> dict[str, Any]:
        result = self._scanner.scan(self.model, self._lists, message, self._recipients)
        return {
            "source": source,
            "verdict": result.verdict,
            "probability": result.probability,
            "score": result.score,
            "category": result.category or None,
            "reason": result.because() or None,
            "action": result.action,
            "reasons": [reason._asdict() for reason in result.reasons],
            "findings": message.envelope.findings,
        }


def _line(result: dict[str, Any]) -> str:
    return (
        f"{plain(result['source'])}\t{result['verdict']}\t{result['probability']:.4f}\t{result['score']:.4f}"
        f"\t{result['category'] or '-'}"
    )


def classify(arguments: Namespace) -> None:
    mail, scorer, skips = find_mail(arguments.paths), _Scorer(arguments), Skips()
    render = json.dumps if arguments.json else _line
    for _, line in read_each(
        mail, scorer.context, lambda n, message: render(scorer.result(mail[n].source, message)), skips
    ):
        print(line)
    if skips.count:
        log(f"{skips.count} skipped")


def explain(arguments: Namespace) -> None:
    if re.fullmatch("[0-9a-fA-F]{12,32}", arguments.path) and not os.path.lexists(arguments.path):
        _explain_id(arguments)
        return
    mail = find_mail([arguments.path])
    if len(mail) != 1:
        raise HamwiseError(f"{arguments.path} holds {len(mail)} messages; name a file with one, or use `classify`")
    scorer = _Scorer(arguments)
    try:
        message = mail[0].read(scorer.context)
    except NotMail as error:
        raise HamwiseError(f"{mail[0].source} is no mail: {error}; name a message file") from None
    result = scorer.result(mail[0].source, message)
    evidence = strongest_evidence(scorer.model, take_excerpt(message))
    text, content = message.full_text(), message.content
    result |= {"subject": message.subject, "text": text, "attachments": content.attachments}
    _show(result | {"tricks": sorted(content.tricks)}, {"evidence": evidence}, arguments.json)


def _explain_id(arguments: Namespace) -> None:
    found = look_up(Store(settings_from(arguments)), arguments.path.lower())
    facts: dict[str, Any] = {}
    evidence = {}
    if entry := found.entry:
        facts = row_of(entry, found.afterwards) | {
            "probability": None if entry.score is None else probability_of(entry.score),
            "reasons": [reason._asdict() for reason in entry.reasons],
            "findings": entry.findings,
            "tricks": entry.tricks,
        }
        evidence["evidence"] = entry.evidence()
    if today := found.today:
        facts = facts or {"id": arguments.path, "sender": today.excerpt.sender, "subject": today.excerpt.subject}
        facts["score_today"], evidence["evidence_today"] = today.score, today.evidence
        if not entry:
            facts |= {"score": today.lesson.arrival_score, "findings": today.excerpt.envelope.findings}
            facts |= {"tricks": today.excerpt.tricks, "afterwards": afterwards_rows(found.afterwards)}
    _show(facts, evidence, arguments.json)


def _show(facts: dict[str, Any], evidence: dict[str, Evidence], as_json: bool) -> None:
    if as_json:
        for key, sides in evidence.items():
            facts[key] = {side: [{"text": it, "weight": weight} for it, weight in sides[side]] for side in sides}
        print(json.dumps(facts))
        return
    facts["reasons"] = "; ".join(f"{it['text']} ({it['effect']})" for it in facts.get("reasons", ()))
    facts["afterwards"] = "; ".join(f"{it['text']} ({it['time']})" for it in facts.get("afterwards", ()))
    facts["text"] = condense(facts.get("text", ""))[:SHOWN_CHARACTERS]
    for name, value in facts.items():
        shown = (
            f"{value:.4f}" if isinstance(value, float) else value if isinstance(value, str) else ", ".join(value or ())
        )
        if shown:
            print(f"{name + ':':12} {plain(shown)}")
    for key, sides in evidence.items():
        for side, found in sides.items():
            if found:
                print(f"\nEvidence for {side}{_WHEN[key]}:")
                print("\n".join(f"  {weight:+.3f}  {plain(label)}" for label, weight in found))
