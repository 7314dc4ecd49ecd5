"""The long-running learner: events and rescans for Maildirs, a pool of IMAP connections, and upkeep."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

from hamwise.errors import HamwiseError, describe
from hamwise.learner.events import Events
from hamwise.learner.imap_pool import ImapPool
from hamwise.learner.learner import STORE_RETRY_SECONDS, Learner
from hamwise.learner.rebuilder import start_rebuild
from hamwise.learner.record_keeper import RecordKeeper
from hamwise.learner.sync import SyncResult
from hamwise.log import log
from hamwise.notify import notify_ready
from hamwise.storage.heartbeats import HEARTBEAT_SECONDS, send_heartbeat
from hamwise.training.quality import recent_quality

TICK_SECONDS = 0.5
BATCH_SECONDS = 0.5  # of syncing, before what it found is committed and new events are heard
UNWATCHED_RESCAN_SECONDS = 30
JOURNAL_SECONDS = 2  # so that a busy site's outgoing mail shares one save of the model
EXPIRY_SECONDS = 3600
EXPIRY_LESSONS = 500
EXPIRY_PAUSE_SECONDS = 10  # after that many, so that a flood is seen whole
LOCK_SECONDS = 5  # then we say so, hear signals, and try again
REBUILD_REST = 10  # times the last rebuild's duration, so that many changes share the next
DISCOVERY_REST = 500  # times the last match of the patterns


class Daemon:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._events, self._record = Events(), RecordKeeper(learner)
        self._changed: dict[str, float] = {}  # Maildirs with events, and when we heard
        self._routine: dict[str, float] = {}  # those that wait for a rescan
        self._next = dict.fromkeys(("discovery", "rescan", "expiry", "heartbeat", "rebuild", "journals", "record"), 0.0)
        self._lessons_at_expiry = 0
        self._rebuilding: tuple[subprocess.Popen[bytes], float] | None = None

    def run(self, should_stop: Callable[[], bool]) -> None:
        learner = self._learner
        learner.trainer.lock_seconds = LOCK_SECONDS
        learner.discover()
        log(f"watching {len(learner.maildirs)} Maildirs and {len(learner.accounts)} IMAP accounts")
        notify_ready()
        pool = ImapPool(learner)
        pool.start()
        try:
            while not should_stop():
                try:
                    self._step()
                    learner.failures.pop("the store", None)
                except (HamwiseError, OSError) as error:
                    learner.fail("the store", f"{describe(error)}; nothing is lost, and we keep trying")
                    time.sleep(STORE_RETRY_SECONDS)
        finally:
            pool.stop()
            if self._rebuilding:
                self._rebuilding[0].kill()
                self._rebuilding[0].wait()
            self._events.close()
            learner.writing.acquire()  # for good: a commit under way finishes, and no other starts
            with suppress(HamwiseError, OSError):
                learner.heartbeat.time, learner.heartbeat.has_stopped = time.time(), True
                send_heartbeat(learner.store.models.database, learner.heartbeat)

    def _is_time(self, task: str, interval: float) -> bool:
        if is_time := time.monotonic() >= self._next[task]:
            self._next[task] = time.monotonic() + interval
        return is_time

    def _step(self) -> None:
        learner = self._learner
        for path in self._events.wait(0 if self._changed or self._routine else TICK_SECONDS):
            self._changed.setdefault(path, time.monotonic())
        if (start := time.monotonic()) >= self._next["discovery"]:
            self._changed |= dict.fromkeys(learner.discover(), start)
            self._next["discovery"] = start + max(1, DISCOVERY_REST * (time.monotonic() - start))
        rescan = learner.store.settings.learner.rescan_seconds
        if self._events.is_exhausted:
            self._next["rescan"] = min(self._next["rescan"], start + UNWATCHED_RESCAN_SECONDS)
        if self._is_time("rescan", rescan):
            self._routine |= dict.fromkeys(learner.maildirs, start)
        self._sync_some()
        learner.take_reports(time.time())
        if self._is_time("journals", JOURNAL_SECONDS):
            learner.take_journals(time.time())
            self._record.run(time.time(), self._is_time("record", EXPIRY_SECONDS))
        if not self._routine:
            self._keep_up()

    def _sync_some(self) -> None:
        learner, result = self._learner, SyncResult()
        deadline = time.monotonic() + BATCH_SECONDS
        synced, unwatched = {}, []
        for path, heard in (self._changed | {p: t for p, t in self._routine.items() if p not in self._changed}).items():
            if time.monotonic() > deadline:
                break
            synced[path] = heard
            maildir = learner.maildirs.get(path)
            is_well = maildir and learner.sync(maildir, result, time.time())
            if maildir and is_well and self._events.watch(path, maildir.directories):
                unwatched.append(path)
        learner.commit(result, time.time())
        for path in synced:
            self._changed.pop(path, None)
            self._routine.pop(path, None)
        self._routine |= dict.fromkeys(unwatched, deadline)
        if result.lessons:
            learner.heartbeat.lag = time.monotonic() - min(synced.values())

    def _keep_up(self) -> None:
        learner, store = self._learner, self._learner.store
        if learner.heartbeat.lessons > self._lessons_at_expiry + EXPIRY_LESSONS:
            self._lessons_at_expiry = learner.heartbeat.lessons
            self._next["expiry"] = time.monotonic() + EXPIRY_PAUSE_SECONDS
        if self._is_time("expiry", EXPIRY_SECONDS):
            learner.expire(time.time())
        if self._rebuilding and self._rebuilding[0].poll() is not None:
            process, start = self._rebuilding
            rest = REBUILD_REST * (time.monotonic() - start)
            self._rebuilding, self._next["rebuild"] = None, time.monotonic() + (60 if process.returncode else rest)
        if not self._rebuilding and self._is_time("rebuild", 2) and not learner.trainer.is_exact():
            self._rebuilding = start_rebuild(store.settings), time.monotonic()
        heartbeat = learner.heartbeat
        health = len(learner.maildirs) + len(learner.accounts), len(learner.failures), self._events.is_exhausted
        is_news = health != (heartbeat.mailboxes, heartbeat.failing_mailboxes, heartbeat.is_rescanning)
        if self._is_time("heartbeat", HEARTBEAT_SECONDS) or is_news:
            heartbeat.mailboxes, heartbeat.failing_mailboxes, heartbeat.is_rescanning = health
            heartbeat.time, heartbeat.quality = time.time(), recent_quality(store, time.time())
            with learner.writing:
                learner.trainer.catch_up()  # in case another writer died between the ledger and the model
            send_heartbeat(store.models.database, heartbeat)
