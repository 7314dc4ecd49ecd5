"""From a transaction to an answer: which headers go and come, and whether the mail is held or refused."""

import random
import re
from email.header import Header
from pathlib import Path

from hamwise.classifier.model import Label, Model
from hamwise.errors import describe
from hamwise.message.envelope import clean_host, domain_of
from hamwise.message.parse import Message, read_arriving
from hamwise.message.verdict_header import HEADER, VerdictHeader, write_header
from hamwise.milter.transaction import SPAM_FLAG, SPAM_STATUS, Answer, Transaction
from hamwise.policy.lists import Lists
from hamwise.scan import Result, Scanner
from hamwise.settings import Settings
from hamwise.storage.spool import Report, spool_report

_NOT_IN_ADDRESS = re.compile(r"^::ffff:(?=.*\.)|[^0-9a-f:.]")


class Filter:
    """Everything that follows from the settings. Making one checks them."""

    def __init__(self, settings: Settings, spool: Path) -> None:
        self.settings = settings
        self._spool = spool
        self._scanner = Scanner(settings)

    def answer(self, transaction: Transaction, model: Model, lists: Lists) -> Answer:
        milter = self.settings.milter
        if transaction.login and (label := self._reported_label(transaction)):
            top = b"".join(b"%s: %s\n" % field for field in transaction.fields)
            try:
                spool_report(self._spool, Report(transaction.login, label, b"".join([top, b"\n", *transaction.chunks])))
            except OSError as error:
                return self.failure(transaction, model, f"can't spool a report: {describe(error)}")
            return Answer("unscored", f"{label} report", removed=self._forged(transaction, model))
        if transaction.login and not milter.score_authenticated:
            return Answer("unscored", "authenticated", removed=self._forged(transaction, model))

        context = self.settings.parse_context(model.summary.secret)
        message = read_arriving(
            transaction.fields,
            b"".join(transaction.chunks),
            context,
            _NOT_IN_ADDRESS.sub("", transaction.client.lower()),
            clean_host(transaction.host),
            domain_of(transaction.sender),
        )
        transaction.chunks.clear()
        result = self._scanner.scan(model, lists, message, transaction.recipients)
        header = VerdictHeader(
            result.verdict,
            result.probability,
            result.score,
            result.category,
            message.envelope,
            len(message.received),
            1.0 if milter.observe else result.sampling_weight,
            f"{random.getrandbits(32):08x}",
        )
        answer = Answer(result.verdict, _note(result, message), removed=self._forged(transaction, model))
        answer.added.append((HEADER, write_header(header, context.secret, message.signed_content())))
        if not milter.observe and result.verdict != "untrained":
            answer.removed = transaction.forged
            self._act(answer, result, message)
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

    def _act(self, answer: Answer, result: Result, message: Message) -> None:
        actions, is_spam = self.settings.actions, result.verdict == "spam"
        answer.action = result.action
        if is_spam:
            answer.added.append((SPAM_FLAG, "YES"))
        answer.added.append((SPAM_STATUS, f"{'Yes' if is_spam else 'No'}, score={result.score:.1f}"))
        if result.action == "reject":
            answer.refusal = "550", "5.7.1", actions.reject_text
        elif result.action == "quarantine":
            answer.quarantine = f"Hamwise: spam, score {result.score:.1f}"
        elif result.action == "tag_subject":
            answer.subject = _tagged_subject(message, actions.subject_tag)


def _note(result: Result, message: Message) -> str:
    note = f"probability={result.probability:.4f} score={result.score:.2f} client={message.envelope.client}"
    note += f" category={result.category}" if result.category else ""
    return f"{note} from=<{message.sender}>" + (f" because {result.because()}" if result.because() else "")


def _tagged_subject(message: Message, tag: str) -> str:
    """Empty if it has the tag already."""
    raw, shown = message.values.get(b"subject", b""), message.header(b"subject")
    if shown.startswith(tag):
        return ""
    if raw.isascii() and tag.isascii():
        return f"{tag} {raw.decode().lstrip()}".rstrip()
    # pymilter can't write back bytes that aren't UTF-8.
    return Header(f"{tag} {shown}".rstrip(), "utf-8", header_name="Subject").encode()
