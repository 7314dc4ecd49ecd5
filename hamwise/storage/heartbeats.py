"""Each learner's word on its own health, kept where the milter can read it. It holds no mail and no names."""

import socket
import time

import msgspec

from hamwise.storage.database import Database
from hamwise.storage.schema import learners

HEARTBEAT_SECONDS = 60
SILENT_SECONDS = 10 * HEARTBEAT_SECONDS  # past that, a learner counts as stopped
RETIRED_SECONDS = 7 * 86400  # of silence while another learner reports, after which it is left out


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

    @property
    def silence(self) -> float:
        return time.time() - self.time


def send_heartbeat(database: Database, heartbeat: Heartbeat) -> None:
    with database.writing() as connection:
        database.upsert(connection, learners, [(socket.gethostname(), msgspec.json.encode(heartbeat))])


def heartbeats(database: Database) -> dict[str, Heartbeat]:
    """By host, beginning with the running learner that reported last."""
    if not database.exists():
        return {}
    with database.reading() as connection:
        found = {host: msgspec.json.decode(it, type=Heartbeat) for host, it in connection.execute(learners.select())}
    hosts = sorted(found, key=lambda host: found[host].has_stopped * SILENT_SECONDS - found[host].time)
    if database.path:
        del hosts[1:]  # a file serves one machine, so the others are its former names
    return {host: found[host] for host in hosts if found[host].time > found[hosts[0]].time - RETIRED_SECONDS}


def latest_heartbeat(database: Database) -> Heartbeat | None:
    return next(iter(heartbeats(database).values()), None)
