"""Erase one user's part of the record."""

import time

import msgspec

from hamwise.learner.intake import take_entries
from hamwise.storage.entry import Entry
from hamwise.storage.record import Search
from hamwise.storage.store import Store
from hamwise.users import Users, names_of


def erase_user(store: Store, names: tuple[str, ...]) -> int:
    """Take a user out of each entry. One goes wholly if it was the user's own mail, or went to nobody else.

    `names` are from users.names_of. Gives how many entries named the user.
    """
    take_entries(store, Users(store.settings.users), time.time())
    if not store.record.database.exists():
        return 0
    roster = store.roster()
    user = names[-1] if roster.get(names[-1]) else names[0]  # a system user has an address in every domain

    def is_theirs(name: str) -> bool:
        return name in names or user in names_of(name, roster)

    def without_user(entry: Entry) -> Entry | None:
        users = {to: [it for it in behind if not is_theirs(it)] for to, behind in entry.users.items() if to != user}
        users = {to: behind for to, behind in users.items() if behind}
        if not users:
            return None
        left = {*users, *(it for behind in users.values() for it in behind)}
        left |= {it.partition("@")[0] for it in left}
        reasons = [it for it in entry.reasons if not any(f" for {name} " in f"{it.text} " for name in names)]
        kept = [name for name in entry.names if name in left and name != user]
        return msgspec.structs.replace(entry, recipients=list(users), users=users, names=kept, reasons=reasons)

    count = store.record.rewrite(Search(names=[user]), without_user)
    count += store.record.rewrite(Search(authors=[*names, f"{user}@"]), lambda it: None if is_theirs(it.author) else it)
    store.feedback.erase(names)
    store.record.scrub()
    return count
