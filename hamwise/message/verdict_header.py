"""The X-Hamwise header: what the milter saw and decided, signed so that the learner can believe it."""

import hashlib
import hmac

import msgspec

from hamwise.message.envelope import Envelope

HEADER = "X-Hamwise"


class VerdictHeader(msgspec.Struct):
    verdict: str
    probability: float
    score: float
    category: str
    envelope: Envelope
    hops: int  # the Received fields that the milter saw; any above them were added afterwards
    sampling_weight: float  # the chance that good mail with a high score would have reached a mailbox
    delivery: str  # tells two deliveries of one message apart


def _signature(text: bytes, secret: bytes, signed_content: bytes) -> str:
    return hashlib.blake2b(text + b"\0" + signed_content, key=secret, digest_size=10).hexdigest()


def write_header(header: VerdictHeader, secret: bytes, signed_content: bytes) -> str:
    """`signed_content` ties the signature to one message. Without a secret there is no signature."""
    text = f"verdict={header.verdict}; probability={header.probability:.4f}; score={header.score:.4f}"
    envelope = header.envelope
    for name, value in (
        ("category", header.category),
        ("client", envelope.client),
        ("host", envelope.host),
        ("domain", envelope.domain),
        ("authenticated", "yes" * envelope.authenticated),
        ("hops", header.hops),
        ("exposure", "" if header.sampling_weight == 1 else str(header.sampling_weight)),
        ("delivery", header.delivery),
    ):
        if value:
            text += f"; {name}={value}"
    return f"{text}; signature={_signature(text.encode(), secret, signed_content)}" if secret else text


def read_header(value: bytes, secret: bytes, signed_content: bytes) -> VerdictHeader | None:
    """None unless our milter signed this value for this message."""
    text, _, signature = b" ".join(value.split()).rpartition(b"; signature=")
    if not secret or not hmac.compare_digest(signature, _signature(text, secret, signed_content).encode()):
        return None
    field = dict(pair.split("=", 1) for pair in text.decode().split("; "))
    return VerdictHeader(
        field["verdict"],
        float(field["probability"]),
        float(field["score"]),
        field.get("category", ""),
        Envelope(field.get("client", ""), field.get("host", ""), field.get("domain", ""), "authenticated" in field),
        int(field.get("hops", 0)),
        float(field.get("exposure", 1)),
        field.get("delivery", ""),
    )
