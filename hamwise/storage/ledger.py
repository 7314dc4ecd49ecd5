"""The ledger: one row for each user's word on each message. It is the truth, and the model follows from it.

Whoever changes it holds the writers' lock.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import sqlalchemy as sql

from hamwise.classifier.model import LABELS, Label
from hamwise.storage.database import Database, StorageError, chunks
from hamwise.storage.lesson import HINTS, Lesson, note_in_roster
from hamwise.storage.schema import correspondents, excerpts, ledger_head, lessons, skips
from hamwise.users import GLOBAL

_BLOCKED = "another program is reading {}, so the excerpts are still in its files; end it, and run this again"
_IN_LOG = (
    "PostgreSQL's write-ahead log holds the excerpts until it is recycled, as do its archives and replicas; "
    "if an older transaction was open, run again after it ends: VACUUM FULL {}"
)

_COLUMNS = [column.key for column in lessons.columns]
_row_of = attrgetter(*_COLUMNS)


class Head(NamedTuple):
    secret: str
    last_lesson: int
    edits: int


class Tally(NamedTuple):
    """Of one user's lessons."""

    user: str
    spam: int
    ham: int
    hints: int  # of either label, and not among the other two
    last: int  # the newest one's time


@dataclass
class Selection:
    """Lessons or skips that meet every condition given."""

    identities: Sequence[bytes] | None = None
    user_names: Sequence[str] | None = None
    sender: str | None = None  # an address, or @domain
    since: int | None = None
    until: int | None = None
    before: int | None = None  # an id, for the next page
    corrections: bool = False  # only the lessons that are: see Lesson.is_correction

    def conditions(self, table: sql.Table) -> Iterator[sql.ColumnElement[bool]]:
        """Alternatives, because a database takes only so many values at once."""
        met: list[sql.ColumnElement[bool]] = []
        if self.user_names is not None:
            met.append(table.c.user.in_(self.user_names))
        if self.sender is not None:
            column, spellings = table.c.sender, _spellings(self.sender)
            in_domain = sql.or_(*(column.endswith(it, autoescape=True) for it in spellings))
            met.append(in_domain if self.sender.startswith("@") else column.in_(spellings))
        if self.since is not None:
            met.append(table.c.time >= self.since)
        if self.until is not None:
            met.append(table.c.time < self.until)
        if self.before is not None:
            met.append(table.c.id < self.before)
        if self.corrections:
            met += table.c.cause.not_in(HINTS), table.c.user != GLOBAL
        if self.identities is None:
            yield sql.and_(sql.true(), *met)
        for some in chunks(sorted(set(self.identities or ()))):
            yield sql.and_(table.c.identity.in_(some), *met)


def _spellings(sender: str) -> list[str]:
    """Release 0.1.0 stored an international domain in Unicode if the message had it so."""
    name, _, domain = sender.rpartition("@")
    with suppress(UnicodeError):
        return [sender, f"{name}@{domain.encode().decode('idna')}"]
    return [sender]


