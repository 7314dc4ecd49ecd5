"""How the site is doing, for `status` and the console."""

import math
import time
from typing import Literal

import msgspec

from hamwise.classifier.model import LABELS
from hamwise.classifier.probit import probability_of, score_of
from hamwise.errors import HamwiseError, describe
from hamwise.milter.address import Address
from hamwise.milter.client import Connection
from hamwise.policy.budget import ham_needed, rejection_threshold
from hamwise.storage.heartbeats import SILENT_SECONDS, Heartbeat, Quality, heartbeats
from hamwise.storage.store import Store
from hamwise.training.quality import quality_problems, recent_quality, suspect_users


class Status(msgspec.Struct):
    spam: int = 0
    ham: int = 0
    tokens: int = 0
    health: Literal["ok", "untrained", "ailing", "failing"] = "ok"
    problems: list[str] = []
    categories: dict[str, int] = {}
    milter: str = ""
    milter_answers: bool = False
    learner: str = ""
    rejection: str = ""
    quality: Quality | None = None
    ham_needed: int | None = None  # before rejection by budget begins


def learner_problems(learners: dict[str, Heartbeat]) -> list[str]:
    """Where there are several learners, each problem names its host."""
    found = [(host, problem) for host, heartbeat in learners.items() for problem in _problems_of(heartbeat)]
    return [f"on {host}: {problem}" if len(learners) > 1 else problem for host, problem in found]


def _problems_of(heartbeat: Heartbeat) -> list[str]:
    if heartbeat.has_stopped:
        return ["the learner was stopped; start hamwise-learner"]
    if (silence := heartbeat.silence) > SILENT_SECONDS:
        return [f"the learner has been silent for {silence / 60:.0f} minutes; start hamwise-learner, or see its log"]
    problems = []
    if heartbeat.failing_mailboxes:
        problems.append(f"the learner can't read {heartbeat.failing_mailboxes} mailboxes; its log names each cause")
    if heartbeat.is_rescanning:
        problems.append("the learner is out of inotify watches, so it is slow; raise fs.inotify.max_user_watches")
    return problems


def _milter_answers(listen: str) -> bool:
    try:
        with Connection(Address.parse(listen), timeout=2):
            return True
    except OSError:
        return False


def status_of(store: Store) -> Status:
    answers = _milter_answers(listen := store.settings.milter.listen)
    status = Status(milter=f"{'answers' if answers else 'does not answer'} on {listen}", milter_answers=answers)
    try:
        counts = store.ledger.counts() if store.ledger.database.exists() else {}
        status.spam, status.ham = (counts.get(label, 0) for label in LABELS)
        summary = store.models.load().summary  # all of it, so that damage shows
        store.lists.load()
        learners = heartbeats(store.models.database)
        store.check_ledger_is_there()
        if counts and not store.models.database.exists():
            raise HamwiseError(f"{store.models.database.name} is gone; run `hamwise rebuild`")
    except (HamwiseError, OSError) as error:
        status.health, status.problems = "failing", [describe(error)]
        return status

    status.tokens = summary.tokens
    status.categories = dict(sorted(zip(summary.category_names, summary.category_sizes, strict=True)))
    heartbeat = next(iter(learners.values()), None)
    status.learner = f"reported {heartbeat.silence:.0f} s ago" if heartbeat else "has never reported"
    status.problems += learner_problems(learners)
    if counts:
        status.quality = recent_quality(store, time.time())
        status.problems += suspect_users(summary, time.time()) + quality_problems(status.quality)
    if store.settings.checks.blocklists:
        from hamwise.checks.blocklists import blocklist_problems  # dnspython is slow to load

        status.problems += blocklist_problems(store.settings.checks)
    status.health = "ailing" if status.problems else "ok"
    if missing := [label for label in LABELS if not counts.get(label)]:
        status.health = "untrained"
        status.problems.insert(0, f"no {' and no '.join(missing)} learned yet; run `hamwise watch` or `hamwise learn`")
    if one_in := store.settings.actions.reject_one_in:
        status.ham_needed = ham_needed(summary.ham_scores, one_in)
        least = max(rejection_threshold(summary.ham_scores, one_in), score_of(store.settings.actions.spam))
        if math.isinf(least):
            status.rejection = f"only tagging; a budget of 1 in {one_in} needs {status.ham_needed} more ham"
        else:
            status.rejection = f"above score {least:.2f} (probability {probability_of(least):.6f}), for 1 in {one_in}"
    return status
