"""Open PDF, winmail.dat, calendars and signed S/MIME, each with its library. This runs only in the reader process."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from hamwise.message.charsets import decode_text
from hamwise.message.isolation import File, Format

MAX_PDF_PAGES = 3
MAX_PDF_CHARACTERS = 20_000  # of each page
MAX_PDF_LINKS = 200
MAX_URI_BYTES = 4000
MAX_FILES = 30

_CALENDAR_TEXTS = frozenset(("SUMMARY", "DESCRIPTION", "LOCATION", "COMMENT"))
_CALENDAR_LINKS = frozenset(("URL", "ATTACH", "CONFERENCE"))


def _text(text: str, kind: str = "text/plain") -> File:
    return File(f"{kind}; charset=utf-8", "", text.encode(errors="replace"))


def _links(links: list[str]) -> File:
    return _text("\n".join(links), "text/uri-list")


def _open_pdf(data: bytes, _: bytes) -> Iterator[File]:
    import pypdfium2  # type: ignore[import-untyped]

    with pypdfium2.PdfDocument(data) as document:
        for number in range(min(len(document), MAX_PDF_PAGES)):
            page = document[number]
            text = page.get_textpage()
            yield _text(text.get_text_range(0, min(text.count_chars(), MAX_PDF_CHARACTERS)).replace("\r", ""))
            yield _links(list(_pdf_links(pypdfium2.raw, document, page)))


def _pdf_links(pdfium: Any, document: Any, page: Any) -> Iterator[str]:
    place, link, uri = ctypes.c_int(0), pdfium.FPDF_LINK(), ctypes.create_string_buffer(MAX_URI_BYTES)
    for _ in range(MAX_PDF_LINKS):
        if not pdfium.FPDFLink_Enumerate(page, place, link):
            return
        action = pdfium.FPDFLink_GetAction(link)
        if action and 1 < pdfium.FPDFAction_GetURIPath(document, action, uri, MAX_URI_BYTES) <= MAX_URI_BYTES:
            yield uri.value.decode(errors="replace")


def _open_calendar(data: bytes, charset: bytes) -> Iterator[File]:
    from icalendar.parser import Contentline

    def value_of(line: str) -> str:
        return Contentline(line).parts()[2]  # type: ignore[no-untyped-call]

    # Lines may be folded in the middle of a character.
    unfolded = data.replace(b"\r", b"").replace(b"\n ", b"").replace(b"\n\t", b"")
    texts, links, page = [], [], ""
    for line in decode_text(unfolded, charset).split("\n"):
        name = line[:20].partition(":")[0].partition(";")[0].upper()
        with suppress(ValueError):  # a calendar program skips a faulty line too
            if name in _CALENDAR_TEXTS:
                texts.append(value_of(line))
            elif name in _CALENDAR_LINKS and "://" in line:
                links.append(value_of(line))
            elif name == "X-ALT-DESC":
                page += value_of(line)
    yield from (_text("\n".join(dict.fromkeys(texts))), _links(links), _text(page, "text/html"))


def _open_tnef(data: bytes, _: bytes) -> Iterator[File]:
    from tnefparse import TNEF  # type: ignore[import-untyped]

    tnef = TNEF(data, do_checksum=False)
    charset = (tnef.codepage or "").encode()
    for attachment in tnef.attachments[:MAX_FILES]:
        name = "attachment"
        with suppress(UnicodeError):
            name = attachment.long_filename() or name
        yield File("application/octet-stream", _as_text(name, charset), attachment.data)
    if tnef.htmlbody:
        yield _text(_as_text(tnef.htmlbody, charset), "text/html")
    elif tnef.body:
        yield _text(_as_text(tnef.body, charset))
    elif rtf := tnef.rtfbody:
        from striprtf.striprtf import rtf_to_text

        yield _text(rtf_to_text(rtf.decode("latin-1"), errors="replace"))  # type: ignore[no-untyped-call]


def _as_text(value: str | bytes, charset: bytes) -> str:
    return (value if isinstance(value, str) else decode_text(value, charset)).rstrip("\0")


def _open_signed(data: bytes, _: bytes) -> Iterator[File]:
    """The signature isn't checked: it says nothing of whether the mail is wanted."""
    from asn1crypto.cms import ContentInfo  # type: ignore[import-untyped]

    if content := ContentInfo.load(data)["content"]["encap_content_info"]["content"].native:
        yield File("message/rfc822", "", content)


# Each takes the file and the charset of its label.
OPENERS: dict[Format, Callable[[bytes, bytes], Iterator[File]]] = {
    "pdf": _open_pdf,
    "calendar": _open_calendar,
    "tnef": _open_tnef,
    "signed": _open_signed,
}
