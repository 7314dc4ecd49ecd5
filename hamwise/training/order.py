"""The order in which lessons are learned, as a function of the ledger alone.

The update rule favours what it saw last, so lessons that were recorded class by class must be interleaved. That
takes a rebuild. Everything else is learned as it comes, and so adding a lesson equals replaying the ledger.
"""

from collections import Counter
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
    began_young: bool = False  # the run began while its label had few lessons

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
            self.began_young = sum(n for other, n in self.sizes.items() if other.startswith(lesson.label)) < FEW_LESSONS
        self.sizes[name] = self.sizes.get(name, 0) + 1
        self.length += 1
        # One user's run stays last, so that the model which weighs it has learned everything else.
        return self.length if self.began_young or lesson.user == GLOBAL else 0


def interleave(lessons: Sequence[Lesson]) -> list[Lesson]:
    """Each class spread evenly over the whole, in its own order. Further votes on a message come after them all."""
    sizes = Counter(_class_of(lesson) for lesson in lessons if lesson.trains_model)
    ranks: Counter[str] = Counter()

    def place(lesson: Lesson) -> float:
        if not lesson.trains_model:
            return 1
        ranks[name := _class_of(lesson)] += 1
        return (ranks[name] - 0.5) / sizes[name]

    return sorted(lessons, key=place)
