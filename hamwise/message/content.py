"""What a reader sees of a message's body: its text, links and attachments."""

import re
from collections.abc import Iterator

import msgspec

from hamwise.message.charsets import decode_header, decode_text
from hamwise.message.markup import read_html
from hamwise.message.mime import MAX_FIELD_BYTES, Part, Values, split_parts

MAX_END_BYTES = 1 << 20  # of text and HTML, at each end of the message; only what lies between goes unread
MAX_LISTED_PARTS = 30

_META_CHARSET = re.compile(rb"""<meta[^<>]{0,200}?charset=["']?([\w-]++)""", re.IGNORECASE)


class Content(msgspec.Struct):
    text: str
    charset: bytes  # of the first part that names one
    tags: bytes
    links: list[str]
    tricks: set[str]
    structure: list[str]
    attachments: list[str]
    alternatives: list[Part]  # plain versions that an HTML version displaces


def read_content(values: Values, body: bytes) -> Content:
    content = Content("", b"", b"", [], set(), [], [], [])
    readable: list[Part] = []
    attached: list[Part] = []  # comes last, as in a mail client
    for part in split_parts(values, body):
        headers = part.headers
        content.charset = content.charset or headers.charset
        content.structure.append(headers.summary)
        if headers.filename:
            content.attachments.append(headers.filename[-100:])
        if part.inner:
            readable.append(part)
        elif headers.kind.startswith(("text/", "message/delivery-status")):
            (attached if headers.is_attachment else readable).append(part)
    del content.structure[MAX_LISTED_PARTS:], content.attachments[MAX_LISTED_PARTS:]
    readable += attached

    # Backwards, because the version that is shown comes after those that it displaces.
    texts, shown_as_html = [], set()
    for part, data in reversed(list(_within_limit(readable))):
        if part.inner:
            texts.append(decode_header(part.inner.get(b"subject", b"")[:MAX_FIELD_BYTES], content.charset))
        elif part.headers.kind == "text/html":
            texts.append(text := _read_page(content, data or part.content(), part.headers.charset))
            if part.alternatives and text and not text.isspace():
                shown_as_html.add(part.alternatives)
        elif part.alternatives in shown_as_html:
            content.alternatives.insert(0, part)
        else:
            texts.append(decode_text(data or part.content(), part.headers.charset))
    content.text = "\n".join(reversed(texts))
    return content


def _read_page(content: Content, data: bytes, charset: bytes) -> str:
    if not charset and (meta := _META_CHARSET.search(data, 0, 2048)):
        charset = meta[1]
        content.charset = content.charset or charset
    page = read_html(decode_text(data, charset))
    content.tags = page.tags or content.tags
    content.links[:0] = page.links
    content.tricks |= page.tricks
    return page.text


def _within_limit(parts: list[Part]) -> Iterator[tuple[Part, bytes | None]]:
    """Leaves out what lies further than MAX_END_BYTES from both ends. A part that is cut comes with what is left."""
    before, after = 0, sum([len(part.source) for part in parts])
    for part in parts:
        size = len(part.source)
        after -= size
        head, tail = max(0, MAX_END_BYTES - before), max(0, MAX_END_BYTES - after)
        before += size
        if part.inner or head + tail >= size:
            yield part, None
        elif head or tail:
            data = part.content()
            # An ASCII line end is a safe place to take up a multi-byte charset again.
            resume = max(head, len(data) - tail)
            pieces = data[:head], data[max(resume, data.find(b"\n", resume, resume + 1000)) :]
            yield from ((part, piece) for piece in pieces if piece)
