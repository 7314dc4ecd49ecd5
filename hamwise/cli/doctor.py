"""`doctor`."""

from argparse import Namespace

from hamwise.admin.doctor import Doctor
from hamwise.cli.common import settings_from
from hamwise.log import plain
from hamwise.storage.store import Store


def doctor(arguments: Namespace) -> int:
    store = Store(settings_from(arguments), timeout=5)
    levels = set()
    for level, check, text in Doctor(store, arguments.mta_user, arguments.milter_user).findings():
        print(f"{level:5}{check + ':':11}{plain(text)}", flush=True)
        levels.add(level)
    return int("FAIL" in levels)
