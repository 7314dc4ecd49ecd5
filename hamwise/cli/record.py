"""`trace` and `release`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from hamwise.admin import trace as tracing
from hamwise.admin import verdicts
from hamwise.cli.common import settings_from
from hamwise.errors import HamwiseError
from hamwise.log import log, plain
from hamwise.storage.entry import Entry
from hamwise.storage.feedback import Taught
from hamwise.storage.lesson import Lesson
from hamwise.storage.record import Search
from hamwise.storage.store import Store
from hamwise.training.trainer import Trainer
from hamwise.users import sender_name

DEFAULT_LIMIT = 1000


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds)).isoformat()


def afterwards_rows(afterwards: Sequence[Taught | Lesson]) -> list[dict[str, str]]:
    return [
        {"time": _time(it.time), "user": it.user, "label": it.label, "cause": it.cause, "text": tracing.deed(it)}
        for it in afterwards
    ]


def row_of(entry: Entry, afterwards: Sequence[Taught | Lesson]) -> dict[str, Any]:
    return {
        "id": entry.id,
        "time": _time(entry.time),
        "queue_id": entry.queue_id,
        "sender": entry.sender,
        "envelope_sender": entry.envelope_sender,
        "recipients": entry.recipients,
        "subject": entry.subject,
        "verdict": entry.verdict,
        "action": entry.action,
        "hold": entry.hold,
        "reason": entry.reason,
        "score": entry.score,
        "category": entry.category or None,
        "client": entry.client,
        "host": entry.host,
        "afterwards": afterwards_rows(afterwards),
    }


def _line(row: dict[str, Any]) -> str:
    row |= {
        "recipients": ",".join(row["recipients"]),
        "action": row["action"] + (f" ({row['hold']})" if row["hold"] else ""),
        "afterwards": "; ".join(it["text"] for it in row["afterwards"]),
    }
    names = "id", "time", "queue_id", "sender", "recipients", "subject", "verdict", "action", "reason", "afterwards"
    return "\t".join(plain(row[name]) or "-" for name in names)


def trace(arguments: Namespace) -> None:
    store = Store(settings_from(arguments))
    if not store.record.limits.enabled:
        raise HamwiseError(tracing.OFF)
    warning, limit = tracing.catch_up(store), arguments.limit or DEFAULT_LIMIT
    search = Search(
        sender=sender_name(arguments.sender) if arguments.sender else "",
        names=tracing.names_for(store, arguments.user) if arguments.user else (),
        queue_id=arguments.queue_id or "",
        subject=arguments.subject or "",
        since=arguments.since,
        until=arguments.until,
        held=arguments.held,
    )
    found = store.record.search(search, limit + 1)
    afterwards, render = store.feedback.on([it.number for it in found]), json.dumps if arguments.json else _line
    for entry in reversed(found[:limit]):
        print(render(row_of(entry, afterwards[entry.number])))
    if len(found) > limit and not arguments.limit:
        log(f"those are the newest {limit}; narrow the search, or give --limit")
    if warning or not found:
        log(warning or "no recorded mail matches; if it never reached the milter, the MTA's log says why")


def release(arguments: Namespace) -> int:
    store, status = Store(settings_from(arguments)), 0
    for text in arguments.ids:
        try:
            entry = tracing.find(store, text)
            print(plain(verdicts.release(Trainer(store).create(), entry)))
        except HamwiseError as error:
            log(str(error))
            status = 1
    return status
