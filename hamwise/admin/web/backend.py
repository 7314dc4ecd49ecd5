"""What the console's threads share: the store, the model, and the thread that writes."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from flask import current_app

from hamwise.admin.status import Status, status_of
from hamwise.classifier.model import Model
from hamwise.scan import Scanner
from hamwise.settings import Settings
from hamwise.storage.store import Store
from hamwise.users import GLOBAL, Users

WAIT_SECONDS = 5  # for the database
STATUS_SECONDS = 5


class Backend:
    def __init__(self, settings: Settings) -> None:
        # One thread makes all changes, because the store's locks keep processes apart but not the threads of one.
        self.writer = ThreadPoolExecutor(1)
        self._reading_model = threading.Lock()
        self.use(settings)

    def use(self, settings: Settings) -> None:
        self.scanner, self.store = Scanner(settings), Store(settings, WAIT_SECONDS)
        self._model: Model | None = None
        self._status = -float("inf"), Status()

    def user(self, name: str) -> str:
        """Whom the admin means."""
        return Users(self.store.settings.users).named(name, self.store.roster()) if name else GLOBAL

    def status(self) -> Status:
        """It reads the whole model and asks the DNS lists, so one answer serves for a moment."""
        if time.monotonic() - self._status[0] > STATUS_SECONDS:
            status = status_of(self.store)
            self._status = time.monotonic(), status
        return self._status[1]

    @contextmanager
    def model(self) -> Iterator[Model]:
        """It is brought up to date in place, so only one thread has it at a time."""
        with self._reading_model:
            known, self._model = self._model, None  # a load that fails may leave it half changed
            self._model = model = self.store.models.load(known)
            yield model


def backend() -> Backend:
    """Of the application that serves this request."""
    found: Backend = current_app.extensions["hamwise"]
    return found
