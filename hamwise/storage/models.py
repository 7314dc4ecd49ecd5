"""The stored model: its summary, and its tables as pages of packed rows.

A lesson touches over a thousand tokens and a model holds a million, and as one SQL row each they take half a second
to load. A save appends the rows that changed as a new revision. Once those add up, or after a rebuild, it
writes every row as a new generation. Either is one transaction, so readers switch over at once.
"""

import secrets
from collections.abc import Callable
from typing import Any

import msgspec
import sqlalchemy as sql
from xxhash import xxh3_64_hexdigest

from hamwise.classifier.model import READABLE_VERSIONS, Model, Summary
from hamwise.storage.database import Database, StorageError
from hamwise.storage.schema import model_head, token_pages

MIN_ADDED_BYTES = 4 << 20  # before a new generation is worth writing


class UnreadableModel(StorageError):
    pass


class _Version(msgspec.Struct):
    version: int


def _checksum(keys: bytes, rows: bytes) -> str:
    return xxh3_64_hexdigest(keys) + xxh3_64_hexdigest(rows)


def _pages_after(connection: sql.Connection, revision: int) -> sql.CursorResult[Any]:
    query = token_pages.select().where(token_pages.c.revision > revision)
    return connection.execute(query.order_by(*token_pages.primary_key).execution_options(yield_per=4))


class Models:
    def __init__(self, database: Database) -> None:
        self.database = database

    def _summary(self, packed: bytes) -> Summary:
        try:
            if msgspec.msgpack.decode(packed, type=_Version).version not in READABLE_VERSIONS:
                raise UnreadableModel(f"{self.database.name} was built by another release; run `hamwise rebuild`")
            return msgspec.msgpack.decode(packed, type=Summary)
        except msgspec.DecodeError:
            raise self.database.damaged("the model's summary is damaged") from None

    def summary(self) -> Summary:
        if not self.database.exists():
            return Summary()
        with self.database.reading() as connection:
            packed = connection.scalar(sql.select(model_head.c.summary))
        return self._summary(packed) if packed else Summary()

    def load(self, known: Model | None = None, make: Callable[[Summary], Model] = Model) -> Model:
        """The stored model: `known`, brought up to date in place, unless a new generation has begun."""
        if not self.database.exists():
            return make(Summary())
        with self.database.reading() as connection:
            head = connection.execute(sql.select(model_head.c.generation, model_head.c.revision)).first()
            if head is None:
                return make(Summary())
            if known and (known.generation, known.revision) == tuple(head):
                return known
            summary = self._summary(connection.execute(sql.select(model_head.c.summary)).scalar_one())
            model = known if known and known.generation == head.generation else make(summary)
            for page in _pages_after(connection, model.revision):
                if page.checksum != _checksum(page.keys, page.rows):
                    raise self.database.damaged("a page of the token table is damaged")
                model.apply((page.name, page.keys, page.rows))
        model.summary = summary
        model.mark_stored(head.generation, head.revision)
        return model

    def save(self, model: Model) -> None:
        """The caller holds the writers' lock."""
        with self.database.writing() as connection:
            head = connection.execute(model_head.select().with_for_update()).first()
            if head and model.generation and (model.generation, model.revision) != (head.generation, head.revision):
                raise StorageError(f"{self.database.name}: another writer came between; try again")
            generation, revision, base, added = head[1:5] if head else ("", 0, 0, 0)
            is_whole = not (head and model.knows_its_changes()) or added > max(MIN_ADDED_BYTES, base // 2)
            if is_whole:
                generation, revision, base, added = secrets.token_hex(8), 0, 0, 0
                connection.execute(token_pages.delete())
            revision += 1
            for number, (name, keys, rows) in enumerate(model.pages(is_whole)):
                connection.execute(
                    token_pages.insert().values((revision, number, name, _checksum(keys, rows), keys, rows))
                )
                added += len(keys) + len(rows)
            if is_whole:
                base, added = added, 0
            summary = msgspec.msgpack.encode(model.summary)
            self.database.upsert(connection, model_head, [(1, generation, revision, base, added, summary)])
        model.mark_stored(generation, revision)

    def copy_to(self, copy: "Models") -> None:
        """Bring a local copy up to date."""
        mark = sql.select(model_head.c.generation, model_head.c.revision)
        with self.database.reading() as source, copy.database.writing() as target:
            theirs, ours = source.execute(mark).first(), target.execute(mark).first()
            if theirs != ours:
                since = ours.revision if ours and theirs and ours.generation == theirs.generation else 0
                target.execute(token_pages.delete().where(token_pages.c.revision > since))
                for page in _pages_after(source, since):
                    copy.database.upsert(target, token_pages, [tuple(page)])
                copy.database.upsert(target, model_head, [tuple(row) for row in source.execute(model_head.select())])
