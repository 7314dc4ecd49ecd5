"""Counts of the record's entries: totals by the hour, which outlive the entries, and the senders of spam by the day."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec
import sqlalchemy as sql

from hamwise.policy.reasons import VERDICTS
from hamwise.storage.database import Database, insert_rows
from hamwise.storage.entry import DAY, HOUR, SECOND, Entry
from hamwise.storage.schema import record_spam_senders, record_totals

TOTALS_DAYS = 730
SENDERS_A_DAY = 1000  # of a day that is over, only those with the most spam are kept

_ACTION_TOTALS = {"tag": "tagged", "tag_subject": "tagged", "quarantine": "held", "reject": "refused"}
_senders = record_spam_senders.c


class Totals(msgspec.Struct):
    """Of the mail that arrived in one day or hour."""

    start: int  # in seconds
    scanned: int = 0
    spam: int = 0  # by the verdict. Unless the milter only observes, the next three add up to it
    tagged: int = 0
    held: int = 0
    refused: int = 0
    unscored: int = 0  # such as the site's own mail
    error: int = 0
    missed: int = 0  # passed, and then corrected to spam
    false_positives: int = 0  # called spam, and then corrected to ham


def add_counts(connection: sql.Connection, table: sql.Table, counts: Mapping[Any, int]) -> None:
    """Each key is a tuple of the table's key columns."""
    rows = [(*key, count) for key, count in sorted(counts.items()) if count]
    insert_rows(connection, table, rows, f"count = {table.name}.count + excluded.count")


def count_entries(connection: sql.Connection, entries: Sequence[Entry]) -> None:
    totals: Counter[tuple[int, str]] = Counter()
    for (hour, verdict, action), count in Counter((it.number // HOUR, it.verdict, it.action) for it in entries).items():
        for name in "scanned" if verdict in VERDICTS else None, verdict, _ACTION_TOTALS.get(action):
            if name in Totals.__struct_fields__[1:]:
                totals[hour, name] += count
    add_counts(connection, record_totals, totals)
    add_counts(connection, record_spam_senders, spam_senders_in(entries))


def spam_senders_in(entries: Sequence[Entry]) -> Counter[tuple[int, str]]:
    spam = [(it.number // DAY, it.sender) for it in entries if it.verdict == "spam" and it.sender.find("@") > 0]
    return Counter([*spam, *((day, sender[sender.rindex("@") :]) for day, sender in spam)])


def expire_counts(connection: sql.Connection, now: int, oldest: int) -> None:
    """Both are entries' numbers. `oldest` is the least that may be kept."""
    connection.execute(record_totals.delete().where(record_totals.c.hour < (now - TOTALS_DAYS * DAY) // HOUR))
    connection.execute(record_spam_senders.delete().where((_senders.day < oldest // DAY) | (_senders.count <= 0)))
    crowded = sql.select(_senders.day).where(_senders.day < now // DAY).group_by(_senders.day)
    for day in connection.scalars(crowded.having(sql.func.count() > SENDERS_A_DAY)).all():
        kept = sql.select(_senders.sender).filter_by(day=day).order_by(_senders.count.desc()).limit(SENDERS_A_DAY)
        connection.execute(record_spam_senders.delete().where(_senders.day == day, _senders.sender.not_in(kept)))


class Traffic:
    def __init__(self, database: Database) -> None:
        self.database = database

    def totals(self, since: float = 0, by: Literal["day", "hour"] = "day") -> list[Totals]:
        """Oldest first, by the local clock. A day or an hour without mail is left out."""
        query = record_totals.select().where(record_totals.c.hour >= int(since) * SECOND // HOUR).order_by("hour")
        found: dict[int, Totals] = {}
        for hour, name, count in rows_of(self.database, query):
            start = hour * HOUR // SECOND
            if by == "day":
                start = int(datetime.fromtimestamp(start).replace(hour=0, minute=0).timestamp())
            totals = found.setdefault(start, Totals(start))
            setattr(totals, name, getattr(totals, name) + count)
        return list(found.values())

    def spam_senders(self, since: float = 0, most: int = 10, domains: bool = False) -> list[tuple[str, int]]:
        """The From addresses, or the "@domains", with the most spam since the start of that day in UTC."""
        total, is_domain = sql.func.sum(_senders.count), _senders.sender.startswith("@")
        met = _senders.day >= int(since) * SECOND // DAY, _senders.count > 0, is_domain if domains else ~is_domain
        query = sql.select(_senders.sender, total).where(*met).group_by(_senders.sender)
        return [
            (sender, int(n))
            for sender, n in rows_of(self.database, query.order_by(total.desc(), _senders.sender).limit(most))
        ]


def rows_of(database: Database, query: sql.Executable) -> Sequence[Any]:
    """Empty at a site that has no record yet."""
    if not database.exists():
        return []
    with database.reading() as connection:
        return connection.execute(query).all()
