"""Compare a folder with its snapshot, and make the next one."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from hamwise.learner import snapshot
from hamwise.learner.snapshot import MOVE_SECONDS, Departure, Older, Record, Snapshot, fingerprint_of, key_of_item
from hamwise.mailboxes.mailbox import (
    ANSWERED,
    CLIENT_JUNK,
    CLIENT_NOT_JUNK,
    DELETED,
    GRACE_ELAPSED,
    JUNK,
    NOT_JUNK,
    SEEN,
    Folder,
    Item,
    Mailbox,
    Stat,
)

FILED_SECONDS = 30 * 86_400  # for which mail that we filed waits for room in the sample
_TEACHING_FLAGS = ANSWERED | JUNK | NOT_JUNK | CLIENT_JUNK


class Change(NamedTuple):
    item: Item
    arrived: bool
    gained: int  # the flags that are new; on arrival, all of them


def _flags_of(item: Item) -> int:
    """Marked both ways is marked neither way (RFC 9051 2.3.2)."""
    flags = item.flags
    for both in JUNK | NOT_JUNK, CLIENT_JUNK | CLIENT_NOT_JUNK:
        if flags & both == both:
            flags &= ~both
    return flags


def _gained(flags: int, before: int) -> int:
    """A client's filter judges each mail once, so it was a person who reversed its keyword."""
    gained = flags & ~before
    if gained & CLIENT_JUNK and before & CLIENT_NOT_JUNK:
        gained |= JUNK
    if gained & CLIENT_NOT_JUNK and before & CLIENT_JUNK:
        gained |= NOT_JUNK
    return gained & ~CLIENT_JUNK if before & JUNK else gained  # release 0.1.0 stored either keyword as JUNK


