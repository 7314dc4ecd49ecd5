"""One message as the MTA hands it over, and what we answer."""

import marshal
import tempfile
from functools import lru_cache
from typing import IO

import msgspec

from hamwise.checks.inquiry import Inquiry
from hamwise.message.auth_results import FIELD, OUR_NAME, read_results
from hamwise.message.envelope import MAX_RESULTS_FIELDS
from hamwise.message.mime import MAX_FIELDS, Fields
from hamwise.message.parse import MAX_MESSAGE_BYTES, Message, RawFields
from hamwise.message.verdict_header import HEADER
from hamwise.milter.spam_fields import SPAM_FIELDS
from hamwise.storage.entry import HELD_FIELD, Entry

MAX_HELD_BYTES = 128 << 10  # of a message in memory while it arrives; the rest waits in a file without a name
FIELD_OVERHEAD = 100  # bytes that Python needs for a field besides its text
MAX_KEPT_VERDICTS = 3
SPILL_FOLDER = "/var/tmp"  # /tmp may itself be memory

_VERDICT_FIELDS = {name.lower().encode(): name for name in (HEADER, HELD_FIELD, *SPAM_FIELDS)}
_WATCHED_FIELDS = _VERDICT_FIELDS | {FIELD.lower().encode(): FIELD}


@lru_cache(maxsize=256)
def _known_as(name: str) -> tuple[bytes, bytes, str | None]:
    """A field's name in lower case, as it was sent and, if we write such fields, as we spell it."""
    lowered = name.rstrip().lower().encode()
    return lowered, name.encode(), _WATCHED_FIELDS.get(lowered)


def evidence_in(header: RawFields) -> Fields:
    return [(name, value.lstrip(b" \t")) for name, _, value in header if name not in _VERDICT_FIELDS]


class Transaction(msgspec.Struct):
    client: str  # empty for mail from the sendmail command
    host: str
    helo: str = ""
    has_leading_space: bool = False  # the MTA leaves the space after each field's colon to us, in both directions
    sender: bytes = b""
    login: str = ""
    queue_id: str = ""
    recipients: list[str] = []
    mailers: list[str] = []  # for each recipient, the transport that the MTA chose
    verdict_fields: dict[str, int] = {}  # how many of each it came with
    earlier_verdicts: list[bytes] = []  # the values of its X-Hamwise fields
    forged_results: list[int] = []  # which of its Authentication-Results bear our name, counting from 1
    inquiry: Inquiry | None = None
    parsed: Message | None = None  # while it waits for DNS, unless it is large
    _fields: RawFields = []
    _results_count: int = 0
    _chunks: list[bytes] = []
    _field_count: int = 0
    _room: int = MAX_MESSAGE_BYTES  # what lies beyond goes unread
    _held: int = 0
    _spill: IO[bytes] | None = None
    _spill_error: OSError | None = None

    def next(self, sender: bytes = b"", login: str = "") -> "Transaction":
        """The next on this connection."""
        return Transaction(self.client, self.host, self.helo, self.has_leading_space, sender, login)

    def add_field(self, name: str, value: bytes) -> None:
        lowered, sent, ours = _known_as(name)
        if ours:
            self._count_ours(ours, value)
        self._fields.append((lowered, sent, value))
        self._held += len(value) + len(name) + FIELD_OVERHEAD
        if self._held > MAX_HELD_BYTES:
            self._spill_held()

    def add_chunk(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._held += len(chunk)
        if self._held > MAX_HELD_BYTES:
            self._spill_held()

    def _count_ours(self, ours: str, value: bytes) -> None:
        if ours == FIELD:
            self._results_count += 1
            is_read = self._results_count <= MAX_RESULTS_FIELDS  # past that, any mention of our name is enough
            if OUR_NAME.encode() in value.lower() and (not is_read or read_results(value)[0] in (OUR_NAME, "")):
                self.forged_results.append(self._results_count)
        else:
            self.verdict_fields[ours] = self.verdict_fields.get(ours, 0) + 1
            if ours == HEADER and len(self.earlier_verdicts) < MAX_KEPT_VERDICTS:
                self.earlier_verdicts.append(value[:2000])

    def _spill_held(self) -> None:
        del self._fields[max(0, MAX_FIELDS - self._field_count) :]
        if self._room > 0 and (self._fields or self._chunks):
            self._room -= self._held
            self._field_count += len(self._fields)
            try:
                self._spill = self._spill or tempfile.TemporaryFile(dir=SPILL_FOLDER)  # noqa: SIM115
                marshal.dump((self._fields, self._chunks), self._spill)
            except OSError as error:
                self._spill_error, self._room = OSError(error.errno, error.strerror, SPILL_FOLDER), 0
        self._fields, self._chunks, self._held = [], [], 0

    def is_large(self) -> bool:
        return self._spill is not None

    def read(self) -> tuple[RawFields, bytes]:
        """The fields and the body. Raises OSError if there was no room for them."""
        if self._spill or self._spill_error:
            self._spill_held()
        if self._spill_error:
            raise self._spill_error
        if not (file := self._spill):
            return self._fields, b"".join(self._chunks)
        fields: RawFields = []
        chunks: list[bytes] = []
        end = file.tell()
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
    results: str = ""  # for an Authentication-Results field
    removed_results: list[int] = []
    subject: str = ""
    quarantine: str = ""
    refusal: tuple[str, str, str] | None = None  # SMTP code, enhanced status, text
    entry: Entry | None = None  # for the record, if it was scanned
    is_own: bool = False  # it is the site's own mail
