"""A site's storage: its folder and its databases."""

from contextlib import suppress

from hamwise.message.context import ParseContext
from hamwise.settings import Settings
from hamwise.storage.bookkeeping import Bookkeeping
from hamwise.storage.correspondents import Correspondents
from hamwise.storage.database import TIMEOUT, Database, StorageError, create_like_folder, create_state_folder
from hamwise.storage.feedback import Feedback
from hamwise.storage.journal import backlog_in
from hamwise.storage.ledger import Ledger
from hamwise.storage.lists import StoredLists, lists_in
from hamwise.storage.models import Models
from hamwise.storage.record import Record
from hamwise.storage.traffic import Traffic
from hamwise.users import Roster


class Store:
    """Making one touches nothing."""

    def __init__(self, settings: Settings, timeout: float = TIMEOUT) -> None:
        self.settings = settings
        self.folder = settings.state_folder()
        self.spool = self.folder / "spool"  # the milter's, for what it hands to the learner
        self.cache = self.folder / "cache"  # the milter's, for its copy of a model that a server holds
        self.backlog = backlog_in(self.spool)
        private = Database("ledger", settings.database or self.folder / "ledger.db", timeout)
        public = Database("model", settings.database or self.folder / "model.db", timeout)
        self.ledger, self.bookkeeping = Ledger(private), Bookkeeping(private)
        self.correspondents = Correspondents(private)
        self.models = Models(public)
        self._lists = Database("lists", settings.database or self.folder / "lists.db", timeout)
        record = Database("record", settings.database or self.folder / "record.db", timeout)
        self.record, self.traffic = Record(record, settings.record), Traffic(record)
        self.feedback = Feedback(self.record)

    @property
    def lists(self) -> StoredLists:
        return lists_in(self._lists, self.models.database)

    def create_folders(self) -> None:
        create_state_folder(self.folder)
        create_like_folder(self.spool, 0o2730, is_folder=True)
        create_like_folder(self.cache, 0o2770, is_folder=True)

    def create(self) -> bool:
        """Make or upgrade whatever is missing or old. Gives whether the ledger or the model was missing."""
        private, public = self.ledger.database, self.models.database
        *versions, _ = [it.version() for it in (private, public, self._lists)]  # any may refuse, before one is touched
        self.create_folders()
        private.prepare()
        public.prepare(self._lists if self._lists.path else None)
        self._lists.prepare()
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

    def close(self, is_inherited: bool = False) -> None:
        """A forked process only lets go of the connections that it inherited, as its parent still uses them."""
        for database in self.ledger.database, self.models.database, self._lists, self.record.database:
            database.engine.dispose(close=not is_inherited)

    def roster(self) -> Roster:
        """From the ledger too, where this account may read it, because the model may be behind or damaged."""
        roster: dict[str, bool] = {}
        with suppress(StorageError):
            roster |= self.models.summary().roster
        with suppress(StorageError):
            if self.ledger.database.exists():
                self.ledger.add_users(roster)
        return roster

    def parse_context(self) -> ParseContext:
        return self.settings.parse_context(self.ledger.head().secret)
