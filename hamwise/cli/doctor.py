"""`doctor`."""

from argparse import Namespace

from hamwise.admin.doctor.checks import Doctor
from hamwise.cli.common import settings_from
from hamwise.log import plain
from hamwise.storage.store import Store


def indented(lead: str, text: str) -> str:
    """Any further lines are commands to paste."""
    return lead + f"\n{' ' * len(lead)}  ".join(map(plain, text.replace("\t", " ").split("\n")))


def doctor(arguments: Namespace) -> int:
    store = Store(settings_from(arguments), timeout=5)
    levels = set()
    for level, check, text in Doctor(store, arguments.mta_user, arguments.milter_user).findings(arguments.mailbox):
        print(indented(f"{level:5}{check + ':':11}", text), flush=True)
        levels.add(level)
    return int("FAIL" in levels)
