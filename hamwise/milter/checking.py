"""The checks' part in a transaction: when they start, whom they are about, and how the message takes their outcome."""

import msgspec

from hamwise.checks.inquiry import Checker, Inquiry, Session
from hamwise.checks.resolver import Resolver
from hamwise.message.envelope import is_authenticated
from hamwise.message.origin import Origin, Role, first_greeting, role_of
from hamwise.message.parse import Message, RawFields, received_in
from hamwise.milter.transaction import Transaction
from hamwise.settings import Settings


class Checking:
    def __init__(self, settings: Settings) -> None:
        self.resolver: Resolver | None = None  # the worker gives it one, unless the checks are off
        self._checker, self._context = Checker(settings), settings.parse_context()

    def _role(self, client: str) -> tuple[Role, str]:
        return role_of(client, self._context.networks, self._context.gateways)

    def start(self, transaction: Transaction) -> None:
        """At MAIL. Behind a relay of ours the client isn't known until the header has come."""
        role, client = self._role(transaction.client)
        if self.resolver and role == "outside" and not transaction.login:
            session = Session(client, transaction.helo, transaction.sender)
            transaction.inquiry = Inquiry(self._checker, self.resolver, session)

    def add_message(
        self, transaction: Transaction, origin: Origin, message: Message, header: RawFields, body: bytes
    ) -> bool:
        """Whether there is nothing to wait for, or has been already."""
        if transaction.inquiry is None:
            if self.resolver is None:
                return True
            helo = first_greeting(received_in(message.fields)[: origin.depth]) if origin.depth else transaction.helo
            # SPF says nothing of a host of ours, nor of a hop within the provider from which mail was collected.
            is_known = origin.kind == "outside" and self._role(origin.client)[0] == "outside" and helo is not None
            session = Session(origin.client if is_known else "", helo or "", transaction.sender)
            transaction.inquiry = Inquiry(self._checker, self.resolver, session)
        if transaction.inquiry.has_message():
            return True
        if not transaction.has_leading_space:  # the MTA took one space away, if there was one
            header = [(lowered, name, b" " + value) for lowered, name, value in header]
        return transaction.inquiry.add_message(message, header, body)

    def conclude(self, transaction: Transaction, message: Message) -> str:
        """Put the findings in the message's envelope. Gives the value for Authentication-Results, if there is any."""
        inquiry, envelope = transaction.inquiry, message.envelope
        if not (inquiry and inquiry.has_message() and (outcome := inquiry.end())):
            return ""
        if outcome.has_one_author and not outcome.is_proved():
            outcome.is_vouched |= envelope.authenticated or self._gateway_vouches(transaction, message)
        findings, is_proved = outcome.findings(self._checker.own_domains), outcome.is_proved() or envelope.authenticated
        message.envelope = msgspec.structs.replace(envelope, authenticated=is_proved, findings=findings)
        return outcome.field()

    def _gateway_vouches(self, transaction: Transaction, message: Message) -> bool:
        """By an Authentication-Results field above one of our relays' Received fields, where no sender can put one."""
        if self._role(transaction.client)[0] != "gateway":
            return False
        hops = [place for place, (name, _) in enumerate(message.fields) if name == b"received"]
        own_hops = hops[: len(hops) - len(message.received)]
        return bool(own_hops) and is_authenticated(message.fields[: own_hops[-1]], None, message.sender)
