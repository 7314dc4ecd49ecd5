"""Each learner's word on its own health, kept where the milter can read it. It holds no mail and no names."""

import socket

import msgspec
import sqlalchemy as sql

from hamwise.storage.database import Database
from hamwise.storage.schema import learners

REPORT_SECONDS = 60
SILENT_SECONDS = 10 * REPORT_SECONDS  # past that, a learner counts as stopped


class LearnerReport(msgspec.Struct):
    time: float
    lag: float = 0  # seconds from noticing the last change to having learned it
    lessons: int = 0  # since it started, like the errors
    errors: int = 0
    mailboxes: int = 0
    failing_mailboxes: int = 0
    has_stopped: bool = False
    is_rescanning: bool = False  # for want of inotify watches


def send_report(database: Database, report: LearnerReport) -> None:
    with database.writing() as connection:
        database.upsert(connection, learners, [(socket.gethostname(), msgspec.json.encode(report))])


def latest_report(database: Database) -> LearnerReport | None:
    if not database.exists():
        return None
    with database.reading() as connection:
        packed = connection.scalars(sql.select(learners.c.report)).all()
    reports = (msgspec.json.decode(report, type=LearnerReport) for report in packed)
    return max(reports, key=lambda report: report.time - report.has_stopped * SILENT_SECONDS, default=None)
