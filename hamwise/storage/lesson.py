"""A lesson: one user's word on one message."""

from typing import Literal, get_args

import msgspec

from hamwise.classifier.model import Label
from hamwise.users import GLOBAL

Statement = Literal["command", "released", "moved", "marked", "reported"]
Hint = Literal["found", "filed", "answered", "kept", "trapped", "correspondent"]
Cause = Statement | Hint
# Nobody meant these as a statement about the mail. They never overrule a correction, and they expire first.
HINTS: tuple[Cause, ...] = get_args(Hint)

UNWATCHED: tuple[Cause, ...] = ("command", "released", "reported", "trapped")  # these come from no mailbox


def note_in_roster(roster: dict[str, bool], user: str, cause: Cause) -> None:
    """Whoever gives a lesson is known here, and owns a mailbox once any lesson has come from one."""
    if user != GLOBAL and not roster.get(user):
        roster[user] = cause not in UNWATCHED


class Lesson(msgspec.Struct, kw_only=True):
    identity: bytes
    user: str
    label: Label
    category: str = ""
    cause: Cause
    time: int
    sender: str = ""
    subject: str = ""
    arrival_score: float | None = None  # from its X-Hamwise
    sampling_weight: float = 1.0  # likewise
    excerpt: bytes = b""  # packed
    # Also from its X-Hamwise. These two are for the record, and the ledger doesn't keep them.
    arrival_verdict: str = ""
    delivery: str = ""
    # The ledger fills in the rest.
    id: int = 0
    batch: int = 0  # lessons recorded together share one
    trains_model: bool = True  # it is the winning vote on its message
    score_before: float | None = None
    score_after: float | None = None

    def is_correction(self) -> bool:
        return self.user != GLOBAL and self.cause not in HINTS
