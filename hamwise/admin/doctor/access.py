"""What each service's account can reach, found by trying as that account."""

import os
import pwd
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hamwise.admin.doctor import Note
from hamwise.errors import HamwiseError
from hamwise.milter.address import Address
from hamwise.milter.client import Connection
from hamwise.storage.store import Store


def _account(name: str | None, default: str) -> pwd.struct_passwd | None:
    """None also if we aren't root, who alone can act as another."""
    with suppress(KeyError):
        account = pwd.getpwnam(name or default)
        return account if os.geteuid() == 0 else None
    if name:
        raise HamwiseError(f"there is no account {name}; check the name")
    return None


def _can(account: pwd.struct_passwd, attempt: Callable[[], object]) -> bool:
    if not (pid := os.fork()):
        status = 1
        try:
            os.initgroups(account.pw_name, account.pw_gid)
            os.setgid(account.pw_gid)
            os.setuid(account.pw_uid)
            status = int(attempt() is False)
        finally:
            os._exit(status)
    return os.waitpid(pid, 0)[1] == 0


def _may(account: pwd.struct_passwd, path: Path, mode: int) -> bool:
    return _can(account, lambda: os.access(path, mode))


def _existing(*paths: Path | None) -> list[Path]:
    return [path for path in paths if path and path.exists()]


def check_files(store: Store, milter_user: str | None) -> str:
    if os.geteuid() != 0:
        raise Note("run as root to check the services' accounts")
    owner = store.folder.stat().st_uid
    private = _existing(store.ledger.database.path, store.record.database.path)
    shared = _existing(store.models.database.path or store.cache, store.lists.database.path or store.cache)
    learner = next((it for it in pwd.getpwall() if it.pw_uid == owner), None)
    for path in store.folder, store.spool, *private, *shared:
        if learner and not _may(learner, path, os.R_OK | os.W_OK):
            raise HamwiseError(f"{learner.pw_name}, the learner, can't write {path}; chown it to {learner.pw_name}")
    milter = _account(milter_user, "hamwise" if owner else "")
    if milter is None or milter.pw_uid == owner:
        raise Note("the milter has no account of its own, so it can read excerpts; see docs/installing.md")
    for path in *_existing(store.spool), *shared:
        if not _may(milter, path, os.W_OK | os.X_OK if path == store.spool else os.R_OK):
            fix = "run `systemd-tmpfiles --create` with the shipped hamwise.tmpfiles"
            raise HamwiseError(f"{milter.pw_name}, the milter, can't use {path}; {fix}")
    for path in private:
        if _may(milter, path, os.R_OK):
            raise HamwiseError(f"{milter.pw_name}, the milter, can read users' mail in {path}; chmod it to 600")
    return "the learner can write, and the milter can read the model" + " but not the ledger" * bool(private)


def check_socket(address: Address, mta_user: str | None, default: str) -> None:
    mta = _account(mta_user, default)
    if mta and not _can(mta, lambda: Connection(address)):
        fix = f"put it in a setgid folder of {mta.pw_name}'s group" if isinstance(address.target, str) else ""
        raise HamwiseError(f"{mta.pw_name} can't reach {address}; start the milter, and {fix or 'check any firewall'}")
