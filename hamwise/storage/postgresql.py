"""Connect to PostgreSQL: directly, through a pooler such as PgBouncer, or to whichever of several hosts is primary."""

import re

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError

from hamwise.errors import HamwiseError

# libpq's form for several hosts, which SQLAlchemy doesn't parse.
_HOST_LIST = re.compile(r"\w+://(?:[^?]*@)?([^/@?]*,[^/@?]*)(?:/[^@?]*)?(?:\?.*)?")
_HOST = re.compile(r"\[?(.+?)]?(?::(\d+))?")


def _parse(url: str) -> sql.URL | None:
    try:
        if not (found := _HOST_LIST.fullmatch(url)):
            return sql.make_url(url)
        address = sql.make_url(url[: found.start(1)] + url[found.end(1) :])
    except (ArgumentError, ValueError):
        return None
    hosts = [host for text in found[1].split(",") if (host := _HOST.fullmatch(text.strip()))]
    lists = {"host": ",".join(host[1] for host in hosts), "port": ",".join(host[2] or "5432" for host in hosts)}
    return address.set(query={"target_session_attrs": "read-write", **address.query, **lists})


def engine(url: str, timeout: float) -> sql.Engine:
    address = _parse(url)
    if address is None or address.get_backend_name() not in ("postgres", "postgresql"):
        raise HamwiseError("`database` must be a URL such as postgresql://user@host/name; leave it out for SQLite")
    try:
        return sql.create_engine(
            address.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            connect_args={
                "connect_timeout": int(min(10, max(2, timeout))),
                "tcp_user_timeout": int(1000 * max(2, timeout)),
                "keepalives_idle": 10,
                "client_encoding": "utf8",
                "prepare_threshold": None,  # behind a pooler, the next transaction may run in another session
            },
        )
    except ImportError:
        raise HamwiseError("PostgreSQL needs psycopg; install Hamwise with the [postgresql] extra") from None


def name_of(url: sql.URL) -> str:
    """For messages, so without the password, which may also be among the options."""
    shown = url.set(host=url.host or ",".join(url.normalized_query.get("host", ())), query={})
    return shown.render_as_string(hide_password=True)


def begin(connection: sql.Connection, is_snapshot: bool = False) -> None:
    """A lock or a replay keeps its transaction open while we compute, so the server's time limits are lifted for it."""
    statements = ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"] if is_snapshot else []
    statements.append("SET LOCAL idle_in_transaction_session_timeout = 0")
    if (connection.dialect.server_version_info or ()) >= (17,):
        statements.append("SET LOCAL transaction_timeout = 0")
    connection.exec_driver_sql("; ".join(statements))
