"""What a reader sees of a message's body: its text, links and attachments."""

import re

import msgspec

from hamwise.message.attachments import Opened
from hamwise.message.charsets import as_utf8, decode_header, decode_text
from hamwise.message.links import MAX_LINKS, real_target
from hamwise.message.lookalikes import undisguise
from hamwise.message.mime import MAX_FIELD_BYTES, Part, Values, split_parts, within_limit
from hamwise.message.nesting import Allowance

MAX_LISTED_PARTS = 30
DISGUISED_LETTERS = "look-alike letters"

_META_CHARSET = re.compile(rb"""<meta[^<>]{0,200}?charset=["']?([\w-]++)""", re.IGNORECASE)
_SOFT_BREAK = re.compile(r" (?<!\n-- )\n>*+ ?")  # with the quote marks that the next line repeats


class Content(msgspec.Struct):
    text: str  # the body's, then the attachments'
    charset: bytes  # of the first part that names one
    tags: bytes
    links: list[str]  # real targets, of images too
    tricks: set[str]
    structure: list[str]
    attachments: list[str]
    alternatives: list[Part]  # plain versions that an HTML version displaces


def read_content(values: Values, body: bytes) -> Content:
    content = Content("", b"", b"", [], set(), [], [], [])
    parts = split_parts(values, body)
    for part in parts:
        if part.headers.charset:
            content.charset = part.headers.charset
            break
    opened = Opened().add(parts)
    readable: list[Part] = []
    attached: list[Part] = []  # comes last, as in a mail client
    for part in opened.parts:
        headers = part.headers
        if headers.summary:
            content.structure.append(headers.summary)
        if headers.filename:
            content.attachments.append(headers.filename[-100:])
        if part.inner:
            readable.append(part)
        elif part.source and headers.kind.startswith(("text/", "message/delivery-status")):
            (attached if headers.is_attachment else readable).append(part)
    del content.structure[MAX_LISTED_PARTS:], content.attachments[MAX_LISTED_PARTS:]
    if opened.has_unread:
        content.tricks.add("unread attachment")
    text = _read_parts(content, list(within_limit(readable + attached)))
    content.text = undisguise(text)
    if content.text != text:
        content.tricks.add(DISGUISED_LETTERS)
    return content


def _read_parts(content: Content, parts: list[tuple[Part, bytes | None]]) -> str:
    """Pages first, because one with text displaces the plain versions before it."""
    texts: dict[int, str] = {}
    displaced_before: dict[int, int] = {}
    allowance = Allowance()
    for place, (part, data) in enumerate(parts):
        if part.headers.kind == "text/html":
            texts[place] = text = _read_page(content, part, data or part.content(), allowance)
            if part.alternatives and text and not text.isspace():
                displaced_before[part.alternatives] = place
        elif part.headers.kind == "text/uri-list":
            lines = decode_text(data or part.content(), part.headers.charset).split("\n", MAX_LINKS)[:MAX_LINKS]
            content.links += [real_target(line) for line in lines if line.strip()]
            texts[place] = ""
    for place, (part, data) in enumerate(parts):
        if place in texts:
            continue
        if part.inner:
            texts[place] = decode_header(part.inner.get(b"subject", b"")[:MAX_FIELD_BYTES], content.charset)
        elif place < displaced_before.get(part.alternatives, 0):
            content.alternatives.append(part)
        else:
            text = decode_text(data or part.content(), part.headers.charset)
            texts[place] = _SOFT_BREAK.sub("", text.replace("\r", "")) if part.headers.deletes_space else text
    return "\n".join([texts[place] for place in sorted(texts) if texts[place]])


def _read_page(content: Content, part: Part, data: bytes, allowance: Allowance) -> str:
    from hamwise.message.markup import read_html  # the parser takes 20 ms to load

    charset = part.headers.charset
    if not charset and (meta := _META_CHARSET.search(data, 0, 2048)):
        charset = meta[1]
        content.charset = content.charset or charset
    page = read_html(as_utf8(data, charset), allowance, part.headers.is_attachment)
    content.tags = content.tags or page.tags
    content.links += page.links
    content.tricks |= page.tricks
    return page.text
