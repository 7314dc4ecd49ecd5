"""Turn an excerpt into tokens: words, byte 4-grams and named facts, hashed into the slots of the token table.

Tokens come in families, which the classifier weighs separately. A long text also yields its first and its last
few lines by themselves, so that ordinary words added at one end can't drown what the other end says.
"""

import re
from array import array
from enum import IntEnum, auto
from functools import lru_cache
from itertools import chain, pairwise
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from hamwise.message.entities import Entity, find_entities, host_of
from hamwise.message.excerpt import Excerpt
from hamwise.message.normalise import normalise, segment

SLOT_BITS = 22
SLOT_MASK = (1 << SLOT_BITS) - 1
END_BYTES = 200
PADDING = b"\n\n\n"  # keeps a text's last 4-grams out of the next text

Keys = NDArray[np.uint32]  # family << SLOT_BITS | slot


class Family(IntEnum):
    # 4-grams
    ROUTE = 0
    HEADER = auto()
    SUBJECT = auto()
    TAGS = auto()
    LINKS = auto()
    TEXT = auto()
    FIRST = auto()
    LAST = auto()
    # Words and facts
    SUBJECT_WORDS = auto()
    SHAPES = auto()
    ENTITIES = auto()
    STRUCTURE = auto()
    TEXT_WORDS = auto()
    FIRST_WORDS = auto()
    LAST_WORDS = auto()


# The first and last lines share the slots of the text.
_SALTS = [crc32(re.sub("FIRST|LAST", "TEXT", family.name).encode()) & SLOT_MASK for family in Family]
_FAMILY_MARKS = np.array([family << SLOT_BITS | _SALTS[family] for family in Family], np.uint32)
# As arrays, because NumPy would convert a plain number on each use.
_MULTIPLIER, _SHIFT = np.array(0x9E3779B1, np.uint32), np.array(32 - SLOT_BITS, np.uint32)
_PUNCTUATION = b'!"#%&()*+,/:;<=>?@[\\]^`{|}~'
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_TO_SHAPE = bytes.maketrans(bytes([*range(48, 58), *range(65, 91), *range(97, 123)]), b"0" * 10 + b"A" * 26 + b"a" * 26)
_RUN = re.compile(rb"(?<=a)a+|(?<=A)A+|(?<=0)0+")
_HAN = re.compile("[\u3400-\u9fff]")


class Pieces(msgspec.Struct):
    """An excerpt cut up for hashing: together, texts and words have one entry for each Family."""

    texts: list[bytes]
    words: list[list[bytes]]
    entities: list[Entity]
    text_length: int


class Tokens(msgspec.Struct):
    keys: Keys  # sorted, without repeats
    text_length: int


def _words(text: bytes) -> list[bytes]:
    return text.translate(_TO_SPACES).replace(b". ", b" ").split()


@lru_cache(maxsize=4096)
def _outline(shape: bytes) -> bytes:
    return _RUN.sub(b"", shape)


def _shapes(excerpt: Excerpt, route: bytes) -> list[bytes]:
    """The habits of the sending software, which outlast any one address or id."""
    values = dict(excerpt.fields)
    message_id = values.get(b"message-id", b"").translate(_TO_SHAPE)
    return [
        b"form of Message-ID: " + _outline(message_id),
        b"form of From: " + _outline(values.get(b"from", b"").translate(_TO_SHAPE)),
        b"form of To: " + _outline(values.get(b"to", b"").translate(_TO_SHAPE)),
        b"start of Message-ID: " + message_id.partition(b"@")[0],
        b"form of boundary: " + values.get(b"content-type", b"").partition(b"boundary=")[2].translate(_TO_SHAPE),
        b"order of fields: " + b" ".join([name for name, _ in excerpt.fields]),
        b"hops: %d" % len(route.splitlines()),
    ]


def _structure(excerpt: Excerpt) -> list[bytes]:
    facts = [f"part: {part}" for part in excerpt.structure] + excerpt.tricks
    facts.append("parts: " + " ".join(excerpt.structure))
    for name in map(str.lower, excerpt.attachments):
        facts += f"attachment: {name}", f"attachment type: {name.rpartition('.')[2]}"
    return [fact.encode() for fact in facts]


def cut_up(excerpt: Excerpt) -> Pieces:
    plain = normalise(f"{excerpt.start}\n{excerpt.end}")
    entities = find_entities(plain) + [("url", host_of(link)) for link in excerpt.links if "//" in link]
    text, _, end = segment(plain).encode().partition(b"\n")
    first, last = text[: END_BYTES if excerpt.end else 0], end[-END_BYTES:]
    subject = segment(normalise(excerpt.subject)).encode()
    envelope = excerpt.envelope
    route = excerpt.route
    if envelope.client not in ("", "127.0.0.1", "::1"):
        route = f"from {envelope.host} [{envelope.client}]\n".encode() + route
    header = b"\n".join([b"%s:%s" % field for field in excerpt.fields if field[1]])
    links = " ".join(excerpt.links).encode()[:600]
    return Pieces(
        [route, header, b" " + subject, excerpt.tags, links, text, first, last],
        [
            _words(subject),
            _shapes(excerpt, route),
            [name.encode() for kind, value in entities for name in (f"{kind}: any", f"{kind}: {value}")],
            _structure(excerpt),
            _words(text),
            _words(first) if first else [],
            _words(last) if first else [],
        ],
        entities,
        excerpt.text_length,
    )


def hash_pieces(pieces: Pieces) -> Keys:
    """A key for the 4-gram at each byte of each padded text, then one for each word."""
    padded = [text and text + PADDING for text in pieces.texts]
    buffer = b"".join(padded) + PADDING
    grams = np.ndarray(len(buffer) - len(PADDING), "<u4", buffer, strides=(1,))
    keys: Keys = np.concatenate((grams, array("I", map(crc32, chain.from_iterable(pieces.words)))))
    keys *= _MULTIPLIER
    keys >>= _SHIFT
    keys ^= _FAMILY_MARKS.repeat([*map(len, padded), *map(len, pieces.words)])
    return keys


def tokenize(pieces: Pieces) -> Tokens:
    keys = hash_pieces(pieces)
    keys.sort()
    is_new = np.empty(len(keys), np.bool_)
    is_new[0] = True
    np.not_equal(keys[1:], keys[:-1], out=is_new[1:])
    return Tokens(keys.compress(is_new), pieces.text_length)


def topic_words(pieces: Pieces) -> list[bytes]:
    """The words of the subject and the text."""
    first = len(pieces.texts)
    return pieces.words[Family.SUBJECT_WORDS - first] + pieces.words[Family.TEXT_WORDS - first]


def word_hashes(pieces: Pieces) -> list[int]:
    """What tells one kind of spam from another: words, pairs of characters, Chinese characters, contact points."""
    words = topic_words(pieces)
    text = b"".join(words).decode(errors="ignore")
    fragments = map(str.encode, {*_HAN.findall(text), *map("+".join, pairwise(text))})
    return [*map(crc32, chain(words, fragments, pieces.words[Family.ENTITIES - len(pieces.texts)]))]
