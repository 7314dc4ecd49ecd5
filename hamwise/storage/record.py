"""The record of verdicts: adding entries, finding them, and getting rid of them. Nothing else depends on it."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import msgspec
import sqlalchemy as sql
from xxhash import xxh3_64_intdigest

from hamwise.settings import RecordSettings
from hamwise.storage import schema
from hamwise.storage.database import MAX_IN_LIST, Database, chunks, insert_rows
from hamwise.storage.entry import DAY, HOUR, MAX_ID, SECOND, Entry, Hold
from hamwise.storage.schema import record_details, record_entries, record_size, record_terms, record_totals
from hamwise.storage.traffic import add_counts, count_entries, expire_counts, rows_of, spam_senders_in

EXPIRED_AT_ONCE = 20_000  # so that other writers get their turn
TRIMMED_SHARE = 0.95  # of the cap, so that trimming is rare
# Bytes on disk besides an entry's own: for its row, and for each of its terms. `python -m bench.record` checks them.
OVERHEAD = {"sqlite": (80, 30), "postgresql": (190, 115)}
_WRITERS_LOCK = 0x68616D5F726563

_entry, _term = record_entries.c, record_terms.c
_packed = sql.select(record_details.c.packed).where(record_details.c.entry == _entry.id).scalar_subquery()
_decode = msgspec.msgpack.Decoder(Entry).decode


@dataclass
class Search:
    """Entries that meet every condition given."""

    sender: str = ""  # in From or the envelope: an address, or @domain
    names: Sequence[str] = ()  # any of these is among the entry's names
    authors: Sequence[str] = ()  # any of these wrote it here; "name@" stands for that name in any domain
    queue_id: str = ""
    subject: str = ""  # a part of it, in any case
    since: float | None = None
    until: float | None = None
    verdict: str = ""
    actions: Sequence[str] = ()
    held: bool = False  # and not yet released
    before: int | None = None  # for the next page: the number of the last entry on this one

    def terms(self) -> list[list[int]]:
        """An entry needs one from each list."""
        queue_id = self.queue_id.strip(": ").lower()  # as copied from the log
        wanted = {"queue": [queue_id], "from": [self.sender], "to": self.names, "by": self.authors}
        return [[_hashed(f"{kind} {it}") for it in values] for kind, values in wanted.items() if any(values)]

    def bounds(self) -> tuple[int, int]:
        """The least and the greatest number."""
        ends = MAX_ID, self.before, None if self.until is None else int(self.until * SECOND)
        least, end = int((self.since or 0) * SECOND), min(it for it in ends if it is not None)
        return min(MAX_ID, max(0, least)), max(0, end - 1)

    def conditions(self) -> Iterator[sql.ColumnElement[bool]]:
        if self.subject:
            yield _entry.subject.contains(_folded(self.subject), autoescape=True)
        if self.verdict:
            yield _entry.verdict == _folded(self.verdict)
        if self.actions:
            yield _entry.action.in_(map(_folded, self.actions))
        if self.held:
            yield _entry.hold == sql.literal_column("'held'")  # spelled out, or the partial index would go unused


def _hashed(term: str) -> int:
    return xxh3_64_intdigest(term.encode(errors="replace")) >> 1


def _folded(text: str) -> str:
    return " ".join(text.encode(errors="replace").decode().replace("\0", " ").casefold().split())


def _terms_of(entry: Entry) -> list[tuple[int, int, int]]:
    senders = {entry.sender, entry.envelope_sender}
    terms = {f"from {it}" for sender in senders if sender for it in (sender, "@" + sender.rpartition("@")[2])}
    terms.update([f"to {name}" for name in entry.names], [f"queue {entry.queue_id.lower()}"])
    if entry.author:
        terms.update([f"by {entry.author}", f"by {entry.author.partition('@')[0]}@"])
    return [(entry.number // DAY, _hashed(term), entry.number) for term in terms]


def _unpacked(rows: Iterable[Any]) -> list[Entry]:
    return [msgspec.structs.replace(_decode(packed), hold=hold) for packed, hold in rows]


class Record:
    def __init__(self, database: Database, limits: RecordSettings) -> None:
        self.database, self.limits = database, limits

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """One writer at a time, among all hosts. The record is made here, so it may be removed at any time."""
        if not self.database.exists():
            self.database.prepare()
            self.database.pragma("journal_mode = WAL")
        with self.database.writing() as connection:
            if not self.database.path:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_WRITERS_LOCK)))
            yield connection

    def add(self, entries: Sequence[Entry]) -> None:
        """Those that are there already change nothing."""
        new = {entry.number: entry for entry in entries}
        with self.writing() as connection:
            for some in chunks(list(new)):
                for number in connection.scalars(sql.select(_entry.id).where(_entry.id.in_(some))):
                    del new[number]
            self._insert(connection, list(new.values()))
            count_entries(connection, list(new.values()))

    def _insert(self, connection: sql.Connection, entries: Sequence[Entry]) -> None:
        for_row, for_term = OVERHEAD[connection.dialect.name]
        rows, details, terms = [], [], []
        for it in entries:
            packed, subject, its_terms = msgspec.msgpack.encode(it), _folded(it.subject), _terms_of(it)
            size = len(packed) + len(subject.encode()) + for_row + for_term * len(its_terms)
            rows.append((it.number, it.verdict, it.action, it.hold, subject, size))
            details.append((it.number, packed))
            terms += its_terms
        _bulk_insert(connection, record_entries, rows)
        _bulk_insert(connection, record_details, details)
        _bulk_insert(connection, record_terms, sorted(terms))
        add_counts(connection, record_size, {(1,): sum(row[5] for row in rows)})

    def get(self, number: int) -> Entry | None:
        found = _unpacked(rows_of(self.database, sql.select(_packed, _entry.hold).where(_entry.id == number)))
        return found[0] if found else None

    def search(self, search: Search, limit: int) -> list[Entry]:
        """The newest, newest first."""
        if not self.database.exists():
            return []
        least, greatest = search.bounds()
        query = sql.select(_packed, _entry.hold).where(*search.conditions()).order_by(_entry.id.desc())
        with self.database.reading() as connection:
            if not (terms := search.terms()):
                return _unpacked(connection.execute(query.where(_entry.id.between(least, greatest)).limit(limit)))
            found: list[Entry] = []
            numbers = _matching(connection, terms, least, greatest)
            while len(found) < limit and (some := list(islice(numbers, MAX_IN_LIST))):
                found += _unpacked(connection.execute(query.where(_entry.id.in_(some)).limit(limit - len(found))))
        return found

    def set_hold(self, number: int, hold: Hold) -> None:
        with self.writing() as connection:
            connection.execute(record_entries.update().where(_entry.id == number).values(hold=hold))

    def size(self) -> int:
        """About what the entries take on disk."""
        return sum(count for (count,) in rows_of(self.database, sql.select(record_size.c.count)))

    def is_too_large(self) -> bool:
        return self.size() > self.limits.max_megabytes * 10**6

    def expire(self, now: float) -> None:
        """The oldest entries go, until the rest are within the limits."""
        if not self.database.exists():
            return
        oldest, cap = int(now * SECOND) - self.limits.keep_days * DAY, self.limits.max_megabytes * 10**6
        excess = size - TRIMMED_SHARE * cap if (size := self.size()) > cap else 0
        sizes = sql.select(_entry.id, _entry.size).order_by(_entry.id).limit(EXPIRED_AT_ONCE)
        while True:
            with self.writing() as connection:
                last = freed = 0
                for number, size in connection.execute(sizes).all():
                    if number >= oldest and freed >= excess:
                        break
                    last, freed = number, freed + size
                if not freed:
                    expire_counts(connection, int(now * SECOND), oldest)
                    return
                connection.execute(record_terms.delete().where(_term.day <= last // DAY, _term.entry <= last))
                _delete(connection, partial(operator.ge, last))
                excess -= freed

    def rewrite(self, search: Search, change: Callable[[Entry], Entry | None]) -> int:
        """Replace each entry that is found, or delete it if `change` gives None. Gives how many changed."""
        count = 0
        while entries := self.search(search, MAX_IN_LIST):
            changed = list(map(change, entries))
            count, search.before = count + sum(map(operator.ne, entries, changed)), entries[-1].number
            self._replace(entries, [*filter(None, changed)])
        return count

    def _replace(self, old: Sequence[Entry], new: Sequence[Entry]) -> None:
        kept = {it.number for it in new}
        terms = [dict(zip("dte", term, strict=True)) for it in old for term in _terms_of(it)]
        is_term = _term.day == sql.bindparam("d"), _term.term == sql.bindparam("t"), _term.entry == sql.bindparam("e")
        senders = spam_senders_in([it for it in old if it.number not in kept])
        with self.writing() as connection:
            connection.execute(record_terms.delete().where(*is_term), terms)
            _delete(connection, lambda column: column.in_([it.number for it in old]), kept)
            add_counts(connection, schema.record_spam_senders, {key: -count for key, count in senders.items()})
            connection.execute(schema.record_spam_senders.delete().where(schema.record_spam_senders.c.count <= 0))
            self._insert(connection, new)

    def scrub(self) -> None:
        """Get what was deleted out of SQLite's log. PostgreSQL's own vacuuming frees it in time."""
        self.database.pragma("wal_checkpoint(TRUNCATE)")

    def destroy(self) -> None:
        if path := self.database.path:
            for ending in "-wal", "-shm", "":
                path.with_name(path.name + ending).unlink(missing_ok=True)
        elif self.database.exists():
            with self.writing() as connection:
                connection.exec_driver_sql(f"TRUNCATE {', '.join(schema.RECORD.tables)}")


def _matching(connection: sql.Connection, terms: list[list[int]], least: int, greatest: int) -> Iterator[int]:
    """The numbers of the entries that have a term from each list, greatest first."""
    hour = record_totals.c.hour
    oldest = max(least, connection.scalar(sql.select(sql.func.min(_entry.id))) or 0)
    hours = connection.scalars(sql.select(hour).distinct().where(hour.between(oldest // HOUR, greatest // HOUR)))
    of_a_day = sql.select(_term.entry).where(_term.day == sql.bindparam("day"))
    queries = [of_a_day.where(_term.term.in_(some)) for some in terms]
    for day in sorted({it * HOUR // DAY for it in hours}, reverse=True):
        found = partial(connection.scalars, parameters={"day": day})
        if len(queries) > 1:  # the rarest goes first, and the others only sift what it finds
            queries.sort(key=lambda query: len(found(query.limit(MAX_IN_LIST)).all()))
        numbers = sorted(set(found(queries[0].where(_term.entry.between(least, greatest)))), reverse=True)
        for some in chunks(numbers):
            for query in queries[1:]:
                some = sorted(set(found(query.where(_term.entry.in_(some)))), reverse=True)
            yield from some


def _delete(
    connection: sql.Connection, chosen: Callable[[Any], sql.ColumnElement[bool]], returning: Iterable[int] = ()
) -> None:
    """Entries, and all that hangs on them but their terms. What hangs on those that will return is spared."""
    freed = connection.scalar(sql.select(sql.func.sum(_entry.size)).where(chosen(_entry.id))) or 0
    add_counts(connection, record_size, {(1,): -freed})
    connection.execute(record_entries.delete().where(chosen(_entry.id)))
    connection.execute(record_details.delete().where(chosen(record_details.c.entry)))
    for table in schema.record_feedback, schema.record_requests:
        connection.execute(table.delete().where(chosen(table.c.entry), table.c.entry.not_in(list(returning))))


def _bulk_insert(connection: sql.Connection, table: sql.Table, rows: list[Any]) -> None:
    if connection.dialect.name == "postgresql":  # in one statement, which is ten times as fast there
        arrays = ", ".join(f"%b::{column.type.compile(connection.dialect)}[]" for column in table.columns)
        columns = tuple([row[place] for row in rows] for place in range(len(table.columns)))
        connection.exec_driver_sql(f"INSERT INTO {table.name} SELECT * FROM unnest({arrays})", columns)
    else:
        insert_rows(connection, table, rows)
