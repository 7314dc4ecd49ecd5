"""A site's storage, and the work that keeps the model equal to a replay of the ledger."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from hamwise.classifier.lesson import Lesson
from hamwise.classifier.model import Model, Prepared, Summary, prepare
from hamwise.classifier.order import interleave
from hamwise.message.excerpt import Excerpt
from hamwise.message.reading import Site
from hamwise.parallel import parallel_map
from hamwise.progress import with_progress
from hamwise.settings import Settings
from hamwise.storage.bookkeeping import FORGOTTEN, Bookkeeping, Notes, Sighting, key_of
from hamwise.storage.database import LOCK_SECONDS, PATIENCE, Database, StorageError, chunks, create_like_folder
from hamwise.storage.ledger import Head, Ledger, Outcome, Selection
from hamwise.storage.lists import StoredLists
from hamwise.storage.models import Models, OutdatedModel

LESSONS_A_COMMIT = 2000
EXCERPTS_AT_ONCE = 5000
BULK = 2000  # lessons from the command line; more are not scored again afterwards, which saves a tenth
QUICK_REBUILD = 2000  # lessons; up to that many, a changed label is made exact at once


def site_of(settings: Settings, secret: str) -> Site:
    return Site(secret.encode(), settings.actions.subject_tag, settings.milter.verifier)


class Store:
    """Making one touches nothing. Call `create` before any change."""

    def __init__(self, settings: Settings, patience: float = PATIENCE) -> None:
        self.settings = settings
        self.folder = settings.state_folder()
        self.spool = self.folder / "spool"  # the milter's, for reported mail
        self.cache = self.folder / "cache"  # the milter's, for its copy of a model that a server holds
        private = Database("ledger", settings.database or self.folder / "ledger.db", patience)
        public = Database("model", settings.database or self.folder / "model.db", patience)
        self.ledger, self.bookkeeping = Ledger(private), Bookkeeping(private)
        self.models, self.lists = Models(public), StoredLists(public)
        self.lock_seconds: float = LOCK_SECONDS
        self._model: Model | None = None

    def create(self, is_for_restore: bool = False) -> "Store":
        """Make or upgrade whatever is missing or old."""
        private, public = self.ledger.database, self.models.database
        versions = private.version(), public.version()  # either may refuse, before the other is touched
        if not is_for_restore:
            self.check_ledger_is_there()
        self.folder.mkdir(0o750, parents=True, exist_ok=True)
        create_like_folder(self.spool, 0o2730, is_folder=True)
        create_like_folder(self.cache, 0o2770, is_folder=True)
        private.prepare(0o600)
        public.prepare(0o640)
        if None in versions or not self.ledger.head().secret:
            with private.lock("ledger"):
                private.pragma("journal_mode = WAL")
                self.ledger.begin()
                self.catch_up()
        return self

    def check_ledger_is_there(self) -> None:
        """A new, empty ledger would wipe the model, which may be all that is left."""
        if self.ledger.database.version() is None and self.models.summary().position:
            remedy = "run `hamwise restore` or, to start afresh, remove the model too"
            raise StorageError(f"{self.ledger.database.name} is gone; {remedy}")

    def close(self) -> None:
        self.ledger.database.engine.dispose()
        self.models.database.engine.dispose()

    def site(self) -> Site:
        return site_of(self.settings, self.ledger.head().secret)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The one lock that all writers share."""
        with self.ledger.database.lock("ledger", self.lock_seconds):
            try:
                yield
            except BaseException:
                self._model = None  # it may be ahead of the stored one
                raise

    def record(self, lessons: Iterable[Lesson]) -> Counter[Outcome]:
        """As one batch. The caller holds the lock, and then calls `catch_up`."""
        outcomes: Counter[Outcome] = Counter()
        batch, remaining = self.ledger.head().last_lesson + 1, iter(lessons)
        while some := list(islice(remaining, LESSONS_A_COMMIT)):
            outcomes.update(self.ledger.record(some, batch))
        return outcomes

    def learn(self, lessons: Iterable[Lesson]) -> Counter[Outcome]:
        with self.writing():
            outcomes = self.record(lessons)
            summary = self.catch_up().summary
            if summary.spam + summary.ham <= QUICK_REBUILD and not self.is_exact():
                self.rebuild()
        return outcomes

    def forget(self, selection: Selection) -> int:
        with self.writing():
            doomed = self.ledger.select(selection)
            marks = {key_of(lesson.user, lesson.identity.hex(), FORGOTTEN): lesson.label for lesson in doomed}
            self.bookkeeping.note(Notes({key: Sighting(False, label) for key, label in marks.items()}), time.time())
            self.bookkeeping.erase_skips(selection)
            self.ledger.remove(doomed)
        if not self.is_exact():
            self.rebuild()
        return len(doomed)

    def _stored_summary(self, head: Head) -> Summary | None:
        """None unless the stored model follows from this ledger, by this release, with these settings."""
        try:
            summary = self.models.summary()
        except OutdatedModel:
            return None
        fits = summary.secret == head.secret and summary.position <= head.last_lesson
        return summary if fits and summary.max_tokens == self.settings.model.max_tokens else None

    def is_exact(self) -> bool:
        """Whether a rebuild would give the model that catching up gives."""
        head = self.ledger.head()
        summary = self._stored_summary(head)
        return summary is not None and summary.edits == head.edits

    def _blank(self, head: Head) -> Model:
        return Model(Summary(max_tokens=self.settings.model.max_tokens, secret=head.secret, edits=head.edits))

    def catch_up(self) -> Model:
        """Bring the stored model up to the end of the ledger. This also mends whatever a crash left undone."""
        with self.writing():
            head = self.ledger.head()
            self._model = self.models.load(self._model) if self._stored_summary(head) else self._blank(head)
            self._model = self._finish(self._model)
            return self._model

    def rebuild(self) -> None:
        """Replay the whole ledger. Other writers are held up only at the start and the end."""
        with self.writing():
            head, lessons = self.ledger.head(), self.ledger.after(0)
        self._model = None
        model = self._blank(head)
        self._replay(model, lessons, model.summary.runs.mixing_point(lessons))
        with self.writing():
            now = self.ledger.head()
            stored = self._stored_summary(now)
            # A restore, or a later rebuild, may have overtaken this one.
            if now.secret == head.secret and not (stored and head.edits < stored.edits <= now.edits):
                self._model = self._finish(model)

    def _finish(self, model: Model) -> Model:
        """Add the lessons that it lacks, and store it."""
        lessons = self.ledger.after(model.summary.position)
        point = model.summary.runs.mixing_point(lessons)
        if point and model.summary.position:
            return self._finish(self._blank(self.ledger.head()))
        self._replay(model, lessons, point)
        if lessons or not model.generation:
            self.models.save(model)
        return model

    def _replay(self, model: Model, lessons: Sequence[Lesson], mixing_point: int) -> None:
        ordered = [*interleave(lessons[:mixing_point]), *lessons[mixing_point:]]
        scores = []
        is_bulk = sum(lesson.score_before is None and lesson.cause == "command" for lesson in lessons) > BULK
        for lesson, prepared in with_progress(self._prepared(ordered), len(ordered), "learning"):
            before = model.learn(lesson, prepared)
            if lesson.score_before is None:
                scores.append((lesson.id, before, None if is_bulk else model.read(prepared.tokens).score))
        if scores:
            with self.writing():
                self.ledger.note_scores(scores)

    def _prepared(self, lessons: Sequence[Lesson]) -> Iterator[tuple[Lesson, Prepared]]:
        for some in chunks(lessons, EXCERPTS_AT_ONCE):
            pairs = self.ledger.with_excerpts(some)
            prepared = parallel_map(lambda pair: prepare(pair[0], Excerpt.unpack(pair[1])), pairs)
            yield from zip((lesson for lesson, _ in pairs), prepared, strict=True)
