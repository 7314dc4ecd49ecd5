"""The spam classifier: each token's weight has a Gaussian posterior, and the raw score is the predictive probit.

A token's counts give it a *polarity* from -1 (seen in ham only) to 1 (spam only). That sets the token's input and
its weight's prior mean, so a few lessons already go a long way; the posterior learns what counts can't.
Each family of tokens is scaled to a fixed length, so no amount of text outweighs the header.
"""

import math

import msgspec
import numpy as np
from numpy.typing import NDArray

from hamwise.classifier.features import FAMILIES, Part
from hamwise.classifier.probit import step
from hamwise.classifier.tokens import SLOT_BITS, SLOT_MASK, Tokens

SPAM, HAM, MEAN, CERTAINTY = range(4)  # certainty is 1 less the variance, so that a row of zeros is the prior

Table = NDArray[np.float32]
View = tuple[int, ...]  # some parts of a message

NOISE = 0.03
WRONG_LABELS = 0.007
MISLEADING_VIEWS = 0.01  # the further share of messages in which a few parts alone point the wrong way
SMOOTHING = 0.075  # added to both counts
LEAST_INPUT = 0.03  # of a token with no polarity
SMALL_FAMILY = 3.0  # added to a family's squared length, so that one token can't stand in for a whole text
POLARITY_PRIOR = 2.0
# By how much a stretch of a long text must outscore all of it: this at first, and nothing at ten times the length.
STRETCH_HANDICAP = 0.85
USUAL_LENGTH = 3000  # characters
STRANGER_HANDICAP = 1.3

SENDER, LINKS, ROUTE, SUBJECT, BODY, TEXT, FIRST, MIDDLE, LAST = map(int, Part)  # plain numbers index lists faster
_ALL_BUT_TEXT: View = SENDER, LINKS, ROUTE, SUBJECT, BODY
_WHOLE: View = *_ALL_BUT_TEXT, TEXT
_STRANGER: View = SENDER, LINKS
# Each also learns to decide alone. Otherwise the easiest part would do all the work, and the others would know
# nothing when a spammer changes it.
_TAUGHT_VIEWS: tuple[View, ...] = _WHOLE, _STRANGER, (SENDER, ROUTE, SUBJECT), (BODY, LINKS, TEXT)

_PARTS = [int(family.part) for family in FAMILIES]
_IS_TAUGHT = np.array(_PARTS) <= TEXT  # the stretches share the slots of the text
_WEIGHTS = [family.weight for family in FAMILIES]
_OWNERS, _LINK_OWNERS = ([family.name for family in FAMILIES].index(name) for name in ("OWNERS", "LINK_OWNERS"))
_FAMILY_STARTS = np.arange(len(FAMILIES) + 1, dtype=np.uint32) << SLOT_BITS
# As arrays, because NumPy would convert a plain number on each use.
_SLOT_MASK = np.array(SLOT_MASK, np.uint32)
_BOTH_SMOOTHINGS, _LEAST_INPUT = np.array(2 * SMOOTHING, np.float32), np.array(LEAST_INPUT, np.float32)
_WHOLE_ROW = np.dtype("V16")  # moving rows as single items is several times faster than as four floats


def empty_table() -> Table:
    return np.zeros((1 << SLOT_BITS, 4), np.float32)


class Prediction(msgspec.Struct):
    """One message against the table."""

    raw_score: float
    view: View  # that gave the score
    slots: NDArray[np.intp]
    rows: Table
    polarities: Table
    inputs: Table  # before each family's scale
    sizes: list[int]  # of each family
    scales: list[float]
    means: list[float]  # of each part
    variances: list[float]

    def contributions(self) -> NDArray[np.float64]:
        """Each token's share of the score, but for a common factor."""
        counted = [part in self.view and self.means[part] != 0 for part in _PARTS]
        sizes = np.array(self.sizes)
        priors = self.polarities * (POLARITY_PRIOR / np.sqrt(sizes + 1)).repeat(sizes)
        shares: NDArray[np.float64] = (self.inputs * self.rows[:, MEAN] + priors).astype(np.float64)
        return shares * np.multiply(self.scales, counted).repeat(sizes)


