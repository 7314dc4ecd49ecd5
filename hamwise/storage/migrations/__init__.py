"""Upgrade a group of tables with Alembic. Each file in versions/ is one step, and its revision is the schema version.

The version itself stays in our own table, where every release looks for it.
"""

from pathlib import Path

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection


def migrate(connection: Connection, group: str, version: int, **surroundings: object) -> None:
    """Run every step after `version`, in the caller's transaction."""
    steps = list(ScriptDirectory(str(Path(__file__).parent)).walk_revisions())
    with Operations.context(MigrationContext.configure(connection)):
        for step in reversed(steps):
            if int(step.revision) > version:
                step.module.upgrade(group, **surroundings)
