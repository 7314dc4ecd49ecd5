"""The expected values are what release 0.1.0 gives."""

import pytest

from hamwise.message.first_version import first_version_subject, read_as_first_version
from hamwise.message.mime import first_values, split_message
from testbed.made_up import attachment, html, multipart

CASES = [
    (html("<p style='max-height:0;overflow:hidden'>Preview</p>Text"), "Page", "\nPreview\nText"),
    (html("<style>.m .a{display:none}</style><i class=a>Lost</i>Fr\u0435e &amp;c"), "Page", "Fr\u0435e &c"),
    (html("<p hidden>One<p>Two"), "Page", ""),
    (b"Subject: Gr\xfc\xdfe\n\nPr\xfcfung", "Gr\ufffd\ufffde", "Pr\ufffdfung"),
    (b"Subject: =?l1?q?caf=C3=A9?=\nContent-Type: text/plain; charset=unicode-1-1-utf-7\n\n+AOQ-", "cafÃ©", "+AOQ-"),
    (b"Subject: \xbb\xe1\nContent-Type: text/html\n\n<meta charset=gbk>\xd2\xe9", "会", "议"),
    (b"Content-Transfer-Encoding: x-uuencode\n\nbegin 644 a\n!80``\n`\nend", "", "begin 644 a\n!80``\n`\nend"),
    (multipart(attachment("a", b"Last", "text/plain"), b"\nSee", attachment("a.htm", b"No")), "Parts", "See\nLast"),
    (multipart(b"\nPlain", b"Content-Type: text/html\n\nRich", kind="alternative"), "Parts", "Rich"),
]  # fmt: skip


@pytest.mark.parametrize(("raw", "subject", "text"), CASES, ids=range(len(CASES)))
def test_subject_and_text_are_read_as_the_first_release_read_them(raw, subject, text):
    fields, body = split_message(raw)
    assert read_as_first_version(first_values(fields), body) == (subject, text)


def test_the_subject_alone_is_decoded_without_detection():
    assert first_version_subject({b"subject": b"Gr\xfc\xdfe"}, b"") == "Gr\ufffd\ufffde"
