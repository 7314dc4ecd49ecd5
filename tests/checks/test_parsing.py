import hashlib

import pytest
from dkim.canonicalization import Relaxed, Simple
from hypothesis import given
from hypothesis import strategies as st

from hamwise.checks import canonical
from hamwise.checks.arc import read_chain
from hamwise.checks.dkim import read_signatures
from hamwise.message.auth_results import read_results
from hamwise.message.envelope import is_authenticated

LINES = st.lists(st.sampled_from([b" ", b"\t", b"\r\n", b"\r", b"a", b"\xff"]), max_size=30).map(b"".join)


@given(LINES, st.booleans(), st.integers(1, 40))
def test_a_body_has_the_canonical_form_that_dkimpy_gives_it_wherever_the_blocks_end(body, is_relaxed, block):
    body += b"\r\n" * bool(body)
    expected = (Relaxed if is_relaxed else Simple).canonicalize_body(body)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(canonical, "BLOCK_BYTES", block)
        assert canonical.body_digest(body, is_relaxed) == (hashlib.sha256(expected).digest(), len(expected))


@given(st.lists(st.sampled_from([b" ", b"\t", b"\n ", b"\r\n\t", b"a", b"\xff"])).map(b"".join))
def test_a_field_has_the_relaxed_form_that_dkimpy_gives_it(value):
    (expected,) = Relaxed.canonicalize_headers([(b"Subject", value)])
    assert canonical.canonical_field((b"Subject", value), True) == b":".join(expected)


def test_any_number_of_empty_lines_at_the_end_is_dropped():
    assert canonical.body_digest(b"a" + b" \r\n" * 5000, True) == canonical.body_digest(b"a\r\n", True)


SOUND = {"v": "1", "a": "rsa-sha256", "b": "AAAA", "bh": "AAAA", "d": "a.example", "s": "s", "h": "from", "cv": "none"}
VALUES = st.sampled_from(["", "1", "-1", "a.example", "@a.example", "=", "é", "a;b", "relaxed/", "9" * 5000, "\0"])


@given(st.dictionaries(st.sampled_from([*SOUND, "c", "i", "l", "q", "t", "x"]), VALUES, max_size=3))
def test_a_malformed_signature_has_a_result_and_never_raises(changes):
    value = "; ".join(f"{tag}={text}" for tag, text in (SOUND | changes).items()).encode()
    names = b"arc-seal", b"arc-message-signature", b"arc-authentication-results"
    header = [(b"dkim-signature", b"DKIM-Signature", value), *((name, name, b"i=1; " + value) for name in names)]
    message = canonical.SignedMessage(header, b"Hello.\r\n")
    assert read_signatures(message, "a.example")[0].result in ("fail", "permerror", "policy")
    assert read_chain(message, "a.example", []).signatures[0].result in ("fail", "permerror", "policy")


@pytest.mark.parametrize(
    ("values", "passes"),
    [
        (["mx; dmarc=none (p=none) header.from=mail.example.net", "mx;\n\tdkim=pass header.d=example.net"], True),
        (["mx/4XyZ1; dkim=pass header.i=@example.net"], True),
        (['"mx"; spf=pass (mx: domain of "a@b" (or so); is fine) smtp.mailfrom="a+b=c@bounce.example.net"'], True),
        (['mx; dkim=pass header.d="example.net" header.b="a/b+"'], True),
        (["mx; dmarc=fail header.from=mail.example.net", "mx; dkim=pass header.d=example.net"], False),
        (['mx; spf=pass smtp.mailfrom="a@example.net"@example.com'], False),
        (['mx; dkim=pass reason="a header.d=example.net b" header.d=example.com'], False),
        (["mx; spf=none (((a))); dkim=none (((a)); dkim=pass header.d=example.net)"], False),
        (["mx; dkim=pass header.d=net"], False),
        (["mx; dkim=pass header.d=example.net.example.com".replace(";", ";" + " " * 4063)], False),
    ],
)
def test_all_of_the_verifiers_fields_count_with_relaxed_alignment(values, passes):
    fields = [(b"authentication-results", value.encode()) for value in values]
    assert is_authenticated(fields, "mx", "news@mail.example.net") == passes


@given(st.text(' ;=.\n"()\\ad', max_size=40))
def test_nothing_in_a_quoted_string_becomes_a_result(text):
    quoted = f"{text}; dkim=pass header.d=a.example ".replace("\\", "\\\\").replace('"', '\\"')
    value = f'mx; spf=fail smtp.mailfrom="{quoted}"@b.example'.encode()
    assert read_results(value) == ("mx", [("spf", "fail", "b.example")])
