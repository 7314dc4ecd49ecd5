"""Teach a model lesson by lesson. It reads nothing but the model and the lesson, so a replay is deterministic."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from hamwise.classifier import categories
from hamwise.classifier.features import extract_features
from hamwise.classifier.model import Model
from hamwise.classifier.tokens import Tokens, tokenize
from hamwise.message.excerpt import Excerpt
from hamwise.policy.corrections import correction_keys
from hamwise.storage.lesson import UNWATCHED, Lesson
from hamwise.training.order import Runs
from hamwise.training.trust import Trust
from hamwise.users import GLOBAL


class Prepared(msgspec.Struct):
    """The part of learning that needs no model, and so can run on other cores."""

    tokens: Tokens
    corrections: list[int] = []
    category_words: NDArray[np.intp] | None = None


def prepare(lesson: Lesson, excerpt: Excerpt) -> Prepared:
    features = extract_features(excerpt)
    corrections = correction_keys(lesson.user, lesson.label, excerpt) if lesson.is_correction() else []
    return Prepared(tokenize(features), corrections, categories.word_slots(features) if lesson.category else None)


class State(msgspec.Struct):
    """What training remembers between lessons. It is stored with the model, and the milter never unpacks it."""

    runs: Runs = msgspec.field(default_factory=Runs)
    trust: Trust = msgspec.field(default_factory=Trust)


class Replay:
    def __init__(self, model: Model) -> None:
        self.model = model
        packed = model.summary.training
        self.state = msgspec.msgpack.decode(packed, type=State) if packed else State()

    def pack_state(self) -> None:
        self.model.summary.training = msgspec.msgpack.encode(self.state)

    def learn(self, lesson: Lesson, prepared: Prepared) -> float:
        """Gives the score that the message had before."""
        model, summary, is_spam = self.model, self.model.summary, lesson.label == "spam"
        summary.position = max(summary.position, lesson.id)
        if lesson.user != GLOBAL and not summary.roster.get(lesson.user):
            summary.roster[lesson.user] = lesson.cause not in UNWATCHED
        model.indexes["corrections"].update(dict.fromkeys(prepared.corrections, lesson.id if is_spam else -lesson.id))
        prediction = model.predict(prepared.tokens)
        if not lesson.trains_model:
            return prediction.score
        if not is_spam and (lesson.arrival_score is not None or summary.is_trained()):
            score = prediction.score if lesson.arrival_score is None else lesson.arrival_score
            summary.ham_scores.add(score, lesson.sampling_weight)
        if weight := self.state.trust.weight(lesson, prediction.score, summary.spam, summary.ham):
            model.learn(prediction, is_spam, weight)
        if prepared.category_words is not None and (weight > 0 or prediction.score > 0):
            model.learn_category(lesson.category, prepared.category_words, lesson.id)
        return prediction.score
