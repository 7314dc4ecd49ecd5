"""One group of tables in one database: connecting, schema versions, the writers' lock, and errors in plain words."""

import atexit
import fcntl
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import sqlalchemy as sql
from sqlalchemy.engine import ExceptionContext

from hamwise.errors import HamwiseError
from hamwise.storage import postgresql, schema

MAX_IN_LIST = 500
TIMEOUT = 15
LOCK_SECONDS = 600
# These groups hold users' data, and the milter never opens them.
_PRIVATE_GROUPS = ("ledger", "record")

_REMEDIES = {
    "is full": "free some space on that disk",
    "no space": "free some space on that disk",
    "disk i/o": "check that disk and its free space",
    "readonly": "run as the account that owns the state folder, on a writable disk",
    "unable to open": "run as the account that owns the state folder, on a writable disk",
    "permission denied": "grant this role the access that docs/installing.md lists",
    "is locked": "another program is holding it; end that program, or try again",
    "connect": "check the server and the `database` setting",
}
_DAMAGE_REMEDIES = {
    "ledger": "move it away and run `hamwise restore`, or choose another --state",
    "model": "move it away and run `hamwise rebuild`",
    "lists": "move it away, and import the lists again or run `hamwise restore --replace`",
    "record": "move it away, and a new one is begun",
}

Item = TypeVar("Item")


class StorageError(HamwiseError):
    pass


class NewerSchema(StorageError):
    pass


def chunks(items: Sequence[Item], size: int = MAX_IN_LIST) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def create_like_folder(path: Path, mode: int, is_folder: bool = False) -> None:
    """Make it if it is missing. What root makes goes to the folder's owner, or the services would be locked out."""
    if path.exists():
        return
    with suppress(FileExistsError):
        if is_folder:
            path.mkdir(mode)
        else:
            path.touch(mode, exist_ok=False)
        if os.geteuid() == 0:
            os.chown(path, path.parent.stat().st_uid, path.parent.stat().st_gid)
        path.chmod(mode)


def create_state_folder(path: Path) -> None:
    """Where the system's tmpfiles rules give it to the services' accounts, root makes it by those rules."""
    if os.geteuid() == 0 and not (path.is_dir() and any(path.iterdir())) and shutil.which("systemd-tmpfiles"):
        from subprocess import run

        run(["systemd-tmpfiles", "--create", f"--prefix={path.absolute()}"], capture_output=True)
    path.mkdir(0o750, parents=True, exist_ok=True)


