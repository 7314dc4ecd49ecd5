import base64
import email.message

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hamwise.message.excerpt import Excerpt, take_excerpt
from hamwise.message.parse import NotMail, address_in
from testbed import made_up
from testbed.lessons import keys, read, words
from testbed.made_up import attachment, html, multipart

PITCH = b"Content-Type: text/plain\n\nclaim your jackpot"


def text_of(raw):
    return " ".join(read(raw).content.text.split())


def test_a_boundary_that_never_appears_leaves_the_text():
    assert text_of(b"Content-Type: multipart/mixed; boundary=gone\n\nStill here\n") == "Still here"
    assert text_of(b"Content-Type: multipart/mixed\n\nStill here\n") == "Still here"


def test_a_boundary_that_never_closes_leaves_the_text():
    assert text_of(multipart(b"\nOne", b"\nTwo").replace(b"--cut--\n", b"")) == "One Two"


def test_an_inner_multipart_ends_with_its_outer_one():
    inner = multipart(b"\nInner", boundary="in", top="").replace(b"--in--\n", b"")
    assert text_of(multipart(inner, b"\nOuter")) == "Inner Outer"


@pytest.mark.parametrize("is_encoded", [False, True])
def test_an_attached_message_is_read_with_its_subject(is_encoded):
    inner = made_up.mail("Inner text", "Inner subject")
    part = attachment("a.eml", inner, "message/rfc822") if is_encoded else b"Content-Type: message/rfc822\n\n" + inner
    assert text_of(multipart(b"\nOuter", part, b"\nLast")) == "Outer Inner subject Inner text Last"


def test_the_html_version_displaces_the_plain_one():
    message = read(multipart(b"\nPlain words", b"Content-Type: text/html\n\n<p>Rich words", kind="alternative"))
    assert message.content.text.split() == ["Rich", "words"]
    assert message.full_text().split() == ["Rich", "words", "Plain", "words"]


def test_attachments_give_their_names_and_types_but_not_their_bytes():
    named = b"Content-Type: image/png;\n name*0*=utf-8''%E5%8F%91;\n name*1*=%E7%A5%A8.png\n\nx"
    message = read(multipart(b"\nSee", attachment("=?utf-8?q?r=C3=A9sum=C3=A9?=.exe", b"secret bytes"), named))
    assert message.content.attachments == ["résumé.exe", "发票.png"]
    assert "image/png;;" in message.content.structure
    assert "secret" not in repr(take_excerpt(message))


@pytest.mark.parametrize(
    "change",
    [
        lambda raw: b"From someone@example.net Mon Feb  1 10:00:00 2027\n" + raw,
        lambda raw: b"\xef\xbb\xbf" + raw,
        lambda raw: b"\n\r\n  \n" + raw,
        lambda raw: raw.replace(b"\n", b"\r\n"),
        lambda raw: raw.replace(b"\n", b"\r"),
        lambda raw: raw + b"\n\n",
    ],
)
def test_a_saved_file_reads_as_the_clean_one(change):
    raw = made_up.ham(1)
    assert read(change(raw)).identity() == read(raw).identity()
    assert keys(change(raw)).tolist() == keys(raw).tolist()


@pytest.mark.parametrize("raw", [b"", b" \n", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"3 V1 N2\n1 :a\n", b"key: value\n"])
def test_other_files_are_no_mail(raw):
    with pytest.raises(NotMail):
        read(raw)


def test_mail_that_differs_anywhere_has_another_identity():
    same_id = "Message-ID: <1@example.net>\n"
    mails = [
        made_up.mail(text, headers=headers)
        for text in ("a", "b", "a" * 9000, "a" * 9000 + "b")
        for headers in ("", same_id)
    ]
    mails += [multipart(b"\nSee", attachment("a.bin", data)) for data in (b"one", b"two")]
    assert len({read(raw).identity() for raw in mails}) == len(mails)


def test_dates_delivery_and_other_filters_leave_no_token():
    plain = made_up.mail(headers="Date: Mon, 1 Feb 2027 10:00:00 +0000\nMessage-ID: <20270201@example.net>\n")
    handled = made_up.mail(
        subject="***SPAM*** Hello",
        headers="Date: 7 Mar 1999 23:59 -0500\nMessage-ID: <19990307@example.net>\nX-Spam-Flag: YES\nX-Bogosity: Spam\n"
        "X-Hamwise: verdict=spam\nStatus: RO\nDelivered-To: bob@example.org\nX-Any-Verdict: bad\n",
    )
    hop = b"Received: from a.example.net ([192.0.2.1]) by %s with ESMTP id %s; %s\n"
    first, second = hop % (b"mx.example.org", b"A1", b"1 Feb 2027"), hop % (b"trap.example.com", b"B2", b"7 Mar 1999")
    assert keys(first + plain).tolist() == keys(second + handled).tolist()


