"""On SQLite the lists leave the model's file, which an admin deletes if it is damaged. Correspondents are new."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import sqlalchemy as sql
from alembic import op

revision = "2"
down_revision = None

ROWS_AT_ONCE = 50_000


def upgrade(group: str, new_lists: Callable[[], AbstractContextManager[sql.Connection]] | None) -> None:
    """`new_lists` opens a transaction on the lists' own file. Without it the tables stay where they are."""
    if group == "ledger":
        op.create_table(
            "correspondents",
            sql.Column("key", sql.BigInteger, primary_key=True, autoincrement=False),
            sql.Column("address", sql.BigInteger, primary_key=True, autoincrement=False),
            sql.Column("domain", sql.BigInteger, nullable=False),
            sql.Column("user", sql.Text, nullable=False),
            sql.Column("is_thread", sql.Boolean, nullable=False),
            sql.Column("time", sql.BigInteger, nullable=False),
            sql.Column("number", sql.BigInteger, nullable=False, index=True),
        )
    if group != "model" or new_lists is None:
        return
    source = op.get_bind()
    tables = [sql.Table(name, sql.MetaData(), autoload_with=source) for name in ("list_entries", "list_index")]
    with new_lists() as target:
        for table in tables:
            target.execute(table.delete())  # an interrupted upgrade may have copied them already
            insert = f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(table.columns))})"
            for rows in source.execute(table.select().execution_options(yield_per=ROWS_AT_ONCE)).partitions():
                target.exec_driver_sql(insert, [tuple(row) for row in rows])
    for table in tables:
        op.drop_table(table.name)
