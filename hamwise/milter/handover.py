"""What the milter tells the learner: each verdict, whom users write to, and what traps get. It never fails mail."""

import time
from pathlib import Path
from typing import TypeVar

from hamwise.errors import describe
from hamwise.log import log
from hamwise.message.envelope import KEPT_SENDER, LONG_KNOWN_SENDER
from hamwise.message.mime import Fields
from hamwise.message.parse import Message, RawFields, address_in
from hamwise.milter.transaction import Answer, Transaction
from hamwise.policy.correspondents import addressees, is_automatic
from hamwise.scan import Result
from hamwise.settings import Settings
from hamwise.storage.correspondents import Sent
from hamwise.storage.entry import Entry, new_number
from hamwise.storage.journal import Journal, Trapped, backlog_in
from hamwise.users import user_name

MAX_TRAPPED_BYTES = 500_000
MAX_NOTE = 300
COMPLAINT_SECONDS = 3600

Note = TypeVar("Note")


def joined(fields: Fields, body: bytes) -> bytes:
    return b"".join([*(b"%s: %s\n" % field for field in fields), b"\n", body])


class Handover:
    def __init__(self, settings: Settings, spool: Path) -> None:
        self._traps = frozenset(map(user_name, settings.site.traps))
        self._sent, self._trapped = Journal(spool, Sent), Journal(spool, Trapped)
        self._backlog = backlog_in(spool) if settings.record.enabled else None
        self._next_complaint = 0.0

    def note_answer(self, transaction: Transaction, answer: Answer) -> None:
        """For the record. Of a user's own mail it keeps no subject, unless that mail was spam."""
        if self._backlog is None:
            return
        if (entry := answer.entry) is None:
            entry = Entry(answer.outcome, "", new_number(), client=transaction.client, note=answer.note[:MAX_NOTE])
        entry.action, entry.queue_id, entry.recipients = answer.action, transaction.queue_id, transaction.recipients
        entry.envelope_sender = transaction.sender.decode(errors="replace")
        entry.author = transaction.login or (entry.envelope_sender if answer.is_own else "")
        if entry.author and entry.verdict != "spam":
            entry.subject = ""
        self._append(self._backlog, entry)

    def note_outgoing(self, transaction: Transaction, header: RawFields, secret: str) -> None:
        """Of mail from a login or from a host of our own."""
        values = {name: value for name, _, value in reversed(header)}
        sender = user_name(transaction.sender.decode(errors="replace"))
        # Without a login, an envelope sender other than the author is the mark of a forward or a program.
        if secret and sender and (transaction.login or sender == address_in(values.get(b"from", b""))):
            written_to = addressees(secret, values, map(user_name, transaction.recipients))
            if written_to:
                self._append(self._sent, Sent(user_name(transaction.login) or sender, int(time.time()), written_to))

    def note_trapped(self, transaction: Transaction, message: Message, result: Result, verdict_header: str) -> None:
        """Passes over mail that has any recipient but a trap."""
        recipients = transaction.recipients
        if not (self._traps and recipients and self._traps.issuperset(map(user_name, recipients))):
            return
        # Spammers also put a trap in From, and the bounces and auto-replies that it then gets look like real ones.
        is_backscatter = not transaction.sender.strip(b"<> ") or is_automatic(message.values)
        is_allowed = any(it.verdict == "ham" and it.stage != "score" for it in result.reasons)
        is_known = not {KEPT_SENDER, LONG_KNOWN_SENDER}.isdisjoint(message.envelope.findings)
        if not (is_backscatter or is_allowed or is_known or len(message.body) > MAX_TRAPPED_BYTES):
            raw = joined([(b"x-hamwise", verdict_header.encode()), *message.fields], message.body)
            self._append(self._trapped, Trapped(user_name(recipients[0]), raw))

    def _append(self, journal: Journal[Note], note: Note) -> None:
        try:
            journal.append(note)
        except (OSError, ValueError) as error:
            if time.monotonic() >= self._next_complaint:
                self._next_complaint = time.monotonic() + COMPLAINT_SECONDS
                log(f"a note for the learner is dropped, and mail goes on: {describe(error)}")
