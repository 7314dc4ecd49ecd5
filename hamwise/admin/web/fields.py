"""Read what a form or a link sends."""

from datetime import datetime, timedelta

from flask import abort, request

from hamwise.storage.entry import MAX_ID


def text(name: str) -> str:
    return request.values.get(name, "").replace("\0", "").strip()


def day(name: str, days_later: int = 0) -> int | None:
    """The time at which it starts."""
    try:
        return int((datetime.fromisoformat(text(name)) + timedelta(days_later)).timestamp()) if text(name) else None
    except (ValueError, OverflowError):
        abort(400, f"{text(name)!r} is no date; go back, and write it as in 2027-01-31")


def page_start() -> int | None:
    number = request.args.get("from", type=int)
    return number if number and 0 < number <= MAX_ID else None
