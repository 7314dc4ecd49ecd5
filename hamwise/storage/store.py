"""A site's storage: its folder and its databases."""

from hamwise.message.context import ParseContext
from hamwise.settings import Settings
from hamwise.storage.bookkeeping import Bookkeeping
from hamwise.storage.database import TIMEOUT, Database, StorageError, create_like_folder
from hamwise.storage.ledger import Ledger
from hamwise.storage.lists import StoredLists
from hamwise.storage.models import Models


class Store:
    """Making one touches nothing."""

    def __init__(self, settings: Settings, timeout: float = TIMEOUT) -> None:
        self.settings = settings
        self.folder = settings.state_folder()
        self.spool = self.folder / "spool"  # the milter's, for reported mail
        self.cache = self.folder / "cache"  # the milter's, for its copy of a model that a server holds
        private = Database("ledger", settings.database or self.folder / "ledger.db", timeout)
        public = Database("model", settings.database or self.folder / "model.db", timeout)
        self.ledger, self.bookkeeping = Ledger(private), Bookkeeping(private)
        self.models, self.lists = Models(public), StoredLists(public)

    def create(self) -> bool:
        """Make or upgrade whatever is missing or old. Gives whether the ledger or the model was missing."""
        private, public = self.ledger.database, self.models.database
        versions = private.version(), public.version()  # either may refuse, before the other is touched
        self.folder.mkdir(0o750, parents=True, exist_ok=True)
        create_like_folder(self.spool, 0o2730, is_folder=True)
        create_like_folder(self.cache, 0o2770, is_folder=True)
        private.prepare(0o600)
        public.prepare(0o640)
        if is_new := None in versions or not self.ledger.head().secret:
            with private.lock("ledger"):
                private.pragma("journal_mode = WAL")
                self.ledger.begin()
        return is_new

    def check_ledger_is_there(self) -> None:
        """A new, empty ledger would wipe the model, which may be all that is left."""
        if self.ledger.database.version() is None and self.models.summary().position:
            remedy = "run `hamwise restore` or, to start afresh, remove the model too"
            raise StorageError(f"{self.ledger.database.name} is gone; {remedy}")

    def close(self) -> None:
        self.ledger.database.engine.dispose()
        self.models.database.engine.dispose()

    def parse_context(self) -> ParseContext:
        return self.settings.parse_context(self.ledger.head().secret)
