"""The bag of words that the other methods read, and its weightings."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import snowballstemmer
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfTransformer

from hamwise.evaluation.compare.samples import Sample
from hamwise.message.charsets import decode_header
from hamwise.message.entities import find_entities
from hamwise.message.normalise import normalise, segment
from hamwise.message.stop_words import CHINESE_STOP_WORDS
from hamwise.parallel import parallel_map
from hamwise.progress import with_progress

Matrix = Any  # SciPy's CSR, with a row for each message and a column for each term

# Whether repeats within a message count, and TfidfTransformer's options.
WEIGHTINGS = {
    "binary": (False, {"use_idf": False}),
    "tf": (True, {"use_idf": False}),
    "idf": (False, {}),
    "tf-idf": (True, {}),
    "log-tf-idf": (True, {"sublinear_tf": True}),
}

_WORD = re.compile(r"\w{1,40}|[$€£¥]")
_STOP_WORDS = ENGLISH_STOP_WORDS | CHINESE_STOP_WORDS
_stem = cache(snowballstemmer.stemmer("english").stemWord)


class TermOptions(NamedTuple):
    part: str  # header, body or both
    stemming: bool
    stop_words: bool  # are kept
    placeholders: bool


def _words(text: str, options: TermOptions) -> list[str]:
    plain = normalise(text)
    text, placeholders = segment(plain), []
    if options.placeholders:
        placeholders = [f"<{kind}>" for kind, _ in find_entities(plain)]
        text = " ".join(chunk for chunk in text.split() if chunk.isalpha() or not find_entities(chunk))
    words = _WORD.findall(text)
    if not options.stop_words:
        words = [word for word in words if word not in _STOP_WORDS]
    if options.stemming:
        words = [_stem(word) if word.isascii() else word for word in words]
    return words + placeholders


def terms_of(sample: Sample, options: TermOptions) -> list[str]:
    """The header is the excerpt's, since other filters' fields would give the label away."""
    excerpt, terms = sample.excerpt, []
    if options.part != "body":
        terms += _words(excerpt.subject, options)
        for name, value in (b"received", excerpt.route), *excerpt.fields:
            prefix = f"{name.decode()}:"
            terms += [prefix + word for word in _WORD.findall(segment(normalise(decode_header(value, b""))))]
    if options.part != "header":
        terms += _words(" ".join([sample.text, *excerpt.links]), options)
    return terms


def count_terms(samples: Sequence[Sample], options: TermOptions) -> Matrix:
    terms = with_progress(parallel_map(lambda it: terms_of(it, options), samples), len(samples), "counting")
    try:
        return CountVectorizer(analyzer=list, dtype=np.float64).fit_transform(terms)
    except ValueError:  # there are no terms at all
        return csr_matrix((len(samples), 1))


def weigh(weighting: str, training: Matrix, test: Matrix) -> tuple[Matrix, Matrix]:
    counts_repeats, options = WEIGHTINGS[weighting]
    if not counts_repeats:
        training, test = training.sign(), test.sign()
    weights = TfidfTransformer(norm=None, **options).fit(training)
    return weights.transform(training), weights.transform(test)
