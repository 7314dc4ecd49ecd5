"""From a transaction to an answer: which headers go and come, and whether the mail is held or refused."""

import random
import re
from email.header import Header
from pathlib import Path

from hamwise.classifier.judge import Decision, Judge
from hamwise.classifier.lesson import Label
from hamwise.classifier.lists import Lists
from hamwise.classifier.model import Model
from hamwise.errors import describe
from hamwise.message.envelope import clean_host, domain_of
from hamwise.message.reading import Message, read_arriving
from hamwise.message.stamp import HEADER, Stamp, write_stamp
from hamwise.milter.transaction import SPAM_FLAG, SPAM_STATUS, Answer, Transaction
from hamwise.settings import Settings
from hamwise.storage.spool import Report, spool_report
from hamwise.storage.store import site_of

_NOT_IN_ADDRESS = re.compile(r"^::ffff:(?=.*\.)|[^0-9a-f:.]")


class Filter:
    """Everything that follows from the settings. Making one checks them."""

    def __init__(self, settings: Settings, spool: Path) -> None:
        self.settings = settings
        self._spool = spool
        self._judge = Judge(settings)

    def answer(self, transaction: Transaction, model: Model, lists: Lists) -> Answer:
        milter = self.settings.milter
        if transaction.login and (label := self._reported_label(transaction)):
            header = b"".join(b"%s: %s\n" % field for field in transaction.fields)
            try:
                spool_report(
                    self._spool, Report(transaction.login, label, b"".join([header, b"\n", *transaction.chunks]))
                )
            except OSError as error:
                return self.failure(transaction, model, f"can't spool a report: {describe(error)}")
            return Answer("unscored", f"{label} report", removed=self._forged(transaction, model))
        if transaction.login and not milter.score_authenticated:
            return Answer("unscored", "authenticated", removed=self._forged(transaction, model))

        site = site_of(self.settings, model.summary.secret)
        message = read_arriving(
            transaction.fields,
            b"".join(transaction.chunks),
            site,
            _NOT_IN_ADDRESS.sub("", transaction.client.lower()),
            clean_host(transaction.host),
            domain_of(transaction.sender),
        )
        transaction.chunks.clear()
        decision = self._judge.decide(model, lists, message, transaction.recipients)
        stamp = Stamp(
            decision.verdict,
            decision.probability,
            decision.score,
            decision.category,
            message.envelope,
            len(message.received),
            1.0 if milter.observe else decision.exposure,
            f"{random.getrandbits(32):08x}",
        )
        answer = Answer(decision.verdict, _note(decision, message), removed=self._forged(transaction, model))
        answer.added.append((HEADER, write_stamp(stamp, site.secret, message.gist())))
        if not milter.observe and decision.verdict != "untrained":
            answer.removed = transaction.forged
            self._act(answer, decision, message)
        return answer

    def failure(self, transaction: Transaction, model: Model, cause: str) -> Answer:
        if self.settings.milter.on_error == "defer" and not self.settings.milter.observe:
            return Answer("error", cause, "defer", refusal=("451", "4.3.0", "The spam filter failed; try again later"))
        return Answer("error", cause, removed=self._forged(transaction, model))

    def _forged(self, transaction: Transaction, model: Model) -> dict[str, int]:
        """The X-Spam headers may be another filter's, so they stay until ours take their place."""
        if model.summary.is_trained() and not self.settings.milter.observe:
            return transaction.forged
        return {name: count for name, count in transaction.forged.items() if name == HEADER}

    def _reported_label(self, transaction: Transaction) -> Label | None:
        learner = self.settings.learner
        recipients = {recipient.strip("<>").lower() for recipient in transaction.recipients}
        addresses: dict[Label, str] = {"spam": learner.report_spam, "ham": learner.report_ham}
        labels = [label for label, address in addresses.items() if address and address.lower() in recipients]
        return labels[0] if len(labels) == 1 else None

    def _act(self, answer: Answer, decision: Decision, message: Message) -> None:
        actions, is_spam = self.settings.actions, decision.verdict == "spam"
        answer.action = decision.action
        if is_spam:
            answer.added.append((SPAM_FLAG, "YES"))
        answer.added.append((SPAM_STATUS, f"{'Yes' if is_spam else 'No'}, score={decision.score:.1f}"))
        if decision.action == "reject":
            answer.refusal = "550", "5.7.1", actions.reject_text
        elif decision.action == "quarantine":
            answer.quarantine = f"Hamwise: spam, score {decision.score:.1f}"
        elif decision.action == "tag_subject":
            answer.subject = _tagged_subject(message, actions.subject_tag)


def _note(decision: Decision, message: Message) -> str:
    note = f"probability={decision.probability:.4f} score={decision.score:.2f} client={message.envelope.client}"
    note += f" category={decision.category}" if decision.category else ""
    return f"{note} from=<{message.sender}>" + (f" because {decision.reason}" if decision.reason else "")


def _tagged_subject(message: Message, tag: str) -> str:
    """Empty if it has the tag already."""
    raw, shown = message.values.get(b"subject", b""), message.header(b"subject")
    if shown.startswith(tag):
        return ""
    if raw.isascii() and tag.isascii():
        return f"{tag} {raw.decode().lstrip()}".rstrip()
    # pymilter can't write back bytes that aren't UTF-8.
    return Header(f"{tag} {shown}".rstrip(), "utf-8", header_name="Subject").encode()
