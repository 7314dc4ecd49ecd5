"""Shortcuts from raw mail to the product's inner forms."""

import time

from hamwise.classifier.model import Model, Summary, prepare
from hamwise.learner.teaching import lesson_from
from hamwise.message.excerpt import Excerpt, take_excerpt
from hamwise.message.reading import Site, read_saved
from hamwise.message.tokens import cut_up, tokenize, topic_words
from tests import made_up


def read(raw):
    return read_saved(raw, Site())


def pieces(raw):
    return cut_up(take_excerpt(read(raw)))


def words(raw):
    return [word.decode() for word in topic_words(pieces(raw))]


def keys(raw):
    return tokenize(pieces(raw)).keys


def lesson(raw, label, user="", cause="command", category="", when=None):
    return lesson_from(read(raw), user, label, cause, when or time.time(), category)


def alternating(seeds, **details):
    return [lesson(getattr(made_up, label)(seed), label, **details) for seed in seeds for label in ("spam", "ham")]


def model_of(lessons, **summary):
    model = Model(Summary(**summary))
    for number, one in enumerate(lessons, 1):
        one.id = number
        model.learn(one, prepare(one, Excerpt.unpack(one.excerpt)))
    return model


def score(model, raw):
    return model.read(tokenize(pieces(raw))).score


def contents(model):
    """Equal for two models exactly when all their tables are."""
    return [page for page in model.pages(whole=True) if page[0] in model.tables]
