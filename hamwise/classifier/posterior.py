"""The spam classifier: each token's weight has a Gaussian posterior, and the score is the predictive probit.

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

NOISE = 0.05
WRONG_LABELS = 0.016
SMOOTHING = 0.075  # added to both counts
LEAST_INPUT = 0.03  # of a token with no polarity
SMALL_FAMILY = 3.0  # added to a family's squared length, so that one token can't stand in for a whole text
POLARITY_PRIOR = 1.4
# By how much the first or last lines must outscore the text: this at first, and nothing at ten times the usual length.
END_HANDICAP = 0.35
USUAL_LENGTH = 3000  # characters
YOUNG_HAM = 30  # with so few lessons the model has yet to see how good mail begins and ends, so they need more
TILT = 0.05  # the score moves this far towards the smaller class for each e-fold by which it is smaller
CAUTIOUS_SCORE = 1.2  # scores above it are held back until the model has seen ham
CAUTIOUS_HAM = 10, 15

FULL_LENGTH = 2.045458383834782  # the weight of a family whose tokens would have the length 1

HEADER, BODY, TEXT, FIRST, LAST = map(int, Part)  # plain numbers index lists faster
_PARTS = [int(family.part) for family in FAMILIES]
_IS_TAUGHT = np.array(_PARTS) <= TEXT  # the first and last lines share the slots of the text
_LAST_LINES = _PARTS.index(LAST)
_WEIGHTS = [family.weight / FULL_LENGTH for family in FAMILIES]
_FAMILY_STARTS = np.arange(len(FAMILIES) + 1, dtype=np.uint32) << SLOT_BITS
# As arrays, because NumPy would convert a plain number on each use.
_SLOT_MASK = np.array(SLOT_MASK, np.uint32)
_BOTH_SMOOTHINGS, _LEAST_INPUT = np.array(2 * SMOOTHING, np.float32), np.array(LEAST_INPUT, np.float32)
_WHOLE_ROW = np.dtype("V16")  # moving rows as single items is several times faster than as four floats


def empty_table() -> Table:
    return np.zeros((1 << SLOT_BITS, 4), np.float32)


class Prediction(msgspec.Struct):
    """One message against the table."""

    score: float
    text_part: int  # the part that stood for the text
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
        counted = [part in (HEADER, BODY, self.text_part) for part in _PARTS]
        sizes = np.array(self.sizes)
        priors = self.polarities * (POLARITY_PRIOR / np.sqrt(sizes + 1)).repeat(sizes)
        shares: NDArray[np.float64] = (self.inputs * self.rows[:, MEAN] + priors).astype(np.float64)
        return shares * np.multiply(self.scales, counted).repeat(sizes)


def predict(table: Table, tokens: Tokens, spam: int, ham: int) -> Prediction:
    """`spam` and `ham` are the numbers of lessons in the table."""
    keys = tokens.keys
    slots = (keys & _SLOT_MASK).astype(np.intp)
    rows = table.take(slots, axis=0)
    # Counts as they would be had both classes been as small as the smaller.
    fewer = min(spam, ham) + 1
    terms = np.zeros((4, len(keys) + 1), np.float32)  # one spare column, where empty families at the end point
    polarities, squares, weighted, settled = terms[:, :-1]
    in_spam, in_ham, token_means, certainties = rows.T
    in_spam = in_spam * (fewer / (spam + 1))
    in_ham = in_ham * (fewer / (ham + 1))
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
    scales, means, variances = [0.0] * len(sizes), [0.0] * 5, [0.0] * 5
    for family, (size, polarity, square, mean, certainty) in enumerate(zip(sizes, *sums, strict=True)):
        if size:
            scales[family] = scale = _WEIGHTS[family] / math.sqrt(square + SMALL_FAMILY)
            means[_PARTS[family]] += scale * (mean + POLARITY_PRIOR * polarity / math.sqrt(size + 1))
            variances[_PARTS[family]] += scale * scale * (square - certainty)
    means[HEADER] += tokens.prior

    mean, variance = means[HEADER] + means[BODY], variances[HEADER] + variances[BODY] + NOISE
    score, text_part = (mean + means[TEXT]) / math.sqrt(variance + variances[TEXT]), TEXT
    if sizes[_LAST_LINES]:
        handicap = END_HANDICAP * (1 - math.log10(min(30, max(1, tokens.text_length / USUAL_LENGTH))))
        handicap += YOUNG_HAM / (ham + YOUNG_HAM)
        for part in FIRST, LAST:
            by_itself = (mean + means[part]) / math.sqrt(variance + variances[part]) - handicap
            score, text_part = max((score, text_part), (by_itself, part))
    return Prediction(
        _guarded(score, spam, ham), text_part, slots, rows, polarities, inputs, sizes, scales, means, variances
    )


def _guarded(score: float, spam: int, ham: int) -> float:
    """Allow for what the lessons can't show: that one class was taught more, or that little ham was taught at all."""
    excess = math.log((spam + 1) / (ham + 1))
    score -= TILT * excess + 4 * max(0.0, excess) / (ham + 5)
    if score <= CAUTIOUS_SCORE:
        return score
    return CAUTIOUS_SCORE + (score - CAUTIOUS_SCORE) * (ham + CAUTIOUS_HAM[0]) / (ham + sum(CAUTIOUS_HAM))


def learn(table: Table, prediction: Prediction, is_spam: bool, weight: float) -> tuple[NDArray[np.intp], int]:
    """Update the table from a fresh prediction, which this spoils. Gives the slots that changed, and how many are new.

    The header and the body each also learn to decide alone. Otherwise whichever is easier would do all the work,
    and the other would know nothing when a spammer changes it.
    """
    means, variances = prediction.means, prediction.variances
    moves, shrinks = [0.0] * 5, [0.0] * 5
    for parts in (HEADER, BODY, TEXT), (HEADER,), (BODY, TEXT):
        mean, variance = sum([means[part] for part in parts]), sum([variances[part] for part in parts]) + NOISE
        move, shrink = step(mean, variance, is_spam, WRONG_LABELS if len(parts) == 3 else WRONG_LABELS + 0.01)
        for part in parts:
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
    # Three steps taken from one prediction could together overshoot.
    np.minimum(changes[1], 1, out=rows[:, CERTAINTY])
    rows[:, MEAN] += changes[0]
    rows[:, SPAM if is_spam else HAM] += weight
    whole_rows = rows.view(_WHOLE_ROW)[:, 0]
    if prediction.sizes[_LAST_LINES]:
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
