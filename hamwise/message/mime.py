"""Split a message into header fields and MIME parts (RFC 5322, 2045, 2046), in one pass however deep it nests.

The standard library's parser is several times slower, recurses, and loses the text of the broken structures
that spam is full of. Lines end in LF here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote_to_bytes

from hamwise.message.charsets import decode_header, decode_text, decode_transfer

Fields = list[tuple[bytes, bytes]]  # the name in lower case, and the value as it was sent

MAX_FIELDS = 100_000
MAX_PARTS = 20_000  # whatever follows is read as plain text
MAX_DASHED_LINES = 200_000  # likewise
MAX_FIELD_BYTES = 4096  # of any one value, as far as we interpret it
MAX_ENCODED_DEPTH = 3  # attached messages that must be decoded before they can be split

# As in Postfix, the header ends at the first line that is no field.
_HEADER = re.compile(rb"(?:(?!--)[!-9;-~]++[ \t]*+:.*+(?:\n[ \t].*+)*+\n?)*+")
_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:[ \t]*+(.*+(?:\n[ \t].*+)*+)\n?")
_SAVED_FILE_TOP = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:>?From (?![ \t]*:).*+\n)*+")
_DASHED_LINE = re.compile(rb"\n--(.*+)")
_KIND = re.compile(rb"\s*+([\w.+-]{1,40}/[\w.+-]{1,80})")
_PARAMETER = re.compile(rb'[;\s]([\w-]++)(\*\d*+\*?)?\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^;\s]*+))')
_MESSAGE_KINDS = ("message/rfc822", "message/global")


@dataclass(slots=True)
class Part:
    kind: str
    charset: bytes
    encoding: bytes
    filename: str
    is_attachment: bool
    alternatives: int  # parts with the same number above zero are versions of one text
    source: memoryview
    inner_fields: Fields | None = None  # of an attached message, whose own parts follow

    def content(self) -> bytes:
        return decode_transfer(bytes(self.source), self.encoding)


def split_message(raw: bytes) -> tuple[Fields, bytes]:
    """The fields and body of a message as people save it: any line ends, a byte-order mark, a `From ` line."""
    raw = raw.replace(b"\r\n", b"\n") if b"\n" in raw else raw.replace(b"\r", b"\n")
    fields, body_start = _read_header(raw, _match_end(_SAVED_FILE_TOP, raw, 0))
    return fields, raw[body_start:]


def _match_end(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    match = pattern.match(data, start)
    return match.end() if match else start


def _read_header(data: bytes, start: int) -> tuple[Fields, int]:
    end = _match_end(_HEADER, data, start)
    fields = [(match[1].lower(), match[2]) for match in islice(_FIELD.finditer(data, start, end), MAX_FIELDS)]
    return fields, end + (data[end : end + 1] == b"\n")


def first_values(fields: Fields) -> dict[bytes, bytes]:
    return dict(reversed(fields))


def _parameters(value: bytes) -> dict[bytes, bytes]:
    """With RFC 2231's continuations joined and its charsets turned into UTF-8."""
    found: dict[bytes, bytes] = {}
    escaped = set()
    for name, section, quoted, bare in _PARAMETER.findall(value, 0, MAX_FIELD_BYTES):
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


def _describe(fields: Fields, default_kind: str, alternatives: int) -> tuple[Part, bytes]:
    """A part that has no source yet, and its boundary if it is a multipart."""
    values = first_values(fields)
    content_type = values.get(b"content-type", b"")
    disposition = values.get(b"content-disposition", b"")
    kind = match[1].lower().decode() if (match := _KIND.match(content_type)) else default_kind
    parameters = _parameters(content_type + b";" + disposition) if content_type or disposition else {}
    name = parameters.get(b"filename") or parameters.get(b"name")
    charset = parameters.get(b"charset", b"").strip(b"'")
    part = Part(
        kind,
        charset,
        values.get(b"content-transfer-encoding", b"")[:40].partition(b"(")[0].strip(b' \t\n";').lower(),
        decode_header(name, charset) if name else "",
        disposition[:40].lstrip().lower().startswith(b"attachment"),
        alternatives,
        memoryview(b""),
    )
    return part, parameters.get(b"boundary", b"").rstrip() if kind.startswith("multipart/") else b""


def split_parts(fields: Fields, body: bytes, encoded_depth: int = 0) -> Iterator[Part]:
    """Every part in order, containers too. The source of a multipart is empty."""
    data = b"\n" + body
    view = memoryview(data)
    open_multiparts: dict[bytes, Part] = {}
    dashed_lines = islice(_DASHED_LINE.finditer(data), MAX_DASHED_LINES)

    def next_delimiter() -> tuple[int, int, Part | None]:
        """Where the next delimiter starts and ends, and the multipart in which it starts a part, if it does."""
        for line in dashed_lines if open_multiparts else ():
            mark = line[1].rstrip()
            closes = mark not in open_multiparts and mark.endswith(b"--")
            boundary = mark[:-2] if closes else mark
            if boundary in open_multiparts:
                while next(reversed(open_multiparts)) != boundary:
                    open_multiparts.popitem()
                return line.start(), line.end() + 1, open_multiparts.popitem()[1] if closes else None
        return len(data), len(data), None

    start, default_kind, alternatives = 1, "text/plain", 0
    for number in range(1, MAX_PARTS):
        part, boundary = _describe(fields, default_kind, alternatives)
        default_kind = "text/plain"
        if part.kind in _MESSAGE_KINDS and part.encoding not in (b"base64", b"quoted-printable"):
            fields, start = _read_header(data, _match_end(_SAVED_FILE_TOP, data, start))
            part.inner_fields = fields
            part.source = view[start:start]
            yield part
            continue
        if boundary:
            open_multiparts[boundary] = part
            part.alternatives = number if part.kind == "multipart/alternative" else alternatives
        end, after, closed = next_delimiter()
        if part.kind.startswith("multipart/") and (closed or after == end or open_multiparts.get(boundary) is not part):
            part.kind = "text/plain"  # its boundary never appears, so all that it holds is text
        if not part.kind.startswith("multipart/"):
            part.source = view[start:end]
        yield part
        if part.kind in _MESSAGE_KINDS and encoded_depth < MAX_ENCODED_DEPTH:
            yield from islice(split_parts(*split_message(part.content()), encoded_depth + 1), MAX_PARTS // number)
        while closed:
            end, after, closed = next_delimiter()
        if after == end:
            return
        parent = open_multiparts[next(reversed(open_multiparts))]
        alternatives = parent.alternatives
        default_kind = "message/rfc822" if parent.kind == "multipart/digest" else "text/plain"
        fields, start = _read_header(data, min(after, len(data)))
    yield Part("text/plain", b"", b"", "", False, 0, view[start:])
