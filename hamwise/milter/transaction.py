"""One message as the MTA hands it over, and what we answer."""

import marshal
import tempfile
from functools import lru_cache
from typing import IO

import msgspec

from hamwise.message.mime import MAX_FIELDS, Fields
from hamwise.message.parse import MAX_MESSAGE_BYTES
from hamwise.message.verdict_header import HEADER
from hamwise.milter.spam_fields import SPAM_FIELDS

MAX_HELD_BYTES = 128 << 10  # of a message in memory while it arrives; the rest waits in a file without a name
FIELD_OVERHEAD = 100  # bytes that Python needs for a field besides its text
MAX_KEPT_VERDICTS = 3
SPILL_FOLDER = "/var/tmp"  # /tmp may itself be memory

_VERDICT_FIELDS = {name.lower(): name for name in (HEADER, *SPAM_FIELDS)}


@lru_cache(maxsize=256)
def _known_as(name: str) -> tuple[bytes, str | None]:
    """A field's name in lower case and, if it is a verdict field, as we spell it."""
    name = name.rstrip().lower()
    return name.encode(), _VERDICT_FIELDS.get(name)


class Transaction(msgspec.Struct):
    client: str  # empty for mail from the sendmail command
    host: str
    sender: bytes = b""
    login: str = ""
    queue_id: str = ""
    recipients: list[str] = []
    mailers: list[str] = []  # for each recipient, the transport that the MTA chose
    verdict_fields: dict[str, int] = {}  # how many of each it came with
    earlier_verdicts: list[bytes] = []  # the values of its X-Hamwise fields
    _fields: Fields = []
    _chunks: list[bytes] = []
    _field_count: int = 0
    _room: int = MAX_MESSAGE_BYTES  # what lies beyond goes unread
    _held: int = 0
    _spill: IO[bytes] | None = None
    _spill_error: OSError | None = None

    def add_field(self, name: str, value: bytes) -> None:
        lowered, ours = _known_as(name)
        if ours:
            self.verdict_fields[ours] = self.verdict_fields.get(ours, 0) + 1
            if ours == HEADER and len(self.earlier_verdicts) < MAX_KEPT_VERDICTS:
                self.earlier_verdicts.append(value[:1000])
        elif self._room > 0 and self._field_count < MAX_FIELDS:
            self._field_count += 1
            self._fields.append((lowered, value.lstrip(b" \t")))
            self._grow(len(value) + len(name) + FIELD_OVERHEAD)

    def add_chunk(self, chunk: bytes) -> None:
        if self._room > 0:
            self._chunks.append(chunk)
            self._grow(len(chunk))

    def _grow(self, size: int) -> None:
        self._room -= size
        self._held += size
        if self._held > MAX_HELD_BYTES:
            try:
                self._spill = self._spill or tempfile.TemporaryFile(dir=SPILL_FOLDER)  # noqa: SIM115
                marshal.dump((self._fields, self._chunks), self._spill)
            except OSError as error:
                self._spill_error, self._room = OSError(error.errno, error.strerror, SPILL_FOLDER), 0
            self._fields, self._chunks, self._held = [], [], 0

    def take_message(self) -> tuple[Fields, bytes]:
        """The fields and the body, once. Raises OSError if there was no room for them."""
        fields, chunks, self._fields, self._chunks = self._fields, self._chunks, [], []
        if self._spill_error:
            raise self._spill_error
        if self._spill:
            with self._spill as file:
                marshal.dump((fields, chunks), file)
                end, fields, chunks = file.tell(), [], []
                file.seek(0)
                while file.tell() < end:
                    more_fields, more_chunks = marshal.load(file)
                    fields += more_fields
                    chunks += more_chunks
        return fields, b"".join(chunks)


class Answer(msgspec.Struct):
    outcome: str  # a verdict, "unscored" or "error"
    note: str  # for the log
    action: str = "accept"
    removed: dict[str, int] = {}
    added: list[tuple[str, str]] = []
    subject: str = ""
    quarantine: str = ""
    refusal: tuple[str, str, str] | None = None  # SMTP code, enhanced status, text
