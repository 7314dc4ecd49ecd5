"""Teach a model lesson by lesson. It reads nothing but the model and the lesson, so a replay is deterministic."""

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from hamwise.classifier import categories
from hamwise.classifier.features import extract_features
from hamwise.classifier.model import Doubt, Model
from hamwise.classifier.tokens import Tokens, tokenize
from hamwise.message.excerpt import Excerpt
from hamwise.policy.corrections import correction_keys, is_post
from hamwise.policy.history import note_lesson
from hamwise.policy.impersonation import impersonation, namesake_key
from hamwise.policy.relays import relay_keys
from hamwise.storage.lesson import HINTS, Lesson, note_in_roster
from hamwise.training.credibility import Credibility
from hamwise.training.order import Runs

LEAST_WEIGHT = 0.02  # a lesson that weighs less isn't worth its tokens' room
FULL_WEIGHT = 0.9
DOUBT_SECONDS = 7 * 86_400  # a longer pause ends a spell of doubted corrections


class Prepared(msgspec.Struct):
    """The part of learning that needs no model, and so can run on other cores."""

    tokens: Tokens
    corrections: list[int] = []
    category_words: NDArray[np.intp] | None = None
    proved_sender: str = ""


def prepare(lesson: Lesson, excerpt: Excerpt) -> Prepared:
    features = extract_features(excerpt)
    corrections = correction_keys(lesson.user, lesson.label, excerpt) if lesson.is_correction() else []
    if lesson.label == "ham" or lesson.is_correction():
        corrections += relay_keys(lesson.user, lesson.label, excerpt)
    if lesson.cause not in HINTS and impersonation(excerpt.envelope):
        corrections.append(namesake_key(lesson.user, excerpt.sender))
    is_proved = excerpt.envelope.authenticated and not is_post(dict(excerpt.fields))
    words = categories.word_slots(features) if lesson.category else None
    return Prepared(tokenize(features), corrections, words, excerpt.sender if is_proved else "")


class State(msgspec.Struct):
    """What training remembers between lessons. It is stored with the model, and the milter never unpacks it."""

    runs: Runs = msgspec.field(default_factory=Runs)
    credibility: Credibility = msgspec.field(default_factory=Credibility)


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
        note_in_roster(summary.roster, lesson.user, lesson.cause)
        signed_id = lesson.id if is_spam else -lesson.id
        model.indexes["corrections"].update(dict.fromkeys(prepared.corrections, signed_id))
        prediction = model.predict(prepared.tokens)
        score = model.calibrated(prediction)
        # A message trains the model once, but if its first report was discounted, later ones count in its place.
        key = xxh3_64_intdigest(lesson.identity + lesson.label.encode())
        is_statement, discounted = lesson.cause not in HINTS, model.indexes["discounted"]
        if not (lesson.trains_model or (is_statement and discounted.latest([key]) > 0)):
            return score
        if lesson.trains_model and not is_spam and (lesson.arrival_score is not None or summary.is_trained()):
            summary.ham_scores.add(
                score if lesson.arrival_score is None else lesson.arrival_score, lesson.sampling_weight
            )
        weight = self.state.credibility.weigh(lesson, prediction.raw_score, min(summary.spam, summary.ham))
        if is_statement and (weight < FULL_WEIGHT or not lesson.trains_model):
            discounted.update({key: lesson.id if weight < FULL_WEIGHT else -lesson.id})
        if is_statement and weight < 0.5:
            self._doubt(lesson)
        if prepared.proved_sender and weight >= 0.5:
            note_lesson(model.indexes["senders"], prepared.proved_sender, signed_id, lesson.time, not is_statement)
        if weight >= LEAST_WEIGHT:
            model.learn(prediction, is_spam, weight)
        if prepared.category_words is not None and (weight >= 0.5 or score > 0):
            model.learn_category(lesson.category, prepared.category_words, lesson.id)
        return score

    def _doubt(self, lesson: Lesson) -> None:
        doubts = self.model.summary.doubts
        last = doubts.get(lesson.user)
        if last is None or abs(lesson.time - last.last) > DOUBT_SECONDS:
            last = Doubt(0, lesson.time, lesson.time)
        doubts[lesson.user] = Doubt(last.count + 1, last.first, lesson.time)
