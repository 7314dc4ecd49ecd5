"""What was taught with recorded mail afterwards, and the admin's requests that a learner fetch some of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import sqlalchemy as sql

from hamwise.classifier.model import Label
from hamwise.storage.database import chunks
from hamwise.storage.entry import HOUR, number_of
from hamwise.storage.lesson import HINTS, Cause, Lesson
from hamwise.storage.record import Record
from hamwise.storage.schema import record_feedback, record_requests, record_totals
from hamwise.storage.traffic import add_counts, rows_of

# By the verdict and the label: the name of a total.
_MISTAKES = {("ham", "spam"): "missed", ("unsure", "spam"): "missed", ("spam", "ham"): "false_positives"}

_row = record_feedback.c


class Taught(NamedTuple):
    """One user's latest lesson from one entry's message."""

    entry: int
    user: str  # empty for the admin
    identity: bytes  # the message's, in the ledger
    label: Label
    cause: Cause
    time: int
    mistake: str  # "missed" or "false_positives" if it corrects the verdict


class Request(NamedTuple):
    entry: int
    label: Label
    failure: str = ""  # why a learner gave up


class Feedback:
    def __init__(self, record: Record) -> None:
        self._record, self._database = record, record.database

    def on(self, numbers: Sequence[int]) -> dict[int, list[Taught]]:
        """For each of these entries, oldest first."""
        found: dict[int, list[Taught]] = {number: [] for number in numbers}
        for some in chunks(numbers):
            for row in rows_of(self._database, record_feedback.select().where(_row.entry.in_(some)).order_by("time")):
                found[row.entry].append(Taught(*row))
        return found

    def of(self, number: int) -> list[Taught]:
        return self.on([number])[number]

    def entries_of(self, identity: bytes) -> list[int]:
        query = sql.select(_row.entry).distinct().where(_row.identity == identity).order_by(_row.entry)
        return [number for (number,) in rows_of(self._database, query)]

    def add(self, lessons: Sequence[Lesson]) -> None:
        """Passes over lessons from mail that has no entry's id."""
        rows = []
        for it in lessons:
            if number := number_of(it.delivery):
                mistake = "" if it.cause in HINTS else _MISTAKES.get((it.arrival_verdict, it.label), "")
                rows.append(Taught(number, it.user, it.identity, it.label, it.cause, it.time, mistake))
        if rows and self._record.limits.enabled:
            with self._counting_mistakes([row.entry for row in rows]) as connection:
                self._database.upsert(connection, record_feedback, [*map(tuple, rows)])

    def remove(self, lessons: Sequence[Lesson]) -> None:
        undone = {(it.identity, it.user) for it in lessons}
        queries = (record_feedback.select().where(_row.identity.in_(its)) for its in chunks([it for it, _ in undone]))
        rows = [
            row for query in queries for row in rows_of(self._database, query) if (row.identity, row.user) in undone
        ]
        if rows:
            with self._counting_mistakes([row.entry for row in rows]) as connection:
                for row in rows:
                    connection.execute(record_feedback.delete().filter_by(entry=row.entry, user=row.user))

    def erase(self, names: Sequence[str]) -> None:
        """All that is left of these users', also from lessons that have expired."""
        with self._record.writing() as connection:
            connection.execute(record_feedback.delete().where(_row.user.in_(names)))

    @contextmanager
    def _counting_mistakes(self, numbers: Sequence[int]) -> Iterator[sql.Connection]:
        """Keeps the totals in step with a change to these entries' rows. A message counts once, whoever corrects it."""

        def mistakes() -> Counter[tuple[int, str]]:
            query = sql.select(_row.entry, _row.mistake).distinct().where(_row.mistake != "")
            found = (connection.execute(query.where(_row.entry.in_(some))) for some in chunks(list(set(numbers))))
            return Counter((number // HOUR, mistake) for rows in found for number, mistake in rows)

        with self._record.writing() as connection:
            before = mistakes()
            yield connection
            (change := mistakes()).subtract(before)
            add_counts(connection, record_totals, change)

    def requests(self) -> dict[int, Request]:
        return {row.entry: Request(*row) for row in rows_of(self._database, record_requests.select())}

    def put_request(self, request: Request) -> None:
        with self._record.writing() as connection:
            self._database.upsert(connection, record_requests, [tuple(request)])

    def drop_request(self, number: int) -> None:
        with self._record.writing() as connection:
            connection.execute(record_requests.delete().filter_by(entry=number))
