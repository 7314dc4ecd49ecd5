"""How far each signal from each user is to be believed.

A lesson's weight is the probability that its label is right. By Bayes' rule, its log odds are the sum of:

- what the model makes of the message, which counts for little while the model is young;
- how often this signal from this user has been right, as estimated from those same probabilities;
- for a correction, the evidence that the user is in the middle of a slip, such as dragging a whole folder.

Leaving mail where it is proves nothing about a user, so the odds for such a hint rise only when they are seen to
correct that kind of mistake: only someone who reports spam can be believed about the mail that they keep.
"""

import math
from typing import NamedTuple
from zlib import crc32

import msgspec

from hamwise.storage.lesson import Lesson
from hamwise.users import GLOBAL

LOG_ODDS_A_POINT = 2.0  # of raw score
MATURE_LESSONS = 50  # of the rarer label, at which the model's opinion has half its force
SLIP_SECONDS = 3600  # corrections that follow each other within this time may be one slip
MAX_SLIP = 50.0
MAX_RECOVERY = 1.0  # for each lesson, because a slip also takes in some mail that looks right
REMEMBERED_SENDERS = 5000


class Signal(NamedTuple):
    neutral_score: float  # the raw score that speaks neither for such a lesson nor against it
    wrong: float  # these two are the prior, as if so many lessons had been seen
    right: float
    memory: float  # the share of the record that outlasts each lesson
    is_neglect: bool = False  # the user did nothing
    vouches_for: str = ""  # the hint that becomes more credible


# A correction is of mail that the filter got wrong, so a score on the wrong side is only what we expect of one.
SIGNALS = {
    "spam correction": Signal(-0.4, 0.03, 6, 0.95, vouches_for="kept"),
    "ham correction": Signal(1.5, 0.03, 6, 0.95, vouches_for="filed"),
    "answered": Signal(1.5, 0.1, 6, 0.95),
    "found": Signal(-1.0, 0.2, 6, 0.95),
    "correspondent": Signal(1.5, 0.2, 6, 0.95),
    "trapped": Signal(-1.0, 0.2, 6, 0.95),
    "kept": Signal(-0.7, 1, 3, 0.99, is_neglect=True),
    "filed": Signal(1.4, 1, 4, 0.99, is_neglect=True),
}


class Record(msgspec.Struct, array_like=True):
    """Of one signal from one user."""

    wrong: float = 0
    right: float = 0
    slip: float = 0  # log odds; the cumulative sum of Page's test for a change
    time: int = 0  # of the last lesson


class Credibility(msgspec.Struct):
    records: dict[str, dict[str, Record]] = {}  # by user and signal
    filed_senders: dict[int, bool] = {}  # hashes of the latest, oldest first

    def weigh(self, lesson: Lesson, raw_score: float, rarer_label: float) -> float:
        """From 0 to 1, and the user's record learns from it. `rarer_label` counts the model's lessons of that label."""
        if lesson.user == GLOBAL:
            return 1.0
        if lesson.cause == "filed" and self._is_repeat(crc32(lesson.sender.encode())):
            return 0.0
        name = f"{lesson.label} correction" if lesson.is_correction() else lesson.cause
        signal, record = SIGNALS[name], self._record(lesson.user, name)
        if name == "ham correction" and lesson.arrival_score is not None:
            # Or else the first few of a folder of spam, once believed, would vouch for the rest.
            raw_score = max(raw_score, lesson.arrival_score)
        opinion = LOG_ODDS_A_POINT * (raw_score - signal.neutral_score) * rarer_label / (rarer_label + MATURE_LESSONS)
        opinion *= 1 if lesson.label == "spam" else -1
        habit = math.log((signal.right + record.right) / (signal.wrong + record.wrong))
        slip = record.slip if abs(lesson.time - record.time) < SLIP_SECONDS else 0.0
        weight = 0.5 + 0.5 * math.tanh((opinion + habit - slip) / 2)

        record.wrong = signal.memory * record.wrong + 1 - weight
        record.right = signal.memory * record.right + (0 if signal.is_neglect else weight)
        record.time = lesson.time
        if signal.vouches_for:
            record.slip = min(MAX_SLIP, max(0.0, slip - min(opinion, MAX_RECOVERY)))
            self._record(lesson.user, signal.vouches_for).right += weight
        return weight

    def _record(self, user: str, signal: str) -> Record:
        return self.records.setdefault(user, {}).setdefault(signal, Record())

    def _is_repeat(self, sender: int) -> bool:
        """More of one sender's mail in Junk is our same verdict again. Counting it would let one mistake breed."""
        is_repeat = self.filed_senders.pop(sender, False)
        self.filed_senders[sender] = True
        if len(self.filed_senders) > REMEMBERED_SENDERS:
            del self.filed_senders[next(iter(self.filed_senders))]
        return is_repeat
