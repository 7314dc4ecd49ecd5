"""Find the parts that hold a message in another format, whatever type they declare, and put its parts after them."""

import re
import time
from typing import Literal

import msgspec

from hamwise.message.charsets import decode_text, decode_transfer, take_out_uuencoded
from hamwise.message.isolation import READER, WAIT_SECONDS, File, Format
from hamwise.message.mime import MAX_PARTS, Part, PartHeaders, first_values, split_message, split_parts

MAX_OPENED_FILES = 5  # of a message, apart from pages
MAX_FILE_BYTES = 10 << 20
MAX_DEPTH = 3  # of files inside each other
MAX_EXAMINED_PARTS = 200
SNIFFED_BYTES = 1500

_PAGE_NAME = re.compile(r"(?i)\.(?:[sx]?html?|xht|svg|hta)[\s.]*+$")
_MESSAGE_NAME = re.compile(r"(?i)\.(?:eml|mht|mhtml)[\s.]*+$")  # a saved web page is MIME too
_PAGE_KINDS = frozenset(("text/html", "application/xhtml+xml", "image/svg+xml"))
_PAGE_START = re.compile(
    rb"(?i)\s*+(?><\?xml[^>]*+>\s*+|<!--.*?-->\s*+)*+<(?:!doctype\s++)?(?:html|svg|head|body|script|meta|form|div|a|p)\b",
    re.DOTALL,
)
_CALENDAR_KINDS = frozenset(("text/calendar", "text/x-vcalendar", "application/ics"))
_UUENCODED = re.compile(rb"begin [0-7]{3}")
_TNEF_SIGNATURE = b"\x78\x9f\x3e\x22"
_SIGNED_DATA = bytes.fromhex("06092a864886f70d010702")  # the object identifier that starts it (RFC 5652)
_URL = re.compile(rb"""https?://[^\s<>"]*[^\s<>".,;)]""", re.IGNORECASE)


class Opened(msgspec.Struct):
    """A message's parts, with those that its attachments hold."""

    parts: list[Part] = []
    has_unread: bool = False  # a file was past a limit, or its reader failed
    _files: int = 0
    _deadline: float = 0

    def add(self, parts: list[Part], depth: int = 0) -> "Opened":
        for part in parts:
            self.parts.append(part)
            headers = part.headers
            if not part.source or part.inner is not None or len(self.parts) > MAX_EXAMINED_PARTS:
                continue
            if headers.kind == "text/plain" and not headers.filename:
                self._take_uuencoded(part, depth)
            elif headers.kind != "text/html" and (kind := _format_of(part)):
                self._open(part, kind, depth)
        return self

    def _take_uuencoded(self, part: Part, depth: int) -> None:
        if b"`" in part.source and _UUENCODED.search(part.source) and len(part.source) <= MAX_FILE_BYTES:
            text, files = take_out_uuencoded(part.content())
            part.source, part.headers = text, part.headers._replace(encoding=b"")
            for name, data in files[:MAX_EXAMINED_PARTS]:
                self._add_file(File("application/octet-stream", decode_text(name, b""), data), True, depth)

    def _open(self, part: Part, kind: Format | Literal["page", "message"], depth: int) -> None:
        if kind == "page":
            part.headers = part.headers._replace(kind="text/html", is_attachment=True)
            return
        files = None
        self._files += 1
        self._deadline = self._deadline or time.monotonic() + WAIT_SECONDS
        if depth < MAX_DEPTH and self._files <= MAX_OPENED_FILES and len(data := part.content()) <= MAX_FILE_BYTES:
            if kind == "message":
                files = [File("message/rfc822", "", data)]
            else:
                files = READER.open(kind, data, part.headers.charset, self._deadline)
        if files is None:
            self.has_unread = True
            return
        part.source = b""
        for file in files:
            # What winmail.dat and S/MIME wrap is the body itself.
            self._add_file(file, kind in ("pdf", "calendar"), depth)

    def _add_file(self, file: File, is_attachment: bool, depth: int) -> None:
        if file.kind == "message/rfc822":
            fields, body = split_message(file.data)
            parts = split_parts(first_values(fields), body)
            for part in parts:
                if part.alternatives:  # numbered afresh, so that it can't displace a text outside the file
                    part.alternatives += self._files * MAX_PARTS
            self.add(parts, depth + 1)
        elif file.name:
            headers = PartHeaders(file.kind, b"", b"", b"", file.name, True, f"{file.kind};;")
            self.add([Part(headers, 0, file.data)], depth + 1)
        elif file.data:
            headers = PartHeaders(file.kind.partition(";")[0], b"utf-8", b"", b"", "", is_attachment, "")
            self.parts.append(Part(headers, 0, file.data))
            if headers.kind == "text/plain" and (urls := _URL.findall(file.data)):
                self.parts.append(Part(headers._replace(kind="text/uri-list"), 0, b"\n".join(urls)))


def _format_of(part: Part) -> Format | Literal["page", "message"] | None:
    """By its first bytes and its name, as the programs that would open it go by those."""
    headers = part.headers
    if headers.kind.endswith("signature"):  # a detached one holds no message
        return None
    start = decode_transfer(part.source[:SNIFFED_BYTES], headers.encoding)
    if start.startswith(_TNEF_SIGNATURE):
        return "tnef"
    if _SIGNED_DATA in start[:20]:
        return "signed"
    if headers.kind in _PAGE_KINDS or _PAGE_NAME.search(headers.filename):
        return "page"
    if _MESSAGE_NAME.search(headers.filename):
        return "message"
    if b"%PDF-" in start and (start.startswith(b"%PDF-") or not headers.kind.startswith(("text/", "message/"))):
        return "pdf"
    start = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")  # whatever its form of Unicode
    if headers.kind in _CALENDAR_KINDS or start.lstrip()[:15].upper() == b"BEGIN:VCALENDAR":
        return "calendar"
    return "page" if not headers.kind.startswith(("text/", "message/")) and _PAGE_START.match(start) else None
