"""From a transaction to an answer: whether it is scanned, which fields go and come, whether it is held or refused."""

from email.header import Header
from pathlib import Path

from hamwise.classifier.model import Label, Model
from hamwise.classifier.probit import score_of
from hamwise.errors import describe
from hamwise.message.domains import ascii_host
from hamwise.message.envelope import Envelope, domain_of
from hamwise.message.mime import Fields
from hamwise.message.origin import Origin, clean_host, find_origin, role_of
from hamwise.message.parse import Message, read_arriving, received_in
from hamwise.message.verdict_header import HEADER, VerdictHeader, read_header, write_header
from hamwise.milter.checking import Checking
from hamwise.milter.handover import Handover, joined
from hamwise.milter.spam_fields import SPAM_FIELDS, spam_fields
from hamwise.milter.transaction import Answer, Transaction, evidence_in
from hamwise.policy.lists import Lists
from hamwise.scan import Result, Scanner
from hamwise.settings import Settings
from hamwise.storage.entry import HELD_FIELD, new_number
from hamwise.storage.spool import Report, spool_report

# The MTAs' names for the transports that end in a mailbox here.
_LOCAL_MAILERS = frozenset("local virtual lmtp dovecot cyrus cyrusv2 maildrop procmail".split())


class Filter:
    """Everything that follows from the settings. Making one checks them."""

    def __init__(self, settings: Settings, spool: Path) -> None:
        self.settings = settings
        self.checking = Checking(settings)
        self._spool, self.handover = spool, Handover(settings, spool)
        self._scanner = Scanner(settings)
        self._context = settings.parse_context()
        self._threshold = score_of(settings.actions.spam)

    def answer(self, transaction: Transaction, model: Model, lists: Lists) -> Answer | None:
        """None if DNS has yet to answer. The caller then waits for the transaction's inquiry, and asks again."""
        context, milter = self._context, self.settings.milter
        context.secret = model.summary.secret.encode()
        if transaction.parsed:
            return self._scan(transaction, model, lists, transaction.parsed, False)
        header, body = transaction.read()
        fields = evidence_in(header)
        if transaction.login and (label := self._reported_label(transaction)):
            return self._hand_over_report(transaction, model, label, fields, body)
        origin = find_origin(transaction.client, clean_host(transaction.host), received_in(fields), context)
        own = self._own_mail(transaction, origin)
        if transaction.login or origin.kind == "own":
            self.handover.note_outgoing(transaction, header, model.summary.secret)
        may_be_back = transaction.earlier_verdicts and role_of(transaction.client)[0] == "loopback"
        if may_be_back or not own or milter.score_authenticated:
            message = read_arriving(fields, body, context, origin, domain_of(transaction.sender))
            if may_be_back and self._is_scanned_already(transaction, message):
                return Answer("unscored", "it was scanned before a content filter returned it")
            if not (own or self.checking.add_message(transaction, origin, message, header, body)):
                transaction.parsed = None if transaction.is_large() else message
                return None
            del header, body
            if not own or milter.score_authenticated:
                return self._scan(transaction, model, lists, message, bool(own))
        return self._stripping(Answer("unscored", own, is_own=True), transaction, model)

    def failure(self, transaction: Transaction, model: Model, cause: str) -> Answer:
        if self.settings.milter.on_error == "defer" and not self.settings.milter.observe:
            return Answer("error", cause, "defer", refusal=("451", "4.3.0", "The spam filter failed; try again later"))
        return self._stripping(Answer("error", cause), transaction, model)

    def _own_mail(self, transaction: Transaction, origin: Origin) -> str:
        """Why this is the site's own mail, or nothing if it isn't."""
        if transaction.login:
            return "authenticated"
        if origin.kind == "own":
            return "sent by a host of our own"
        if origin.kind == "outside" and not origin.depth:
            return ""
        domains = self.settings.site.domains
        is_local = [
            mailer in _LOCAL_MAILERS or ascii_host(recipient.strip("<>").rpartition("@")[2].lower()) in domains
            for recipient, mailer in zip(transaction.recipients, transaction.mailers, strict=True)
        ]
        # Behind a proxy or NAT all mail looks internal, so mail for this site's own mailboxes is still scanned.
        is_leaving = not all(is_local) if origin.kind == "internal" else bool(domains) and not any(is_local)
        return "on its way out from an internal host" if is_leaving else ""

    def _is_scanned_already(self, transaction: Transaction, message: Message) -> bool:
        found = (read_header(it, self._context.secret, message.signed_content()) for it in transaction.earlier_verdicts)
        return any(verified and verified.text is not None for verified in found)

    def _scan(self, transaction: Transaction, model: Model, lists: Lists, message: Message, is_own: bool) -> Answer:
        results, observe = self.checking.conclude(transaction, message), self.settings.milter.observe
        result = self._scanner.scan(model, lists, message, transaction.recipients)
        entry = result.entry(message, new_number())
        header = VerdictHeader(
            result.verdict,
            result.probability,
            result.score,
            result.category,
            Envelope(domain=message.envelope.domain) if is_own else message.envelope,  # it may leave the site
            len(message.received),
            1.0 if observe else result.sampling_weight,
            entry.id,
        )
        answer = Answer(result.verdict, _note(result, message), entry=entry, is_own=is_own)
        self._stripping(answer, transaction, model)
        answer.results = "" if observe else results
        signed = write_header(header, self._context.secret, message.signed_content())
        answer.added.append((HEADER, signed))
        if not is_own:
            self.handover.note_trapped(transaction, message, result, signed)
        if not observe and result.verdict != "untrained":
            answer.removed = transaction.verdict_fields
            self._act(answer, result, message, header.delivery)
        return answer

    def _stripping(self, answer: Answer, transaction: Transaction, model: Model) -> Answer:
        """Remove what claims to be ours. X-Spam fields may be another filter's: they stay until ours replace them."""
        # A content filter such as spamc returns spam by the sendmail command, in a report that lacks our header.
        may_be_returned = answer.is_own and not transaction.login
        is_ours = model.summary.is_trained() and not (self.settings.milter.observe or may_be_returned)
        fields = transaction.verdict_fields
        answer.removed = fields if is_ours else {name: fields[name] for name in fields if name not in SPAM_FIELDS}
        answer.removed_results = transaction.forged_results
        return answer

    def _reported_label(self, transaction: Transaction) -> Label | None:
        learner = self.settings.learner
        recipients = {recipient.strip("<>").lower() for recipient in transaction.recipients}
        addresses: dict[Label, str] = {"spam": learner.report_spam, "ham": learner.report_ham}
        labels = [label for label, address in addresses.items() if address and address.lower() in recipients]
        return labels[0] if len(labels) == 1 else None

    def _hand_over_report(
        self, transaction: Transaction, model: Model, label: Label, fields: Fields, body: bytes
    ) -> Answer:
        try:
            spool_report(self._spool, Report(transaction.login, label, joined(fields, body)))
        except OSError as error:
            return self.failure(transaction, model, f"can't spool a report: {describe(error)}")
        return self._stripping(Answer("unscored", f"{label} report"), transaction, model)

    def _act(self, answer: Answer, result: Result, message: Message, entry_id: str) -> None:
        actions = self.settings.actions
        answer.action = result.action
        if result.action == "quarantine":
            # It is only ever delivered because someone released it, and X-Spam fields would then file it in Junk.
            answer.added.append((HELD_FIELD, entry_id))
            answer.quarantine = f"Hamwise: spam, score {result.score:.1f}"
            return
        answer.added += spam_fields(result.verdict == "spam", result.score, self._threshold)
        if result.action == "reject":
            answer.refusal = "550", "5.7.1", actions.reject_text
        elif result.action == "tag_subject":
            answer.subject = _tagged_subject(message, actions.subject_tag)


def _note(result: Result, message: Message) -> str:
    note = f"probability={result.probability:.4f} score={result.score:.2f} client={message.envelope.client}"
    note += f" category={result.category}" if result.category else ""
    note += f" findings=[{', '.join(message.envelope.findings)}]" if message.envelope.findings else ""
    note += f" from=<{message.sender}>" + (f" ({caveats})" if (caveats := result.caveats()) else "")
    return note + (f" because {because}" if (because := result.because()) else "")


def _tagged_subject(message: Message, tag: str) -> str:
    """Empty if it has the tag already."""
    raw, shown = message.values.get(b"subject", b""), message.header(b"subject")
    if shown.startswith(tag):
        return ""
    if raw.isascii() and tag.isascii():
        return f"{tag} {raw.decode().lstrip()}".rstrip()
    # pymilter can't write back bytes that aren't UTF-8.
    return Header(f"{tag} {shown}".rstrip(), "utf-8", header_name="Subject").encode()
