"""`watch`."""

import signal
import tempfile
import time
from argparse import Namespace

from hamwise.cli.common import settings_from
from hamwise.errors import HamwiseError, describe
from hamwise.learner.daemon import Daemon
from hamwise.learner.learner import Learner
from hamwise.learner.record_keeper import RecordKeeper
from hamwise.log import log, plain
from hamwise.storage.store import Store
from hamwise.training.trainer import Trainer

_NOTHING = "there is nothing to watch; give --maildir, or set maildirs or imap under [learner]"


def watch(arguments: Namespace) -> int:
    store = Store(settings_from(arguments))
    if arguments.dry_run:
        if not Learner(store).has_sources:
            raise HamwiseError(_NOTHING)
        with tempfile.TemporaryDirectory() as scratch:
            if not store.ledger.database.exists():
                store.settings.state, store.settings.database = scratch, ""
                store = Trainer(Store(store.settings)).create().store
            return _run_once(Learner(store, is_dry_run=True), is_dry_run=True)
    learner = Learner(store)
    # A site without mailboxes still needs a learner for its record.
    has_record = (
        store.backlog.is_waiting() or store.record.database.exists() if arguments.once else store.record.limits.enabled
    )
    if not (learner.has_sources or has_record):
        raise HamwiseError(_NOTHING)
    learner.trainer.create()
    if arguments.once:
        return _run_once(learner, is_dry_run=False)
    _run_daemon(arguments, learner)
    return 0


def _run_once(learner: Learner, is_dry_run: bool) -> int:
    learner.run_once()
    record = RecordKeeper(learner)
    if not is_dry_run:
        record.run(time.time(), is_thorough=True)
    settings = learner.store.settings.learner
    if settings.maildirs and not learner.maildirs:
        problem = f"no folder matches {' or '.join(settings.maildirs)}; check the pattern"
        if not (learner.accounts or settings.report_spam or settings.report_ham):
            raise HamwiseError(problem)
        log(problem)
    if is_dry_run:
        for (user, folder, outcome), count in sorted(learner.tally.items()):
            print(f"{plain(user)}\t{plain(folder)}\t{count or '-'}\t{plain(outcome)}")
    else:
        failed = len(learner.failures)
        print(f"{learner.heartbeat.lessons} learned, {learner.unreadable} unreadable, {failed} mailboxes failed")
    # One failing account among many is logged, and is no failure of the run.
    have_all_failed = 0 < len(learner.failures) == len(learner.maildirs) + len(learner.accounts)
    return int(have_all_failed or bool(record.failure))


def _run_daemon(arguments: Namespace, learner: Learner) -> None:
    signals: list[int] = []
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        signal.signal(number, lambda number, _: signals.append(number))
    successors = [learner]

    def should_stop() -> bool:
        if signal.SIGHUP in signals:
            signals.remove(signal.SIGHUP)
            try:
                successors.append(Learner(Store(settings_from(arguments))))
                successors[-1].trainer.create()
                log("settings reloaded")
            except (HamwiseError, OSError) as error:
                successors.clear()
                log(f"keeping the old settings: {describe(error)}")
        return bool(successors or set(signals) - {signal.SIGHUP})

    while successors and not set(signals) - {signal.SIGHUP}:
        learner = successors.pop()
        Daemon(learner).run(should_stop)
        learner.store.close()
    log("stopped")