class Database:
    """`timeout` is how many seconds to wait for another connection's lock, or for a server."""

    def __init__(self, group: str, place: Path | str, timeout: float = TIMEOUT) -> None:
        self.group = group
        self.path = place if isinstance(place, Path) else None
        self._is_private = group in _PRIVATE_GROUPS
        self._is_ready = False
        self._held: dict[str, Callable[[], bool]] = {}  # each lock that we hold, and the call that takes it
        self.engine = self._sqlite(place, timeout) if isinstance(place, Path) else postgresql.engine(place, timeout)
        self.name = str(self.path or postgresql.name_of(self.engine.url))
        sql.event.listen(self.engine, "handle_error", self._explain)
        atexit.register(self.engine.dispose)  # the last connection to close folds SQLite's log into the file

    def _sqlite(self, path: Path, timeout: float) -> sql.Engine:
        # Without a pool, a running service notices when a file is replaced or gone.
        engine = sql.create_engine(
            sql.URL.create("sqlite", database=path.absolute().as_uri(), query={"mode": "rw", "uri": "true"}),
            connect_args={"timeout": timeout, "isolation_level": None},
            poolclass=None if self.group == "ledger" else sql.NullPool,
        )

        @sql.event.listens_for(engine, "connect")
        def configure(connection: Any, _: Any) -> None:
            connection.execute(f"PRAGMA secure_delete = {int(self._is_private)}")
            connection.execute("PRAGMA journal_size_limit = 4000000")

        return engine

    def _explain(self, context: ExceptionContext) -> None:
        if context.sqlalchemy_exception is None or context.is_pre_ping:
            return
        cause = " ".join(str(context.original_exception).partition("\n")[0].split())
        remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in cause.lower()), None)
        raise self.damaged(cause) if remedy is None else StorageError(f"{self.name}: {cause}; {remedy}")

    def damaged(self, cause: str) -> StorageError:
        remedy = _DAMAGE_REMEDIES[self.group] if self.path else "see the server's log"
        return StorageError(f"{self.name}: {cause}; {remedy}")

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        """All reads see one moment."""
        with self.engine.connect() as connection:
            if self.path:
                connection.exec_driver_sql("BEGIN")
            else:
                postgresql.begin(connection, is_snapshot=True)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        with self.engine.begin() as connection:
            if self.path:
                # A transaction that read first would fail at once if another writer came between.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
            else:
                postgresql.begin(connection)
                yield connection
                for take_again in list(self._held.values()):
                    take_again()  # raises if a lock was lost with its connection, as another writer may be in by now

    @contextmanager
    def lock(self, name: str, seconds: float = LOCK_SECONDS) -> Iterator[None]:
        """Exclusive among all processes on all hosts, and released if the holder dies. It may be nested."""
        if name in self._held:
            yield
            return
        deadline = time.monotonic() + seconds
        with _file_lock(self.path.with_name(f"{name}.lock")) if self.path else self._server_lock(name) as attempt:
            while not attempt():
                if time.monotonic() > deadline:
                    raise StorageError(f"{self.name} is busy with another hamwise command; let that one finish")
                time.sleep(0.02)
            self._held[name] = attempt
            try:
                yield
            finally:
                del self._held[name]

    @contextmanager
    def _server_lock(self, name: str) -> Iterator[Callable[[], bool]]:
        query = sql.select(sql.func.pg_try_advisory_xact_lock(crc32(f"hamwise {name}".encode())))

        def attempt() -> bool:
            postgresql.begin(connection)
            if not (is_ours := bool(connection.scalar(query))):
                connection.rollback()  # or those who wait could use up a pooler's sessions
            return is_ours

        with self.engine.connect() as connection:
            yield attempt

    def _version(self, connection: sql.Connection) -> int | None:
        """None if the group's tables aren't there yet. Refuses a database that isn't ours to use."""
        names = sql.inspect(connection).get_table_names()
        if schema.versions.name not in names:
            if names:
                raise StorageError(f"{self.name} belongs to another program; give Hamwise an empty database or folder")
            return None
        query = sql.select(schema.versions.c.version).where(schema.versions.c.name == self.group)
        version: int | None = connection.scalar(query)
        if version is not None and version > schema.SCHEMA_VERSION:
            raise NewerSchema(f"{self.name} was written by a newer Hamwise (schema {version}); upgrade this one")
        return version

    def exists(self) -> bool:
        """Whether there is anything to read. Changes nothing: every released schema can be read as it is."""
        if self.path and not self.path.exists():
            self._is_ready = False
        elif not self._is_ready:
            self._is_ready = self.version() is not None
        return self._is_ready

    def version(self) -> int | None:
        if self.path and not self.path.exists():
            return None
        with self.reading() as connection:
            return self._version(connection)

    def prepare(self, lists: "Database | None" = None) -> None:
        """Create or upgrade the tables. `lists` is where the lists belong, if that is a file apart from this one."""
        if self.version() != schema.SCHEMA_VERSION:
            with self._upgrading(lists):
                pass
        self._is_ready = True

    @contextmanager
    def _upgrading(self, lists: "Database | None" = None) -> Iterator[sql.Connection]:
        """One transaction, in which the tables are up to date."""
        if self.path:
            create_like_folder(self.path, 0o600 if self._is_private else 0o640)
        with self.writing() as connection:
            if not self.path:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(crc32(b"hamwise schema"))))
            version = self._version(connection)
            if version is None:
                schema.versions.create(connection, checkfirst=True)
                schema.GROUPS[self.group].create_all(connection)
            elif version < schema.SCHEMA_VERSION:
                from hamwise.storage.migrations import migrate  # Alembic takes 0.1 s to import

                migrate(connection, self.group, version, new_lists=lists._upgrading if lists else None)
            self.upsert(connection, schema.versions, [(self.group, schema.SCHEMA_VERSION)])
            yield connection

    def pragma(self, statement: str) -> Sequence[Any]:
        """On SQLite only. Gives its answer."""
        if not self.path:
            return ()
        with self.engine.connect() as connection:
            return connection.exec_driver_sql(f"PRAGMA {statement}").one()

    def upsert(self, connection: sql.Connection, table: sql.Table, rows: Sequence[tuple[Any, ...]]) -> None:
        updates = ", ".join(f'"{c.name}" = excluded."{c.name}"' for c in table.columns if not c.primary_key)
        insert_rows(connection, table, rows, updates)


def insert_rows(connection: sql.Connection, table: sql.Table, rows: Sequence[Any], updates: str = "") -> None:
    """Tuples in the order of the table's columns, which go in several times faster than mappings.

    `updates` is what follows SET, for a row whose key is there already.
    """
    marks = ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(table.columns))
    keys = ", ".join(f'"{column.name}"' for column in table.primary_key)
    conflict = f" ON CONFLICT ({keys}) DO UPDATE SET {updates}" if updates else ""
    if rows:
        connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES ({marks}){conflict}", list(rows))


@contextmanager
def _file_lock(path: Path) -> Iterator[Callable[[], bool]]:
    def attempt() -> bool:
        with suppress(BlockingIOError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # unlike flock, not inherited by forked workers
            return True
        return False

    create_like_folder(path, 0o600)
    with path.open("r+b") as file:
        yield attempt
