"""What the learner remembers besides lessons: where it saw mail, what folders held, and what it passed over."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sql
from xxhash import xxh3_64_intdigest

from hamwise.storage.database import Database, chunks
from hamwise.storage.ledger import Selection
from hamwise.storage.schema import folders, locations, skips

DAY = 86_400
LOCATION_DAYS = 60  # for mail that taught nothing
FOLDER_DAYS = 180  # for a mailbox that has not been seen
MAX_TAUGHT_LOCATIONS = 200_000
MAX_SKIPS = 20_000
FORGOTTEN = "forgotten"  # in place of a delivery, marks mail that only a user's move may teach again


class Location(NamedTuple):
    in_junk: bool
    taught: str  # a label, or nothing


class FolderMark(NamedTuple):
    version: str  # the source's sign of change
    due: float  # when to look again for mail whose grace period is running; 0 for never
    time: int  # of its snapshot


class Skip(NamedTuple):
    time: int
    identity: bytes
    user: str
    sender: str
    subject: str
    reason: str
    arrival_score: float | None


@dataclass
class Notes:
    """Written all at once. A folder goes by its mailbox's key and its own."""

    seen: dict[int, Location] = field(default_factory=dict)
    skipped: list[Skip] = field(default_factory=list)
    listed: list[tuple[int, int, FolderMark, bytes]] = field(default_factory=list)
    gone: list[tuple[int, int]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.seen or self.skipped or self.listed or self.gone)

    def add(self, other: "Notes") -> None:
        self.seen |= other.seen
        self.skipped += other.skipped
        self.listed += other.listed
        self.gone += other.gone


def key_of(*names: str) -> int:
    return xxh3_64_intdigest("\0".join(names).encode(errors="surrogateescape")) >> 1


class Bookkeeping:
    def __init__(self, database: Database) -> None:
        self.database = database

    def marks(self, mailbox: int) -> dict[int, FolderMark]:
        columns = folders.c.folder, folders.c.version, folders.c.due, folders.c.time
        with self.database.reading() as connection:
            rows = connection.execute(sql.select(*columns).filter_by(mailbox=mailbox))
            return {folder: FolderMark(*mark) for folder, *mark in rows}

    def snapshot(self, mailbox: int, folder: int) -> bytes | None:
        with self.database.reading() as connection:
            query = sql.select(folders.c.listing).filter_by(mailbox=mailbox, folder=folder)
            packed: bytes | None = connection.scalar(query)
        return packed

    def locations(self, keys: Sequence[int]) -> dict[int, Location]:
        with self.database.reading() as connection:
            found = (connection.execute(locations.select().where(locations.c.key.in_(some))) for some in chunks(keys))
            return {row.key: Location(row.in_junk, row.taught) for rows in found for row in rows}

    def junk_since(self, since: int, users: Iterable[str]) -> int:
        """Messages seen in Junk. Each user also has a location that stands for where our tagged mail is delivered."""
        query = sql.select(sql.func.count()).where(locations.c.in_junk, locations.c.time >= since)
        theirs = (query.where(locations.c.key.in_(some)) for some in chunks([key_of(user) for user in users]))
        with self.database.reading() as connection:
            total, *others = (connection.execute(it).scalar_one() for it in (query, *theirs))
        return total - sum(others)

    def note(self, notes: Notes, now: float) -> None:
        with self.database.writing() as connection:
            self.database.upsert(connection, locations, [(key, *it, int(now)) for key, it in notes.seen.items()])
            listed = [(mailbox, folder, *mark, data) for mailbox, folder, mark, data in notes.listed]
            self.database.upsert(connection, folders, listed)
            if notes.skipped:
                connection.execute(skips.insert(), [skip._asdict() for skip in notes.skipped])
            for mailbox, folder in notes.gone:
                connection.execute(folders.delete().filter_by(mailbox=mailbox, folder=folder))

    def skips(self, selection: Selection, newest: int | None = None) -> list[Skip]:
        query = sql.select(*(skips.c[name] for name in Skip._fields)).order_by(skips.c.id.desc()).limit(newest)
        with self.database.reading() as connection:
            found = (connection.execute(query.where(condition)) for condition in selection.conditions(skips))
            return [Skip(*row) for rows in found for row in rows][::-1]

    def erase_skips(self, selection: Selection) -> None:
        with self.database.writing() as connection:
            for condition in selection.conditions(skips):
                connection.execute(skips.delete().where(condition))

    def expire(self, now: float, keep_days: int, present: Iterable[int]) -> None:
        """`present` are the mailboxes that still exist."""
        is_taught = locations.c.taught != ""
        with self.database.writing() as connection:
            newest = sql.select(locations.c.time).where(is_taught).order_by(locations.c.time.desc())
            oldest = max(connection.scalar(newest.offset(MAX_TAUGHT_LOCATIONS).limit(1)) or 0, now - keep_days * DAY)
            limit = sql.case((is_taught, int(oldest)), else_=int(now - LOCATION_DAYS * DAY))
            connection.execute(locations.delete().where(locations.c.time < limit))
            last_skip = connection.scalar(sql.select(sql.func.max(skips.c.id))) or 0
            is_old = skips.c.time < int(now - min(keep_days, LOCATION_DAYS) * DAY)
            connection.execute(skips.delete().where((skips.c.id <= last_skip - MAX_SKIPS) | is_old))
            idle = sql.select(folders.c.mailbox).group_by(folders.c.mailbox)
            idle = idle.having(sql.func.max(folders.c.time) < int(now - FOLDER_DAYS * DAY))
            for some in chunks(list(set(connection.scalars(idle)) - set(present))):
                connection.execute(folders.delete().where(folders.c.mailbox.in_(some)))
