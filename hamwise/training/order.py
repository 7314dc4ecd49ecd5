"""The order in which lessons are learned, as a function of the ledger alone.

The update rule favours what it saw last, so lessons that were recorded class by class must be interleaved. That
takes a rebuild. Everything else is learned as it comes, and so adding a lesson equals replaying the ledger.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

import msgspec

from hamwise.storage.lesson import Lesson
from hamwise.users import GLOBAL

MIN_RUN = 4
RUN_SHARE = 0.1  # of the class so far; this bounds the rebuilds to a constant factor
MIXED_RUN_SHARE = 0.4  # in a batch of several classes, which may well be in order of arrival
FEW_LESSONS = 20


def _class_of(lesson: Lesson) -> str:
    return f"{lesson.label} {lesson.category}"


class Runs(msgspec.Struct):
    """Watches for a long run of one class."""

    sizes: dict[str, int] = {}
    current: str = ""
    length: int = 0
    founding: bool = False  # the run began while its label had few lessons

    def mixing_point(self, lessons: Sequence[Lesson]) -> int:
        """Take note of more lessons. If all up to one of them must now be interleaved, the count up to that one."""
        point = count = 0
        for _, group in groupby(lessons, attrgetter("batch")):
            batch = list(group)
            count += len(batch)
            longest: dict[str, int] = {}
            for lesson in batch:
                if lesson.trains_model:
                    length = self._extend(lesson)
                    longest[self.current] = max(length, longest.get(self.current, 0))
            share = RUN_SHARE if len(longest) == 1 else MIXED_RUN_SHARE
            if len(self.sizes) > 1 and any(n >= max(MIN_RUN, share * self.sizes[name]) for name, n in longest.items()):
                point, self.length = count, 0
        return point

    def _extend(self, lesson: Lesson) -> int:
        """The length of the run, or 0 if it must stay where it is."""
        name = _class_of(lesson)
        if name != self.current:
            self.current, self.length = name, 0
            self.founding = sum(n for other, n in self.sizes.items() if other.startswith(lesson.label)) < FEW_LESSONS
        self.sizes[name] = self.sizes.get(name, 0) + 1
        self.length += 1
        # One user's flood stays behind the lessons that can expose it.
        return self.length if self.founding or lesson.user == GLOBAL else 0


def interleave(lessons: Sequence[Lesson]) -> list[Lesson]:
    """Each class spread evenly over the whole, in its own order."""
    sizes = Counter((_class_of(lesson), lesson.trains_model) for lesson in lessons)
    ranks: defaultdict[tuple[str, bool], float] = defaultdict(float)

    def place(lesson: Lesson) -> float:
        name = _class_of(lesson), lesson.trains_model
        ranks[name] += 1
        return (ranks[name] - 0.5) / sizes[name]

    return sorted(lessons, key=place)
