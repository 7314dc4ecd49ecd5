"""One message as the MTA hands it over, and what we answer."""

from functools import lru_cache

import msgspec

from hamwise.message.mime import MAX_FIELDS, Fields
from hamwise.message.parse import MAX_MESSAGE_BYTES
from hamwise.message.verdict_header import HEADER

SPAM_FLAG, SPAM_STATUS = "X-Spam-Flag", "X-Spam-Status"
_VERDICT_HEADERS = {name.lower(): name for name in (HEADER, SPAM_FLAG, SPAM_STATUS)}


@lru_cache(maxsize=256)
def _known_as(name: str) -> tuple[bytes, str | None]:
    """A field's name in lower case and, if it is a verdict header, as we spell it."""
    name = name.rstrip().lower()
    return name.encode(), _VERDICT_HEADERS.get(name)


class Transaction(msgspec.Struct):
    client: str
    host: str
    sender: bytes = b""
    login: str = ""
    queue_id: str = ""
    recipients: list[str] = []
    fields: Fields = []
    chunks: list[bytes] = []
    forged: dict[str, int] = {}  # how many of each verdict header it came with
    room: int = MAX_MESSAGE_BYTES  # what lies beyond goes unread

    def add_field(self, name: str, value: bytes) -> None:
        lowered, ours = _known_as(name)
        if ours:
            self.forged[ours] = self.forged.get(ours, 0) + 1
        elif self.room > 0 and len(self.fields) < MAX_FIELDS:
            self.room -= len(name) + len(value)
            self.fields.append((lowered, value.lstrip(b" \t")))

    def add_chunk(self, chunk: bytes) -> None:
        if self.room > 0:
            self.room -= len(chunk)
            self.chunks.append(chunk)


class Answer(msgspec.Struct):
    outcome: str  # a verdict, "unscored" or "error"
    note: str  # for the log
    action: str = "accept"
    removed: dict[str, int] = {}
    added: list[tuple[str, str]] = []
    subject: str = ""
    quarantine: str = ""
    refusal: tuple[str, str, str] | None = None  # SMTP code, enhanced status, text
