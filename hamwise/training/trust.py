"""Bound one user's influence on the shared model.

Each lesson that surprises the model adds to a doubt about its user's word for that label, and the more doubt, the
less such lessons weigh. A few corrections count in full, and a flood of them hardly more. Doubt fades with time and
as the model learns other things. Whatever their weight, a user's corrections hold for that user.
"""

import msgspec

from hamwise.classifier.probit import probability_of
from hamwise.storage.lesson import Lesson
from hamwise.users import GLOBAL

# Up to here lessons count in full, and each further unit cuts their weight to a third. A wrong "spam" loses others'
# good mail, and so does a doubted "ham", so the allowances differ.
FREE_DOUBT = {"spam": 0.5, "ham": 2.0}
SPAM_DOUBT = 0.05  # for every spam lesson, so that a flood is bounded even if it surprises nobody
FADING_A_LESSON = 0.98
FADING_AN_HOUR = 0.9
FADING_A_SOUND_LESSON = 0.8  # of their own, with the other label: they sort both ways, as the others would
LEAST_WEIGHT = 0.02
MIN_BY_OTHERS = 20  # lessons of each label; with fewer, there is no shared model to protect


class _Record(msgspec.Struct, array_like=True):
    """Of one user, for one label."""

    lessons: int = 0  # in the model
    doubt: float = 0
    time: int = 0  # of the last one
    size: int = 0  # of the model after it


class Trust(msgspec.Struct):
    records: dict[str, tuple[_Record, _Record]] = {}  # for spam and for ham

    def weight(self, lesson: Lesson, score: float, spam: int, ham: int) -> float:
        """From 0 to 1. `spam` and `ham` count all that the model has learned."""
        if lesson.user == GLOBAL:
            return 1
        own_spam, own_ham = self.records.setdefault(lesson.user, (_Record(), _Record()))
        is_spam = lesson.label == "spam"
        record, opposite = (own_spam, own_ham) if is_spam else (own_ham, own_spam)
        weight = 1.0
        by_others = spam - own_spam.lessons, ham - own_ham.lessons
        # Whoever has taught most of the model is the site, in effect.
        if min(by_others) >= MIN_BY_OTHERS and 2 * sum(by_others) >= spam + ham:
            hours = max(0, lesson.time - record.time) // 3600
            record.doubt *= FADING_A_LESSON ** (spam + ham - record.size) * FADING_AN_HOUR**hours
            weight = min(1.0, 3 ** (FREE_DOUBT[lesson.label] - record.doubt))
            surprise = probability_of(-score if is_spam else score)
            record.doubt += surprise + SPAM_DOUBT * is_spam
            opposite.doubt *= FADING_A_SOUND_LESSON if surprise < 0.1 else 1
        is_admitted = weight >= LEAST_WEIGHT
        record.lessons += is_admitted
        record.time, record.size = lesson.time, spam + ham + is_admitted
        return weight * is_admitted
