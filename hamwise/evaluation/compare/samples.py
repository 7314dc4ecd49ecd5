"""Labelled mail from any input: the ledger, a TREC index, spam and ham folders, or a table."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from hamwise.classifier.model import LABELS
from hamwise.errors import HamwiseError
from hamwise.evaluation.compare.splits import stratified_share
from hamwise.evaluation.compare.tables import read_table
from hamwise.mailboxes.files import SavedMail, find_mail, read_each, read_index
from hamwise.message.excerpt import Excerpt, take_excerpt
from hamwise.message.normalise import condense
from hamwise.message.parse import Message
from hamwise.settings import Settings
from hamwise.storage.ledger import Ledger
from hamwise.storage.lesson import Lesson
from hamwise.storage.store import Store

LEDGER_LIMIT = 20_000  # keeps the default grid to about a minute

_ROW_HEADER = b"Content-Type: text/plain; charset=utf-8\n\n"

Found = list[tuple[str, SavedMail]]  # spam, ham or a category, and the message
OnSkip = Callable[[str, str], None]
Entry = TypeVar("Entry")


class Sample(NamedTuple):
    label: str  # spam, ham or a category
    identity: bytes
    excerpt: Excerpt
    text: str  # all of it that the input holds


class Input(NamedTuple):
    labelled: Sequence[Path] = ()
    spam: Sequence[str] = ()
    ham: Sequence[str] = ()


class Mail(NamedTuple):
    training: list[Sample]
    test: list[Sample] | None
    by_category: bool
    available: int | None  # how many there were, if the training mail is a sample of them


def gather(
    settings: Settings, training: Input, test: Input, by_category: bool, limit: int | None, seed: int, on_skip: OnSkip
) -> Mail:
    """The ledger stands in for a `training` that names nothing. Categories with no ham beside them are compared."""

    def drawn(entries: list[tuple[str, Entry]], limit: int | None) -> list[tuple[str, Entry]]:
        entries = [entry for entry in entries if not by_category or entry[0] not in LABELS]
        share = min(1, limit / len(entries)) if limit and entries else 1
        return [entries[row] for row in stratified_share(np.array([label for label, _ in entries]), share, seed)]

    if any(training):
        found = _find(training)
        labels = {label for label, _ in found}
        by_category |= "ham" not in labels and len(labels - {"spam"}) > 1
        available, samples = len(drawn(found, None)), _read(drawn(found, limit), settings, on_skip)
    else:
        ledger, limit = Store(settings).ledger, limit or LEDGER_LIMIT
        held = [it for it in ledger.after(0) if it.trains_model] if ledger.database.exists() else []
        if not held:
            raise HamwiseError("the ledger is empty; teach some mail with `hamwise learn`, or name mail to compare on")
        lessons = [((by_category and it.category) or it.label, it) for it in held]
        available, samples = len(drawn(lessons, None)), _unpack(drawn(lessons, limit), ledger)
    tests = _read(drawn(_find(test), None), settings, on_skip) if any(test) else None
    return Mail(samples, tests, by_category, available if limit and available > limit else None)


def _find(given: Input) -> Found:
    found = [entry for path in given.labelled for entry in _find_in(path)]
    return found + [("spam", it) for it in find_mail(given.spam)] + [("ham", it) for it in find_mail(given.ham)]


def _find_in(path: Path) -> Found:
    if path.is_dir():
        folders = [it for it in sorted(path.iterdir()) if it.name.lower() in LABELS]
        if folders:
            return [(folder.name.lower(), mail) for folder in folders for mail in find_mail([str(folder)])]
    try:
        index = read_index(path)
        # A table's rows can look like an index's lines, but they name no files.
        if path.is_dir() or any(os.path.isfile(mail.path) for _, mail in index[:100]):
            return [*index]
    except FileNotFoundError:
        if path.is_dir():
            raise HamwiseError(
                f"{path} holds no spam and ham folders and no TREC index; use --spam and --ham"
            ) from None
    except HamwiseError:
        if path.is_dir() or path.name == "index":
            raise
    rows = read_table(path)
    return [(label, SavedMail(f"{path}:{line}", data=_ROW_HEADER + text.encode())) for line, label, text in rows]


def _read(found: Found, settings: Settings, on_skip: OnSkip) -> list[Sample]:
    def sample(number: int, message: Message) -> Sample:
        return Sample(found[number][0], message.identity(), take_excerpt(message), condense(message.content.text))

    context = settings.parse_context()
    return [it for _, it in read_each([mail for _, mail in found], context, sample, on_skip)]


def _unpack(lessons: list[tuple[str, Lesson]], ledger: Ledger) -> list[Sample]:
    labels = {lesson.id: label for label, lesson in lessons}
    pairs = [(it, Excerpt.unpack(packed)) for it, packed in ledger.with_excerpts([it for _, it in lessons])]
    return [Sample(labels[it.id], it.identity, excerpt, f"{excerpt.start} {excerpt.end}") for it, excerpt in pairs]
