"""A worker process: it answers the MTA from the model that the supervisor sends, and drains before it ends."""

import gc
import os
import queue
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from hamwise.checks.cache import Cache
from hamwise.checks.resolver import Resolver
from hamwise.classifier.model import Model
from hamwise.errors import HamwiseError, describe
from hamwise.log import log
from hamwise.milter.counters import Counters
from hamwise.milter.filtering import Filter
from hamwise.milter.libmilter import Server
from hamwise.milter.sharing import receive
from hamwise.milter.transaction import Answer, Transaction
from hamwise.policy.lists import Key, Lists
from hamwise.storage.store import Store

SCORING_SECONDS = 25  # then the message counts as failed; the MTAs wait longer
DRAIN_SECONDS = 30
SWITCH_SECONDS = 0.05  # longer than most scans, so that threads which wait for the GIL don't wake in the middle of one
CONFIRM_TIMEOUT = 0.25
CONFIRM_PAUSE = 5  # seconds without asking a database that has failed


class Trouble(NamedTuple):
    """Why there is no model to score with, if there is none."""

    cause: str


class Worker:
    def __init__(self, server: Server, channel: socket.socket, counters: Counters, dns_cache: Cache) -> None:
        self._server, self._channel, self._counters = server, channel, counters
        self._dns_cache = dns_cache
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._filter: Filter
        self._model: Model
        self._lists: Lists
        self._resolver: Resolver | None = None
        self._trouble = ""
        self._confirm_after = 0.0
        self._is_stopping = False

    def run(self) -> None:
        """The supervisor's first message is everything; later ones are what changed."""
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_is_stopping", True))
        for ignored in signal.SIGHUP, signal.SIGINT:
            signal.signal(ignored, signal.SIG_IGN)
        gc.set_threshold(20_000)  # a message leaves no cycles behind
        sys.setswitchinterval(SWITCH_SECONDS)
        self._take(receive(self._channel))
        self._store = Store(self._filter.settings, CONFIRM_TIMEOUT)
        threading.Thread(target=self._work, daemon=True).start()
        serving = self._server.start(self._answer)
        while serving.is_alive() and not self._is_stopping:
            self._jobs.put(self._counters.beat)
            try:
                if select.select([self._channel], [], [], 0.5)[0]:
                    self._jobs.put(partial(self._take, receive(self._channel)))
            except (EOFError, ConnectionError):
                break
        self._drain()

    def _drain(self) -> None:
        self._server.stop_listening()
        deadline = time.monotonic() + DRAIN_SECONDS
        quiet = 0
        # Two quiet looks, so that the last answer has left and a connection just accepted has spoken.
        while quiet < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
            quiet = 0 if self._server.in_flight else quiet + 1

    def _work(self) -> None:
        """One thread scores, in order of arrival: under the GIL, more would only take turns."""
        try:
            while True:
                self._jobs.get()()
        finally:
            os._exit(1)

    def _take(self, news: list[object]) -> None:
        for item in news:
            match item:
                case Filter():
                    self._take_filter(item)
                case Model():
                    self._model = item
                case Lists():
                    item.confirm = partial(self._confirm, lru_cache(4096)(self._is_blocked))
                    self._lists = item
                case Trouble():
                    self._trouble = item.cause

    def _take_filter(self, new: Filter) -> None:
        checks = new.settings.checks
        if checks.enabled and self._resolver:
            self._resolver.reconfigure(checks.addresses())
        elif checks.enabled:
            self._resolver = Resolver(checks.addresses(), self._dns_cache)
        new.checking.resolver = self._resolver if checks.enabled else None
        self._filter, self._server.start_checks = new, new.checking.start if checks.enabled else None

    def _is_blocked(self, key: Key) -> bool:
        return self._store.lists.is_blocked(key)

    def _confirm(self, is_blocked: Callable[[Key], bool], key: Key) -> bool:
        try:
            return time.monotonic() >= self._confirm_after and is_blocked(key)
        except (HamwiseError, OSError) as error:
            self._confirm_after = time.monotonic() + CONFIRM_PAUSE
            log(f"the block list is passed over for {CONFIRM_PAUSE} s: {describe(error)}")
            return False

    def _answer(self, transaction: Transaction) -> Answer:
        start = time.perf_counter()
        while (answer := self._on_scoring_thread(transaction, start + SCORING_SECONDS)) is None:
            assert transaction.inquiry
            transaction.inquiry.wait()  # on the connection's own thread, so that other mail is scored meanwhile
        self._counters.count(answer.outcome, answer.action, time.perf_counter() - start)
        self._filter.handover.note_answer(transaction, answer)
        log(f"{transaction.queue_id}: verdict={answer.outcome} action={answer.action} {answer.note}")
        return answer

    def _on_scoring_thread(self, transaction: Transaction, deadline: float) -> Answer | None:
        reply: queue.SimpleQueue[Answer | None] = queue.SimpleQueue()
        self._jobs.put(lambda: reply.put(self._score(transaction)))
        try:
            return reply.get(timeout=max(0, deadline - time.perf_counter()))
        except queue.Empty:
            return self._filter.failure(transaction, self._model, f"scoring took more than {SCORING_SECONDS} s")

    def _score(self, transaction: Transaction) -> Answer | None:
        try:
            if self._trouble:
                raise HamwiseError(self._trouble)
            return self._filter.answer(transaction, self._model, self._lists)
        except Exception as error:
            return self._filter.failure(transaction, self._model, describe(error))
