"""What the classifier sees of an excerpt: families of features, each with its weight, in one table."""

import re
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

import msgspec

from hamwise.classifier.priors import prior_of
from hamwise.classifier.relations import link_relations, sender_relations
from hamwise.message.domains import registered_domain
from hamwise.message.entities import Entity, find_entities
from hamwise.message.excerpt import Excerpt
from hamwise.message.links import host_of
from hamwise.message.normalise import normalise, segment

END_BYTES = 200

_PUNCTUATION = b'!"#%&()*+,/:;<=>?@[\\]^`{|}~'
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_TO_SHAPE = bytes.maketrans(bytes([*range(48, 58), *range(65, 91), *range(97, 123)]), b"0" * 10 + b"A" * 26 + b"a" * 26)
_RUN = re.compile(rb"(?<=a)a+|(?<=A)A+|(?<=0)0+")

Extracted = TypeVar("Extracted", bytes, list[bytes])


class Part(IntEnum):
    """Of a message. The classifier also scores some combinations of them alone: see posterior.py."""

    SENDER = 0
    LINKS = 1
    ROUTE = 2  # the Received fields that it brought
    SUBJECT = 3
    BODY = 4  # apart from its text and links
    TEXT = 5
    FIRST = 6  # these three are stretches of a long text
    MIDDLE = 7
    LAST = 8


class Source(msgspec.Struct):
    """An excerpt, with the normalised forms that several families share."""

    excerpt: Excerpt
    plain: str
    link_owners: list[str]  # the registered domain of each link
    subject: bytes
    text: bytes
    first: bytes  # empty, like the next two, for a short text
    middle: bytes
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


def _encoded(words: Iterable[str]) -> list[bytes]:
    return [word.encode() for word in words]


def _client(source: Source) -> bytes:
    envelope = source.excerpt.envelope
    return b"" if envelope.client in ("", "127.0.0.1", "::1") else f"{envelope.host} [{envelope.client}]".encode()


def _owners(source: Source) -> list[bytes]:
    """Who sent it. A sender counts together with its source, so that a forger inherits no good name."""
    excerpt = source.excerpt
    owner = registered_domain(excerpt.sender.rpartition("@")[2])
    sources = excerpt.envelope.sources()
    return _encoded([*sources, *(f"{who} from {it}" for who in (excerpt.sender, owner) for it in sources or ["?"])])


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
    Family("CLIENT", Part.SENDER, 0.14, _client),
    Family("HEADER", Part.SENDER, 0.34, _header),
    Family("LINKS", Part.LINKS, 0.12, lambda it: " ".join(it.excerpt.links).encode()[:600]),
    Family("ROUTE", Part.ROUTE, 0.28, lambda it: it.excerpt.route),
    Family("SUBJECT", Part.SUBJECT, 0.24, lambda it: b" " + it.subject),
    Family("TAGS", Part.BODY, 0.05, lambda it: it.excerpt.tags),
    Family("TEXT", Part.TEXT, 0.34, lambda it: it.text),
    Family("TEXT", Part.FIRST, 0.1, lambda it: it.first),
    Family("TEXT", Part.MIDDLE, 0.1, lambda it: it.middle),
    Family("TEXT", Part.LAST, 0.1, lambda it: it.last),
)
# These give their tokens.
WORD_FAMILIES: tuple[Family[list[bytes]], ...] = (
    Family("FINDINGS", Part.SENDER, 0.48, lambda it: _encoded(it.excerpt.envelope.findings)),
    Family("OWNERS", Part.SENDER, 0.24, _owners),
    Family("RELATIONS", Part.SENDER, 0.4, lambda it: _encoded(sender_relations(it.excerpt, it.plain))),
    Family("SHAPES", Part.SENDER, 0.36, _shapes),
    Family("LINK_OWNERS", Part.LINKS, 0.19, lambda it: _encoded(it.link_owners)),
    Family("LINK_RELATIONS", Part.LINKS, 0.19, lambda it: _encoded(link_relations(it.excerpt, it.link_owners))),
    Family("SUBJECT_WORDS", Part.SUBJECT, 0.32, lambda it: _words(it.subject)),
    Family("ENTITIES", Part.BODY, 0.12, _entities),
    Family("STRUCTURE", Part.BODY, 0.12, _structure),
    Family("TEXT_WORDS", Part.TEXT, 0.48, lambda it: _words(it.text)),
    Family("TEXT_WORDS", Part.FIRST, 0.14, lambda it: _words(it.first)),
    Family("TEXT_WORDS", Part.MIDDLE, 0.14, lambda it: _words(it.middle)),
    Family("TEXT_WORDS", Part.LAST, 0.14, lambda it: _words(it.last)),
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
    plain = normalise(f"{excerpt.start}\n{excerpt.middle}\n{excerpt.end}")
    entities = find_entities(plain) + [("url", host_of(link)) for link in excerpt.links if "//" in link]
    text, middle, end = segment(plain).encode().split(b"\n")
    subject = segment(normalise(excerpt.subject)).encode()
    owners = [registered_domain(host) for kind, host in entities if kind == "url"]
    source = Source(
        excerpt,
        plain,
        owners,
        subject,
        text,
        text[: END_BYTES if excerpt.end else 0],
        middle,
        end[-END_BYTES:],
        entities,
    )
    return Features(
        [family.extract(source) for family in GRAM_FAMILIES],
        [family.extract(source) for family in WORD_FAMILIES],
        entities,
        excerpt.text_length,
        prior_of(excerpt.envelope.findings),
    )
