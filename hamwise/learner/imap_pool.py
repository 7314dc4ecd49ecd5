"""Follow any number of IMAP accounts over a few connections to each server.

Every TLS connection holds one of Dovecot's 100 login processes, so one for each account would lock the users out.
"""

import heapq
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from hamwise.errors import HamwiseError, describe
from hamwise.learner.learner import STORE_RETRY_SECONDS, Learner
from hamwise.learner.sync import SyncResult
from hamwise.mailboxes.imap import ImapMailbox

HELD_CONNECTIONS = 8  # to a server: that many accounts stay logged in, and can wait with IDLE
SHARED_CONNECTIONS = 4  # the other accounts take turns, and log in for each poll
SYNCS_AT_ONCE = 4  # in all, which bounds the memory
MAX_BACKOFF_SECONDS = 600

_Turns = list[tuple[float, int, ImapMailbox]]  # a heap, by when each account is due


class ImapPool:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._stopping = threading.Event()
        self._syncing = threading.Semaphore(SYNCS_AT_ONCE)
        self._turns_lock = threading.Lock()
        self._backoff: dict[ImapMailbox, float] = {}

    def start(self) -> None:
        servers = defaultdict(list)
        for mailbox in sorted(self._learner.accounts, key=lambda it: not it.account.idle):
            servers[mailbox.account.host.lower()].append(mailbox)
        jobs: list[Callable[[], None]] = []
        for mailboxes in servers.values():
            turns = [(0.0, number, mailbox) for number, mailbox in enumerate(mailboxes[HELD_CONNECTIONS:])]
            jobs += [partial(self._hold, mailbox) for mailbox in mailboxes[:HELD_CONNECTIONS]]
            jobs += [partial(self._take_turns, turns)] * min(len(turns), SHARED_CONNECTIONS)
        for job in jobs:
            threading.Thread(target=job, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        for mailbox in self._learner.accounts:
            mailbox.interrupt()

    def _hold(self, mailbox: ImapMailbox) -> None:
        while not self._stopping.is_set():
            self._stopping.wait(self._poll(mailbox, may_idle=True))
        mailbox.close()

    def _take_turns(self, turns: _Turns) -> None:
        while not self._stopping.is_set():
            with self._turns_lock:
                due, number, mailbox = turns[0]
                if (wait := due - time.monotonic()) <= 0:
                    heapq.heappop(turns)
            if wait > 0:
                self._stopping.wait(wait)
                continue
            wait = self._poll(mailbox, may_idle=False)
            mailbox.close()
            with self._turns_lock:
                heapq.heappush(turns, (time.monotonic() + wait, number, mailbox))

    def _poll(self, mailbox: ImapMailbox, may_idle: bool) -> float:
        """Sync the account. Gives the seconds until the next time."""
        learner, backoff = self._learner, self._backoff.pop(mailbox, 1.0)
        try:
            mailbox.connect()
            with self._syncing:
                result, start = SyncResult(), time.monotonic()
                is_well = learner.sync(mailbox, result, time.time())
                learner.commit(result, time.time())
            if result.lessons:
                learner.heartbeat.lag = time.monotonic() - start
            if is_well:
                backoff = 1.0
                return 0 if may_idle and mailbox.idle() else mailbox.account.poll_seconds
        except HamwiseError as error:
            learner.fail(mailbox.name, describe(error))
            backoff = STORE_RETRY_SECONDS
        except Exception as error:
            learner.fail_account(mailbox, error)
        mailbox.close()
        self._backoff[mailbox] = min(2 * backoff, MAX_BACKOFF_SECONDS)
        return backoff * random.uniform(0.5, 1)
