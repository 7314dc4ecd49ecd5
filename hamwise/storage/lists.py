"""The allow and block lists' entries, and the index of them that the milter loads."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

import msgspec
import numpy as np
import sqlalchemy as sql

from hamwise.policy.lists import BITS_FOR_EACH, MAX_HELD_BLOCKS, Entry, Key, Lists, add_to_bloom
from hamwise.storage.database import Database
from hamwise.storage.schema import list_entries, list_index

ROWS_AT_ONCE = 200_000
HEADROOM = 1.2  # so that additions rarely need a new Bloom filter

_BLOCKS = list_entries.c.side == "block"
_IS_KEY = sql.and_(*(column == sql.bindparam(f"its_{column.name}") for column in list_entries.primary_key))
_CONFIRM = sql.select(list_entries.c.side).where(_IS_KEY)


class _Held(msgspec.Struct):
    entries: list[Entry]
    kinds: dict[str, list[str]]


def _parameters(key: Key) -> dict[str, str]:
    return dict(zip(("its_user", "its_kind", "its_value"), key, strict=True))


def _note_kinds(kinds: dict[str, list[str]], entries: Iterable[Entry]) -> None:
    for user, kind in {(e[0], f"client/{e[2].rpartition('/')[2]}" if e[1] == "client" else e[1]) for e in entries}:
        kinds[user] = sorted({*kinds.get(user, ()), kind})


class StoredLists:
    def __init__(self, database: Database) -> None:
        self.database = database

    def revision(self) -> str:
        if not self.database.exists():
            return ""
        with self.database.reading() as connection:
            return connection.scalar(sql.select(list_index.c.revision)) or ""

    def load(self) -> Lists:
        if not self.database.exists():
            return Lists()
        with self.database.reading() as connection:
            row = connection.execute(list_index.select()).first()
        if row is None:
            return Lists()
        held = msgspec.msgpack.decode(row.held, type=_Held)
        entries = {entry[:3]: entry for entry in held.entries}
        return Lists(entries, np.frombuffer(row.bloom, np.uint8), held.kinds, self.is_blocked)

    def copy_index_to(self, copy: Database) -> None:
        if self.revision() != StoredLists(copy).revision():
            with self.database.reading() as source, copy.writing() as target:
                copy.upsert(target, list_index, [tuple(row) for row in source.execute(list_index.select())])

    def is_blocked(self, key: Key) -> bool:
        with self.database.engine.connect() as connection:
            return bool(connection.scalar(_CONFIRM, _parameters(key)) == "block")

    def entries(self, **wanted: str) -> Iterator[Entry]:
        """A page at a time, so that no slow reader blocks a writer."""
        after = None
        while page := self.page(after, ROWS_AT_ONCE, **wanted):
            yield from page
            if len(page) < ROWS_AT_ONCE:
                return
            after = page[-1][:3]

    def page(self, after: Key | None, limit: int, containing: str = "", **wanted: str) -> list[Entry]:
        """Those whose columns have the wanted values, in the order of their keys."""
        query = list_entries.select().filter_by(**wanted).order_by(*list_entries.primary_key).limit(limit)
        if after:
            query = query.where(sql.tuple_(*list_entries.primary_key) > sql.tuple_(*map(sql.literal, after)))
        if containing:
            query = query.where(list_entries.c.value.contains(containing, autoescape=True))
        if not self.database.exists():
            return []
        with self.database.reading() as connection:
            return list(map(Entry._make, connection.execute(query).all()))

    def add(self, entries: Iterable[Entry]) -> int:
        """An entry replaces any other for the same user, kind and value."""
        count, remaining = 0, iter(entries)
        with self._reindexing() as index:
            while some := sorted(islice(remaining, ROWS_AT_ONCE)):
                with self.database.writing() as connection:
                    self.database.upsert(connection, list_entries, some)
                count += len(some)
                _note_kinds(index.kinds, some)
                if len(index.bloom):
                    add_to_bloom(index.bloom, (entry[:3] for entry in some if entry.side == "block"))
        return count

    def remove(self, entries: Iterable[Entry]) -> int:
        count, remaining = 0, iter(entries)
        delete = list_entries.delete().where(_IS_KEY, list_entries.c.side == sql.bindparam("its_side"))
        with self._reindexing():
            while some := [_parameters(e[:3]) | {"its_side": e.side} for e in islice(remaining, ROWS_AT_ONCE)]:
                with self.database.writing() as connection:
                    count += connection.execute(delete, some).rowcount
        return count

    def reindex(self) -> None:
        with self._reindexing() as index:
            index.bloom = np.zeros(0, np.uint8)
            index.kinds.clear()

    @contextmanager
    def _reindexing(self) -> Iterator[Lists]:
        """Yields the index, to keep its Bloom filter up to date, and stores it however the change ends."""
        with self.database.lock("lists"):
            index = self.load()
            index.bloom = index.bloom.copy()
            try:
                yield index
            finally:
                self._store(index)

    def _store(self, index: Lists) -> None:
        with self.database.reading() as connection:
            blocks = connection.execute(
                sql.select(sql.func.count()).select_from(list_entries).where(_BLOCKS)
            ).scalar_one()
        if blocks <= MAX_HELD_BLOCKS:
            held = list(self.entries())
            index.bloom, index.kinds = np.zeros(0, np.uint8), {}
        else:
            held = list(self.entries(side="allow"))
            if 8 * len(index.bloom) < blocks * BITS_FOR_EACH:
                index.bloom = np.zeros(int(blocks * BITS_FOR_EACH * HEADROOM / 8), np.uint8)
                blocked = self.entries(side="block")
                while some := list(islice(blocked, ROWS_AT_ONCE)):
                    add_to_bloom(index.bloom, (entry[:3] for entry in some))
                    _note_kinds(index.kinds, some)
        _note_kinds(index.kinds, held)
        row = 1, secrets.token_hex(8), msgspec.msgpack.encode(_Held(held, index.kinds)), index.bloom.tobytes()
        with self.database.writing() as connection:
            self.database.upsert(connection, list_index, [row])


def lists_in(own: Database, model: Database) -> StoredLists:
    """Until a database of schema version 1 is upgraded, its lists are among the model's tables."""
    return StoredLists(model if not own.exists() and model.version() == 1 else own)