def _lessons(rows: Iterable[sql.Row[Any]]) -> list[Lesson]:
    return [Lesson(**dict(zip(_COLUMNS, row, strict=True))) for row in rows]


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database

    def head(self) -> Head:
        with self.database.reading() as connection:
            row = connection.execute(sql.select(ledger_head)).first()
        return Head(*row[1:]) if row else Head("", 0, 0)

    def begin(self) -> None:
        if not self.head().secret:
            with self.database.writing() as connection:
                connection.execute(ledger_head.insert().values((1, secrets.token_hex(16), 0, 0)))

    def votes_on(self, identities: Sequence[bytes]) -> defaultdict[bytes, list[Lesson]]:
        """Each message's lessons, in the ledger's order."""
        votes = defaultdict(list)
        for lesson in self.select(Selection(identities)):
            votes[lesson.identity].append(lesson)
        return votes

    def change(self, added: Sequence[Lesson], changed: Sequence[Lesson], dropped: Sequence[Lesson]) -> None:
        """All or none. Changing or dropping a lesson counts as an edit of the past."""
        added = sorted(added, key=attrgetter("id"))
        with self.database.writing() as connection:
            for some in chunks([lesson.id for lesson in dropped]):
                connection.execute(lessons.delete().where(lessons.c.id.in_(some)))
                connection.execute(excerpts.delete().where(excerpts.c.lesson.in_(some)))
            self.database.upsert(connection, lessons, [_row_of(lesson) for lesson in (*changed, *added)])
            self.database.upsert(connection, excerpts, [(lesson.id, lesson.excerpt) for lesson in added])
            if added:
                connection.execute(ledger_head.update().values(last_lesson=added[-1].id))
            if changed or dropped:
                connection.execute(ledger_head.update().values(edits=ledger_head.c.edits + 1))

    def scrub(self) -> str:
        """Get what was deleted out of the database's files. Gives what remains there, and how to erase it."""
        if self.database.path:
            is_blocked, *_ = self.database.pragma("wal_checkpoint(TRUNCATE)")
            return _BLOCKED.format(self.database.name) if is_blocked else ""
        names = [table.name for table in (lessons, excerpts, skips, correspondents)]
        tables = ", ".join(names)
        try:
            # Unlike VACUUM FULL, this runs in a transaction, so the timeout holds behind a connection pooler too.
            with self.database.writing() as connection:
                connection.exec_driver_sql("SET LOCAL lock_timeout = '5s'")
                for name in names:
                    connection.exec_driver_sql(f"CLUSTER {name} USING {name}_pkey")
        except StorageError:
            return f"the excerpts are still in PostgreSQL's files; once it is quiet, run: VACUUM FULL {tables}"
        return _IN_LOG.format(tables)

    def identities_starting(self, prefixes: Sequence[str]) -> list[bytes]:
        """`prefixes` are in hexadecimal."""
        ranges = [[bytes.fromhex(prefix.ljust(32, digit)) for digit in "0f"] for prefix in prefixes]
        queries = (sql.select(lessons.c.identity).where(lessons.c.identity.between(low, high)) for low, high in ranges)
        with self.database.reading() as connection:
            return [identity for query in queries for identity in connection.scalars(query)]

    def select(self, selection: Selection, newest: int | None = None) -> list[Lesson]:
        """In the ledger's order, without their excerpts."""
        found = []
        with self.database.reading() as connection:
            for condition in selection.conditions(lessons):
                query = lessons.select().where(condition).order_by(lessons.c.id.desc()).limit(newest)
                found += _lessons(connection.execute(query))
        return sorted(found, key=attrgetter("id"))

    def after(self, position: int) -> list[Lesson]:
        with self.database.reading() as connection:
            return _lessons(connection.execute(lessons.select().where(lessons.c.id > position).order_by(lessons.c.id)))

    def with_excerpts(self, wanted: Sequence[Lesson]) -> list[tuple[Lesson, bytes]]:
        """Leaves out any that were forgotten meanwhile."""
        packed: dict[int, bytes] = {}
        with self.database.reading() as connection:
            for some in chunks([lesson.id for lesson in wanted]):
                packed.update(connection.execute(excerpts.select().where(excerpts.c.lesson.in_(some))).all())
        return [(lesson, packed[lesson.id]) for lesson in wanted if lesson.id in packed]

    def note_scores(self, scores: Sequence[tuple[int, float, float | None]]) -> None:
        """Each lesson's id, and its message's score before and after it was first learned."""
        if scores:
            with self.database.writing() as connection:
                update = lessons.update().where(lessons.c.id == sql.bindparam("lesson"))
                connection.execute(update, [{"lesson": n, "score_before": a, "score_after": b} for n, a, b in scores])

    def counts(self, column: str = "label") -> dict[str, int]:
        """Messages held, by label or by category."""
        query = (
            sql.select(lessons.c[column], sql.func.count()).where(lessons.c.trains_model).group_by(lessons.c[column])
        )
        with self.database.reading() as connection:
            return {name: count for name, count in connection.execute(query) if name}

    def add_users(self, roster: dict[str, bool]) -> None:
        with self.database.reading() as connection:
            for user, cause in connection.execute(sql.select(lessons.c.user, lessons.c.cause).distinct()):
                note_in_roster(roster, user, cause)

    def tallies(self) -> list[Tally]:
        is_hint, count = lessons.c.cause.in_(HINTS), sql.func.count()
        counts = [count.filter(~is_hint, lessons.c.label == label) for label in LABELS]
        query = sql.select(lessons.c.user, *counts, count.filter(is_hint), sql.func.max(lessons.c.time))
        with self.database.reading() as connection:
            return sorted(map(Tally._make, connection.execute(query.group_by(lessons.c.user))))

    def moves_since(self, since: int) -> dict[str, int]:
        """By label, how often users moved or marked mail that the milter had scanned."""
        met = lessons.c.time >= since, lessons.c.cause.in_(("moved", "marked")), lessons.c.arrival_score.is_not(None)
        query = sql.select(lessons.c.label, sql.func.count()).where(*met, lessons.c.category == "")
        with self.database.reading() as connection:
            return dict(connection.execute(query.group_by(lessons.c.label)).all())

    def hint_count(self, user: str, label: Label, since: int, until: int) -> int:
        met = (
            lessons.c.user == user,
            lessons.c.label == label,
            lessons.c.cause.in_(HINTS),
            lessons.c.time.between(since, until),
        )
        with self.database.reading() as connection:
            return connection.execute(sql.select(sql.func.count()).select_from(lessons).where(*met)).scalar_one()
