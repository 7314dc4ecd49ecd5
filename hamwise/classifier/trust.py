"""Bound one user's influence on the shared model.

A user who keeps contradicting what the others have taught is doubted. While that lasts, the shared model takes
only the lessons of theirs that it agrees with. Their own corrections still hold for them.
"""

import msgspec

from hamwise.classifier.lesson import SITE

CONTRADICTION = -1.5  # a score this far on the wrong side of the label
AGREEMENT = 1.0
MAX_DOUBT = 5.0  # recent contradictions
FADING = 0.99  # of the doubt, with each of the user's lessons
MIN_BY_OTHERS = 20  # lessons of each label, before the others' word counts for more


class Trust(msgspec.Struct):
    doubt: dict[str, float] = {}
    taught: dict[str, list[int]] = {}  # each user's spam and ham in the model

    def admits(self, user: str, is_spam: bool, score: float, spam: int, ham: int) -> bool:
        """Whether to learn this lesson. `spam` and `ham` count all that the model has learned."""
        if user == SITE:
            return True
        own = self.taught.setdefault(user, [0, 0])
        others = spam - own[0], ham - own[1]
        if min(others) >= MIN_BY_OTHERS and sum(others) >= sum(own):
            margin = score if is_spam else -score
            self.doubt[user] = self.doubt.get(user, 0) * FADING + (margin < CONTRADICTION)
            if self.doubt[user] > MAX_DOUBT and margin < AGREEMENT:
                return False
        own[not is_spam] += 1
        return True
