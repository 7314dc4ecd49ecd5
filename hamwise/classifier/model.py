"""All that has been learned, and the one step that learns a lesson.

The model is a function of the ledger: `learn` reads nothing but the model and the lesson.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from hamwise.classifier import categories, posterior
from hamwise.classifier.budget import HamScores
from hamwise.classifier.corrections import corrections_by
from hamwise.classifier.facts import Facts
from hamwise.classifier.lesson import Lesson
from hamwise.classifier.order import Runs
from hamwise.classifier.trust import Trust
from hamwise.message.excerpt import Excerpt
from hamwise.message.tokens import Pieces, Tokens, cut_up, tokenize

# Raise it with any change to the tokens or the update rule. Stored models are then rebuilt from their ledgers.
MODEL_VERSION = 1
PRUNED_SHARE = 0.9  # of the limit on tokens, so that pruning is rare
PAGE_ROWS = 1 << 15
MAX_TRACKED_LESSONS = 300  # past that many, saving everything is as quick as saving what changed

Page = tuple[str, bytes, bytes]  # the name of a table, some of its keys, and their rows


class Summary(msgspec.Struct):
    """The model but for its tables."""

    version: int = MODEL_VERSION
    max_tokens: int | None = None
    secret: str = ""  # the ledger's
    edits: int = 0  # the ledger's count of changes to its past, when the model was last built afresh
    position: int = 0  # the last lesson taken in
    spam: int = 0
    ham: int = 0
    tokens: int = 0
    category_names: list[str] = []
    category_sizes: list[int] = []
    runs: Runs = msgspec.field(default_factory=Runs)
    trust: Trust = msgspec.field(default_factory=Trust)
    ham_scores: HamScores = msgspec.field(default_factory=HamScores)

    def is_trained(self) -> bool:
        return self.spam > 0 and self.ham > 0


class Prepared(msgspec.Struct):
    """The part of learning that needs no model, and so can run on other cores."""

    tokens: Tokens
    corrections: dict[int, int]
    words: NDArray[np.intp] | None  # of a lesson that has a category
    campaign: int


def prepare(lesson: Lesson, excerpt: Excerpt) -> Prepared:
    pieces = cut_up(excerpt)
    corrections = corrections_by(lesson, excerpt) if lesson.is_personal() else {}
    words = categories.slots_of(pieces) if lesson.category else None
    campaign = 0 if words is None else categories.fingerprint(lesson.category, words)
    return Prepared(tokenize(pieces), corrections, words, campaign)


class Model:
    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.tables = {"tokens": posterior.empty_table(), "words": categories.empty_table(len(summary.category_names))}
        self.facts = {"corrections": Facts(), "campaigns": Facts()}
        self.generation = ""  # with the revision, which stored model this one equals
        self.revision = 0
        self._changed: dict[str, list[NDArray[np.intp]]] | None = None  # None: everything

    def read(self, tokens: Tokens) -> posterior.Reading:
        return posterior.read(self.tables["tokens"], tokens, self.summary.spam, self.summary.ham)

    def category(self, pieces: Pieces) -> str:
        if not self.summary.category_names:
            return ""
        best = categories.winner(self.tables["words"], self.summary.category_sizes, categories.slots_of(pieces))
        return "" if best is None else self.summary.category_names[best]

    def learn(self, lesson: Lesson, prepared: Prepared) -> float:
        """Gives the score that the message had before."""
        summary = self.summary
        summary.position = max(summary.position, lesson.id)
        self.facts["corrections"].update(prepared.corrections)
        reading = self.read(prepared.tokens)
        is_spam = lesson.label == "spam"
        if not lesson.shared:
            return reading.score
        if not is_spam and (lesson.arrival_score is not None or summary.is_trained()):
            score = reading.score if lesson.arrival_score is None else lesson.arrival_score
            summary.ham_scores.add(score, lesson.exposure)
        if weight := summary.trust.weight(lesson, reading.score, summary.spam, summary.ham):
            self._learn_label(reading, is_spam, weight)
        is_credible = weight > 0 or reading.score > 0
        if prepared.words is not None and is_credible and prepared.campaign not in self.facts["campaigns"]:
            self.facts["campaigns"].update({prepared.campaign: lesson.id})
            self._learn_category(lesson.category, prepared.words)
        return reading.score

    def _learn_label(self, reading: posterior.Reading, is_spam: bool, weight: float) -> None:
        summary = self.summary
        slots, new = posterior.learn(self.tables["tokens"], reading, is_spam, weight)
        self._note_change("tokens", slots)
        summary.spam += is_spam
        summary.ham += not is_spam
        summary.tokens += new
        if summary.max_tokens and summary.tokens > summary.max_tokens:
            summary.tokens = posterior.prune(self.tables["tokens"], int(PRUNED_SHARE * summary.max_tokens))
            self._changed = None

    def _learn_category(self, name: str, words: NDArray[np.intp]) -> None:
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
        for facts in self.facts.values():
            facts.settle()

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
        for name, facts in self.facts.items():
            keys, values = facts.everything() if whole else facts.recent()
            if len(keys):
                yield name, keys.astype("<u8").tobytes(), values.astype("<i8").tobytes()

    def apply(self, page: Page) -> None:
        name, keys, rows = page
        if name in self.facts:
            self.facts[name].merge(np.frombuffer(keys, "<u8"), np.frombuffer(rows, "<i8"))
            return
        table = self.tables[name]
        row: np.dtype[Any] = np.dtype(f"V{table[0].nbytes}")
        values = np.frombuffer(rows, "<f4").astype(np.float32, copy=False)
        table.reshape(-1).view(row)[np.frombuffer(keys, "<u4").astype(np.intp)] = values.view(row)
