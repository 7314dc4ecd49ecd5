"""Say why a message scores as it does, in words, phrases and header fields."""

import math
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from hamwise.classifier.features import GRAM_FAMILIES, WORD_FAMILIES, Features, Part, extract_features
from hamwise.classifier.model import Model
from hamwise.classifier.posterior import NOISE, Prediction
from hamwise.classifier.tokens import PADDING, hash_features, tokenize
from hamwise.message.charsets import decode_header
from hamwise.message.excerpt import Excerpt

MAX_SHOWN = 10  # each way

Evidence = dict[str, list[tuple[str, float]]]  # for "spam" and for "ham": labels and their weights, strongest first

# For each family of 4-grams: the stretches that a person would point at, and how to introduce them.
_WORD = rb"[^\s!\"#%&()*+,/:;<=>?@\[\\\]^`{|}~]+"
_STRETCHES = {
    "CLIENT": (rb".+", "client: "),
    "ROUTE": (rb".+", "received: "),
    "HEADER": (rb".+", ""),
    "SUBJECT": (_WORD, "subject: "),
    "TAGS": (rb"<[^<]*", "markup: "),
    "LINKS": (rb"\S+", "link: "),
}
_WORD_PREFIXES = {"SUBJECT_WORDS": "subject: ", "OWNERS": "sender: ", "LINK_OWNERS": "link to: "}

# Stored entries of the record follow this order, so a new name goes last.
PART_NAMES = "sender, header and checks", "links", "route", "subject", "markup and attachments", "text"
_TEXT = int(Part.TEXT)


def part_shares(prediction: Prediction) -> list[float]:
    """What each of PART_NAMES added to the raw score. It names no word of the message, so the record may keep it."""
    shares, means, variances = [0.0] * len(PART_NAMES), prediction.means, prediction.variances
    scale = 1 / math.sqrt(NOISE + sum([variances[part] for part in prediction.view]))
    for part in prediction.view:
        shares[part if part < _TEXT else _TEXT] = means[part] * scale
    return shares


def _readable(text: bytes, prefix: str) -> str:
    shown = decode_header(text.decode(errors="ignore").encode()).rstrip(".")
    return prefix + shown[:100] if any(character.isalnum() for character in shown) else ""


def _labels(features: Features) -> Iterator[str]:
    """A label for each key that `hash_features` gives. A 4-gram belongs to the stretch in which most of it lies."""
    for family, text in zip(GRAM_FAMILIES, features.texts, strict=True):
        pattern, prefix = _STRETCHES.get(family.name, (_WORD, ""))
        labels = [""] * (len(text) + len(PADDING) if text else 0)
        for stretch in re.finditer(pattern, text):
            start, end = max(0, stretch.start() - 1), max(1, stretch.end())
            words = stretch[0].replace(b":", b": ", 1) if family.name == "HEADER" else stretch[0]
            labels[start:end] = [_readable(words, prefix)] * (end - start)
        yield from labels
    for word_family, family_words in zip(WORD_FAMILIES, features.words, strict=True):
        for word in family_words:
            yield _readable(word, _WORD_PREFIXES.get(word_family.name, ""))


def strongest_evidence(model: Model, excerpt: Excerpt) -> Evidence:
    features = extract_features(excerpt)
    tokens = tokenize(features)
    places = tokens.keys.searchsorted(hash_features(features))
    # A token counts once however often it occurs, so its occurrences share its weight.
    shares = (model.predict(tokens).contributions() / np.bincount(places))[places]
    totals: Counter[str] = Counter()
    for label, share in zip(_labels(features), shares.tolist(), strict=True):
        if label:
            totals[label] += share
    ranked = totals.most_common()
    return {
        "spam": [(label, weight) for label, weight in ranked[:MAX_SHOWN] if weight > 0],
        "ham": [(label, weight) for label, weight in ranked[::-1][:MAX_SHOWN] if weight < 0],
    }
