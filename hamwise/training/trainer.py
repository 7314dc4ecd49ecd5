"""Keep the stored model equal to a replay of the ledger, as lessons come and go."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

from hamwise.classifier.model import MODEL_VERSION, Model, Summary
from hamwise.log import log
from hamwise.message.excerpt import Excerpt
from hamwise.parallel import parallel_map
from hamwise.progress import with_progress
from hamwise.storage.bookkeeping import FORGOTTEN, Location, Notes, key_of
from hamwise.storage.database import LOCK_SECONDS, StorageError, chunks
from hamwise.storage.ledger import Head, Selection
from hamwise.storage.lesson import HINTS, Lesson
from hamwise.storage.models import UnreadableModel
from hamwise.storage.store import Store
from hamwise.training import votes
from hamwise.training.order import interleave
from hamwise.training.replay import Prepared, Replay, prepare

LESSONS_A_COMMIT = 2000
EXCERPTS_AT_ONCE = 50_000  # about 70 MB; for each lot, new workers load the dictionaries again
BULK = 2000  # lessons from the command line; more are not scored again afterwards, which saves a tenth
QUICK_REBUILD = 2000  # lessons; up to that many, a changed label is made exact at once


@contextmanager
def _sparing_the_ledger() -> Iterator[None]:
    """A damaged record must not stop learning."""
    try:
        yield
    except StorageError as error:
        log(f"the record misses some lessons: {error}")


class Trainer:
    """Making one touches nothing. Call `create` before any change."""

    def __init__(self, store: Store) -> None:
        self.store, self._ledger = store, store.ledger
        self.lock_seconds: float = LOCK_SECONDS
        self.mailbox_owners: set[str] = set()  # that the learner has found; they go into the model's roster
        self._model: Model | None = None

    def create(self) -> "Trainer":
        """Make or upgrade whatever is missing or old. A new site gets an empty model, which holds its secret."""
        self.store.check_ledger_is_there()
        if self.store.create():
            self.catch_up()
        return self

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The one lock that all writers share."""
        with self._ledger.database.lock("ledger", self.lock_seconds):
            try:
                yield
            except BaseException:
                self._model = None  # it may be ahead of the stored one
                raise

    def record(self, lessons: Iterable[Lesson]) -> Counter[votes.Outcome]:
        """As one batch. The caller holds the lock, and then calls `catch_up`."""
        outcomes: Counter[votes.Outcome] = Counter()
        batch, remaining = self._ledger.head().last_lesson + 1, iter(lessons)
        while some := list(islice(remaining, LESSONS_A_COMMIT)):
            each = votes.record(self._ledger, some, batch)
            outcomes.update(each)
            with _sparing_the_ledger():
                pairs = zip(some, each, strict=True)
                self.store.feedback.add(
                    [it for it, outcome in pairs if outcome != "unchanged" or it.cause not in HINTS]
                )
        return outcomes

    def learn(self, lessons: Iterable[Lesson]) -> Counter[votes.Outcome]:
        with self.writing():
            outcomes = self.record(lessons)
            self._settle()
        return outcomes

    def _settle(self) -> None:
        """A small model is made exact at once. A running learner sees to a large one."""
        summary = self.catch_up().summary
        if summary.spam + summary.ham <= QUICK_REBUILD and not self.is_exact():
            self.rebuild()

    def forget(self, selection: Selection) -> int:
        count = self._remove(selection)
        if not self.is_exact():
            self.rebuild()
        return count

    def withdraw(self, selection: Selection) -> int:
        """As `forget`, without waiting for a large rebuild."""
        with self.writing():
            count = self._remove(selection)
            self._settle()
        return count

    def _remove(self, selection: Selection) -> int:
        with self.writing():
            doomed = self._ledger.select(selection)
            marks = {key_of(it.user, it.identity.hex(), FORGOTTEN): Location(False, it.label) for it in doomed}
            self.store.bookkeeping.note(Notes(marks), time.time())
            self.store.bookkeeping.erase_skips(selection)
            votes.withdraw(self._ledger, doomed)
            with _sparing_the_ledger():
                self.store.feedback.remove(doomed)
        return len(doomed)

    def forget_correspondents(self, selection: Selection) -> int:
        """The model keeps them until it is rebuilt, as `forget` does."""
        with self.writing():
            return self.store.correspondents.erase(selection, self._ledger.head().secret)

    def _stored_summary(self, head: Head) -> Summary | None:
        """None unless the stored model follows from this ledger, by this release, with these settings."""
        try:
            summary = self.store.models.summary()
        except UnreadableModel:
            return None
        wanted = MODEL_VERSION, head.secret, self.store.settings.model.max_tokens
        fits = (summary.version, summary.secret, summary.max_tokens) == wanted and summary.position <= head.last_lesson
        return summary if fits else None

    def is_exact(self) -> bool:
        """Whether a rebuild would give the model that catching up gives."""
        head = self._ledger.head()
        summary = self._stored_summary(head)
        return summary is not None and summary.edits == head.edits

    def _blank(self, head: Head) -> Replay:
        limit = self.store.settings.model.max_tokens
        return Replay(Model(Summary(max_tokens=limit, secret=head.secret, edits=head.edits)))

    def catch_up(self) -> Model:
        """Bring the stored model up to the end of the ledger. This also mends whatever a crash left undone."""
        with self.writing():
            head = self._ledger.head()
            is_usable = self._stored_summary(head)
            self._model = self._finish(Replay(self.store.models.load(self._model)) if is_usable else self._blank(head))
            return self._model

    def rebuild(self) -> None:
        """Replay the whole ledger. Other writers are held up only at the start and the end."""
        with self.writing():
            head, lessons = self._ledger.head(), self._ledger.after(0)
        self._model = None
        replay = self._blank(head)
        self._teach(replay, lessons, replay.state.runs.mixing_point(lessons))
        with self.writing():
            now = self._ledger.head()
            stored = self._stored_summary(now)
            # A restore, or a later rebuild, may have overtaken this one.
            if now.secret == head.secret and not (stored and head.edits < stored.edits <= now.edits):
                self._model = self._finish(replay)

    def _finish(self, replay: Replay) -> Model:
        """Add the lessons and correspondents that the model lacks, and store it."""
        model = replay.model
        lessons = self._ledger.after(model.summary.position)
        point = replay.state.runs.mixing_point(lessons)
        if point and model.summary.position:
            return self._finish(self._blank(self._ledger.head()))
        self._teach(replay, lessons, point)
        roster = model.summary.roster
        owners = self.mailbox_owners if model.generation else self.mailbox_owners | self._stored_owners()
        newcomers = {owner: True for owner in owners if not roster.get(owner)}
        roster |= newcomers
        if written_to := self.store.correspondents.after(model.summary.last_correspondent):
            model.indexes["correspondents"].update(written_to)
            model.summary.last_correspondent = max(written_to.values())
        if lessons or newcomers or written_to or not model.generation:
            replay.pack_state()
            self.store.models.save(model)
        return model

    def _stored_owners(self) -> set[str]:
        with suppress(UnreadableModel):
            return {user for user, has_mailbox in self.store.models.summary().roster.items() if has_mailbox}
        return set()

    def _teach(self, replay: Replay, lessons: Sequence[Lesson], mixing_point: int) -> None:
        ordered = [*interleave(lessons[:mixing_point]), *lessons[mixing_point:]]
        scores = []
        is_bulk = sum(lesson.score_before is None and lesson.cause == "command" for lesson in lessons) > BULK
        for lesson, prepared in with_progress(self._prepared(ordered), len(ordered), "learning"):
            before = replay.learn(lesson, prepared)
            if lesson.score_before is None:
                scores.append((lesson.id, before, None if is_bulk else replay.model.score(prepared.tokens)))
        if scores:
            with self.writing():
                self._ledger.note_scores(scores)

    def _prepared(self, lessons: Sequence[Lesson]) -> Iterator[tuple[Lesson, Prepared]]:
        for some in chunks(lessons, EXCERPTS_AT_ONCE):
            pairs = self._ledger.with_excerpts(some)
            prepared = parallel_map(lambda pair: prepare(pair[0], Excerpt.unpack(pair[1])), pairs)
            yield from zip((lesson for lesson, _ in pairs), prepared, strict=True)
