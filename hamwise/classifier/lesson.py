"""A lesson: one user's word on one message."""

import re
from typing import Literal

import msgspec

Label = Literal["spam", "ham"]
LABELS: tuple[Label, Label] = ("spam", "ham")

Cause = Literal["command", "moved", "marked", "reported", "found", "answered", "kept"]
# Nobody meant these as a word on the mail. They never overrule a correction, and they expire first.
PASSIVE: tuple[Cause, ...] = ("found", "answered", "kept")

SITE = ""  # the user of a lesson or a list entry that is nobody's in particular


class Lesson(msgspec.Struct, kw_only=True):
    identity: bytes
    user: str
    label: Label
    category: str = ""
    cause: Cause
    time: int
    sender: str = ""
    subject: str = ""
    arrival_score: float | None = None  # as the milter stamped it
    exposure: float = 1.0  # see Stamp
    excerpt: bytes = b""  # packed
    # The ledger fills in the rest.
    id: int = 0
    batch: int = 0  # lessons recorded together share one
    shared: bool = True  # this is the one lesson that speaks for its message in the site's model
    score_before: float | None = None
    score_after: float | None = None

    def is_personal(self) -> bool:
        return self.user != SITE and self.cause not in PASSIVE


def category_name(text: str) -> str:
    """One spelling for a folder, a command line and the settings, and nothing that could break a header."""
    return re.sub(r"\W+", "-", text.casefold()).strip("-")[:40]
