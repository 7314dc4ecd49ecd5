"""`classify` and `explain`."""

import json
from argparse import Namespace
from typing import Any

from hamwise.classifier.evidence import strongest_evidence
from hamwise.cli.common import Skips, settings_from, user_from
from hamwise.errors import HamwiseError
from hamwise.log import log, plain
from hamwise.mailboxes.files import find_mail, read_each
from hamwise.message.excerpt import take_excerpt
from hamwise.message.normalise import condense
from hamwise.message.parse import Message, NotMail
from hamwise.scan import Scanner
from hamwise.storage.store import Store

SHOWN_CHARACTERS = 600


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
    if arguments.json:
        sides = {side: [{"text": it, "weight": weight} for it, weight in found] for side, found in evidence.items()}
        extras = {"attachments": content.attachments, "tricks": sorted(content.tricks), "evidence": sides}
        print(json.dumps(result | {"subject": message.subject, "text": text} | extras))
        return
    result |= {
        "probability": f"{result['probability']:.4f}",
        "score": f"{result['score']:.4f}",
        "reasons": "; ".join(f"{it['text']} ({it['effect']})" for it in result["reasons"]),
        "findings": ", ".join(message.envelope.findings),
        "subject": message.subject,
        "text": condense(text)[:SHOWN_CHARACTERS],
        "attachments": ", ".join(content.attachments),
        "tricks": ", ".join(sorted(content.tricks)),
    }
    for name, value in result.items():
        if value:
            print(f"{name + ':':13}{plain(value)}")
    for side, found in evidence.items():
        if found:
            print(f"\nEvidence for {side}:")
            print("\n".join(f"  {weight:+.3f}  {plain(label)}" for label, weight in found))
