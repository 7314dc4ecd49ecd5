"""Whom users have written to: a row for each address, and one for each thread with it. It is part of the ledger.

Whoever changes it holds the writers' lock.
"""

from collections.abc import Iterable
from typing import Annotated

import msgspec
import sqlalchemy as sql

from hamwise.policy.correspondents import MAX_ADDRESSEES, Addressee, keyed_hash, user_key
from hamwise.storage.bookkeeping import DAY
from hamwise.storage.database import Database, insert_rows
from hamwise.storage.ledger import Selection
from hamwise.storage.schema import correspondents, ledger_head

THREAD_DAYS = 60
MAX_ROWS = 200_000
# Each removal costs a rebuild, so rows go many at a time.
OVERDUE_DAYS = 14
TRIMMED_SHARE = 0.9

_row = correspondents.c


class Sent(msgspec.Struct, array_like=True):
    """One message that a user wrote."""

    user: Annotated[str, msgspec.Meta(max_length=320)]
    time: Annotated[int, msgspec.Meta(ge=0, le=1 << 40)]
    addressees: Annotated[list[Addressee], msgspec.Meta(max_length=MAX_ADDRESSEES)]


class Correspondents:
    def __init__(self, database: Database) -> None:
        self.database = database

    def add(self, mail: Iterable[Sent], now: float) -> None:
        """A row that is there already keeps its number, and the later of the two times."""
        rows = [
            (user_key(sent.user, it), to.address, to.domain, sent.user, it == to.thread, min(sent.time, int(now)))
            for sent in mail
            for to in sent.addressees
            for it in (to.address, to.thread if sent.time > now - THREAD_DAYS * DAY else 0)
            if it
        ]
        if not rows:
            return
        later = '"time" = excluded."time" WHERE excluded."time" > correspondents."time"'
        with self.database.writing() as connection:
            last = connection.scalar(sql.select(sql.func.max(_row.number))) or 0
            insert_rows(connection, correspondents, [(*row, n) for n, row in enumerate(rows, last + 1)], later)

    def after(self, number: int) -> dict[int, int]:
        """The key and the number of each later row."""
        query = sql.select(_row.key, _row.number).where(_row.number > number).order_by(_row.number)
        with self.database.reading() as connection:
            return dict(connection.execute(query).all())

    def days(self) -> list[int]:
        """Those on which mail was written, counted from 1970."""
        with self.database.reading() as connection:
            return list(connection.scalars(sql.select(_row.time // DAY).distinct()))

    def erase(self, selection: Selection, secret: str) -> int:
        """Gives how many correspondents went. A selection of messages names none."""
        if selection.identities is not None:
            return 0
        met: list[sql.ColumnElement[bool]] = []
        if (names := selection.user_names) is not None:
            # A login that has neither a mailbox nor a lesson isn't in the roster, which would complete a bare name.
            short = [_row.user.startswith(f"{name}@", autoescape=True) for name in names if len(names) == 1]
            met.append(sql.or_(_row.user.in_(names), *short))
        if (sender := selection.sender) is not None:
            met.append((_row.domain if sender.startswith("@") else _row.address) == keyed_hash(secret, sender))
        if selection.since is not None:
            met.append(_row.time >= selection.since)
        if selection.until is not None:
            met.append(_row.time < selection.until)
        with self.database.writing() as connection:
            count = _count(connection, *met, ~_row.is_thread)
            _delete(connection, *met)
        return count

    def expire(self, now: float, keep_days: int) -> None:
        """Past the cap, whoever has the most rows loses their oldest, so that one user's flood harms no other."""
        days = sql.case((_row.is_thread, min(THREAD_DAYS, keep_days)), else_=keep_days)
        overdue_days = (int(now) - _row.time) // DAY - days
        with self.database.writing() as connection:
            if _count(connection, overdue_days >= OVERDUE_DAYS):
                _delete(connection, overdue_days >= 0)
            if (count := _count(connection)) > MAX_ROWS:
                best_first = _row.is_thread, _row.time.desc(), _row.number.desc()
                rank = sql.func.row_number().over(partition_by=_row.user, order_by=best_first)
                doomed = sql.select(_row.number).order_by(rank.desc(), _row.number).correlate(None)
                _delete(connection, _row.number.in_(doomed.limit(count - int(TRIMMED_SHARE * MAX_ROWS))))


def _count(connection: sql.Connection, *conditions: sql.ColumnElement[bool]) -> int:
    return connection.execute(sql.select(sql.func.count()).select_from(correspondents).where(*conditions)).scalar_one()


def _delete(connection: sql.Connection, *conditions: sql.ColumnElement[bool]) -> None:
    if connection.execute(correspondents.delete().where(*conditions)).rowcount:
        connection.execute(ledger_head.update().values(edits=ledger_head.c.edits + 1))
