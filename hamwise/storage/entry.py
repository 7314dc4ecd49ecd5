"""An entry of the record: what became of one message, and why. It holds no word of the body."""

import random
import re
import time
from typing import Annotated, Literal

import msgspec

from hamwise.classifier.evidence import PART_NAMES, Evidence
from hamwise.policy.reasons import Reason

SECOND = 10**9  # in an entry's number, which counts nanoseconds
HOUR = 3600 * SECOND
DAY = 24 * HOUR
MAX_ID = (1 << 63) - 1
MAX_SUBJECT = 200  # characters
HELD_FIELD = "X-Hamwise-Held"  # on held mail, with the entry's id

Hold = Literal["held", "released", "gone"]  # gone: it left the MTA's queue by other means
_Word = Annotated[str, msgspec.Meta(pattern=r"^[a-z_]{1,20}\Z")]

_ID = re.compile("[0-7][0-9a-f]{15}")


class Entry(msgspec.Struct, array_like=True, gc=False):
    """Stored as an array, so a new field goes last."""

    verdict: _Word  # a Verdict, "unscored" or "error"
    action: _Word  # an Action, or "defer"
    number: Annotated[int, msgspec.Meta(ge=0, le=MAX_ID)] = 0  # see `new_number`
    queue_id: str = ""
    client: str = ""
    author: str = ""  # of the site's own mail: the login, or else the envelope sender
    envelope_sender: str = ""
    sender: str = ""  # the address in From; for mail that wasn't scanned, the envelope's
    recipients: list[str] = []
    subject: str = ""
    score: float | None = None
    category: str = ""
    note: str = ""  # why it has no score
    reasons: list[Reason] = []
    findings: tuple[str, ...] = ()
    tricks: list[str] = []
    shares: list[float] = []
    # The learner fills in the rest.
    host: str = ""  # whose milter saw it
    users: dict[str, list[str]] = {}  # those whom each recipient's mail reaches
    names: list[str] = []  # all that finds it as a user's: the recipients, their users, and those users' short names
    hold: Hold | None = None

    @property
    def id(self) -> str:
        return id_of(self.number)

    @property
    def time(self) -> float:
        return self.number / SECOND

    @property
    def reason(self) -> str:
        """What decided, in a few words."""
        return self.note or ", ".join(it.text for it in self.reasons if it.effect != "passed over")

    def evidence(self) -> Evidence:
        """The parts of the message, with their shares of the score."""
        ranked = sorted(zip(PART_NAMES, self.shares, strict=False), key=lambda it: -abs(it[1]))
        return {"spam": [it for it in ranked if it[1] > 0], "ham": [it for it in ranked if it[1] < 0]}


def new_number() -> int:
    """The time in nanoseconds. The random part keeps messages apart where the clock is coarse."""
    return time.time_ns() + random.getrandbits(16)


def id_of(number: int) -> str:
    return f"{number:016x}"


def number_of(text: str) -> int | None:
    """None if the text is no entry's id."""
    return int(text, 16) if _ID.fullmatch(text) else None
