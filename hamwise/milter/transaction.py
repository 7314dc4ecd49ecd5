"""One message as the MTA hands it over, and what we answer."""

from dataclasses import dataclass, field

from hamwise.message.mime import MAX_FIELDS, Fields
from hamwise.message.reading import MAX_MESSAGE_BYTES
from hamwise.message.stamp import HEADER

SPAM_FLAG, SPAM_STATUS = "X-Spam-Flag", "X-Spam-Status"
_VERDICT_HEADERS = {name.lower(): name for name in (HEADER, SPAM_FLAG, SPAM_STATUS)}


@dataclass(slots=True)
class Transaction:
    client: str
    host: str
    sender: bytes = b""
    login: str = ""
    queue_id: str = ""
    recipients: list[str] = field(default_factory=list)
    fields: Fields = field(default_factory=list)
    chunks: list[bytes] = field(default_factory=list)
    forged: dict[str, int] = field(default_factory=dict)  # how many of each verdict header it came with
    room: int = MAX_MESSAGE_BYTES  # what lies beyond goes unread

    def add_field(self, name: str, value: bytes) -> None:
        name = name.rstrip().lower()
        if ours := _VERDICT_HEADERS.get(name):
            self.forged[ours] = self.forged.get(ours, 0) + 1
        elif self.room > 0 and len(self.fields) < MAX_FIELDS:
            self.room -= len(value)
            self.fields.append((name.encode(), value.lstrip(b" \t")))

    def add_chunk(self, chunk: bytes) -> None:
        if self.room > 0:
            self.room -= len(chunk)
            self.chunks.append(chunk)


@dataclass(slots=True)
class Answer:
    outcome: str  # a verdict, "unscored" or "error"
    note: str  # for the log
    action: str = "accept"
    removed: dict[str, int] = field(default_factory=dict)
    added: list[tuple[str, str]] = field(default_factory=list)
    subject: str = ""
    quarantine: str = ""
    refusal: tuple[str, str, str] | None = None  # SMTP code, enhanced status, text
