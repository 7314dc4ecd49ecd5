"""Check the settings as each service does when it takes them up, without starting or changing anything."""

from hamwise.learner.learner import Learner
from hamwise.mailboxes.imap import password_of, users_of
from hamwise.milter.address import Address
from hamwise.milter.filtering import Filter
from hamwise.settings import Settings
from hamwise.storage.store import Store


def check_settings(settings: Settings, only: str | None = None) -> None:
    """Raises HamwiseError or OSError. `only` names one service, whose account may not read the other's files."""
    store = Store(settings)
    if only != "learner":
        Address.parse(settings.milter.listen)
        Filter(settings, store.spool)
    if only == "learner":
        Learner(store, is_dry_run=True)
    elif only is None:  # this host may run no learner, and a password in the environment is set for the learner alone
        for account in settings.learner.imap:
            users_of(account)
            if account.password_file:
                password_of(account)
