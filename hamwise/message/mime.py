"""Split a message into header fields and MIME parts (RFC 5322, 2045, 2046), in one pass however deep it nests.

The standard library's parser is several times slower, recurses, and loses the text of the broken structures
that spam is full of. Lines end in LF here.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

import msgspec

from hamwise.message.charsets import decode_header, decode_text, decode_transfer

Fields = list[tuple[bytes, bytes]]  # the name in lower case, and the value as it was sent
Values = dict[bytes, bytes]  # the first of each name

MAX_FIELDS = 100_000
MAX_PARTS = 20_000  # whatever follows is read as plain text
MAX_DASHED_LINES = 200_000  # likewise
MAX_PART_HEADER_BYTES = 2 << 20  # likewise, for all parts' headers together
MAX_FIELD_BYTES = 4096  # of any one value, as far as we interpret it
MAX_END_BYTES = 1 << 20  # of text and HTML, at each end of the message; only what lies between goes unread
MAX_ENCODED_DEPTH = 3  # attached messages that must be decoded before they can be split

MESSAGE_KINDS = ("message/rfc822", "message/global")

# As in Postfix, the header ends at the first line that is no field.
_HEADER = re.compile(rb"((?>(?!--)[!-9;-~]++[ \t]*+:.*+(?>\n[ \t].*+)*+\n?){0,%d}+)\n?" % MAX_FIELDS)
_SAVED_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?>>?From (?![ \t]*:).*+\n)*+" + _HEADER.pattern)
_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:[ \t]*+(.*+(?>\n[ \t].*+)*+)\n?")
_DASHED_LINE = re.compile(rb"\n--(.*+)")
_KIND = re.compile(rb"\s*+([\w.+-]{1,40}/[\w.+-]{1,80})")
_PARAMETER = re.compile(rb'[;\s]([\w-]++)(\*\d*+\*?)?\s*+=\s*+(?:"((?>[^"\\]++|\\.)*+)"?|([^;\s]*+))')


class PartHeaders(NamedTuple):
    """What a part's Content fields say."""

    kind: str
    charset: bytes
    encoding: bytes
    boundary: bytes
    filename: str
    is_attachment: bool
    summary: str
    deletes_space: bool = False  # RFC 3676: a space at a line's end only marks where it was wrapped


class Part(msgspec.Struct):
    headers: PartHeaders
    alternatives: int  # parts with the same number above zero are versions of one text
    source: bytes = b""  # empty for a container
    inner: Values | None = None  # the header of an attached message, whose own parts follow

    def content(self) -> bytes:
        return decode_transfer(self.source, self.headers.encoding)


def split_message(raw: bytes) -> tuple[Fields, bytes]:
    """The fields and body of a message as people save it: any line ends, a byte-order mark, a `From ` line."""
    if b"\r" in raw:
        raw = unix_lines(raw) if b"\n" in raw else raw.replace(b"\r", b"\n")
    fields, body_start = _read_header(_SAVED_HEADER, raw, 0)
    return fields, raw[body_start:]


def unix_lines(data: bytes) -> bytes:
    """Dropping every CR is several times faster than looking for CRLF, and a lone one means nothing in mail."""
    return data.replace(b"\r", b"")


def _read_header(pattern: re.Pattern[bytes], data: bytes, start: int) -> tuple[Fields, int]:
    header = pattern.match(data, start)
    if header is None:
        return [], start
    return [(name.lower(), value) for name, value in _FIELD.findall(header[1])], header.end()


def first_values(fields: Fields) -> Values:
    return dict(reversed(fields))


def _parameters(value: bytes) -> Values:
    """With RFC 2231's continuations joined and its charsets turned into UTF-8."""
    found: Values = {}
    escaped = set()
    for name, section, quoted, bare in _PARAMETER.findall(value):
        name = name.lower()
        if section and section not in (b"*", b"*0", b"*0*"):
            found[name] = found.get(name, b"") + (quoted or bare)
        elif section or name not in found:
            found[name] = quoted or bare
        if section.endswith(b"*"):
            escaped.add(name)
    for name in escaped:
        *labels, text = found[name].split(b"'", 2)
        found[name] = decode_text(unquote_to_bytes(text), labels[0] if labels else b"").encode()
    return found