class FolderChanges:
    """Making one lists the folder, and raises Vanished."""

    def __init__(self, mailbox: Mailbox, folder: Folder, stored: Snapshot | None, now: float) -> None:
        self.folder, self.stored, self._mailbox, self._now = folder, stored, mailbox, now
        purpose = f" {folder.role} {folder.category}"
        self.has_new_role = stored is not None and not stored.epoch.endswith(purpose)
        # UIDNEXT goes back only if the folder was rolled back, and then its UIDs will be given out again.
        self.first_look = not stored or stored.epoch != folder.epoch + purpose or folder.next_rank < stored.next_rank
        self.is_replaced = stored is not None and (self.first_look or stored.instance not in ("", folder.instance))
        items = mailbox.items(folder)
        self._keys = {item: key_of_item(item) for item in items if not item.flags & DELETED}
        newest = heapq.nlargest(snapshot.MAX_LISTED + 1, (item.rank for item in self._keys))
        older = Older.below(newest[-2] if len(newest) > snapshot.MAX_LISTED else 0, self._keys, now)
        self.next = Snapshot(folder.epoch + purpose, older)
        self.next.instance, self.next.changed, self.next.next_rank = folder.instance, folder.changed, folder.next_rank
        self.next.deleted = {key_of_item(item) for item in items if item.flags & DELETED and item.rank >= older.floor}
        self._last = Snapshot("", older) if stored is None or self.first_look else stored
        self.before = self._last.records()
        self.records: dict[int, Record] = {}
        self.changes: dict[Item, Change] = {}
        self.stats: dict[Item, Stat] = {}
        self.unsettled: list[Item] = []  # these stay as they were, so that they count as changed next time too
        self._unlisted: set[int] = set()  # in `records` only for this sync
        self._in_grace: list[Item] = []
        self._compare(self._compare_older())
        self._add_fingerprints()
        self._add_departures()

    def _stat(self, items: list[Item]) -> None:
        if missing := [item for item in items if item not in self.stats]:
            self.stats |= self._mailbox.stats(self.folder, missing)

    def _compare_older(self) -> set[Item]:
        """Unlisted mail that may have come into the folder. Over IMAP none does, as a move gives a new UID."""
        last = self._last.older
        now, touched = Older.below(last.floor, self._keys, self._now), set()
        if now.total != last.total and self.folder.changed:
            since = self._last.changed or int(last.time * 10**9)
            self._stat([item for item in self._keys if item.rank < last.floor])
            touched = {item for item, stat in self.stats.items() if stat.changed >= since}
        self._older_gone = max(0, last.count - now.count)
        return touched

    def _compare(self, touched: set[Item]) -> None:
        last, floor = self._last, self.next.older.floor
        is_kept = self.folder.role == "kept"
        against_role = JUNK if is_kept else NOT_JUNK  # so rare that it is listed however old
        self.next.copies = {key: time for key, time in last.copies.items() if abs(self._now - time) <= MOVE_SECONDS}
        for item, key in self._keys.items():
            is_listed = item.rank >= floor or item.flags & against_role or key in self.next.copies
            is_recent = item.rank >= last.older.floor or item in touched
            if not (is_listed or is_recent):
                continue
            flags, before = _flags_of(item), self.before.get(key)
            arrived = before is None and is_recent
            # Mail too old to have been listed has had its chance to teach.
            before = before or Record(key, 0 if arrived else GRACE_ELAPSED | flags & ~against_role)
            self.records[key] = Record(key, flags | before.flags & GRACE_ELAPSED, before.fingerprint, before.mail)
            if not is_listed:
                self._unlisted.add(key)
            if (gained := _gained(flags, before.flags)) & _TEACHING_FLAGS or arrived:
                self.changes[item] = Change(item, arrived, gained)
            if is_kept and flags & SEEN and not before.flags & GRACE_ELAPSED:
                self._in_grace.append(item)
                if key in last.opened or not (arrived or before.flags & SEEN):
                    self.next.opened[key] = last.opened.get(key, self._now)
        self.next.filed = {key: it for key, it in last.filed.items() if key in self.records}
        self.next.is_view = last.is_view or len(self.next.copies) < len(last.copies)

    def _add_fingerprints(self) -> None:
        records = self.records
        lacking = {
            item: key
            for item, key in self._keys.items()
            if key in records and (self.is_replaced or not records[key].fingerprint)
        }
        self._stat([*lacking, *(item for item in self.changes if item not in lacking)])
        for item, key in lacking.items():
            if item in self.stats:
                records[key] = records[key]._replace(fingerprint=fingerprint_of(self.stats[item]))
        self.next.born_by = max([self.folder.changed, *(stat.born for stat in self.stats.values())])

    def _add_departures(self) -> None:
        """Mail that is missing from a replaced folder was not moved out of it."""
        if not self.is_replaced:
            gone = [self.before[key] for key in self.before.keys() - set(self._keys.values())]
            gone += [Record(0, 0)] * min(self._older_gone, snapshot.MAX_LISTED)
            new = [Departure(record, self._now, self._last.born_by) for record in gone]
            self.next.departures = (self._last.recent_departures(self._now) + new)[-snapshot.MAX_LISTED :]

    def record_of(self, item: Item) -> Record:
        return self.records[self._keys[item]]

    def identify(self, item: Item, mail: int) -> None:
        self.records[self._keys[item]] = self.record_of(item)._replace(mail=mail)

    def _add(self, item: Item, arrived: bool = False, gained: int = 0) -> None:
        change = self.changes.get(item, Change(item, False, 0))
        self.changes[item] = Change(item, change.arrived or arrived, change.gained | gained)

    def add_kept(self, before: float, is_due: bool) -> None:
        """Add to the changes the mail that was read before that moment.

        Where we didn't see it being read, its delivery counts. Unless it is due, only changed mail is looked at.
        """
        items = [item for item in self._in_grace if is_due or item in self.changes]
        self._stat(items)
        for item in items:
            record = self.record_of(item)
            if item in self.stats and max(self.stats[item].received, self.next.opened.get(record.key, 0)) <= before:
                self._add(item, gained=GRACE_ELAPSED)
                self.next.opened.pop(record.key, None)
                self.records[record.key] = record._replace(flags=record.flags | GRACE_ELAPSED)

    def add_filed(self, before: float, is_due: bool, room: Callable[[], int]) -> None:
        """Add to the changes the mail that was delivered into Junk before that moment, lowest scores first."""
        for item, change in self.changes.items():
            if change.arrived and item in self.stats and self.stats[item].received <= before:
                self._add(item, gained=GRACE_ELAPSED)
        filed = self.next.filed = {key: it for key, it in self.next.filed.items() if it[0] > before - FILED_SECONDS}
        waiting = [(item, key) for item, key in self._keys.items() if is_due and key in filed]
        elapsed = sorted((filed[key][1], key, item) for item, key in waiting if filed[key][0] <= before)
        chosen = elapsed[: max(0, room())] if elapsed else []
        for _, key, item in chosen:
            self._add(item, gained=GRACE_ELAPSED)
            del filed[key]
        self._stat([item for _, _, item in chosen])

    def add_moved_copies(self, has_left: Callable[[Folder, Record], bool]) -> None:
        """A copy has become a move once its original is gone."""
        for item, key in self._keys.items() if self.next.copies else ():
            if key in self.next.copies and has_left(self.folder, self.records[key]):
                self._add(item, arrived=True)
                del self.next.copies[key]

    def note_copy(self, item: Item) -> None:
        self.next.copies[self._keys[item]] = self._now
        self._unlisted.discard(self._keys[item])

    def note_filed(self, item: Item, score: float) -> None:
        if item in self.stats:
            self.next.filed[self._keys[item]] = self.stats[item].received, score

    def has_mail_in_grace(self) -> bool:
        return bool(self.next.filed) or any(not self.record_of(it).flags & GRACE_ELAPSED for it in self._in_grace)

    def may_be_view(self) -> bool:
        return not self.folder.is_inbox() and (self.next.is_view or bool(self.next.copies))

    def is_back(self, item: Item) -> bool:
        """Whether its UID had been expunged, which only a restore can undo."""
        return item.rank < self._last.next_rank and self._keys[item] not in self._last.deleted

    def was_below_floor(self, item: Item) -> bool:
        """If so, what looks like its arrival may be only a change of flags."""
        return item.rank < self._last.older.floor

    def passed_through(self) -> float | None:
        """How many messages came and went between the two looks. None if other changes hide that."""
        last, folder = self._last, self.folder
        if self.is_replaced or (self.stored and not (last.next_rank or last.changed)):
            return 0
        if folder.next_rank:
            given_out = range(last.next_rank or 1, folder.next_rank)
            return len(given_out) - sum(item.rank in given_out for item in self._keys)
        if folder.changed == last.changed:
            return 0
        return float("inf") if self.stored and self.records == self.before else None

    def pack(self) -> bytes:
        records = {key: record for key, record in self.records.items() if key not in self._unlisted}
        for key in map(key_of_item, self.unsettled):
            records.pop(key, None)
            if key in self._last.filed:
                self.next.filed[key] = self._last.filed[key]
            if key in self.before:
                records[key] = self.before[key]
        if self.unsettled:
            self.next.next_rank = self._last.next_rank
        if any(item.rank < self.next.older.floor for item in self.unsettled):
            self.next.older = msgspec.structs.replace(self._last.older, count=0, total=0)
            self.next.changed = self._last.changed
        return self.next.pack(records.values())
