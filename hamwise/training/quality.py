"""How well the filter is doing, as far as users' corrections show, and whose corrections look wrong."""

import shlex
from datetime import date

from hamwise.classifier.model import Summary
from hamwise.storage.bookkeeping import DAY
from hamwise.storage.heartbeats import Quality
from hamwise.storage.store import Store

RECENT_DAYS = 7
# Both a number and a share of all that was in Junk must be reached.
TOO_MANY_MISSES = 20, 0.25
TOO_MANY_RESCUES = 5, 0.02
SUSPECT_LESSONS = 10
SUSPECT_DAYS = 30


def recent_quality(store: Store, now: float) -> Quality:
    since = int(now - RECENT_DAYS * DAY)
    moves = store.ledger.moves_since(since)
    missed, rescued = moves.get("spam", 0), moves.get("ham", 0)
    junk = store.bookkeeping.junk_since(since, store.models.summary().roster)
    return Quality(max(junk + rescued, missed + rescued), missed, rescued)


def quality_problems(quality: Quality) -> list[str]:
    problems, recent = [], f"in the last {RECENT_DAYS} days"
    if quality.rescued >= max(TOO_MANY_RESCUES[0], TOO_MANY_RESCUES[1] * quality.junk):
        problems.append(
            f"users rescued {quality.rescued} of the {quality.junk} messages in Junk {recent}; "
            "see why with `hamwise explain`, and teach more good mail with `hamwise learn ham`, or raise actions.spam"
        )
    if quality.missed >= max(TOO_MANY_MISSES[0], TOO_MANY_MISSES[1] * quality.junk):
        problems.append(
            f"users had to move {quality.missed} of the {quality.junk} messages in Junk {recent}; "
            "look for wrong ham in `hamwise history`, and teach more spam with `hamwise learn spam`"
        )
    return problems


def suspect_users(summary: Summary, now: float) -> list[str]:
    """A problem for each, with its remedy."""
    return [
        f"{doubt.count} of {user}'s corrections look wrong, so they hold only for that user; check them with `hamwise "
        f"history {selection}`, and undo them with `hamwise forget {selection}`"
        for user, doubt in sorted(summary.doubts.items())
        if doubt.count >= SUSPECT_LESSONS and now - doubt.last < SUSPECT_DAYS * DAY
        for selection in [f"--user {shlex.quote(user)} --since {date.fromtimestamp(doubt.first)}"]
    ]
