"""The daemon's first process: it opens the socket, keeps the workers alive, and hands them each new model.

It has one thread, so that it can fork safely at any time.
"""

import gc
import os
import select
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from hamwise.checks.cache import Cache
from hamwise.errors import HamwiseError, describe
from hamwise.log import log
from hamwise.message.preload import preload
from hamwise.milter.address import Address
from hamwise.milter.counters import Counters
from hamwise.milter.filtering import Filter
from hamwise.milter.libmilter import Server
from hamwise.milter.loader import ModelLoader
from hamwise.milter.resources import return_freed_memory
from hamwise.milter.sharing import send
from hamwise.milter.worker import Trouble, Worker
from hamwise.notify import notify_ready
from hamwise.settings import Settings

POLL_SECONDS = 0.2
STUCK_SECONDS = 120  # without a beat, after which a worker is replaced


@dataclass
class _Slot:
    """A worker's core and counters, which its replacement takes over."""

    core: int
    counters: Counters = field(default_factory=Counters)
    pid: int = 0
    channel: socket.socket | None = None


def _needs_restart(settings: Settings) -> tuple[object, ...]:
    return settings.state, settings.database, settings.milter.listen, settings.milter.workers, settings.milter.metrics


class Supervisor:
    def __init__(self, load_settings: Callable[[], Settings]) -> None:
        self._signals: list[int] = []
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            signal.signal(number, lambda number, _: self._signals.append(number))
        self._load_settings = load_settings
        self._settings = settings = load_settings()
        self._address = Address.parse(settings.milter.listen)
        self._loader = ModelLoader(settings)
        self._filter = Filter(settings, self._loader.store.spool)
        cores = sorted(os.sched_getaffinity(0))
        self._slots = [_Slot(cores[number % len(cores)]) for number in range(settings.milter.workers or len(cores))]
        self._loader.poll()
        self._dns_cache = Cache()  # made before the workers are forked, so that they share it
        preload()
        return_freed_memory()
        self._monitor = None
        if settings.milter.metrics:
            from hamwise.milter.metrics import Monitor

            self._monitor = Monitor(settings.milter.metrics, self._loader, [slot.counters for slot in self._slots])
        self._server = Server(self._address)

    def run(self) -> None:
        gc.freeze()  # or the workers' collectors would copy every shared page
        try:
            for slot in self._slots:
                self._start(slot)
            summary = self._loader.model.summary
            lessons = f"{summary.spam:.0f} spam, {summary.ham:.0f} ham"
            log(f"listening on {self._address}: {len(self._slots)} workers, {lessons}")
            notify_ready()
            while not set(self._signals) - {signal.SIGHUP}:
                if self._signals:
                    self._signals.remove(signal.SIGHUP)
                    self._reload()
                trouble = self._trouble()
                if (changed := self._loader.poll()) or trouble != self._trouble():
                    self._tell(self._slots, [*changed, self._trouble()])
                del changed
                self._replace_dead()
                if select.select([self._monitor] if self._monitor else [], [], [], POLL_SECONDS)[0] and self._monitor:
                    self._monitor.handle_request()
        finally:
            self._stop()

    def _trouble(self) -> Trouble:
        return Trouble("" if self._loader.model.generation else self._loader.problem)

    def _tell(self, slots: list[_Slot], news: list[object]) -> None:
        blocked = send([slot.channel for slot in slots if slot.channel], news)
        for slot in slots:
            if slot.channel in blocked:
                os.kill(slot.pid, signal.SIGKILL)

    def _start(self, slot: _Slot) -> None:
        slot.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        slot.channel.setblocking(False)
        slot.counters.beat()
        slot.pid = os.fork()
        if not slot.pid:
            self._become_worker(slot, theirs)
        theirs.close()
        self._tell([slot], [self._filter, self._loader.model, self._loader.lists, self._trouble()])

    def _become_worker(self, slot: _Slot, channel: socket.socket) -> NoReturn:
        try:
            self._close_channels()
            if self._monitor:
                self._monitor.server_close()
            self._loader.store.close(is_inherited=True)
            self._loader.model.tables.clear()  # the worker maps its own, and must be able to let go of them
            del self._loader.lists
            # On one core, libmilter's threads don't pass the GIL between caches. That halves the CPU time.
            with suppress(OSError):
                os.sched_setaffinity(0, {slot.core})
                # And a thread that wakes only to wait for the GIL doesn't interrupt the one that holds it.
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            Worker(self._server, channel, slot.counters, self._dns_cache).run()
        except BaseException as error:
            log(f"a worker failed: {describe(error)}")
        finally:
            os._exit(0)  # a clean stop of libmilter would unlink the socket that the others still serve

    def _replace_dead(self) -> None:
        for slot in self._slots:
            if time.monotonic() - slot.counters["last beat"] > STUCK_SECONDS:
                os.kill(slot.pid, signal.SIGKILL)
            ended, status = os.waitpid(slot.pid, os.WNOHANG)
            if ended and slot.channel:
                slot.channel.close()
                self._start(slot)
                log(f"worker {ended} ended with status {os.waitstatus_to_exitcode(status)}; {slot.pid} replaces it")
                if self._monitor:
                    self._monitor.replaced_workers += 1

    def _reload(self) -> None:
        try:
            settings = self._load_settings()
            if _needs_restart(settings) != _needs_restart(self._settings):
                log("state, database, listen, workers and metrics change only with a restart")
            settings.state, settings.database = self._settings.state, self._settings.database
            self._filter = Filter(settings, self._loader.store.spool)
        except (HamwiseError, OSError) as error:
            log(f"keeping the old settings: {describe(error)}")
            return
        self._tell(self._slots, [self._filter])
        log("settings reloaded")

    def _close_channels(self) -> None:
        for slot in self._slots:
            if slot.channel:
                slot.channel.close()

    def _stop(self) -> None:
        self._server.stop_listening()
        if isinstance(self._address.target, str):
            with suppress(OSError):
                os.unlink(self._address.target)
        self._close_channels()
        for slot in self._slots:
            if slot.pid:
                with suppress(ChildProcessError):
                    os.waitpid(slot.pid, 0)
        log("stopped")
