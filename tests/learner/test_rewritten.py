"""Mail that another filter wrapped, or gave a banner, teaches as it would have without that."""

import re
import shutil

import pytest

from hamwise.message.excerpt import Excerpt
from hamwise.storage.spool import Report, spool_report
from testbed import made_up
from testbed.site import Site

KINDS = "message/rfc822", "text/plain"  # report_safe 1 and 2
BANNER = "CAUTION: This mail came from outside the organisation."
PITCH = made_up.spam(2).partition(b"\n\n")[2].decode()
PAGE = made_up.spam(2).partition(b"\n\n")[0].replace(b"text/plain", b"text/html")
PAGE += f"\n\n<html><body><p>{PITCH}</p></body></html>".encode()


def report_on(raw, kind="message/rfc822"):
    """As SpamAssassin wraps spam."""
    fields = re.findall(
        rb"(?im)^(?:from|to|subject|date|message-id):.*\n(?:[ \t].*\n)*", raw.partition(b"\n\n")[0] + b"\n"
    )
    top = f"Received: from localhost by mx with SpamAssassin\n{b''.join(fields).decode()}X-Spam-Flag: YES\n"
    report = b"Content-Type: text/plain; charset=UTF-8\n\nSpam detection software has identified this as spam.\n"
    original = f"Content-Type: {kind}; x-spam-type=original\nContent-Transfer-Encoding: 8bit\n\n".encode() + raw
    return made_up.multipart(report, original, boundary=f"----------=_{len(raw):08X}", top=top)


def excerpts(alice):
    store = alice.site.store()
    found = [Excerpt.unpack(packed) for _, packed in store.ledger.with_excerpts(alice.lessons)]
    store.close()
    return found


@pytest.fixture(scope="module")
def signed(_trained_state, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("signing"))
    shutil.copytree(_trained_state, site.state)
    mails = {"plain": made_up.spam(100), "html": PAGE, "missed": made_up.sly_spam(1)}
    mails |= {kind: report_on(made_up.ham(100), kind) for kind in KINDS}
    with site.serve() as milter:
        return {name: milter.ask(raw).message().replace(b"\r\n", b"\n") for name, raw in mails.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_the_mail_inside_a_report_is_what_junk_and_a_users_report_teach(alice, kind):
    inner = [made_up.mail("本公司长期优惠代开各类发票", f"No {n}", charset="gbk") for n in range(2)]
    alice.put(report_on(report_on(inner[0], kind)), ".Junk")
    forwarded = made_up.multipart(b"Content-Type: message/rfc822\n\n" + report_on(inner[1], kind))
    spool_report(alice.site.store().spool, Report("alice", "spam", forwarded))
    assert alice.sync() == [("spam", "found"), ("spam", "reported")]
    assert [it.start.strip() for it in excerpts(alice)] == ["本公司长期优惠代开各类发票"] * 2


def test_learn_and_forget_take_a_report_for_the_mail_inside(site):
    reports = [report_on(made_up.spam(1), kind) for kind in KINDS]
    assert site.learn("spam", [made_up.spam(1), *reports]).startswith("1 learned, 0 relabelled, 2 already")
    assert site.run("forget", site.files(reports[:1])) == "1 forgotten\n"


@pytest.mark.parametrize("kind", KINDS)
def test_an_imitation_of_a_report_that_we_scanned_is_learned_as_itself(alice, signed, kind):
    alice.move(alice.put(signed[kind], ".Junk"), ".Junk.Fraud")
    alice.sync()
    assert "Spam detection software" in excerpts(alice)[0].start


@pytest.mark.parametrize("is_milter", [True, False])
def test_mail_that_was_wrapped_after_we_scanned_it_is_unwrapped(alice, signed, is_milter):
    if is_milter:  # our header stays outside
        header = re.search(rb"(?m)^X-Hamwise:.*\n(?:[ \t].*\n)*", signed["missed"])[0]
        alice.put(header + report_on(made_up.sly_spam(1)), ".Junk")
    else:
        alice.put(report_on(signed["missed"]), ".Junk")
    assert alice.sync() == [("spam", "found")]
    assert alice.lessons[0].arrival_score is not None
    assert excerpts(alice)[0].start.lower().startswith("thanks for the meeting")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("plain", rb"\n\n", f"\n\n{BANNER}\n\n"),
        ("plain", rb"\Z", f"\n-- \n{BANNER}\n"),
        ("plain", rb"\nSubject: ", "\nSubject: [EXTERNAL] "),
        ("html", rb"<body>", f'<body><div style="color:red"><b>{BANNER}</b></div>'),
        ("html", rb"</body>", f"<hr><p>{BANNER}</p></body>"),
        ("html", rb"\nSubject: ", "\nSubject: [EXTERNAL] "),
    ],
)
def test_a_banner_changes_neither_the_meaning_nor_the_text_that_is_learned(alice, signed, name, old, new):
    file = alice.put(re.sub(old, new.encode(), signed[name], count=1), ".Junk")
    assert alice.sync() == []
    alice.move(file, "")
    assert alice.sync() == [("ham", "moved")]
    assert alice.lessons[0].arrival_score > 0
    (excerpt,) = excerpts(alice)
    assert not re.search("(?i)caution|external", excerpt.subject + excerpt.start + excerpt.end)


def test_our_verdict_is_no_correction_even_if_a_rewrite_broke_its_signature(alice, signed, days_pass):
    broken = signed["plain"].replace(b"\nMessage-ID: <", b"\nMessage-ID: <rewritten.")
    alice.keywords(".Junk", "$Junk")
    alice.put(broken, ".Junk", "a")
    alice.put(broken.replace(b"<rewritten.", b"<other."), "", "S")
    assert alice.sync() == []
    days_pass(3)
    assert alice.sync() == [("spam", "filed")]
    assert alice.lessons[0].arrival_score is None
