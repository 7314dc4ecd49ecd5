import base64
import quopri
from email.header import Header

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hamwise.message.charsets import decode_header, decode_transfer
from testbed import made_up
from testbed.lessons import read, words

TRANSFERS = {"8bit": bytes, "quoted-printable": quopri.encodestring, "base64": base64.encodebytes}
TEXTS = [
    ("gb2312", "gbk", "朱镕基喜欢会议记录"),
    ("gb18030", "gb18030", "会议记录 𠀀"),
    ("big5", "big5", "會議記錄已經整理好了"),
    ("Shift_JIS", "cp932", "会議の記録①です"),
    ("ISO-2022-JP", "iso2022_jp", "会議の記録です"),
    ("koi8-r", "koi8-r", "Протокол собрания"),
    ("windows-1252", "cp1252", "Café “menu” for €5"),
    ("iso-8859-1", "cp1252", "Café “menu”"),
    ("ks_c_5601-1987", "cp949", "회의 기록 똠"),
    ("x-gbk", "gbk", "会议记录"),
    ("utf-7", "utf-7", "Café 会议"),
]


def encoded(data, label, transfer="8bit", subject=b"Hello"):
    top = f"Content-Type: text/plain; charset={label}\nContent-Transfer-Encoding: {transfer}\n\n"
    return b"Subject: " + subject + b"\n" + top.encode() + data


@pytest.mark.parametrize("transfer", TRANSFERS)
@pytest.mark.parametrize(("label", "codec", "text"), TEXTS)
def test_one_text_gives_the_same_words_in_any_encoding(label, codec, text, transfer):
    raw = encoded(TRANSFERS[transfer](text.encode(codec)), label, transfer)
    assert read(raw).content.text == text
    assert words(raw) == words(made_up.mail(text))


@pytest.mark.parametrize(("label", "codec", "text"), TEXTS[:-1])
def test_a_raw_subject_is_in_the_charset_of_the_body(label, codec, text):
    assert read(encoded(b"Body", label, subject=text.encode(codec))).subject == text


def test_a_raw_subject_may_be_utf8_whatever_the_body():
    assert read(encoded(b"Body", "gb2312", subject="会议记录".encode())).subject == "会议记录"


@pytest.mark.parametrize("label", ['""', "us-ascii", "unknown-8bit", "no-such", "hex", "idna", "undefined", '"a\0b"'])
def test_a_missing_or_unknown_label_means_utf8(label):
    assert read(encoded("会议 café".encode(), label)).content.text == "会议 café"


def test_html_may_name_its_own_charset():
    raw = b'Content-Type: text/html\n\n<meta http-equiv=x content="text/html; charset=gb2312">' + "会议".encode("gbk")
    assert read(raw).content.text == "会议"


def test_base64_keeps_a_list_footer_as_text():
    body = base64.encodebytes(b"The message") + b"\n_______________\nThe list's footer\n"
    assert (
        read(encoded(body, "utf-8", "base64")).content.text.split()
        == "The message _______________ The list's footer".split()
    )


@pytest.mark.parametrize("label", ["base64 ", " BASE64", '"base64"', "base64 (a comment)"])
def test_a_sloppy_transfer_label_still_counts(label):
    assert read(encoded(b"SGVsbG8=", "utf-8", label)).content.text == "Hello"


@pytest.mark.parametrize("body", [b"SGVsbG8", b"SGVs\n\nbG8=", b"SGU=\nbGxv", b"SG!Vs*bG8=", b"SGVsbG8= x"])
def test_damaged_base64_is_read_as_far_as_it_goes(body):
    assert decode_transfer(body, b"base64") == b"Hello"


def test_encoded_words_may_split_a_character():
    halves = [base64.b64encode(half) for half in ("会议".encode()[:4], "会议".encode()[4:])]
    assert (
        decode_header(b"Re: =?utf-8?B?%s?=\n =?UTF-8?b?%s?= =?latin1?q?_caf=E9?= ok" % tuple(halves))
        == "Re: 会议 café ok"
    )


@given(st.text(st.characters(exclude_categories=["C", "Z"]), min_size=1, max_size=120))
def test_any_encoded_subject_comes_back(text):
    assert decode_header(Header(text, "utf-8").encode().encode()) == text


@given(st.binary(max_size=300))
def test_any_base64_comes_back(data):
    assert decode_transfer(base64.encodebytes(data), b"base64") == data


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ('""', "cp1252", "Schöne Grüße, die Prüfung ist am Montag."),
        ('""', "gbk", "会议记录已经整理好了，请大家查收。"),
        ('""', "iso2022_jp", "来週の会議は火曜日です。"),
        ("utf-8", "koi8-r", "Протокол собрания уже готов"),
        ("iso-8859-1", "cp1251", "Протокол собрания уже готов"),
        ("iso-8859-1", "cp949", "주문하신 상품이 발송되었습니다"),
        ("iso-8859-1", "big5", "您的包裹已經寄出，謝謝您的訂購與支持，歡迎再度光臨"),
        ("iso-8859-1", "cp932", "ご注文の商品を発送しました"),
        ("iso-8859-1", "cp1252", "Café\xa0\xa0\xa0\xa0\xa0¯¯¯¯¯¯¯¯ menu"),
        ("iso-8859-1", "utf-8", "Café"),
        ("utf-16", "utf-8", "Die Prüfung ist verschoben"),
        ("utf-16", "utf-16-le", "您的包裹已经发出感谢您的订购"),
        ("gb2312", "utf-8", "会议记录"),
        ("iso-2022-jp", "cp932", "来週の会議は火曜日です。"),
        ("utf-16", "utf-16-be", "Big end first"),
        ("utf-16", "utf-16-le", "Little end first"),
        ("us-ascii", "utf-16", "With a mark"),
        ("unicode-1-1-utf-7", "utf-7", "Empfänger"),
    ],
)
def test_the_bytes_decide_where_the_label_is_missing_or_wrong(label, codec, text):
    assert read(encoded(base64.encodebytes(text.encode(codec)), label, "base64")).content.text == text


def test_a_damaged_character_doesnt_overturn_the_label():
    assert (
        read(encoded("Schöne Grüße für Jörg ".encode() + b"\xc3", "utf-8")).content.text
        == "Schöne Grüße für Jörg \ufffd"
    )


def test_japanese_from_windows_keeps_its_extra_characters():
    assert read(encoded(b"\x1b$B-!M=;;-j|b\x1b(B", "iso-2022-jp")).content.text == "①予算㈱髙"


def test_flowed_text_is_joined_where_its_spaces_only_mark_the_wrapping():
    raw = encoded(b"> jack \n> pot and  \nmore\n-- \nSam", "utf-8; format=flowed; DelSp=Yes")
    assert read(raw).content.text == "> jackpot and more\n-- \nSam"
