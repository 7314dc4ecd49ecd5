"""From the milter's backlog into the record."""

import socket
from collections.abc import Callable
from functools import lru_cache
from itertools import islice

from hamwise.log import plain
from hamwise.storage.entry import Entry
from hamwise.storage.store import Store
from hamwise.users import Users, names_of, user_name

ENTRIES_A_COMMIT = 5000
MAX_ADDRESS = 320


def take_entries(store: Store, users: Users, now: float) -> None:
    """What an earlier run took and didn't finish comes first, hence two rounds."""
    for _ in range(2):
        if store.backlog.is_waiting():
            with store.backlog.taking() as entries:
                complete = completer(store, users)
                while store.record.limits.enabled and (some := list(islice(entries, ENTRIES_A_COMMIT))):
                    store.record.add([complete(entry) for entry in some])
                    if store.record.is_too_large():
                        store.record.expire(now)


def completer(store: Store, users: Users) -> Callable[[Entry], Entry]:
    """Gives a function that spells an entry's addresses one way and finds their users, which the milter leaves out."""
    roster, host = store.roster(), socket.gethostname()

    @lru_cache(10_000)
    def resolve(recipient: str) -> tuple[str, list[str], list[str]]:
        address = _spelled(recipient)
        behind = users.behind(address, roster)
        return address, behind, [address, *(name for user in behind for name in names_of(user, roster))]

    def complete(entry: Entry) -> Entry:
        resolved = [resolve(recipient) for recipient in entry.recipients]
        entry.users = {address: behind for address, behind, _ in resolved}
        entry.recipients, entry.names = list(entry.users), sorted({it for *_, names in resolved for it in names})
        entry.envelope_sender, entry.author = _spelled(entry.envelope_sender), _spelled(entry.author)
        entry.sender = plain(entry.sender)[:MAX_ADDRESS] or entry.envelope_sender
        entry.shares = [round(share, 2) for share in entry.shares]
        entry.host, entry.hold = host, "held" if entry.action == "quarantine" else None
        return entry

    return complete


def _spelled(address: str) -> str:
    return address and plain(user_name(address[:MAX_ADDRESS]))[:MAX_ADDRESS]
