"""A message in the canonical forms that DKIM and ARC sign (RFC 6376 3.4), in time that is linear in its size.

dkimpy has them too, and the tests compare the two. On large mail, its own cost more than all the rest of a scan.
"""

import hashlib
import re

import numpy as np

from hamwise.message.parse import RawFields

BLOCK_BYTES = 1 << 18

Field = tuple[bytes, bytes]  # the name and all that follows the colon, as sent but with LF for CRLF

_SPACE, _CR, _LF = (np.array(byte, np.uint8) for byte in b" \r\n")
_TAB_TO_SPACE = bytes.maketrans(b"\t", b" ")
_REVERSED_LINE_ENDS = re.compile(rb"(?>\n\r)*+")


def canonical_field(field: Field, is_relaxed: bool) -> bytes:
    name, value = field[0], field[1].replace(b"\r\n", b"\n")
    if not is_relaxed:
        return b"%s:%s\r\n" % (name, value.replace(b"\n", b"\r\n"))
    words = value.translate(_TAB_TO_SPACE, b"\n").split(b" ")
    return b"%s:%s\r\n" % (name.lower().rstrip(), b" ".join(filter(None, words)))


def _without_spare_spaces(body: bytes) -> bytes:
    """A space is spare if another, or the end of the line, follows it."""
    blocks = []
    for start in range(0, len(body), BLOCK_BYTES):
        block = body[start : start + BLOCK_BYTES + 2].replace(b"\t", b" ")
        size = min(BLOCK_BYTES, len(block))
        data = np.frombuffer(block + b"\r\n", np.uint8, size + 2)
        is_other = data != _SPACE
        is_kept = data[1:-1] != _CR
        is_kept |= data[2:] != _LF
        is_kept &= is_other[1:-1]
        is_kept |= is_other[:-2]
        blocks.append(data[:-2][is_kept].tobytes())
    return b"".join(blocks)


def body_digest(body: bytes, is_relaxed: bool) -> tuple[bytes, int]:
    """The SHA-256 of the canonical body, and its length."""
    body = _without_spare_spaces(body) if is_relaxed else body
    length = len(body)
    while ends := _REVERSED_LINE_ENDS.match(body[max(0, length - 1000) : length][::-1]).end():  # type: ignore[union-attr]
        length -= ends
    ending = b"\r\n" if length or not is_relaxed else b""
    digest = hashlib.sha256(memoryview(body)[:length])
    digest.update(ending)
    return digest.digest(), length + len(ending)


class SignedMessage:
    """What several signatures on one message share."""

    def __init__(self, header: RawFields, body: bytes) -> None:
        self._fields: dict[bytes, list[Field]] = {}
        for lowered, name, value in header:
            self._fields.setdefault(lowered, []).append((name, value))
        self._body = body
        self._digests: dict[bool, tuple[bytes, int]] = {}

    def named(self, name: bytes) -> list[Field]:
        """From the top down."""
        return self._fields.get(name, [])

    def selected(self, names: list[bytes]) -> list[Field]:
        """Each mention of a name takes the next such field from the bottom, if one is left (RFC 6376 5.4.2)."""
        taken: dict[bytes, int] = {}
        fields = []
        for name in names:
            count = taken[name] = taken.get(name, 0) + 1
            if count <= len(found := self.named(name)):
                fields.append(found[-count])
        return fields

    def body_digest(self, is_relaxed: bool) -> tuple[bytes, int]:
        if is_relaxed not in self._digests:
            self._digests[is_relaxed] = body_digest(self._body, is_relaxed)
        return self._digests[is_relaxed]
