"""DNS on a thread of its own, with a cache. Nobody waits here: an answer comes from the cache, or by a callback."""

import asyncio
import copy
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import dns.asyncbackend
import dns.asyncresolver
import dns.exception
import dns.name
import dns.nameserver
import dns.resolver

from hamwise.checks.cache import Cache
from hamwise.log import log

ATTEMPT_SECONDS = 1.5  # then the next server is asked, or the same one again
QUERY_SECONDS = 3.0
LATE_SECONDS = 0.5  # an answer so late raises the question whether the server is there at all
PROBE_PAUSE = 2.0
MAX_QUERIES_IN_FLIGHT = 1000  # each needs a socket
MAX_TTL, MAX_NEGATIVE_TTL, FAILURE_TTL = 86_400, 300, 5

Kind = Literal["A", "AAAA", "MX", "NS", "PTR", "TXT"]
Question = tuple[str, Kind]


class Answer(NamedTuple):
    records: tuple[Any, ...]  # bytes for TXT, (preference, host) for MX, otherwise text
    name_exists: bool = True


class Cached(NamedTuple):
    answer: Answer | None  # None: the look-up failed


Callback = Callable[[Answer | None], None]

_RECORD: dict[Kind, Callable[[Any], Any]] = {
    "TXT": lambda record: b"".join(record.strings),
    "MX": lambda record: (record.preference, record.exchange.to_text(True)),
    "PTR": lambda record: record.target.to_text(True),
}

# Only a connected socket learns at once that nothing listens at the server's port.
_BACKEND: Any = copy.copy(dns.asyncbackend.get_backend("asyncio"))
_BACKEND.datagram_connection_required = lambda: True


def _stub(nameservers: list[tuple[str, int]]) -> dns.asyncresolver.Resolver:
    stub = dns.asyncresolver.Resolver(configure=False)
    if not nameservers:
        with suppress(dns.exception.DNSException, ValueError):
            stub.read_resolv_conf("/etc/resolv.conf")
        nameservers = [(str(server), 53) for server in stub.nameservers or ["127.0.0.1"]]  # as the C library does
    stub.nameservers = [dns.nameserver.Do53Nameserver(*server) for server in nameservers]
    stub.timeout, stub.lifetime = ATTEMPT_SECONDS, QUERY_SECONDS
    stub.use_edns(0, 0, 1232)
    return stub


class Resolver:
    """Make it after forking. Any thread may call it; only its own changes it."""

    def __init__(self, nameservers: list[tuple[str, int]], cache: Cache | None = None) -> None:
        self.is_down = False
        self._nameservers, self._stub = nameservers, _stub(nameservers)
        self._cache = cache or Cache()
        self._in_flight: dict[Question, tuple[asyncio.Task[None], list[Callback]]] = {}
        self._probing: asyncio.Task[None] | None = None
        self._replies = 0
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def reconfigure(self, nameservers: list[tuple[str, int]]) -> None:
        def change() -> None:
            self._nameservers, self._stub = nameservers, _stub(nameservers)
            self.is_down = False

        self._loop.call_soon_threadsafe(change)

    def _key(self, question: Question) -> bytes:
        """Other servers may give other answers."""
        return ascii((self._nameservers[:1], question)).encode()

    def cached(self, question: Question) -> Cached | None:
        stored = self._cache.get(self._key(question))
        return None if stored is None else Cached(Answer(*stored) if stored else None)

    def ask(self, question: Question, callback: Callback) -> None:
        """The callback runs on the resolver's thread. Those who ask the same at once share one query."""
        self._loop.call_soon_threadsafe(self._start, question, callback)

    def _start(self, question: Question, callback: Callback) -> None:
        if entry := self.cached(question):
            callback(entry.answer)
        elif question in self._in_flight:
            self._in_flight[question][1].append(callback)
        elif self.is_down or len(self._in_flight) >= MAX_QUERIES_IN_FLIGHT:
            callback(None)
        else:
            self._in_flight[question] = self._loop.create_task(self._look_up(question)), [callback]

    async def _look_up(self, question: Question) -> None:
        doubt = self._loop.call_later(LATE_SECONDS, self._start_probing)
        answer, ttl = await self._query(*question)
        doubt.cancel()
        self._cache.put(self._key(question), tuple(answer or ()), ttl)
        if answer is None:
            self._start_probing()
        for callback in self._in_flight.pop(question)[1]:
            self._loop.call_soon(callback, answer)  # each by itself, in case one raises

    async def _query(self, name: str, kind: Kind) -> tuple[Answer | None, float]:
        """With its TTL. An error's text holds the name, and so perhaps a list's key: it must go no further."""
        try:
            absolute = dns.name.Name([*name.encode().split(b"."), b""] if name else [b""])
        except (dns.exception.DNSException, UnicodeError):
            return Answer((), False), MAX_NEGATIVE_TTL
        try:
            try:
                found = await self._stub.resolve(absolute, kind, raise_on_no_answer=False, backend=_BACKEND)
            except dns.resolver.NXDOMAIN as error:
                self._replies += 1
                ttl = error.response(absolute).resolve_chaining().minimum_ttl  # type: ignore[no-untyped-call]
                return Answer((), False), min(ttl, MAX_NEGATIVE_TTL)
        except Exception as error:
            self._replies += any(attempt[-1] is not None for attempt in getattr(error, "kwargs", {}).get("errors", ()))
            return None, FAILURE_TTL
        self._replies += 1
        self._prefer(found.nameserver, found.port)
        records = tuple(map(_RECORD.get(kind, str), found))
        return Answer(records), min(found.chaining_result.minimum_ttl, MAX_TTL if records else MAX_NEGATIVE_TTL)

    def _prefer(self, *answering: object) -> None:
        """Ask first the server that answered last, so that a dead one doesn't delay every query."""
        servers: Any = self._stub.nameservers
        if len(servers) > 1:
            self._stub.nameservers = sorted(servers, key=lambda it: (it.address, it.port) != answering)

    def _start_probing(self) -> None:
        if self._probing is None or self._probing.done():
            self._probing = self._loop.create_task(self._probe())

    async def _probe(self) -> None:
        """A sender can make its own names time out, but not the root's. Any reply, even a refusal, shows life."""
        replies = self._replies
        while True:
            await self._query("", "NS")
            if self._replies > replies:
                break
            if not self.is_down:
                self._give_up()
            await asyncio.sleep(PROBE_PAUSE)
            self._stub = _stub(self._nameservers)  # the system may have been given others meanwhile
        if self.is_down:
            self.is_down = False
            log("DNS answers again")
        await asyncio.sleep(PROBE_PAUSE)

    def _give_up(self) -> None:
        self.is_down = True
        log("DNS doesn't answer, so senders go unchecked until it does; mend the resolver, or set checks.nameservers")
        in_flight, self._in_flight = self._in_flight, {}
        for task, callbacks in in_flight.values():
            task.cancel()
            for callback in callbacks:
                self._loop.call_soon(callback, None)
