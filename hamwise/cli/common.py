"""What several commands share."""

from argparse import Namespace

from hamwise.log import log
from hamwise.settings import Settings, load_settings
from hamwise.storage.store import Store
from hamwise.users import GLOBAL, Users, names_of


def settings_from(arguments: Namespace) -> Settings:
    settings = load_settings(arguments.config)
    settings.state = arguments.state or settings.state
    settings.milter.listen = arguments.listen or settings.milter.listen
    settings.milter.workers = arguments.workers or settings.milter.workers
    settings.learner.maildirs = arguments.maildir or settings.learner.maildirs
    return settings


def user_from(arguments: Namespace, store: Store) -> str:
    return Users(store.settings.users).named(arguments.user, store.roster()) if arguments.user else GLOBAL


def user_names_from(arguments: Namespace, store: Store) -> tuple[str, ...] | None:
    """For selecting what is stored."""
    if not arguments.user:
        return None
    roster = store.roster()
    return names_of(Users(store.settings.users).named(arguments.user, roster), roster)


class Skips:
    """Names each file that is no mail, and counts them."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, source: str, cause: str) -> None:
        self.count += 1
        log(f"skipped {source}: {cause}")
