"""Where else in a mailbox a message is or has just been. That tells a move from a copy, a restore or a migration."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hamwise.learner.changes import FolderChanges
from hamwise.learner.snapshot import Record, Snapshot
from hamwise.mailboxes.mailbox import Folder


class Copy(NamedTuple):
    folder: Folder
    record: Record
    born_by: int  # its file was created no later
    is_there: bool = False
    was_there: bool = False  # at our last look
    has_left: bool = False  # recently, and not because its folder was replaced


class Whereabouts:
    """Of the mail that has changed, or that waits as a copy."""

    def __init__(
        self, changed: Sequence[FolderChanges], unchanged: Iterable[tuple[Folder, Snapshot]], now: float
    ) -> None:
        sought = [changes.record_of(item) for changes in changed for item in changes.changes]
        sought += [it.records[key] for it in changed for key in it.next.copies if key in it.records]
        mails, fingerprints = {it.mail for it in sought} - {0}, {it.fingerprint for it in sought}

        def alike(records: dict[int, Record]) -> list[Record]:
            return [it for it in records.values() if it.fingerprint in fingerprints or it.mail in mails]

        self._by_mail: defaultdict[int, list[Copy]] = defaultdict(list)
        self._by_fingerprint: defaultdict[int, list[Copy]] = defaultdict(list)
        for changes in changed:
            folder, stored = changes.folder, changes.stored
            born_by = stored.born_by if stored else 0
            for record in alike(changes.records):
                self._add(Copy(folder, record, born_by, is_there=True, was_there=record.key in changes.before))
            for record, time, born in changes.next.departures:
                self._add(Copy(folder, record, born, was_there=time == now, has_left=True))
            if stored and changes.is_replaced and not changes.has_new_role:
                for record in alike(stored.records()):
                    self._add(Copy(folder, record, born_by, was_there=True))
        for folder, snapshot in unchanged:
            for record in alike(snapshot.records()):
                self._add(Copy(folder, record, snapshot.born_by, is_there=True, was_there=True))
            for record, _, born in snapshot.recent_departures(now):
                self._add(Copy(folder, record, born, has_left=True))

    def _add(self, copy: Copy) -> None:
        self._by_fingerprint[copy.record.fingerprint].append(copy)
        if copy.record.mail:
            self._by_mail[copy.record.mail].append(copy)

    def copies_of(self, folder: Folder, record: Record) -> list[Copy]:
        """All but itself. The fingerprint decides only where one of the two hasn't been read."""
        alike = self._by_fingerprint.get(record.fingerprint, []) if record.fingerprint else []
        found = self._by_mail.get(record.mail, []) + [it for it in alike if not (it.record.mail and record.mail)]
        return [it for it in found if not (it.is_there and it.record.key == record.key and it.folder == folder)]

    def has_just_left(self, folder: Folder, record: Record) -> bool:
        """Whether a copy has gone from the other side since our last look."""
        return any(
            it.has_left and it.was_there for it in self.copies_of(folder, record) if it.folder.role != folder.role
        )

    def unnamed_departures(self) -> list[Copy]:
        """Of mail that was too old to be listed, or that release 0.1.0 listed."""
        return [copy for copy in self._by_fingerprint.get(0, []) if copy.has_left]
