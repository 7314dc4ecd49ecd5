"""Remember what a function gave for a sender's text, in bounded memory. lru_cache bounds only the count."""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


class _Memo(dict[str, Result]):
    def __init__(self, function: Callable[[str], Result], characters: int) -> None:
        self._function, self._characters, self._held = function, characters, 0

    def __missing__(self, text: str) -> Result:
        result = self._function(text)
        size = len(text) + 100  # for the entry itself
        if size <= self._characters // 10:
            if self._held + size > self._characters:
                self.clear()
                self._held = 0
            self[text] = result
            self._held += size
        return result


def remembered(characters: int) -> Callable[[Callable[[str], Result]], Callable[[str], Result]]:
    """Up to this many characters of texts. Results are shared, so callers must not change them."""
    return lambda function: _Memo(function, characters).__getitem__
