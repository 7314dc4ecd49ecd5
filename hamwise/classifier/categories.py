"""Kinds of spam: a Bayesian probit classifier for each category against the rest, on a small table of words."""

import re
from itertools import chain, pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from hamwise.classifier.features import Features
from hamwise.classifier.probit import step

MAX_CATEGORIES = 32
SLOTS = 1 << 17
NOISE = 0.01
WRONG_LABELS = 1e-7
MARGIN = 1.0  # lessons teach until they are right by this many deviations
MIN_LEAD = 0.03  # of the best category's score over the next, for a clear winner
STRANGE_LEAD = 1.0  # the further lead that a text of nothing but new words would need
LONE_RIVAL = 0.5  # the score to beat where there is one category only

COUNT, MEAN, CERTAINTY = range(3)  # certainty is 1 less the variance, so that a row of zeros is the prior

Table = NDArray[np.float32]

_HAN = re.compile("[\u3400-\u9fff]")


def empty_table(categories: int) -> Table:
    return np.zeros((SLOTS if categories else 0, 3, categories), np.float32)


def widened(table: Table) -> Table:
    """With room for one more category."""
    wider = empty_table(table.shape[2] + 1)
    wider[: len(table), :, :-1] = table
    return wider


def used_slots(table: Table) -> NDArray[np.intp]:
    return np.flatnonzero(table[:, COUNT].any(axis=1))


def category_name(text: str) -> str:
    """One spelling for a folder, a command line and the settings, and nothing that could break a header."""
    return re.sub(r"\W+", "-", text.casefold()).strip("-")[:40]


def word_slots(features: Features) -> NDArray[np.intp]:
    """What tells one kind of spam from another: words, pairs of characters, Chinese characters, contact points."""
    words = features.topic_words()
    text = b"".join(words).decode(errors="ignore")
    fragments = map(str.encode, {*_HAN.findall(text), *map("+".join, pairwise(text))})
    hashes = map(crc32, chain(words, fragments, features.words_of("ENTITIES")))
    return np.array(sorted({value % SLOTS for value in hashes}), np.intp)


def fingerprint(category: str, slots: NDArray[np.intp]) -> int:
    """The same for all copies of a campaign that have the same words."""
    return xxh3_64_intdigest(category.encode() + slots.astype("<u4").tobytes())


def _moments(rows: Table, sizes: list[int]) -> tuple[Table, Table, Table]:
    """Each word's input, and each category's mean and variance. Rare words that keep to one category weigh most."""
    counts = rows[:, COUNT]
    rates = (counts + np.float32(0.1)) / np.sqrt(np.array(sizes, np.float32) + 5)
    purity = np.sqrt((rates * rates).sum(axis=1)) / rates.sum(axis=1)
    inputs = purity * np.log((sum(sizes) + 2) / (counts.sum(axis=1) + 1))
    inputs /= np.sqrt((inputs * inputs).sum()) + np.float32(1e-9)
    column = inputs[:, None]
    return column, (column * rows[:, MEAN]).sum(axis=0), (column**2 * (1 - rows[:, CERTAINTY])).sum(axis=0) + NOISE


def learn(table: Table, sizes: list[int], slots: NDArray[np.intp], category: int) -> None:
    rows = table[slots]
    inputs, means, variances = _moments(rows, sizes)
    steps = []
    for other, (mean, variance) in enumerate(zip(means.tolist(), variances.tolist(), strict=True)):
        handicap = MARGIN * variance**0.5 * (1 if other == category else -1)
        steps.append(step(mean - handicap, variance, other == category, WRONG_LABELS))
    moves, shrinks = np.array(steps, np.float32).T
    pull = inputs * (1 - rows[:, CERTAINTY])
    rows[:, MEAN] += pull * moves
    rows[:, CERTAINTY] += pull * pull * shrinks
    rows[:, COUNT, category] += 1
    table[slots] = rows
    sizes[category] += 1


def winner(table: Table, sizes: list[int], slots: NDArray[np.intp]) -> int | None:
    rows = table[slots]
    inputs, means, variances = _moments(rows, sizes)
    strangeness = float((inputs[~rows[:, COUNT].any(axis=1)] ** 2).sum())
    scores = means / np.sqrt(variances)
    *_, second, best = sorted([*scores.tolist(), LONE_RIVAL if len(sizes) == 1 else -np.inf])
    is_clear = best - second >= MIN_LEAD + STRANGE_LEAD * strangeness**3 and best == scores.max()
    return int(scores.argmax()) if is_clear else None
