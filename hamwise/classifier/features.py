"""What the classifier sees of an excerpt: families of features, each with its weight, in one table."""

import re
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

import msgspec

from hamwise.classifier.priors import prior_of
from hamwise.message.entities import Entity, find_entities, host_of
from hamwise.message.excerpt import Excerpt
from hamwise.message.normalise import normalise, segment

END_BYTES = 200

_PUNCTUATION = b'!"#%&()*+,/:;<=>?@[\\]^`{|}~'
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_TO_SHAPE = bytes.maketrans(bytes([*range(48, 58), *range(65, 91), *range(97, 123)]), b"0" * 10 + b"A" * 26 + b"a" * 26)
_RUN = re.compile(rb"(?<=a)a+|(?<=A)A+|(?<=0)0+")

Extracted = TypeVar("Extracted", bytes, list[bytes])


class Part(IntEnum):
    """Of a message. A long text's first and last lines are also scored alone, so padding at one end drowns nothing."""

    HEADER = 0
    BODY = 1  # apart from its text
    TEXT = 2
    FIRST = 3
    LAST = 4


class Source(msgspec.Struct):
    """An excerpt, with the normalised forms that several families share."""

    excerpt: Excerpt
    route: bytes
    subject: bytes
    text: bytes
    first: bytes  # empty, like `last`, for a short text
    last: bytes
    entities: list[Entity]


class Family(NamedTuple, Generic[Extracted]):
    """Its tokens together get the length `weight`, however many they are."""

    name: str  # salts its hashes, so families of one name share what they learn
    part: Part
    weight: float
    extract: Callable[[Source], Extracted]


def _words(text: bytes) -> list[bytes]:
    return text.translate(_TO_SPACES).replace(b". ", b" ").split()


def _header(source: Source) -> bytes:
    return b"\n".join([b"%s:%s" % field for field in source.excerpt.fields if field[1]])


@lru_cache(maxsize=4096)
def _outline(shape: bytes) -> bytes:
    return _RUN.sub(b"", shape)


def _shapes(source: Source) -> list[bytes]:
    """The habits of the sending software, which outlast any one address or id."""
    values = dict(source.excerpt.fields)
    message_id = values.get(b"message-id", b"").translate(_TO_SHAPE)
    return [
        b"form of Message-ID: " + _outline(message_id),
        b"form of From: " + _outline(values.get(b"from", b"").translate(_TO_SHAPE)),
        b"form of To: " + _outline(values.get(b"to", b"").translate(_TO_SHAPE)),
        b"start of Message-ID: " + message_id.partition(b"@")[0],
        b"form of boundary: " + values.get(b"content-type", b"").partition(b"boundary=")[2].translate(_TO_SHAPE),
        b"order of fields: " + b" ".join([name for name, _ in source.excerpt.fields]),
        b"hops: %d" % len(source.route.splitlines()),
    ]


def _entities(source: Source) -> list[bytes]:
    return [name.encode() for kind, value in source.entities for name in (f"{kind}: any", f"{kind}: {value}")]


def _structure(source: Source) -> list[bytes]:
    excerpt = source.excerpt
    facts = [f"part: {part}" for part in excerpt.structure] + excerpt.tricks
    facts.append("parts: " + " ".join(excerpt.structure))
    for name in map(str.lower, excerpt.attachments):
        facts += f"attachment: {name}", f"attachment type: {name.rpartition('.')[2]}"
    return [fact.encode() for fact in facts]


# These give a text, of which every four neighbouring bytes are a token.
GRAM_FAMILIES: tuple[Family[bytes], ...] = (
    Family("ROUTE", Part.HEADER, 1.0, lambda it: it.route),
    Family("HEADER", Part.HEADER, 0.47, _header),
    Family("SUBJECT", Part.HEADER, 0.5, lambda it: b" " + it.subject),
    Family("TAGS", Part.BODY, 0.1, lambda it: it.excerpt.tags),
    Family("LINKS", Part.BODY, 0.25, lambda it: " ".join(it.excerpt.links).encode()[:600]),
    Family("TEXT", Part.TEXT, 0.71, lambda it: it.text),
    Family("TEXT", Part.FIRST, 0.213, lambda it: it.first),
    Family("TEXT", Part.LAST, 0.213, lambda it: it.last),
)
# These give their tokens.
WORD_FAMILIES: tuple[Family[list[bytes]], ...] = (
    Family("SUBJECT_WORDS", Part.HEADER, 0.67, lambda it: _words(it.subject)),
    Family("SHAPES", Part.HEADER, 0.75, _shapes),
    Family("ENTITIES", Part.BODY, 0.25, _entities),
    Family("STRUCTURE", Part.BODY, 0.25, _structure),
    Family("TEXT_WORDS", Part.TEXT, 1.0, lambda it: _words(it.text)),
    Family("TEXT_WORDS", Part.FIRST, 0.3, lambda it: _words(it.first)),
    Family("TEXT_WORDS", Part.LAST, 0.3, lambda it: _words(it.last)),
    Family("FINDINGS", Part.HEADER, 1.0, lambda it: [finding.encode() for finding in it.excerpt.envelope.findings]),
)
FAMILIES: tuple[Family[bytes] | Family[list[bytes]], ...] = (*GRAM_FAMILIES, *WORD_FAMILIES)


class Features(msgspec.Struct):
    texts: list[bytes]  # one for each of GRAM_FAMILIES
    words: list[list[bytes]]  # one for each of WORD_FAMILIES
    entities: list[Entity]
    text_length: int
    prior: float  # see priors.py

    def words_of(self, name: str) -> list[bytes]:
        return next(words for family, words in zip(WORD_FAMILIES, self.words, strict=True) if family.name == name)

    def topic_words(self) -> list[bytes]:
        return self.words_of("SUBJECT_WORDS") + self.words_of("TEXT_WORDS")


def extract_features(excerpt: Excerpt) -> Features:
    plain = normalise(f"{excerpt.start}\n{excerpt.end}")
    entities = find_entities(plain) + [("url", host_of(link)) for link in excerpt.links if "//" in link]
    text, _, end = segment(plain).encode().partition(b"\n")
    envelope, route = excerpt.envelope, excerpt.route
    if envelope.client not in ("", "127.0.0.1", "::1"):
        route = f"from {envelope.host} [{envelope.client}]\n".encode() + route
    subject = segment(normalise(excerpt.subject)).encode()
    source = Source(excerpt, route, subject, text, text[: END_BYTES if excerpt.end else 0], end[-END_BYTES:], entities)
    return Features(
        [family.extract(source) for family in GRAM_FAMILIES],
        [family.extract(source) for family in WORD_FAMILIES],
        entities,
        excerpt.text_length,
        prior_of(envelope.findings),
    )
