"""Keep the supervisor's model and lists equal to the stored ones, and keep the last good ones when that fails."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from hamwise.classifier.model import Model, Summary
from hamwise.errors import HamwiseError, describe
from hamwise.log import log
from hamwise.milter.sharing import shared_zeros
from hamwise.policy.lists import Lists
from hamwise.settings import Settings
from hamwise.storage.database import Database, StorageError
from hamwise.storage.heartbeats import Heartbeat, heartbeats
from hamwise.storage.lists import StoredLists, lists_in
from hamwise.storage.models import Models
from hamwise.storage.store import Store
from hamwise.training.trainer import Trainer

TIMEOUT = 1.0
DEADLINE = 20.0  # for a server that takes a query and never answers


class _Overdue(BaseException):
    """Not an Exception, so that SQLAlchemy drops the connection and doesn't wait on it again."""


@contextmanager
def _deadline() -> Iterator[None]:
    def give_up(*_: object) -> NoReturn:
        raise _Overdue

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, DEADLINE, DEADLINE)
    try:
        yield
    except _Overdue:
        raise StorageError(f"the database did not answer in {DEADLINE:.0f} s; check its server") from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _shared_model(summary: Summary) -> Model:
    model = Model(summary)
    model.tables = {name: shared_zeros(table.shape, table.dtype) for name, table in model.tables.items()}
    return model


class ModelLoader:
    def __init__(self, settings: Settings) -> None:
        self.store = Store(settings, TIMEOUT)
        self.model, self.lists = Model(Summary()), Lists()
        self.problem = ""
        self._lists_revision = ""
        self._stored_lists: StoredLists | None = None
        # Of what a server holds, so that the milter can start while it is away.
        self._copy_path = self.store.cache / "model.db" if settings.database else None
        # Only so that a new host's first mail is signed and recorded. The learner does the same; this account may not.
        with suppress(HamwiseError, OSError), _deadline():
            if settings.database:
                self.store.create_folders()
            if not self.store.models.database.exists():
                Trainer(self.store).create()
        self.store.close()
        self._copies = [Database(group, self._copy_path, TIMEOUT) for group in ("model", "lists") if self._copy_path]

    def poll(self) -> list[Model | Lists]:
        """Gives whatever has changed."""
        before = self.model.generation, self.model.revision, self._lists_revision
        problem = ""
        try:
            with _deadline():
                self._fetch()
        except Exception as error:
            problem = describe(error)
            if self._copies and not self.model.generation:
                with suppress(HamwiseError, OSError):
                    self._load_copy()
        if problem != self.problem:
            keeping = "; scoring goes on from the last model" if self.model.generation else ""
            log(problem + keeping if problem else "the store can be read again")
            self.problem = problem
        changed: list[Model | Lists] = (
            [self.model] if before[:2] != (self.model.generation, self.model.revision) else []
        )
        return [*changed, self.lists] if before[2] != self._lists_revision else changed

    def _fetch(self) -> None:
        database = self.store.models.database
        if not database.exists():
            if self.model.generation:
                raise StorageError(f"{database.name} is gone; run `hamwise rebuild`, or `hamwise restore`")
        elif self._copy_path is None:
            self._load(self.store.models, self._find_lists())
        else:
            try:
                self.store.cache.mkdir(0o770, parents=True, exist_ok=True)
                for copy in self._copies:
                    copy.prepare()
                self.store.models.copy_to(Models(self._copies[0]))
                self._find_lists().copy_index_to(self._copies[1])
                self._load_copy()
            except (StorageError, OSError):
                # If the server can be read, the fault is the copy's: go on without it, and start it afresh.
                self._load(self.store.models, self._find_lists())
                self._copy_path.unlink(missing_ok=True)
                raise

    def _find_lists(self) -> StoredLists:
        """They move once, out of the model's tables, when the learner upgrades schema 1."""
        if self._stored_lists is None or self._stored_lists.database is self.store.models.database:
            self._stored_lists = self.store.lists
        return self._stored_lists

    def _load_copy(self) -> None:
        model, lists = self._copies
        self._load(Models(model), lists_in(lists, model))

    def _load(self, models: Models, stored: StoredLists) -> None:
        self.model = models.load(self.model, _shared_model)
        if (revision := stored.revision()) != self._lists_revision:
            lists = stored.load()
            self.lists = Lists(lists.held, shared_zeros(lists.bloom.shape, lists.bloom.dtype), lists.kinds)
            self.lists.bloom[:] = lists.bloom
            self._lists_revision = revision

    def heartbeats(self) -> dict[str, Heartbeat]:
        with suppress(HamwiseError, OSError), _deadline():
            return {} if self.problem else heartbeats(self.store.models.database)
        return {}
