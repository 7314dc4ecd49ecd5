"""What a reader sees of a message's body: its text, links and attachments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from hamwise.message.charsets import decode_header, decode_text
from hamwise.message.markup import read_html
from hamwise.message.mime import MAX_FIELD_BYTES, Fields, Part, first_values, split_parts

MAX_END_BYTES = 1 << 20  # of text and HTML, at each end of the message; only what lies between goes unread
MAX_LISTED_PARTS = 30

_META_CHARSET = re.compile(rb"""<meta[^<>]{0,200}?charset=["']?([\w-]++)""", re.IGNORECASE)


@dataclass(slots=True)
class Content:
    text: str = ""
    hidden: str = ""  # by HTML styles
    tags: str = ""
    charset: bytes = b""  # of the first part that names one
    links: list[str] = field(default_factory=list)
    tricks: set[str] = field(default_factory=set)
    structure: list[str] = field(default_factory=list)
    attachments: list[str] = field(default_factory=list)
    alternatives: list[Part] = field(default_factory=list)  # plain versions that an HTML version displaces


def read_content(fields: Fields, body: bytes) -> Content:
    content = Content()
    readable = []
    for part in split_parts(fields, body):
        content.charset = content.charset or part.charset
        if len(content.structure) < MAX_LISTED_PARTS:
            content.structure.append(f"{part.kind};{(part.charset[:30] + b';' + part.encoding).decode('latin-1')}")
        if part.filename and len(content.attachments) < MAX_LISTED_PARTS:
            content.attachments.append(part.filename[-100:])
        if part.inner_fields or part.kind.startswith("text/") or part.kind == "message/delivery-status":
            readable.append(part)
    # Attached text comes last, as in a mail client.
    readable.sort(key=lambda part: part.is_attachment and not part.inner_fields)

    texts: list[tuple[int, Part, str]] = []
    shown_as_html = set()
    plain = []
    for position, (part, data) in enumerate(_within_limit(readable)):
        if part.kind != "text/html":
            plain.append((position, part, data))
            continue
        charset = part.charset or (meta[1] if (meta := _META_CHARSET.search(data, 0, 2048)) else b"")
        content.charset = content.charset or charset
        page = read_html(decode_text(data, charset))
        texts.append((position, part, page.text))
        content.hidden = content.hidden or page.hidden
        content.tags = content.tags or page.tags
        content.links += page.links
        content.tricks |= page.tricks
        if part.alternatives and page.text.strip():
            shown_as_html.add(part.alternatives)
    for position, part, data in plain:
        if part.inner_fields:
            texts.append((position, part, decode_header(data, content.charset)))
        elif part.alternatives in shown_as_html:
            content.alternatives.append(part)
        else:
            texts.append((position, part, decode_text(data, part.charset)))
    content.text = "\n".join(text for _, _, text in sorted(texts, key=lambda entry: entry[0]))
    return content


def _within_limit(parts: list[Part]) -> Iterator[tuple[Part, bytes]]:
    """The parts' bytes, less what lies further than MAX_END_BYTES from both ends of them all."""
    before, after = 0, sum(len(part.source) for part in parts)
    for part in parts:
        size = len(part.source)
        after -= size
        head, tail = max(0, MAX_END_BYTES - before), max(0, MAX_END_BYTES - after)
        before += size
        if part.inner_fields:
            yield part, first_values(part.inner_fields).get(b"subject", b"")[:MAX_FIELD_BYTES]
        elif head + tail >= size:
            yield part, part.content()
        elif head or tail:
            data = part.content()
            # An ASCII line end is a safe place to take up a multi-byte charset again.
            resume = max(head, len(data) - tail)
            yield part, data[:head]
            yield part, data[max(resume, data.find(b"\n", resume, resume + 1000)) :]
