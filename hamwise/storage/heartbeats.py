"""Each learner's word on its own health, kept where the milter can read it. It holds no mail and no names."""

import socket

import msgspec
import sqlalchemy as sql

from hamwise.storage.database import Database
from hamwise.storage.schema import learners

HEARTBEAT_SECONDS = 60
SILENT_SECONDS = 10 * HEARTBEAT_SECONDS  # past that, a learner counts as stopped


class Quality(msgspec.Struct):
    """Of the last few days: see training/quality.py. Mistakes that nobody corrected aren't in it."""

    junk: int = 0  # messages seen in Junk
    missed: int = 0
    rescued: int = 0


class Heartbeat(msgspec.Struct):
    time: float
    lag: float = 0  # seconds from noticing the last change to having learned it
    lessons: int = 0  # since it started, like the errors
    errors: int = 0
    mailboxes: int = 0
    failing_mailboxes: int = 0
    has_stopped: bool = False
    is_rescanning: bool = False  # for want of inotify watches
    quality: Quality = msgspec.field(default_factory=Quality)


def send_heartbeat(database: Database, heartbeat: Heartbeat) -> None:
    with database.writing() as connection:
        database.upsert(connection, learners, [(socket.gethostname(), msgspec.json.encode(heartbeat))])


def latest_heartbeat(database: Database) -> Heartbeat | None:
    if not database.exists():
        return None
    with database.reading() as connection:
        packed = connection.scalars(sql.select(learners.c.report)).all()
    heartbeats = (msgspec.json.decode(heartbeat, type=Heartbeat) for heartbeat in packed)
    return max(heartbeats, key=lambda heartbeat: heartbeat.time - heartbeat.has_stopped * SILENT_SECONDS, default=None)
