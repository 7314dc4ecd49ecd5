"""The excerpt: all of a message that the tokenizer reads, and the form in which the ledger keeps it.

Its fields are a storage format. Add new ones at the end, with a default, and raise VERSION. What an older
version never recorded is unknown, not absent, and must give no token.
"""

import re
import threading

import msgspec
import zstandard

from hamwise.message.context import ParseContext
from hamwise.message.envelope import Envelope
from hamwise.message.normalise import condense
from hamwise.message.origin import find_origin
from hamwise.message.parse import Message, canonical_address

VERSION = 2
TEXT_START_BYTES = 1500
TEXT_END_BYTES = 300
TEXT_MIDDLE_BYTES = 200
MAX_EXCERPTED_LINKS = 20

# Only fields that senders write. What delivery, collectors and other filters add is never evidence.
_EVIDENCE = frozenset(
    b"from to cc reply-to sender errors-to organization message-id in-reply-to references thread-index "
    b"mime-version content-type content-transfer-encoding content-disposition content-language accept-language "
    b"x-accept-language x-mailer user-agent x-mimeole x-sender x-originating-ip "
    b"x-priority x-msmail-priority importance priority precedence auto-submitted feedback-id "
    b"list-id list-post list-unsubscribe list-unsubscribe-post mailing-list".split()
)
_HOLDS_A_TIME = frozenset(b"message-id in-reply-to references thread-index content-type".split())
_ZERO_DIGITS = bytes.maketrans(b"123456789", b"000000000")
_ID_OR_DATE = re.compile(rb" (?:(?:id|for) \S++|(?:[MTWFS][a-z][a-z], )?\d\d? [A-Z][a-z][a-z] \d\d.*+)")


class _Zstandard(threading.local):
    """Making a context takes longer than packing an excerpt does, and threads can't share one."""

    def __init__(self) -> None:
        self.compress, self.decompress = zstandard.ZstdCompressor(1).compress, zstandard.ZstdDecompressor().decompress


_ZSTANDARD = _Zstandard()


class Excerpt(msgspec.Struct, array_like=True):
    envelope: Envelope
    route: bytes  # Received fields, one on each line, without dates, ids and recipients
    fields: list[tuple[bytes, bytes]]
    sender: str
    subject: str
    start: str  # of the text
    end: str  # empty if the start is all of it
    text_length: int
    tags: bytes
    links: list[str]
    structure: list[str]
    attachments: list[str]
    tricks: list[str]
    version: int = 1
    middle: str = ""  # of a text that is longer than its start and end

    def pack(self) -> bytes:
        return _ZSTANDARD.compress(msgspec.msgpack.encode(self))

    @staticmethod
    def unpack(packed: bytes) -> "Excerpt":
        excerpt = _DECODER.decode(_ZSTANDARD.decompress(packed))
        if excerpt.version == 1:  # its envelope names the connecting client, which may be a relay of ours
            envelope, hops = excerpt.envelope, excerpt.route.splitlines()
            origin = find_origin(envelope.client, envelope.host, hops, ParseContext())
            excerpt.envelope = msgspec.structs.replace(envelope, client=origin.client, host=origin.host)
            excerpt.route, excerpt.sender = b"\n".join(hops[origin.depth :]), canonical_address(excerpt.sender)
        return excerpt


_DECODER = msgspec.msgpack.Decoder(Excerpt)


def take_excerpt(message: Message) -> Excerpt:
    content = message.content
    hops = [b" ".join(hop[:600].partition(b";")[0].split()) for hop in message.received[:12]]
    fields = []
    for name, value in message.fields:
        if name in _EVIDENCE:
            value = b" ".join(value[:200].split())
            fields.append((name, value.translate(_ZERO_DIGITS) if name in _HOLDS_A_TIME else value))
        elif name == b"date" or (name == b"subject" and message.subject):  # only where they stand counts
            fields.append((name, b""))
    start, end = _ends_of(content.text)
    return Excerpt(
        message.envelope,
        _ID_OR_DATE.sub(b"", b"\n".join(hops))[:1200],
        fields[:40],
        message.sender,
        condense(message.subject)[:200],
        start,
        end,
        len(content.text),
        content.tags[:1000],
        list(dict.fromkeys(content.links))[:MAX_EXCERPTED_LINKS],
        content.structure,
        content.attachments,
        sorted(content.tricks),
        VERSION,
        _middle_of(content.text) if end else "",
    )


def _ends_of(text: str) -> tuple[str, str]:
    """The first and last of what a reader sees. Blank padding of any length costs only the time to skip it."""
    size = TEXT_START_BYTES * 6 // 5
    while len(start := condense(text[:size]).encode()) <= TEXT_START_BYTES:
        if size >= len(text):
            return start.decode(), ""
        size *= 4
    size = TEXT_END_BYTES * 2
    while len(end := condense(text[-size:]).encode()) < TEXT_END_BYTES and size < len(text):
        size *= 4
    return start[:TEXT_START_BYTES].decode(errors="ignore"), end[-TEXT_END_BYTES:].decode(errors="ignore")


def _middle_of(text: str) -> str:
    """Halfway through what lies between the start and the end. Empty if little does."""
    if len(text) < TEXT_START_BYTES + TEXT_END_BYTES:
        return ""
    middle = (TEXT_START_BYTES + len(text) - TEXT_END_BYTES - TEXT_MIDDLE_BYTES) // 2
    return condense(text[middle : middle + 3 * TEXT_MIDDLE_BYTES]).encode()[:TEXT_MIDDLE_BYTES].decode(errors="ignore")
