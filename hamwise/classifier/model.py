"""All that has been learned: tables of weights, indexes, and a summary. It knows which rows changed."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from hamwise.classifier import categories, posterior
from hamwise.classifier.calibration import Calibration
from hamwise.classifier.ham_scores import HamScores
from hamwise.classifier.hash_index import HashIndex
from hamwise.classifier.tokens import Tokens

Label = Literal["spam", "ham"]
LABELS: tuple[Label, Label] = ("spam", "ham")

# Raise it with any change to the tokens or to training. Stored models are then rebuilt from their ledgers.
MODEL_VERSION = 2
READABLE_VERSIONS = range(1, MODEL_VERSION + 1)  # these score well enough until that rebuild has finished
INDEXES = "corrections", "campaigns", "discounted", "senders", "correspondents"
PRUNED_SHARE = 0.9  # of the limit on tokens, so that pruning is rare
PAGE_ROWS = 1 << 15
MAX_TRACKED_LESSONS = 300  # past that many, saving everything is as quick as saving what changed

Page = tuple[str, bytes, bytes]  # the name of a table, some of its keys, and their rows


class Doubt(msgspec.Struct, array_like=True):
    """A user's latest spell of corrections that were not believed."""

    count: int
    first: int  # the times of its ends
    last: int


class Summary(msgspec.Struct):
    """The model but for its tables."""

    version: int = MODEL_VERSION
    max_tokens: int | None = None
    secret: str = ""  # the ledger's
    edits: int = 0  # the ledger's count of changes to its past, when the model was last built afresh
    position: int = 0  # the last lesson taken in
    last_correspondent: int = 0  # likewise, the number of a row
    spam: float = 0  # the weight of all lessons of that label
    ham: float = 0
    tokens: int = 0
    category_names: list[str] = []
    category_sizes: list[int] = []
    roster: dict[str, bool] = {}  # see users.py
    doubts: dict[str, Doubt] = {}  # by user
    calibration: Calibration = msgspec.field(default_factory=Calibration)
    training: bytes = b""  # packed by training/replay.py
    ham_scores: HamScores = msgspec.field(default_factory=HamScores)

    def is_trained(self) -> bool:
        return self.spam > 0 and self.ham > 0


class Model:
    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.tables = {"tokens": posterior.empty_table(), "words": categories.empty_table(len(summary.category_names))}
        self.indexes = {name: HashIndex() for name in INDEXES}
        self.generation = ""  # with the revision, which stored model this one equals
        self.revision = 0
        self._changed: dict[str, list[NDArray[np.intp]]] | None = None  # None: everything

    def predict(self, tokens: Tokens) -> posterior.Prediction:
        return posterior.predict(self.tables["tokens"], tokens, self.summary.spam, self.summary.ham)

    def calibrated(self, prediction: posterior.Prediction) -> float:
        return self.summary.calibration.score(prediction.raw_score, self.summary.spam, self.summary.ham)

    def score(self, tokens: Tokens) -> float:
        return self.calibrated(self.predict(tokens))

    def category(self, words: NDArray[np.intp]) -> str:
        best = categories.winner(self.tables["words"], self.summary.category_sizes, words)
        return "" if best is None else self.summary.category_names[best]

    def learn(self, prediction: posterior.Prediction, is_spam: bool, weight: float) -> None:
        """`prediction` must be fresh, and is used up."""
        summary = self.summary
        if not is_spam and summary.is_trained():
            summary.calibration.note_ham(prediction.raw_score, weight, summary.ham)
        slots, new = posterior.learn(self.tables["tokens"], prediction, is_spam, weight)
        self._note_change("tokens", slots)
        summary.spam += weight * is_spam
        summary.ham += weight * (not is_spam)
        summary.tokens += new
        if summary.max_tokens and summary.tokens > summary.max_tokens:
            summary.tokens = posterior.prune(self.tables["tokens"], int(PRUNED_SHARE * summary.max_tokens))
            self._changed = None

    def learn_category(self, name: str, words: NDArray[np.intp], lesson: int) -> None:
        """Copies of a campaign that have the same words count once."""
        campaign = categories.fingerprint(name, words)
        if campaign in self.indexes["campaigns"]:
            return
        self.indexes["campaigns"].update({campaign: lesson})
        names, sizes = self.summary.category_names, self.summary.category_sizes
        if name not in names:
            if len(names) == categories.MAX_CATEGORIES:
                return
            names.append(name)
            sizes.append(0)
            self.tables["words"] = categories.widened(self.tables["words"])
            self._changed = None
        categories.learn(self.tables["words"], sizes, words, names.index(name))
        self._note_change("words", words)

    def _note_change(self, table: str, slots: NDArray[np.intp]) -> None:
        if self._changed is not None:
            self._changed.setdefault(table, []).append(slots)
            if len(self._changed[table]) > MAX_TRACKED_LESSONS:
                self._changed = None

    def knows_its_changes(self) -> bool:
        return self._changed is not None

    def mark_stored(self, generation: str, revision: int) -> None:
        self.generation, self.revision, self._changed = generation, revision, {}
        for index in self.indexes.values():
            index.settle()

    def pages(self, whole: bool) -> Iterator[Page]:
        """Every row in use, or those that changed since `mark_stored`. Little-endian, as stored."""
        for name, table in self.tables.items():
            if whole:
                slots = posterior.used_slots(table) if name == "tokens" else categories.used_slots(table)
            elif self._changed and name in self._changed:
                slots = np.sort(np.concatenate(self._changed[name]))
                slots = slots[np.diff(slots, prepend=-1) > 0]
            else:
                continue
            for start in range(0, len(slots), PAGE_ROWS):
                page = slots[start : start + PAGE_ROWS]
                yield name, page.astype("<u4").tobytes(), table.take(page, axis=0).astype("<f4").tobytes()
        for name, index in self.indexes.items():
            keys, values = index.everything() if whole else index.recent()
            if len(keys):
                yield name, keys.astype("<u8").tobytes(), values.astype("<i8").tobytes()

    def apply(self, page: Page) -> None:
        name, keys, rows = page
        if name in self.indexes:
            self.indexes[name].merge(np.frombuffer(keys, "<u8"), np.frombuffer(rows, "<i8"))
            return
        table = self.tables[name]
        row: np.dtype[Any] = np.dtype(f"V{table[0].nbytes}")
        values = np.frombuffer(rows, "<f4").astype(np.float32, copy=False)
        table.reshape(-1).view(row)[np.frombuffer(keys, "<u4").astype(np.intp)] = values.view(row)
