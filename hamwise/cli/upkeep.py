"""`check`, `rebuild`, `backup`, `restore` and `deploy`."""

from argparse import Namespace

from hamwise.admin.servers import programs
from hamwise.admin.shipped import shipped_files
from hamwise.cli.common import settings_from
from hamwise.errors import HamwiseError
from hamwise.settings.sections import SYSTEM_STATE
from hamwise.storage import backup as backups
from hamwise.storage.store import Store
from hamwise.training.trainer import Trainer


def _holdings(store: Store) -> str:
    counts = store.ledger.counts()
    return f"{counts.get('spam', 0)} spam and {counts.get('ham', 0)} ham"


def check(arguments: Namespace) -> None:
    from hamwise.admin.settings_check import check_settings  # it loads both services

    check_settings(settings_from(arguments), arguments.only)
    print("the settings are valid")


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
    is_new = not store.spool.exists()
    backups.restore(store, arguments.file, arguments.replace)
    Trainer(store).rebuild()
    print(f"restored {_holdings(store)}")
    if is_new and store.folder == SYSTEM_STATE and programs.has_systemd():
        # Any that still run hold on to the folder that was lost.
        programs.run("systemctl", "try-restart", "hamwise-*.service")


def deploy(arguments: Namespace) -> None:
    files = shipped_files()
    if arguments.name is None:
        print(*files.values(), sep="\n")
    elif arguments.name in files:
        print(files[arguments.name].read_text(), end="")
    else:
        raise HamwiseError(f"no file {arguments.name} is shipped; choose from {', '.join(files)}")
