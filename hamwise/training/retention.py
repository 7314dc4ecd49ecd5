"""Which lessons to drop, so that the ledger levels off, no quiet site is left without a model, and no flood of one
user's pushes out the others'.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from hamwise.classifier.model import LABELS
from hamwise.settings import ModelSettings
from hamwise.storage.bookkeeping import DAY
from hamwise.storage.lesson import HINTS, Lesson

ALWAYS_KEPT = 2000  # of each label, however old
WITNESS_DAYS = 7

# Shares of a cap.
SLACK = 0.05  # is freed at once, because each expiry costs a rebuild. A flood keeps at least as much
FLOOD = 0.25
HINT_SHARE = 1 / 3  # hints go first, but only down to this, so that fresh mail always has room


def witnessed_time(days: Iterable[int], now: float) -> float:
    """The latest time that several of these days, counted from 1970, follow. A clock's jump ahead doesn't move it."""
    return min(now, DAY * min(heapq.nlargest(WITNESS_DAYS, set(days)), default=0))


def expired(lessons: Sequence[Lesson], limits: ModelSettings, now: float) -> list[Lesson]:
    """`lessons` are all of them, in the ledger's order."""
    doomed = []
    oldest = witnessed_time((lesson.time // DAY for lesson in lessons), now) - limits.keep_days * DAY
    for label, cap in zip(LABELS, (limits.max_spam, limits.max_ham), strict=True):
        held = [lesson for lesson in lessons if lesson.label == label]
        aged = [lesson for lesson in held[:-ALWAYS_KEPT] if lesson.time < oldest]
        held = _without(held, aged)
        doomed += aged + (_beyond(cap, held) if len(held) > cap else [])
    return doomed


def _without(lessons: list[Lesson], others: list[Lesson]) -> list[Lesson]:
    ids = {lesson.id for lesson in others}
    return [lesson for lesson in lessons if lesson.id not in ids]


def _beyond(cap: int, held: list[Lesson]) -> list[Lesson]:
    """A flood gets only the room that is left, so forgetting it brings back the model that there was before."""
    slack = max(1, int(SLACK * cap + 0.5))
    flood = _flood(held, FLOOD * cap)
    rest, goal = _without(held, flood), max(1, cap - slack)
    doomed = _least_valued_first(rest, cap)[: len(rest) - goal] if len(rest) > cap else []
    return doomed + flood[: -max(slack, goal - len(rest) + len(doomed))]


def _flood(held: list[Lesson], least: float) -> list[Lesson]:
    """What one user or the admin taught in the last day of teaching, if it is that much. Of several, the latest."""
    taught = [lesson for lesson in held if lesson.cause not in HINTS]
    by_user = defaultdict(list)
    for lesson in taught:
        if abs(lesson.time - taught[-1].time) < DAY:
            by_user[lesson.user].append(lesson)
    return max((its for its in by_user.values() if len(its) >= least), key=lambda its: its[-1].id, default=[])


def _least_valued_first(held: list[Lesson], cap: int) -> list[Lesson]:
    """Old hints, and then the oldest lessons of whoever holds the most."""
    hints = [lesson for lesson in held if lesson.cause in HINTS]
    newer: Counter[str] = Counter()
    ranked = []
    for lesson in reversed(_without(held, hints)):
        newer[lesson.user] += 1
        ranked.append((-newer[lesson.user], lesson.id, lesson))
    return hints[: -max(1, int(HINT_SHARE * cap))] + [lesson for *_, lesson in sorted(ranked)]
