import binascii
import os
import struct
import time

import pytest
from asn1crypto import cms
from compressed_rtf import compress

from hamwise.message import attachments, isolation
from hamwise.message.isolation import Reader
from testbed import made_up
from testbed.lessons import read
from testbed.made_up import attachment, multipart

LINK = "https://bad.example/in"
PAGE = f'<p>Your mailbox is full</p><a href="{LINK}"></a>'.encode()
SVG = (
    '<?xml version="1.0"?><svg xmlns:dc="http://purl.org/dc/elements/1.1/"><metadata>image</metadata>'
    f'<a xlink:href="{LINK}"><text>Your mailbox</text><text>is full</text></a></svg>'
)
SCRIPT = f"<html><p>Your mailbox is full<script>location = '{LINK}'</script>"
CALENDAR = (
    b"BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nUID:1\r\nSUMMARY;LANGUAGE=en:Your mail\r\n box\r\nDESCRIPTION:is\\nfull\r\n"
    b"URL:https://bad.exa\r\n mple/in\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"
)


def pdf(pages=1):
    text = "BT /F 12 Tf 20 700 Td (Your mailbox is full) Tj ET"
    page = (
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 3 0 R"
        "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
        f"/Annots[<</Subtype/Link/Rect[0 0 99 99]/A<</S/URI/URI({LINK})>>>>]>>"
    )
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {pages}/Kids[{' '.join(f'{4 + number} 0 R' for number in range(pages))}]>>",
        f"<</Length {len(text)}>>stream\n{text}\nendstream",
        *[page] * pages,
    ]
    body = "".join(f"{number} 0 obj\n{it}\nendobj\n" for number, it in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


def tnef(body_property=0, body=b"", files=()):
    def attribute(level, name, data):
        return struct.pack("<BII", level, name, len(data)) + data + struct.pack("<H", sum(data) & 0xFFFF)

    data = struct.pack("<IH", 0x223E9F78, 1) + attribute(1, 0x69007, struct.pack("<II", 1252, 0))
    if body:
        value = struct.pack("<IHHII", 1, 0x102, body_property, 1, len(body)) + body + bytes(-len(body) % 4)
        data += attribute(1, 0x69003, value)
    for name, content in files:
        data += attribute(2, 0x69002, bytes(14)) + attribute(2, 0x18010, name + b"\0") + attribute(2, 0x6800F, content)
    return data


def signed(entity):
    content = {"content_type": "data", "content": entity}
    data = {"version": "v1", "digest_algorithms": [], "encap_content_info": content, "signer_infos": []}
    return cms.ContentInfo({"content_type": "signed_data", "content": data}).dump()


FILES = {
    "page by its name": ("a.HTM", b"Your mailbox is full" + PAGE[27:], "text/plain"),
    "page by its start": ("a", PAGE, "image/png"),
    "page in UTF-16": ("a", PAGE.decode().encode("utf-16"), "application/octet-stream"),
    "page with a script": ("a.html", SCRIPT.encode(), "text/html"),
    "page with a handler": ("a.html", f"<body onload=\"location='{LINK}'\">Your mailbox is full".encode(), "text/html"),
    "page with a frame": ("a.html", f"Your mailbox is full<embed src='{LINK}'>".encode(), "text/html"),
    "saved message": ("a.eml", b"Content-Type: text/html\r\n\r\n" + PAGE, "application/octet-stream"),
    "saved web page": ("a.mht", multipart(b"Content-Type: text/html\n\n" + PAGE), "application/octet-stream"),
    "SVG": ("a.dat", SVG.encode(), "application/octet-stream"),
    "PDF": ("a.bin", pdf(), "application/octet-stream"),
    "calendar": ("a.ics", CALENDAR, "application/octet-stream"),
    "winmail.dat": ("winmail.dat", tnef(0x1013, PAGE), "application/ms-tnef"),
    "PDF in winmail.dat": ("winmail.dat", tnef(files=[(b"a.pdf", pdf())]), "application/ms-tnef"),
    "S/MIME": ("smime.p7m", signed(b"Content-Type: text/html\r\n\r\n" + PAGE), "application/pkcs7-mime"),
}


def words_in(*parts):
    return " ".join(read(multipart(*parts)).content.text.split())


@pytest.mark.parametrize("kind", FILES)
def test_a_message_in_a_file_gives_its_text_and_links(kind):
    content = read(multipart(b"\nSee", attachment(*FILES[kind]))).content
    assert " ".join(content.text.split()) == "See Your mailbox is full"
    assert (content.links, content.tricks) == ([LINK], set())


def test_an_attachments_text_comes_after_the_bodys():
    assert words_in(attachment(*FILES["PDF"]), b"\nSee") == "See Your mailbox is full"


def test_a_page_in_an_attached_message_displaces_none_of_the_bodys_text():
    versions = b"Content-Type: multipart/alternative; boundary=v\n\n--v\nContent-Type: text/%s\n\n%s\n--v--\n"
    inner = attachment("a.eml", multipart(versions % (b"html", b"Inner")))
    assert words_in(versions % (b"plain", b"Outer"), inner) == "Outer Inner"


def test_a_quoted_address_may_be_cut_inside_a_character():
    page = f"<script>go('{LINK}/a{'会' * 1000}')</script>".encode()
    (link,) = read(multipart(attachment("a.html", page))).content.links
    assert link.startswith(f"{LINK}/a会")


def test_winmail_dat_gives_a_rich_text_body_and_the_names_of_its_files():
    data = tnef(0x1009, compress(rb"{\rtf1\ansi Caf\'e9 {\b menu}}"), [(b"invoice.exe", b"MZ")])
    content = read(multipart(attachment("winmail.dat", data))).content
    assert (content.text, content.attachments) == ("Café menu", ["winmail.dat", "invoice.exe"])


def test_a_uuencoded_file_is_an_attachment():
    lines = b"".join(binascii.b2a_uu(PAGE[at : at + 45], backtick=True) for at in range(0, len(PAGE), 45))
    file = b"begin 644 a.html\n" + lines + b"`\nend\n"
    content = read(made_up.mail("See\n") + file).content
    assert (content.text.split()[:2], content.attachments, content.links) == (["See", "Your"], ["a.html"], [LINK])
    assert (
        words_in(b"Content-Type: text/html\nContent-Transfer-Encoding: x-uuencode\n\n" + file) == "Your mailbox is full"
    )


def test_only_the_first_pages_and_files_are_read():
    assert words_in(attachment("a.pdf", pdf(50))).count("mailbox") == 3
    content = read(multipart(*[attachment("a.pdf", pdf())] * 9)).content
    assert (content.text.count("mailbox"), content.tricks) == (5, {"unread attachment"})


@pytest.mark.parametrize("kind", ["PDF", "calendar", "winmail.dat", "S/MIME"])
def test_a_damaged_file_leaves_the_rest_of_the_message(kind):
    name, data, label = FILES[kind]
    for size in range(20, len(data), 37):
        assert words_in(b"\nSee", attachment(name, data[:size] + b"\xff" * 9, label)).startswith("See")


def reader_whose_pdf_library(fault):
    script = (
        "import os, time; from hamwise.message import reader_process as it; it.CPU_SECONDS = 0.2; "
        f"it.OPENERS['pdf'] = lambda *_: {fault}; it.main()"
    )
    return Reader(("-c", script))


@pytest.mark.parametrize(
    "fault", ["os.abort()", "sum(range(1 << 60))", pytest.param("time.sleep(99)", marks=pytest.mark.slow)]
)
def test_a_library_that_crashes_or_hangs_costs_only_that_file(fault, monkeypatch):
    monkeypatch.setattr(attachments, "READER", reader_whose_pdf_library(fault))
    content = read(multipart(b"\nSee", attachment(*FILES["PDF"]))).content
    assert (content.text, content.tricks) == ("See", {"unread attachment"})
    assert words_in(attachment(*FILES["S/MIME"])) == "Your mailbox is full"


def test_once_failures_have_used_up_the_reserve_no_mail_waits_for_files(monkeypatch):
    monkeypatch.setattr(isolation, "RESERVE_SECONDS", 0.01)
    monkeypatch.setattr(isolation, "SLOW_SHARE", 0)
    monkeypatch.setattr(attachments, "READER", reader_whose_pdf_library("os.abort()"))
    assert words_in(attachment(*FILES["PDF"])) == words_in(attachment(*FILES["S/MIME"])) == ""
    monkeypatch.setattr(isolation, "SLOW_SHARE", 1e6)
    assert words_in(attachment(*FILES["S/MIME"])) == "Your mailbox is full"


def test_a_reader_that_ended_while_idle_is_replaced():
    reader = Reader(("-c", "from hamwise.message import reader_process as it; it.MAX_KEPT_KILOBYTES = 0; it.main()"))
    for _ in range(3):
        assert reader.open("signed", signed(b"text"), b"", time.monotonic() + 20)[0].data == b"text"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_has_a_reader_of_its_own():
    words_in(attachment(*FILES["S/MIME"]))
    if not (pid := os.fork()):
        os._exit(any(words_in(attachment("a", signed(b"\nchild"))) != "child" for _ in range(50)))
    assert all(words_in(attachment("a", signed(b"\nparent"))) == "parent" for _ in range(50))
    assert os.waitpid(pid, 0)[1] == 0
