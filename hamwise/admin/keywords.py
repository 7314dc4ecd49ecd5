"""What each category of spam is about: its words with the highest TF-IDF."""

import heapq
import math
from collections import Counter, defaultdict
from itertools import chain
from typing import NamedTuple

from hamwise.classifier.features import extract_features
from hamwise.message.excerpt import Excerpt
from hamwise.message.stop_words import CHINESE_STOP_WORDS, ENGLISH_STOP_WORDS
from hamwise.parallel import parallel_map
from hamwise.storage.store import Store

KEYWORDS = 12
_STOP_WORDS = ENGLISH_STOP_WORDS | CHINESE_STOP_WORDS


class Category(NamedTuple):
    name: str
    size: int  # copies with the same words count once
    keywords: list[str]


def _words(packed: bytes) -> tuple[str, ...]:
    topic_words = extract_features(Excerpt.unpack(packed)).topic_words()
    words = (word.decode(errors="ignore").strip(".'-") for word in topic_words)
    return tuple(word for word in words if len(word) > 1 and word.isalpha() and word not in _STOP_WORDS)


def _keywords(texts: set[tuple[str, ...]], rarity: dict[str, float]) -> list[str]:
    """Each text has the same say, however long it is."""
    totals: defaultdict[str, float] = defaultdict(float)
    for words in sorted(texts):
        weights = {word: (1 + math.log(count)) * rarity[word] for word, count in Counter(words).items()}
        length = math.hypot(*weights.values())
        for word, weight in weights.items():
            totals[word] += weight / length
    return heapq.nsmallest(KEYWORDS, totals, key=lambda word: (-totals[word], word))


def describe_categories(store: Store) -> list[Category]:
    if not store.ledger.database.exists() or not store.ledger.counts("category"):
        return []
    pairs = store.ledger.with_excerpts([it for it in store.ledger.after(0) if it.category and it.trains_model])
    texts: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    for (lesson, _), words in zip(pairs, parallel_map(lambda pair: _words(pair[1]), pairs), strict=True):
        texts[lesson.category].add(words)
    everything = [set(words) for its_texts in texts.values() for words in its_texts]
    frequencies = Counter(chain.from_iterable(everything))
    rarity = {word: 1 + math.log((1 + len(everything)) / (1 + count)) for word, count in frequencies.items()}
    summary = store.models.summary()
    sizes = dict(zip(summary.category_names, summary.category_sizes, strict=True))
    return [Category(name, sizes.get(name, 0), _keywords(texts[name], rarity)) for name in sorted(texts)]
