"""`status`."""

from argparse import Namespace

import msgspec

from hamwise.admin.status import status_of
from hamwise.cli.common import settings_from
from hamwise.errors import HamwiseError
from hamwise.log import plain
from hamwise.storage.store import Store


def status(arguments: Namespace) -> None:
    found = status_of(Store(settings_from(arguments)))
    if arguments.json:
        print(msgspec.json.encode(found).decode())
    elif found.health != "failing":
        lines = [(name, getattr(found, name)) for name in ("spam", "ham", "tokens", "health", "milter", "learner")]
        lines += [("rejection", found.rejection)] * bool(found.rejection)
        lines += [("category", f"{name} ({size})") for name, size in found.categories.items()]
        for name, value in lines + [("problem", problem) for problem in found.problems]:
            print(f"{name + ':':11}{plain(str(value))}")
    if found.health == "failing":
        raise HamwiseError(found.problems[0])
