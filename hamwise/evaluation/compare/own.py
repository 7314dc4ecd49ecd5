"""Hamwise's own classifier as one of the methods: the real model, taught as `hamwise learn` would teach it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from hamwise.classifier.model import Model, Summary
from hamwise.evaluation.compare.samples import Sample
from hamwise.evaluation.compare.splits import Rows
from hamwise.evaluation.replay import scratch_lesson
from hamwise.message.envelope import Envelope
from hamwise.message.excerpt import Excerpt
from hamwise.parallel import parallel_map
from hamwise.training.order import interleave
from hamwise.training.replay import Replay, prepare


def _only(part: str, excerpt: Excerpt) -> Excerpt:
    if part == "header":
        without_text = replace(excerpt, start="", middle="", end="")
        return replace(without_text, tags=b"", links=[], structure=[], attachments=[], tricks=[])
    if part == "body":
        return replace(excerpt, envelope=Envelope(), route=b"", fields=[], sender="", subject="")
    return excerpt


class OwnClassifier:
    """Tokenizes each message once, for all the folds."""

    def __init__(self, samples: Sequence[Sample], part: str, by_category: bool) -> None:
        self.lessons = [
            scratch_lesson("ham" if it.label == "ham" else "spam", it.label if by_category else "") for it in samples
        ]
        for number, (lesson, sample) in enumerate(zip(self.lessons, samples, strict=True)):
            lesson.id, lesson.identity = number, sample.identity
        excerpts = [_only(part, it.excerpt) for it in samples]
        self.prepared = list(parallel_map(lambda it: prepare(it, excerpts[it.id]), self.lessons))
        self.by_category = by_category

    def answer(self, training: Rows, test: Rows) -> NDArray[Any]:
        """Scores or, by category, names: "" where there is no clear winner."""
        model = Model(Summary())
        replay = Replay(model)
        distinct = {self.lessons[row].identity: self.lessons[row] for row in training}  # a repeat teaches nothing
        for lesson in interleave(list(distinct.values())):
            replay.learn(lesson, self.prepared[lesson.id])
        if self.by_category:
            words = [self.prepared[row].category_words for row in test]
            return np.array(["" if it is None else model.category(it) for it in words])
        return np.array([model.score(self.prepared[row].tokens) for row in test])