def test_the_sender_is_never_taken_from_the_display_name():
    assert address_in(b'"boss@example.org <boss@example.org>" <Thief@example.com>') == "thief@example.com"
    assert address_in(b"thief@example.com (<boss@example.org>)") == "thief@example.com"


def nested(levels):
    return b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(levels)) + PITCH


PADDED = {
    "50 MB attachment": lambda: multipart(attachment("a.bin", bytes(37_000_000)), PITCH),
    "20 MB of text": lambda: multipart(b"\n" + b"lorem ipsum dolor\n" * 1_100_000, PITCH),
    "blank text": lambda: made_up.mail(" \n\u200b" * 300_000 + "claim your jackpot" + " \n" * 300_000),
    "one word": lambda: made_up.mail("x" * 32_000 + " claim your jackpot"),
    "parts": lambda: multipart(*[b"\n"] * 30_000, PITCH),
    "levels": lambda: nested(5000),
    "attached messages": lambda: b"Content-Type: message/rfc822\n\n" * 5000 + PITCH,
    "fields": lambda: (
        b"X-Pad: a\n" * 50_000 + b"Content-Transfer-Encoding: base64\n\n" + base64.b64encode(b"claim your jackpot")
    ),
    "dashes": lambda: multipart(b"\n" + b"--\n" * 500_000, PITCH),
    "comment": lambda: html("<!--" + "x " * 400_000 + "-->claim your jackpot"),
    "tags": lambda: html("<div style='color:red'>" * 200_000 + "claim your jackpot"),
    "hidden words": lambda: html("<p hidden>" + "minutes of the meeting " * 9000 + "</p>claim your jackpot"),
    "unclosed tags": lambda: html("<a href " * 100_000 + ">claim your jackpot"),
}


@pytest.mark.parametrize("padding", PADDED)
def test_padding_hides_no_text_and_the_excerpt_stays_small(padding):
    excerpt = take_excerpt(read(PADDED[padding]()))
    assert "claim your jackpot" in excerpt.start + excerpt.end
    assert len(excerpt.pack()) < 4000


_texts = st.text("abc -\n会", min_size=1, max_size=30).filter(str.strip)


@given(st.recursive(_texts, lambda inner: st.lists(inner, min_size=1, max_size=3), max_leaves=8))
def test_any_tree_that_the_standard_library_writes_is_read_in_order(tree):
    def build(node):
        part = email.message.EmailMessage()
        if isinstance(node, str):
            part.set_content(node)
            return part, node.split()
        part.make_mixed()
        built = [build(child) for child in node]
        for child, _ in built:
            part.attach(child)
        return part, [word for _, its_words in built for word in its_words]

    message, expected = build(tree)
    assert read(b"Subject: Tree\n" + message.as_bytes()).content.text.split() == expected


_FRAGMENTS = [
    b"\n", b"\n\n", b"\r", b"\0", b"\xff", b"--b\n", b"--b--\n", b"Content-Type: multipart/digest; boundary=b\n",
    b"Content-Type: text/html; charset=utf-7\n", b"Content-Type: message/rfc822\n", b"Content-Type: a/b; name*=x'\n",
    b"Content-Transfer-Encoding: base64\n", b"From: ", b"Received: [", b"=?utf-16?b?2AA", b"?=", b"+2AA-", b"<a href=",
    b"<!--", b"&#xd800;", b">", b'"', "会議\ufdfa".encode(), b" style=display:none", b"$1", b"13800138000",
]  # fmt: skip


@given(st.lists(st.sampled_from(_FRAGMENTS) | st.binary(max_size=8), max_size=40).map(b"".join))
@example(b"")
def test_any_bytes_give_tokens_and_an_excerpt_that_can_be_stored(tail):
    raw = b"Subject: " + tail
    excerpt = take_excerpt(read(raw))
    assert Excerpt.unpack(excerpt.pack()) == excerpt
    assert len(keys(raw)) > 0


def test_short_mixed_and_empty_mail_has_words():
    assert words(made_up.mail("明天review会议记录ok", "好")) == ["好", "明天", "review", "会议记录", "ok"]
    assert words(b"Subject: five words and no body") == ["five", "words", "and", "no", "body"]
