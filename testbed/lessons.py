"""Shortcuts from raw mail to the product's inner forms."""

import time

from hamwise.classifier.features import extract_features
from hamwise.classifier.model import Model, Summary
from hamwise.classifier.tokens import tokenize
from hamwise.message.context import ParseContext
from hamwise.message.excerpt import Excerpt, take_excerpt
from hamwise.message.parse import read_saved
from hamwise.training.lessons import lesson_from
from hamwise.training.replay import Replay, prepare
from testbed import made_up


def read(raw):
    return read_saved(raw, ParseContext())


def features(raw):
    return extract_features(take_excerpt(read(raw)))


def words(raw):
    return [word.decode() for word in features(raw).topic_words()]


def keys(raw):
    return tokenize(features(raw)).keys


def lesson(raw, label, user="", cause="command", category="", when=None):
    return lesson_from(read(raw), user, label, cause, when or time.time(), category)


def alternating(seeds, **details):
    return [lesson(getattr(made_up, label)(seed), label, **details) for seed in seeds for label in ("spam", "ham")]


def model_of(lessons, **summary):
    replay = Replay(Model(Summary(**summary)))
    for number, one in enumerate(lessons, 1):
        one.id = number
        replay.learn(one, prepare(one, Excerpt.unpack(one.excerpt)))
    return replay.model


def score(model, raw):
    return model.score(tokenize(features(raw)))


def contents(model):
    """Equal for two models exactly when all their tables are."""
    return [page for page in model.pages(whole=True) if page[0] in model.tables]
