"""`history`."""

import json
from argparse import Namespace
from datetime import datetime
from typing import Any

from hamwise.cli.common import settings_from, user_names_from
from hamwise.log import plain
from hamwise.storage.bookkeeping import Skip
from hamwise.storage.ledger import Selection
from hamwise.storage.lesson import Lesson
from hamwise.storage.store import Store
from hamwise.users import sender_name


def selection_from(arguments: Namespace, store: Store) -> Selection:
    return Selection(
        user_names=user_names_from(arguments, store),
        sender=sender_name(arguments.sender) if arguments.sender else None,
        since=arguments.since,
        until=arguments.until,
    )


def _row(event: Lesson | Skip) -> dict[str, Any]:
    lesson = event if isinstance(event, Lesson) else None
    return {
        "time": datetime.fromtimestamp(event.time).isoformat(),
        "message": event.identity.hex()[:12],
        "user": event.user,
        "what": lesson.label if lesson else "skipped",
        "category": (lesson and lesson.category) or None,
        "why": event.cause if isinstance(event, Lesson) else event.reason,
        "score_before": lesson.score_before if lesson else event.arrival_score,
        "score_after": lesson.score_after if lesson else None,
        "sender": event.sender,
        "subject": event.subject,
    }


def history(arguments: Namespace) -> None:
    store = Store(settings_from(arguments))
    if not store.ledger.database.exists():
        return
    selection, limit = selection_from(arguments, store), arguments.limit
    events: list[Lesson | Skip] = [*store.bookkeeping.skips(selection, limit), *store.ledger.select(selection, limit)]
    for row in map(_row, sorted(events, key=lambda event: event.time)[-(limit or len(events)) :]):
        if arguments.json:
            print(json.dumps(row))
            continue
        what = "/".join(filter(None, (row["what"], row["category"])))
        scores = " -> ".join(f"{row[key]:.2f}" for key in ("score_before", "score_after") if row[key] is not None)
        cells = row["time"], row["message"], row["user"], what, row["why"], scores, row["sender"], row["subject"]
        print("\t".join(plain(cell) or "-" for cell in cells))
