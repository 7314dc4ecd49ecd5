import io
import tomllib
import zipfile

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hamwise.message import file_names
from hamwise.message.envelope import Envelope
from hamwise.policy.rules import Rules
from hamwise.settings import Rule
from testbed.lessons import read
from testbed.made_up import attachment, mail, multipart

PROGRAM = b"MZ\x90\0\3\0" + bytes(200)


def matches(conditions, raw, *findings):
    message, rule = read(raw), msgspec.convert(tomllib.loads(f'name = "a"\nscore = 1\n{conditions}'), Rule)
    message.envelope = Envelope(findings=findings)
    return Rules([rule]).matching(message) == [rule]


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def names_in(part):
    message = read(multipart(part))
    return file_names.attachment_names(message.values, message.body)


FORWARDED = multipart(attachment("a.exe", b"a"), boundary="inner")


@pytest.mark.parametrize(
    ("parts", "is_match"),
    [
        ([attachment("invoice.pdf.EXE", b"a")], True),
        ([attachment("invoice.exe. ", b"a")], True),
        ([attachment("a" * 2000 + ".e\u200bxe", b"a")], True),
        ([attachment("=?utf-8?b?5Y+R56WoLmV4ZQ==?=", b"a")], True),
        ([b"Content-Disposition: attachment; filename*0*=utf-8''%E5%8F%91.e; filename*1=xe\n\na"], True),
        ([*(attachment(f"{n}.txt", b"a") for n in range(100)), attachment("a.iso", b"a")], True),
        ([attachment("a.zip", zipped({"folder/a.exe": b"a"}))], True),
        ([attachment("a.pdf", zipped({"b.dat": zipped({"a.exe": b"a"})}), "application/pdf")], True),
        ([attachment("a.zip", zipped({"a.pdf": PROGRAM}))], True),
        ([b"Content-Type: message/rfc822\n\n" + FORWARDED], True),
        ([attachment("forwarded.eml", FORWARDED)], True),
        ([attachment("invoice.pdf", PROGRAM, "application/pdf")], True),
        ([attachment("", PROGRAM, "application/pdf")], True),
        ([attachment("a.exe.pdf", b"%PDF-1.7"), b"\nSee a.exe"], False),
        ([attachment("a.zip", zipped({"a.exe/": b"", "a.txt": b"MZ is a postcode"}))], False),
    ],
)
def test_a_rule_on_attachments_finds_a_program_however_it_is_wrapped(parts, is_match):
    assert matches(r"attachment = '\.(exe|iso)$'", multipart(*parts)) == is_match


def test_an_archive_that_is_damaged_or_beyond_the_limits_is_named_as_unread(monkeypatch):
    monkeypatch.setattr(file_names, "MAX_ENTRIES", 10)
    monkeypatch.setattr(file_names, "MAX_UNPACKED_BYTES", 1000)
    deep = zipped({"a.zip": zipped({"a.zip": zipped({"a.zip": zipped({"a.exe": b""})})})})
    for data in b"PK\3\4", deep, zipped({str(n): b"" for n in range(11)}), zipped({"a.zip": deep.ljust(2000)[::-1]}):
        assert names_in(attachment("a.zip", data)) == ["a.zip", file_names.UNREAD]


@given(st.dictionaries(st.integers(0, 300), st.integers(0, 255), max_size=4))
def test_no_damage_to_an_archive_hides_its_own_name_or_raises(damage):
    data = bytearray(zipped({"a.eml": FORWARDED, "b.zip": zipped({"c": PROGRAM})}))
    for place, byte in damage.items():
        data[-place] = byte
    assert names_in(attachment("a.zip", bytes(data)))[0] == "a.zip"


COMBINED = """
pattern = "invoice"
all = [{ header = "Subject", pattern = "urgent" }]
any = [{ header = "From", pattern = "@a.example$" }, { header = "Reply-To", pattern = "" }]
none = [{ finding = "^dmarc=pass" }, { pattern = "paid" }]
"""


@pytest.mark.parametrize(
    ("raw", "findings", "is_match"),
    [
        (mail("invoice", "Urgent", "b@a.example"), ["spf=pass"], True),
        (mail("invoice", "Urgent", headers="Reply-To: c@example.com\n"), [], True),
        (mail("invoice", "Urgent"), [], False),
        (mail("hello", "Urgent", "b@a.example"), [], False),
        (mail("invoice", "Hello", "b@a.example"), [], False),
        (mail("invoice paid", "Urgent", "b@a.example"), [], False),
        (mail("invoice", "Urgent", "b@a.example"), ["dmarc=pass"], False),
    ],
)
def test_conditions_combine_and_negate(raw, findings, is_match):
    assert matches(COMBINED, raw, *findings) == is_match
