"""`lists`."""

import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from itertools import chain

from hamwise.admin.list_files import ListFile
from hamwise.admin.list_values import Value, lacks_proof, typed_networks, typed_value
from hamwise.cli.common import settings_from, user_from, user_names_from
from hamwise.errors import HamwiseError
from hamwise.log import log, plain
from hamwise.policy.lists import Entry
from hamwise.progress import with_progress
from hamwise.settings import read_text
from hamwise.storage.store import Store
from hamwise.training.trainer import Trainer


def _imported(arguments: Namespace) -> Iterator[Value]:
    """Each file is checked whole before anything is stored."""
    texts = {name: sys.stdin.read() if name == "-" else read_text(name) for name in arguments.values}
    form, column = arguments.format or "", arguments.column or ""
    files = [ListFile(name, text, arguments.side, arguments.kind, form, column) for name, text in texts.items()]
    for file in files:
        deque(with_progress(file.values(log), None, "checking"), 0)
    for file in files:
        yield from with_progress(file.values(lambda _: None), None, "storing")


def lists(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    store, side = Store(settings), arguments.side
    user, names = user_from(arguments, store), user_names_from(arguments, store)
    if arguments.verb == "show":
        wanted = {name: value for name, value in (("side", side), ("kind", arguments.kind)) if value}
        queries = [wanted | {"user": name} for name in names] if names else [wanted]
        for entry in chain.from_iterable(store.lists.entries(**query) for query in queries):
            print(
                "\t".join(plain(it) or "-" for it in (entry.side, entry.kind, entry.value, entry.user, entry.clients))
            )
        return
    if not arguments.values:
        raise HamwiseError(f"say what to {arguments.verb}, as in `hamwise lists {arguments.verb} block VALUE`")
    if (arguments.format or arguments.column) and arguments.verb != "import":
        raise HamwiseError("--format and --column describe files; use them with `lists import`")
    if arguments.column and arguments.format not in (None, "csv"):
        raise HamwiseError(f"the format {arguments.format} has no columns; leave out --column")
    if arguments.client and side != "allow":
        raise HamwiseError("--client only proves an allowed sender; to block a network, give it as the value")
    clients = typed_networks(arguments.client or ())
    values = (
        _imported(arguments)
        if arguments.verb == "import"
        else [typed_value(it, arguments.kind) for it in arguments.values]
    )
    kinds = set()

    def entries() -> Iterator[Entry]:
        for kind, value in values:
            kinds.add(kind)
            yield Entry(user, kind, value, side, clients)

    if arguments.verb == "remove":
        doomed = (entry._replace(user=name) for entry in entries() for name in names or [user])
        print(f"{Trainer(store).create().store.lists.remove(doomed)} removed")
        return
    print(f"{Trainer(store).create().store.lists.add(entries())} added")
    if side == "allow" and lacks_proof(settings, kinds, clients):
        log("anyone can forge a From, so this has no effect yet; add it with --client, or turn the checks on")