@lru_cache(maxsize=512)
def _parse_headers(content_type: bytes, disposition: bytes, transfer_encoding: bytes) -> PartHeaders:
    kind = match[1].lower().decode() if (match := _KIND.match(content_type)) else "text/plain"
    parameters = _parameters(content_type + b";" + disposition)
    name = parameters.get(b"filename") or parameters.get(b"name")
    charset = parameters.get(b"charset", b"").strip(b"'")[:40]
    encoding = transfer_encoding.partition(b"(")[0].strip(b' \t\n";').lower()
    return PartHeaders(
        kind,
        charset,
        encoding,
        parameters.get(b"boundary", b"").rstrip() if kind.startswith("multipart/") else b"",
        decode_header(name, charset) if name else "",
        disposition.lstrip().lower().startswith(b"attachment"),
        f"{kind};{(charset + b';' + encoding).decode('latin-1')}",
        parameters.get(b"format", b"").lower() == b"flowed" and parameters.get(b"delsp", b"").lower() == b"yes",
    )


def _headers_of(values: Values, default_type: bytes = b"") -> PartHeaders:
    return _parse_headers(
        values.get(b"content-type", default_type)[:MAX_FIELD_BYTES],
        values.get(b"content-disposition", b"")[:MAX_FIELD_BYTES],
        values.get(b"content-transfer-encoding", b"")[:40],
    )


def split_parts(values: Values, body: bytes, opens_messages: bool = True) -> list[Part]:
    """Every part in order, containers too."""
    headers = _headers_of(values)
    if headers.kind.startswith(("multipart/", "message/")):
        return _split_nested(headers, body, MAX_ENCODED_DEPTH if opens_messages else -1, MAX_PARTS)
    return [Part(headers, 0, body)]


def _split_nested(headers: PartHeaders, body: bytes, depth_left: int, most: int) -> list[Part]:
    data = b"\n" + body
    parts: list[Part] = []
    open_multiparts: dict[bytes, Part] = {}
    dashed_lines = islice(_DASHED_LINE.finditer(data), MAX_DASHED_LINES)

    def next_delimiter() -> tuple[int, int, bool]:
        """Where the next delimiter starts and ends, and whether it closes its multipart."""
        for line in dashed_lines if open_multiparts else ():
            mark = line[1].rstrip()
            closes = mark not in open_multiparts and mark.endswith(b"--")
            boundary = mark[:-2] if closes else mark
            if boundary in open_multiparts:
                while next(reversed(open_multiparts)) != boundary:
                    open_multiparts.popitem()
                if closes:
                    open_multiparts.popitem()
                return line.start(), min(line.end() + 1, len(data)), closes
        return len(data), len(data), False

    start, alternatives, room = 1, 0, MAX_PART_HEADER_BYTES
    while len(parts) < most and room > 0:
        parts.append(part := Part(headers, alternatives))
        is_message = headers.kind in MESSAGE_KINDS and depth_left >= 0
        if is_message and headers.encoding not in (b"base64", b"quoted-printable"):
            fields, after = _read_header(_SAVED_HEADER, data, start)
            start, room = after, room - (after - start)
            part.inner = first_values(fields)
            headers = _headers_of(part.inner)
            continue
        if headers.boundary:
            open_multiparts[headers.boundary] = part
            part.alternatives = len(parts) if headers.kind == "multipart/alternative" else alternatives
        end, after, closes = next_delimiter()
        if not headers.kind.startswith("multipart/"):
            part.source = data[start:end]
        elif closes or after == end or open_multiparts.get(headers.boundary) is not part:
            # Its boundary never appears, so all that it holds is text.
            part.headers, part.source = headers._replace(kind="text/plain"), data[start:end]
        if is_message and depth_left:
            fields, inner_body = split_message(part.content())
            part.inner = first_values(fields)
            room -= len(part.source)  # any of it may be headers
            parts += _split_nested(_headers_of(part.inner), inner_body, depth_left - 1, most - len(parts))
        while closes:
            end, after, closes = next_delimiter()
        if after == end:
            return parts
        parent = open_multiparts[next(reversed(open_multiparts))]
        alternatives = parent.alternatives
        fields, start = _read_header(_HEADER, data, after)
        room -= start - after
        headers = _headers_of(
            first_values(fields), b"message/rfc822" if parent.headers.kind == "multipart/digest" else b""
        )
    return [*parts, Part(_headers_of({}), 0, data[start:])]


def within_limit(parts: list[Part]) -> Iterator[tuple[Part, bytes | None]]:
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
