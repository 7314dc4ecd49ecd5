"""A backup is one SQLite file, whichever engine it came from. It leaves out the model, which the ledger rebuilds."""

import os
import shutil
import tempfile
from pathlib import Path

import sqlalchemy as sql

from hamwise.errors import HamwiseError
from hamwise.storage import schema
from hamwise.storage.bookkeeping import Skip
from hamwise.storage.database import Database, NewerSchema, StorageError
from hamwise.storage.lists import lists_in
from hamwise.storage.store import Store

ROWS_AT_ONCE = 2000
_TABLES = {"ledger": schema.LEDGER.sorted_tables, "lists": [schema.list_entries]}


def _copy(source: Database, target: Database) -> None:
    """Replace the target's rows, all or none, with the source's as they stood at one moment."""
    with source.reading() as reading, target.writing() as writing:
        for table in _TABLES[target.group]:
            writing.execute(table.delete())
            if not sql.inspect(reading).has_table(table.name):  # the source has yet to be upgraded
                continue
            query = table.select().order_by(*table.primary_key).execution_options(yield_per=ROWS_AT_ONCE)
            for rows in reading.execute(query).partitions():
                if table is schema.skips:  # numbered afresh, so that PostgreSQL's counter stays right
                    writing.execute(table.insert(), [Skip(*row[1:])._asdict() for row in rows])
                else:
                    target.upsert(writing, table, [tuple(row) for row in rows])


def back_up(store: Store, path: Path) -> None:
    """Safe while the milter and the learner run. An earlier backup at `path` stays until the new one is whole."""
    if not store.ledger.database.exists():
        raise HamwiseError(f"{store.ledger.database.name} holds nothing to back up; check --state and --config")
    path.parent.stat()
    if path.exists() and not _is_backup(path):
        raise HamwiseError(f"{path} exists and is no Hamwise backup; choose another name")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".hamwise-") as scratch:
        partial = Path(scratch, path.name)
        for group, source in zip(_TABLES, (store.ledger.database, store.lists.database), strict=True):
            target = Database(group, partial)
            target.prepare()
            if source.exists():
                _copy(source, target)
            target.engine.dispose()
        os.replace(partial, path)


def _is_backup(path: Path) -> bool:
    try:
        ledger, lists, model = (Database(group, path) for group in (*_TABLES, "model"))
        return path.is_file() and ledger.exists() and lists_in(lists, model).database.exists()
    except NewerSchema:
        raise
    except StorageError:
        return False


def restore(store: Store, path: Path, replace: bool) -> None:
    """The caller then rebuilds the model."""
    path.stat()
    if not _is_backup(path):
        raise HamwiseError(f"{path} is damaged or no Hamwise backup; name a file that `hamwise backup` wrote")
    store.create()
    with store.ledger.database.lock("ledger"), tempfile.TemporaryDirectory(dir=store.folder) as scratch:
        if not replace and (store.ledger.counts() or any(store.lists.entries())):
            raise HamwiseError(f"{store.ledger.database.name} is not empty; add --replace to overwrite what it holds")
        # On a copy, so that an older backup can be migrated and still stay as it was.
        copy = Path(shutil.copyfile(path, Path(scratch, path.name)))
        sources = [Database(group, copy) for group in _TABLES]
        for source in sources:
            source.prepare()
        with sources[0].writing() as connection:
            if connection.exec_driver_sql("PRAGMA quick_check").scalar() != "ok":
                raise HamwiseError(f"{path} is damaged; use an earlier backup")
            # Above both counts, so that no model built before this passes as exact.
            edits = schema.ledger_head.c.edits + store.ledger.head().edits + 1
            connection.execute(sql.update(schema.ledger_head).values(edits=edits))
        for source, target in zip(sources, (store.ledger.database, store.lists.database), strict=True):
            _copy(source, target)
            source.engine.dispose()
        store.lists.reindex()
