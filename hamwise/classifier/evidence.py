"""Say why a message scores as it does, in words, phrases and header fields."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from hamwise.classifier.model import Model
from hamwise.message.charsets import decode_header
from hamwise.message.excerpt import Excerpt
from hamwise.message.tokens import PADDING, Family, Pieces, cut_up, hash_pieces, tokenize

# For each family of 4-grams: the stretches that a person would point at, and how to introduce them.
_WORD = rb"[^\s!\"#%&()*+,/:;<=>?@\[\\\]^`{|}~]+"
_STRETCHES = {
    Family.ROUTE: (rb".+", "received: "),
    Family.HEADER: (rb".+", ""),
    Family.SUBJECT: (_WORD, "subject: "),
    Family.TAGS: (rb"<[^<]*", "markup: "),
    Family.LINKS: (rb"\S+", "link: "),
}


def _readable(text: bytes, prefix: str) -> str:
    shown = decode_header(text.decode(errors="ignore").encode()).rstrip(".")
    return prefix + shown[:100] if any(character.isalnum() for character in shown) else ""


def _labels(pieces: Pieces) -> Iterator[str]:
    """A label for each key that `hash_pieces` gives. A 4-gram belongs to the stretch in which most of it lies."""
    for family, text in zip(Family, pieces.texts, strict=False):
        pattern, prefix = _STRETCHES.get(family, (_WORD, ""))
        labels = [""] * (len(text) + len(PADDING) if text else 0)
        for stretch in re.finditer(pattern, text):
            start, end = max(0, stretch.start() - 1), max(1, stretch.end())
            words = stretch[0].replace(b":", b": ", 1) if family == Family.HEADER else stretch[0]
            labels[start:end] = [_readable(words, prefix)] * (end - start)
        yield from labels
    for number, family_words in enumerate(pieces.words, len(pieces.texts)):
        for word in family_words:
            yield _readable(word, "subject: " if number == Family.SUBJECT_WORDS else "")


def strongest_evidence(model: Model, excerpt: Excerpt, most: int = 10) -> dict[str, list[tuple[str, float]]]:
    """For "spam" and for "ham": the labels, with their weights, strongest first."""
    pieces = cut_up(excerpt)
    tokens = tokenize(pieces)
    places = tokens.keys.searchsorted(hash_pieces(pieces))
    # A token counts once however often it occurs, so its occurrences share its weight.
    shares = (model.read(tokens).contributions() / np.bincount(places))[places]
    totals: Counter[str] = Counter()
    for label, share in zip(_labels(pieces), shares.tolist(), strict=True):
        if label:
            totals[label] += share
    ranked = totals.most_common()
    return {
        "spam": [(label, weight) for label, weight in ranked[:most] if weight > 0],
        "ham": [(label, weight) for label, weight in ranked[::-1][:most] if weight < 0],
    }
