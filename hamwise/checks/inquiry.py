"""All the checks on one message: each starts once the SMTP dialogue allows, and goes on as its answers come in."""

import threading
from typing import NamedTuple

from hamwise.checks.arc import MAX_SETS, Chain, read_chain, verify_chain
from hamwise.checks.blocklists import DnsList, client_entry
from hamwise.checks.canonical import SignedMessage
from hamwise.checks.dkim import MAX_SIGNATURES, Signature, read_signatures, verify
from hamwise.checks.dmarc import Identifier, check_dmarc
from hamwise.checks.lookups import Lookups
from hamwise.checks.outcome import Outcome
from hamwise.checks.resolver import Answer, Question, Resolver
from hamwise.checks.spf import check_spf
from hamwise.message.domains import ascii_host, is_within, registered_domain
from hamwise.message.entities import find_urls
from hamwise.message.envelope import domain_of
from hamwise.message.links import host_of
from hamwise.message.origin import clean_host
from hamwise.message.parse import Message, RawFields, authors_in
from hamwise.settings import Settings

WAIT_SECONDS = 2.9  # for all of a message's answers, from its end
# Each check has its own limit on queries, so that a forger can't use up those that would expose it.
SPF_QUERIES, DMARC_QUERIES = 40, 25
CHECKED_AUTHORS = 3  # domains in From
MAX_LISTED_DOMAINS = 10  # asked of each list: the senders', and then those of the first links
SEARCHED_LINKS, SEARCHED_CHARACTERS = 200, 20_000


class Session(NamedTuple):
    """What the first host of ours was told."""

    client: str  # empty if we don't know which outside host it was
    helo: str
    sender: bytes


class Checker:
    """What follows from the settings."""

    def __init__(self, settings: Settings) -> None:
        self.own_domains, self.trusted_sealers = settings.site.domains, settings.checks.trusted_sealers
        self.lists = list(map(DnsList, settings.checks.blocklists))


class Inquiry:
    """Its methods may be called from any thread. Only `wait` waits."""

    def __init__(self, checker: Checker, resolver: Resolver, session: Session) -> None:
        self._checker, self._client = checker, session.client
        self._helo, domain = clean_host(session.helo), domain_of(session.sender)
        local_part = session.sender.rpartition(b"@")[0].lstrip(b"<").decode(errors="replace").replace("@", "")
        self._sender, self._spf_domain = domain and f"{local_part[:64]}@{domain}", domain or self._helo
        self._outcome = Outcome(spf_identity=f"smtp.{'mailfrom' if domain else 'helo'}={self._spf_domain}")
        self._authors: list[str] | None = None  # until the message has come
        self._signatures: list[Signature] = []
        self._chain: Chain | None = None
        self._entries = {"client": [client_entry(self._client)] if self._client and checker.lists else [], "domain": []}
        self._listed: dict[DnsList, bool] = {}

        self._spf, self._dmarc = Lookups(resolver, SPF_QUERIES), Lookups(resolver, DMARC_QUERIES)
        self._keys = Lookups(resolver, MAX_SIGNATURES + MAX_SETS + 1)
        self._lists = {it: Lookups(resolver, 2 + MAX_LISTED_DOMAINS) for it in checker.lists}
        self._lookups = self._spf, self._keys, self._dmarc, *self._lists.values()
        self._lock, self._has_ended = threading.Lock(), False
        self._all_answered: threading.Event | None = None
        with self._lock:
            self._advance()

    def has_message(self) -> bool:
        return self._authors is not None

    def add_message(self, message: Message, header: RawFields, body: bytes) -> bool:
        """Whether every answer is here. It keeps nothing of the message but digests and names."""
        checker, (authors, has_one_author) = self._checker, authors_in(message)
        signed, author = SignedMessage(header, body), authors[0] if authors else ""
        signatures, chain = read_signatures(signed, author), read_chain(signed, author, checker.trusted_sealers)
        authors = sorted(authors, key=lambda it: not is_within(it, checker.own_domains))[:CHECKED_AUTHORS]
        asks_domains = any(it.kind == "domain" for it in checker.lists)
        domains = _domains_in(message, [*authors, self._spf_domain], checker.own_domains) if asks_domains else []
        with self._lock:
            self._authors, self._signatures, self._chain, self._entries["domain"] = authors, signatures, chain, domains
            self._outcome.has_one_author = has_one_author
            if self._advance():
                return True
            self._all_answered = threading.Event()
            return False

    def wait(self) -> None:
        if self._all_answered:
            self._all_answered.wait(WAIT_SECONDS)

    def end(self) -> Outcome | None:
        """What is known by now. None if DNS gave no answer at all, so that its absence is never evidence."""
        with self._lock:
            self._has_ended = True
        self._outcome.listings = [it.name for it in self._lists if self._listed.get(it)]
        return self._outcome if any(lookups.is_answered for lookups in self._lookups) else None

    def _on_answer(self, lookups: Lookups, question: Question, answer: Answer | None) -> None:
        with self._lock:
            lookups.add(question, answer)
            if not self._has_ended and self._advance() and self._all_answered:
                self._all_answered.set()

    def _advance(self) -> bool:
        """Run each check that has something new to go on. Gives whether every answer is here."""
        outcome = self._outcome
        if self._client and self._spf_domain and self._spf.take_news():
            outcome.spf = check_spf(self._spf, self._client, self._sender, self._helo)
        for dns_list, lookups in self._lists.items():
            if (entries := self._entries[dns_list.kind]) and lookups.take_news():
                self._listed[dns_list] = dns_list.lists_any(lookups, entries)
        if self._authors is not None:
            if self._keys.take_news():
                outcome.dkim = [(verify(self._keys, it), it.domain, it.selector) for it in self._signatures]
                outcome.arc = verify_chain(self._keys, self._chain) if self._chain else ""
            voucher = self._chain.voucher if self._chain and outcome.has_one_author else ""
            outcome.is_vouched = bool(voucher) and outcome.arc == "pass"
            outcome.dmarc = [check_dmarc(self._dmarc, it, self._identifiers(it, voucher)) for it in self._authors]
        for lookups in self._lookups:
            lookups.send(self._on_answer)
        return not any(lookups.is_waiting() for lookups in self._lookups)

    def _identifiers(self, author: str, voucher: str) -> list[Identifier]:
        outcome = self._outcome
        results = [("spf", outcome.spf, self._spf_domain), *(("dkim", it[0], it[1]) for it in outcome.dkim)]
        if not self._client or (voucher and outcome.arc == "temperror"):
            results.append(("spf", "temperror", author))  # it may have passed where it came in
        return [
            Identifier(method, domain, result == "pass")
            for method, result, domain in results
            if result in ("pass", "temperror")
        ]


def _domains_in(message: Message, senders: list[str], own_domains: list[str]) -> list[str]:
    """Lists of domains take no addresses, and need not hear of our own."""
    written = find_urls(message.content.text[:SEARCHED_CHARACTERS].lower())
    linked = [host_of(link) for link in message.content.links[:SEARCHED_LINKS] if "//" in link]
    hosts = dict.fromkeys([*senders, *linked, *(host for _, host in written)])
    domains = dict.fromkeys(registered_domain(clean_host(ascii_host(host[-253:]))) for host in hosts)
    asked = [it for it in domains if it and not it.rpartition(".")[2].isdigit() and not is_within(it, own_domains)]
    return asked[:MAX_LISTED_DOMAINS]