def predict(table: Table, tokens: Tokens, spam: float, ham: float) -> Prediction:
    """`spam` and `ham` are the weights of all lessons in the table."""
    keys = tokens.keys
    slots = (keys & _SLOT_MASK).astype(np.intp)
    rows = table.take(slots, axis=0)
    # Counts as they would be had both classes been as small as the smaller.
    fewer = min(spam, ham) + 1
    terms = np.zeros((4, len(keys) + 1), np.float32)  # one spare column, where empty families at the end point
    polarities, squares, weighted, settled = terms[:, :-1]
    spam_counts, ham_counts, token_means, certainties = rows.T
    in_spam = spam_counts * (fewer / (spam + 1))
    in_ham = ham_counts * (fewer / (ham + 1))
    np.subtract(in_spam, in_ham, polarities)
    in_spam += in_ham
    in_spam += _BOTH_SMOOTHINGS
    polarities /= in_spam
    inputs = np.abs(polarities)
    inputs += _LEAST_INPUT
    np.multiply(inputs, token_means, weighted)
    np.multiply(inputs, inputs, squares)
    np.multiply(squares, certainties, settled)

    bounds = keys.searchsorted(_FAMILY_STARTS)
    sizes = (bounds[1:] - bounds[:-1]).tolist()
    sums = np.add.reduceat(terms, bounds[:-1], axis=1).tolist()
    scales, means, variances = [], [0.0] * (LAST + 1), [0.0] * (LAST + 1)
    for part, weight, size, polarity, square, mean, certainty in zip(_PARTS, _WEIGHTS, sizes, *sums, strict=True):
        scales.append(scale := size and weight / math.sqrt(square + SMALL_FAMILY))
        if size:
            means[part] += scale * (mean + POLARITY_PRIOR * polarity / math.sqrt(size + 1))
            variances[part] += scale * scale * (square - certainty)
    means[SENDER] += tokens.prior
    means[ROUTE] = max(0.0, means[ROUTE])  # a sender can copy these fields from good mail, so they earn no trust

    # Good-looking text must not drown the rest. So the score is the highest of several views, each with a handicap.
    mean, variance = sum(means[:TEXT]), sum(variances[:TEXT]) + NOISE
    variance -= 0 if means[ROUTE] else variances[ROUTE]
    score, view = (mean + means[TEXT]) / math.sqrt(variance + variances[TEXT]), _WHOLE
    if variances[LAST]:
        handicap = STRETCH_HANDICAP * (1 - math.log10(min(30, max(1, tokens.text_length / USUAL_LENGTH))))
        for part in FIRST, MIDDLE, LAST:
            if (
                variances[part]
                and (it := (mean + means[part]) / math.sqrt(variance + variances[part]) - handicap) > score
            ):
                score, view = it, (*_ALL_BUT_TEXT, part)
    alone = (means[SENDER] + means[LINKS]) / math.sqrt(variances[SENDER] + variances[LINKS] + NOISE) - STRANGER_HANDICAP
    if alone > score and _is_stranger_with_strange_link(ham_counts, bounds):
        score, view = alone, _STRANGER
    return Prediction(score, view, slots, rows, polarities, inputs, sizes, scales, means, variances)


def _is_stranger_with_strange_link(ham_counts: Table, bounds: NDArray[np.intp]) -> bool:
    """No good mail has come from this sender or its source, and none has linked to one of these owners."""
    senders, links = (ham_counts[bounds[family] : bounds[family + 1]].tolist() for family in (_OWNERS, _LINK_OWNERS))
    return bool(max(senders, default=0) < 0.5 > min(links, default=1))


def learn(table: Table, prediction: Prediction, is_spam: bool, weight: float) -> tuple[NDArray[np.intp], int]:
    """Update the table from a fresh prediction, which is used up. Gives the changed slots, and how many are new."""
    means, variances = prediction.means, prediction.variances
    moves, shrinks = [0.0] * len(means), [0.0] * len(means)
    for view in _TAUGHT_VIEWS:
        mean, variance = sum([means[part] for part in view]), sum([variances[part] for part in view]) + NOISE
        move, shrink = step(mean, variance, is_spam, WRONG_LABELS + MISLEADING_VIEWS * (view is not _WHOLE))
        for part in view:
            moves[part] += move * weight
            shrinks[part] += shrink * weight
    move_by = [moves[part] * scale for part, scale in zip(_PARTS, prediction.scales, strict=True)]
    shrink_by = [shrinks[part] * scale * scale for part, scale in zip(_PARTS, prediction.scales, strict=True)]
    changes = np.array((move_by, shrink_by), np.float32).repeat(prediction.sizes, axis=1)
    slots, rows = prediction.slots, prediction.rows
    is_known = rows.view(np.uint64)[:, 0] != 0  # both counts at once
    pull = 1 - rows[:, CERTAINTY]
    pull *= prediction.inputs
    changes *= pull
    changes[1] *= pull
    changes[1] += rows[:, CERTAINTY]
    # Several steps taken from one prediction could together overshoot.
    np.minimum(changes[1], 1, out=rows[:, CERTAINTY])
    rows[:, MEAN] += changes[0]
    rows[:, SPAM if is_spam else HAM] += weight
    whole_rows = rows.view(_WHOLE_ROW)[:, 0]
    if variances[LAST] or variances[FIRST]:
        taught = _IS_TAUGHT.repeat(prediction.sizes)
        slots, whole_rows, is_known = slots.compress(taught), whole_rows.compress(taught), is_known.compress(taught)
    table.view(_WHOLE_ROW)[:, 0][slots] = whole_rows
    return slots, len(slots) - int(np.count_nonzero(is_known))


def used_slots(table: Table) -> NDArray[np.intp]:
    return np.flatnonzero(table.view(np.uint64)[:, 0] != 0)  # both counts at once


def prune(table: Table, keep: int) -> int:
    """Clear all but the tokens that say most: those seen often, with a weight far from zero. Gives the number left."""
    slots = used_slots(table)
    rows = table[slots]
    worth = (np.abs(rows[:, MEAN]) + 0.01) * (rows[:, SPAM] + rows[:, HAM])
    table[slots[np.argsort(-worth, kind="stable")[keep:]]] = 0
    return min(keep, len(slots))
