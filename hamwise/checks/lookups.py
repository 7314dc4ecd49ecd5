"""One check's view of DNS, for one message.

A check never waits. It takes an answer that is yet to come for a temporary error, and is run again once it has come.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from hamwise.checks.resolver import Answer, Kind, Question, Resolver

Result = TypeVar("Result")


class Lookups:
    __slots__ = "_answers", "_has_news", "_limit", "_outstanding", "_resolver", "_unsent", "is_answered"

    def __init__(self, resolver: Resolver, limit: int) -> None:
        self._resolver, self._limit = resolver, limit
        self._answers: dict[Question, Answer | None] = {}
        self._unsent: list[Question] = []
        self._has_news = True
        self._outstanding = 0
        self.is_answered = False  # at least once

    def get(self, name: str, kind: Kind) -> Answer | None:
        """None if the answer is yet to come, the look-up failed, or the check has reached its limit on queries."""
        question = name, kind
        if question not in self._answers and len(self._answers) < self._limit:
            entry = self._resolver.cached(question)
            self._answers[question] = entry.answer if entry else None
            if entry:
                self.is_answered |= entry.answer is not None
            elif not self._resolver.is_down:
                self._unsent.append(question)
        return self._answers.get(question)

    def is_waiting(self) -> bool:
        return bool(self._outstanding or self._unsent)

    def take_news(self) -> bool:
        """Whether the check has yet to run with all the answers that are here."""
        has_news, self._has_news = self._has_news, False
        return has_news

    def send(self, on_answer: "Callable[[Lookups, Question, Answer | None], None]") -> None:
        """Ask what the cache couldn't answer. `on_answer` must pass each answer to `add`."""
        while self._unsent:
            question = self._unsent.pop(0)
            self._outstanding += 1
            self._resolver.ask(question, partial(on_answer, self, question))

    def add(self, question: Question, answer: Answer | None) -> None:
        self._answers[question] = answer
        self._outstanding -= 1
        self._has_news = True
        self.is_answered |= answer is not None


def run_to_end(check: Callable[[Lookups], Result], lookups: Lookups) -> Result:
    """For a command, which can wait."""
    arrived = threading.Semaphore(0)
    answers: list[tuple[Question, Answer | None]] = []

    def on_answer(_: Lookups, question: Question, answer: Answer | None) -> None:
        answers.append((question, answer))
        arrived.release()

    while True:
        result = check(lookups)
        lookups.send(on_answer)
        if not lookups.is_waiting():
            return result
        arrived.acquire()
        lookups.add(*answers.pop())
