"""`rebuild`, `backup`, `restore` and `deploy`."""

from argparse import Namespace
from pathlib import Path

from hamwise.cli.common import settings_from
from hamwise.errors import HamwiseError
from hamwise.storage import backup as backups
from hamwise.storage.store import Store
from hamwise.training.trainer import Trainer


def _holdings(store: Store) -> str:
    counts = store.ledger.counts()
    return f"{counts.get('spam', 0)} spam and {counts.get('ham', 0)} ham"


def rebuild(arguments: Namespace) -> None:
    store = Store(settings_from(arguments))
    Trainer(store).create().rebuild()
    print(f"rebuilt the model from {_holdings(store)}")


def backup(arguments: Namespace) -> None:
    store = Store(settings_from(arguments))
    backups.back_up(store, arguments.file)
    print(f"backed up {_holdings(store)} to {arguments.file}")


def restore(arguments: Namespace) -> None:
    store = Store(settings_from(arguments))
    backups.restore(store, arguments.file, arguments.replace)
    Trainer(store).rebuild()
    print(f"restored {_holdings(store)}")


def deploy(arguments: Namespace) -> None:
    package = Path(__file__).resolve().parent.parent
    folder = package / "deploy" if (package / "deploy").is_dir() else package.parent / "deploy"  # wheel, or checkout
    files = {path.name: path for path in sorted(folder.iterdir()) if path.is_file()}
    if arguments.name is None:
        print(*files.values(), sep="\n")
    elif arguments.name in files:
        print(files[arguments.name].read_text(), end="")
    else:
        raise HamwiseError(f"no file {arguments.name} is shipped; choose from {', '.join(files)}")
