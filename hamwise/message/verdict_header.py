"""The X-Hamwise header: what the milter saw and decided, signed so that the learner can believe it.

Version 2 signs the From address and the Message-ID, and holds a mark for the subject and one for the text. A later
milter may add a banner to either: the marks find the originals again. Version 1 signed both as they stood.
"""

import hashlib
import hmac
from collections.abc import Callable
from typing import NamedTuple
from zlib import crc32

import msgspec

from hamwise.message.envelope import Envelope

HEADER = "X-Hamwise"
VERSION = 2
MAX_BANNER_CHARACTERS = 2000
CHECKED_CHARACTERS = 400

_WHITE_SPACE = b" \t\r\n"


class SignedContent(NamedTuple):
    """The parts of a message that tie a header to it."""

    sender: str
    message_id: bytes
    subject: str
    text: str


class VerdictHeader(msgspec.Struct):
    verdict: str
    probability: float
    score: float
    category: str
    envelope: Envelope
    hops: int  # the Received fields that were evidence; any above them are the site's own
    sampling_weight: float  # the chance that good mail with a high score would have reached a mailbox
    delivery: str  # tells two deliveries of one message apart


class Verified(NamedTuple):
    header: VerdictHeader
    subject: str  # as the milter saw it
    text: str | None  # likewise; None if it has been rewritten


def _signature(secret: bytes, *parts: bytes) -> bytes:
    return hashlib.blake2b(b"\0".join(parts), key=secret, digest_size=10).hexdigest().encode()


def _checksum(text: str) -> str:
    """Of its start, without white space, because MTAs wrap lines."""
    return f"{crc32(text[:CHECKED_CHARACTERS].encode().translate(None, _WHITE_SPACE)[:64]):08x}"


def _marked(text: str, mark: str) -> str | None:
    """The stretch of `text` that has this mark's length and checksum."""
    digits, _, checksum = mark.partition(".")
    length = int(digits)
    added = max(0, len(text) - length)
    for start in (0, added, *range(min(added, MAX_BANNER_CHARACTERS))):
        if _checksum(text[start : start + min(length, CHECKED_CHARACTERS)]) == checksum:
            return text[start : start + length]
    return None


def write_header(header: VerdictHeader, secret: bytes, content: SignedContent) -> str:
    """Without a secret there is no signature."""
    value = f"verdict={header.verdict}; probability={header.probability:.4f}; score={header.score:.4f}"
    envelope = header.envelope
    for name, setting in (
        ("category", header.category),
        ("client", envelope.client),
        ("host", envelope.host),
        ("domain", envelope.domain),
        ("authenticated", "yes" * envelope.authenticated),
        ("hops", header.hops),
        ("exposure", "" if header.sampling_weight == 1 else str(header.sampling_weight)),
        ("delivery", header.delivery),
    ):
        if setting:
            value += f"; {name}={setting}"
    subject, text = content.subject, content.text
    value += f"; version={VERSION}; subject={len(subject)}.{_checksum(subject)}; text={len(text)}.{_checksum(text)}"
    findings = f" findings={','.join(envelope.findings)}" if envelope.findings else ""
    signed = f"{value};{findings}" if findings else value
    signature = _signature(secret, signed.encode(), content.sender.encode(), content.message_id)
    value = f"{value};\n{findings}" if findings else value  # folded, to keep within the limit on a line's length
    return f"{value}; signature={signature.decode()}" if secret else value


def read_header(
    value: bytes, secret: bytes, content: SignedContent, first_version: Callable[[], tuple[str, str]] | None = None
) -> Verified | None:
    """None unless our milter signed this value for this message. `first_version` gives 0.1.0's subject and text."""
    signed, _, signature = b" ".join(value.split()).rpartition(b"; signature=")
    if is_first_version := b"; version=" not in signed:
        first_subject, first_text = first_version() if first_version else (content.subject, content.text)
        start = (first_subject + first_text[:1000]).encode().translate(None, _WHITE_SPACE)[:300]
        valid = [_signature(secret, signed, start)]
    else:
        # Sendmail adds a missing Message-ID, and a missing From, after the milter has run.
        senders, ids = (content.sender.encode(), b""), (content.message_id, b"")
        valid = [_signature(secret, signed, sender, message_id) for sender in senders for message_id in ids]
    if not (secret and any(hmac.compare_digest(signature, it) for it in valid)):
        return None
    field = dict(pair.split("=", 1) for pair in signed.decode().split("; "))
    findings = tuple(field["findings"].split(",")) if "findings" in field else ()
    client, host, domain = (field.get(name, "") for name in ("client", "host", "domain"))
    header = VerdictHeader(
        field["verdict"],
        float(field["probability"]),
        float(field["score"]),
        field.get("category", ""),
        Envelope(client, host, domain, "authenticated" in field, findings),
        int(field.get("hops", 0)),
        float(field.get("exposure", 1)),
        field.get("delivery", ""),
    )
    if is_first_version:
        return Verified(header, content.subject, content.text)
    subject = _marked(content.subject, field["subject"])
    return None if subject is None else Verified(header, subject, _marked(content.text, field["text"]))
