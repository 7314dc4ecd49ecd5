"""What each category of spam is about: its words with the highest TF-IDF."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hamwise.message.excerpt import Excerpt
from hamwise.message.tokens import cut_up, topic_words
from hamwise.parallel import parallel_map
from hamwise.storage.store import Store

KEYWORDS = 12
CHINESE_STOP_WORDS = frozenset(
    """
    的 了 和 是 在 我 你 您 他 她 它 们 这 那 有 就 也 都 而 及 与 或 着 把 被 让 给 对 从 向 为
    以 于 之 等 吗 呢 吧 啊 不 很 还 又 再 请 可 能 会 要 到 个 将 已 我们 你们 他们 这个 那个 这些
    那些 这样 一个 一些 没有 可以 就是 还是 不是 因为 所以 但是 如果 或者 而且 以及 已经 什么 怎么 自己 我行
    本人 进行 通过 关于 对于 现在 即可 您好 你好
    """.split()
)


class Category(NamedTuple):
    name: str
    size: int  # copies with the same words count once
    keywords: list[str]


def _words(packed: bytes) -> tuple[str, ...]:
    words = (word.decode(errors="ignore").strip(".'-") for word in topic_words(cut_up(Excerpt.unpack(packed))))
    return tuple(word for word in words if len(word) > 1 and word.isalpha() and word not in CHINESE_STOP_WORDS)


def describe_categories(store: Store) -> list[Category]:
    if not store.ledger.database.exists() or not store.ledger.counts("category"):
        return []
    pairs = store.ledger.with_excerpts([it for it in store.ledger.after(0) if it.category and it.shared])
    texts: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    for (lesson, _), words in zip(pairs, parallel_map(lambda pair: _words(pair[1]), pairs), strict=True):
        texts[lesson.category].add(words)

    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer  # a second's import

    summary = store.models.summary()
    sizes = dict(zip(summary.category_names, summary.category_sizes, strict=True))
    documents = [[word for word in words if word not in ENGLISH_STOP_WORDS] for it in texts.values() for words in it]
    if not any(documents):
        return [Category(name, sizes.get(name, 0), []) for name in sorted(texts)]
    vectorizer = TfidfVectorizer(analyzer=list, sublinear_tf=True)
    weights, vocabulary = vectorizer.fit_transform(documents), vectorizer.get_feature_names_out()
    found, start = [], 0
    for name, its_texts in texts.items():
        totals = np.asarray(weights[start : start + len(its_texts)].sum(axis=0)).ravel()
        best = np.argsort(-totals, kind="stable")[:KEYWORDS]
        found.append(Category(name, sizes.get(name, 0), vocabulary[best[totals[best] > 0]].tolist()))
        start += len(its_texts)
    return sorted(found)
