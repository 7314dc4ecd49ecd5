"""From the classifier's raw score to the one that users see, in one step.

The classifier is sure of itself only among mail like that which it has seen. So we ask which raw score this site's good
mail hardly ever reaches, the *bar*, and stretch the scale so that the bar lands on the default threshold for spam.
"""

import math

import msgspec

from hamwise.classifier.probit import score_of

SPAM_PROBABILITY = 0.96  # the default threshold
SPAM_SCORE = score_of(SPAM_PROBABILITY)
STRETCHED = 0.4  # of the scale below the bar; lower scores stay as they are

# What to expect before any good mail has scored high.
MATURE_BAR = 1.7
FEW_HAM = 85, 25  # with n lessons of ham, the bar is 85 / (n + 25) higher: unfamiliar good mail looks like spam
FEW_SPAM = 0.4  # and it is this much lower for each e-fold by which spam is under half of the ham
LOWEST_BAR, HIGHEST_BAR = 0.7, 3.3

# What the site's own good mail has shown.
RECENT_HAM = 2000
TOLERATED = 3.5  # so many of them may score higher, as some are mislabelled
CLEARANCE = 0.3


class Calibration(msgspec.Struct):
    # The recent ham that scored high before it was learned: its raw score, its weight, and the count of ham by then.
    outliers: list[tuple[float, float, float]] = []
    observed_bar: float = 0

    def note_ham(self, raw_score: float, weight: float, ham: float) -> None:
        recent = [outlier for outlier in self.outliers if ham - outlier[2] < RECENT_HAM]
        if raw_score + CLEARANCE > LOWEST_BAR:
            recent = sorted([*recent, (raw_score, weight, ham)], reverse=True)[:100]
        self.outliers, self.observed_bar = recent, 0
        allowance = TOLERATED
        for score, its_weight, _ in recent:
            allowance -= its_weight
            if allowance < 0:
                self.observed_bar = min(HIGHEST_BAR, score + CLEARANCE)
                break

    def bar(self, spam: float, ham: float) -> float:
        expected = (
            MATURE_BAR + FEW_HAM[0] / (ham + FEW_HAM[1]) - FEW_SPAM * max(0, math.log((ham + 1) / (2 * spam + 2)))
        )
        return max(LOWEST_BAR, expected, self.observed_bar)

    def score(self, raw_score: float, spam: float, ham: float) -> float:
        bar = self.bar(spam, ham)
        if raw_score >= bar:
            return SPAM_SCORE + raw_score - bar
        start = min(bar, SPAM_SCORE) - STRETCHED
        return raw_score if raw_score < start else start + (raw_score - start) * (SPAM_SCORE - start) / (bar - start)
