"""What the real daemon answers, over its socket."""

import email
import email.policy
import re
import time

import pytest

from hamwise.classifier.probit import probability_of
from hamwise.milter.client import Connection, as_postfix_holds, greeting, message_steps
from testbed import made_up
from testbed.harness import Harness
from testbed.servers import wait_until
from testbed.site import header_of

pytestmark = pytest.mark.slow

SPAM, HAM = made_up.spam(100), made_up.ham(100)
FORGED = b"x-hamwise: verdict=ham\nX-Spam-Flag: NO\nX-HAMWISE: a\nx-spam-status: No\n"
FORGED += b"X-Spam-Level: \nX-Spam-Score: -9\nX-SPAM-FLAG: NO\nX-Hamwise-Held: 18f7997cd8f701f4\n"
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"


def values(result, name):
    return [value.decode() for other, value in result.fields if other.decode().lower() == name]


def play(connection, steps, mail):
    return connection.play(connection.turns(steps), mail)


def test_by_default_headers_are_added_and_nothing_else_happens(trained):
    with trained.serve() as milter:
        spam, ham = milter.ask(SPAM), milter.ask(HAM)
    assert (spam.action, spam.quarantine, spam.fields[:-5]) == ("accept", "", as_postfix_holds(SPAM).fields)
    assert re.match(r"verdict=spam; probability=(0\.9\d{3}|1\.0000); score=\d\.\d{4}; ", spam.added["X-Hamwise"])
    assert spam.added["X-Spam-Flag"] == "YES"
    assert re.fullmatch(r"Yes, score=\d\.\d required=1\.8", spam.added["X-Spam-Status"])
    assert ham.added.keys() == {"X-Hamwise", "X-Spam-Status", "X-Spam-Score"}
    assert re.findall(r"TESTMAIL: verdict=(\w+)", milter.log()) == ["spam", "ham"]


def test_forged_verdicts_are_removed_and_are_no_evidence(trained):
    with trained.serve() as milter:
        forged, plain = milter.ask(FORGED + SPAM), milter.ask(SPAM)
    assert [len(values(forged, name)) for name in ("x-hamwise", "x-spam-status", "x-hamwise-held")] == [1, 1, 0]
    assert values(forged, "x-spam-flag") == ["YES"]
    assert header_of(forged)["score"] == header_of(plain)["score"]


def test_an_observer_leaves_the_other_filters_headers_and_refuses_nothing(trained):
    trained.configure("milter.observe = true\nactions.reject = 0.97")
    with trained.serve() as milter:
        result = milter.ask(FORGED + SPAM)
    assert (result.action, list(result.added), header_of(result)["verdict"]) == ("accept", ["X-Hamwise"], "spam")
    assert (len(values(result, "x-hamwise")), values(result, "x-spam-flag")) == (1, ["NO", "NO"])
    assert not values(result, "x-hamwise-held")


def test_it_is_untrained_until_it_has_both_classes_and_then_takes_lessons_without_a_restart(site):
    with site.serve(workers=2) as milter:
        result = milter.ask(FORGED + SPAM)
        assert (list(result.added), header_of(result)["verdict"]) == (["X-Hamwise"], "untrained")
        assert values(result, "x-spam-flag") == ["NO", "NO"]
        site.learn("spam", map(made_up.spam, range(40)))
        wait_until(lambda: header_of(milter.ask(SPAM))["score"] != "0.0000")
        assert milter.verdict(SPAM) == "untrained"
        assert "no ham learned" in site.status()["problems"][0]
        site.learn("ham", map(made_up.ham, range(40)))
        wait_until(lambda: {milter.verdict(SPAM) for _ in range(10)} == {"spam"})


@pytest.mark.parametrize("tag", ["[SPAM]", "【可疑】"])
@pytest.mark.parametrize(
    ("line", "shown"),
    [
        (b"Subject: Win\n now\n", "Win now"),
        (b"Subject: =?utf-8?b?5Lit5aWW?=\n", "中奖"),
        (b"Subject: " + "中奖".encode("gbk") + b"\n", "中奖"),
        (b"", ""),
    ],
)
def test_the_subject_tag_is_added_once_and_never_learned(trained, tag, line, shown):
    trained.configure(f'[actions]\nsubject_tag = "{tag}"\n[[rules]]\nname = "a"\npattern = "x"\naction = "tag_subject"')
    raw = line + b"From: a@example.com\nContent-Type: text/plain; charset=gb2312\n\nx\n"
    with trained.serve() as milter:
        once = milter.ask(raw)
        twice = milter.ask(once.message())
    for result in once, twice:
        assert (
            email.message_from_bytes(result.message(), policy=email.policy.default)["subject"]
            == f"{tag} {shown}".strip()
        )
    assert header_of(twice)["score"] == header_of(once)["score"]
    assert trained.learn("spam", [raw, once.message()]).startswith("1 learned, 0 relabelled, 1 already")


def test_each_action_has_its_own_threshold(trained):
    rules = "".join(f'[[rules]]\nname = "up"\nheader = "X-Up"\npattern = "^{n}$"\nscore = {n}\n' for n in (1, 2, 4))
    steps, (score,) = {"tag_subject": 0.5, "quarantine": 1.5, "reject": 3}, trained.scores([SPAM])
    thresholds = "".join(f"{action} = {probability_of(score + step)!r}\n" for action, step in steps.items())
    trained.configure(f'[actions]\n{thresholds}reject_text = "100% spam"\n{rules}')
    with trained.serve() as milter:
        tagged, subject, held, refused = (milter.ask(b"X-Up: %d\n" % n + SPAM) for n in (0, 1, 2, 4))
        assert milter.ask(HAM).action == "accept"
    assert [values(it, "subject")[0].startswith("[SPAM] ") for it in (tagged, subject)] == [False, True]
    assert (subject.quarantine, held.action, bool(held.quarantine)) == ("", "accept", True)
    assert refused.reply == "550 5.7.1 100% spam"


def test_authenticated_mail_passes_unscored_but_not_with_forged_verdicts(trained):
    with trained.serve() as milter:
        result = milter.ask(FORGED + SPAM, login="alice")
        assert result.fields == as_postfix_holds(SPAM).fields
        # As spamc hands its report on spam to the sendmail command. Only that flag files it.
        report = milter.ask(
            b"Received: by mx (Postfix, from userid 108)\nX-Spam-Flag: YES\n" + SPAM, client="127.0.0.1"
        )
        assert (report.added, values(report, "x-spam-flag")) == ({}, ["YES"])
        trained.configure("milter.score_authenticated = true")
        milter.reload()
        assert milter.verdict(SPAM, login="alice") == "spam"


def test_any_bytes_get_a_verdict_and_stay_text(trained):
    nasty = b"\xff\x1b[2J%s\r\nX-Spam-Flag: NO; verdict=ham"
    mail = as_postfix_holds(SPAM)
    mail.fields[:0] = [(b"From", b"<a\x1b%d\xfe@b\xc2\x85>"), (b"Subject", nasty), (b"Content-Type", nasty)]
    mail.body += bytes(range(256))
    steps = greeting("192.0.2.1", "a.b; verdict=ham\r\nX: y", helo=nasty) + message_steps(
        mail, b"a@" + nasty + b".x", [nasty]
    )
    with trained.serve() as milter, Connection(milter.address) as connection:
        result = play(connection, steps, mail)
    assert re.fullmatch(r"verdict=\w+(; [a-z]+=[\w.-]+)+", result.added["X-Hamwise"], re.ASCII)
    assert result.added["X-Hamwise"].count("verdict=") == 1
    assert len(milter.log().splitlines()) == 2
    assert all(line.isprintable() for line in milter.log().splitlines())


def test_a_huge_attachment_before_the_text_changes_no_verdict(trained):
    header, _, text = SPAM.partition(b"Content-Type")
    raw = made_up.multipart(made_up.attachment("a.bin", bytes(37_000_000)), b"Content-Type" + text, top=header.decode())
    with trained.serve() as milter:
        assert milter.verdict(raw) == "spam"
        assert len(values(milter.ask(b"X-Pad: a\n" * 120_000 + FORGED + SPAM), "x-hamwise")) == 1


def test_nothing_carries_over_on_one_connection(trained):
    with trained.serve() as milter, Connection(milter.address) as connection:
        alone = header_of(milter.ask(HAM))["score"]
        play(connection, greeting("192.0.2.1"), None)
        for cut in range(1, 16):
            spam = as_postfix_holds(FORGED + SPAM)
            play(
                connection,
                message_steps(spam, b"a@example.com", [b"b@example.org"], login=b"x" * (cut % 2))[: -cut or None],
                spam,
            )
            connection.abort()
            ham = as_postfix_holds(HAM)
            result = play(connection, message_steps(ham, b"sender@example.net", [b"alice@example.org"]), ham)
            assert (header_of(result)["score"], len(result.fields)) == (alone, len(as_postfix_holds(HAM).fields) + 3)


def test_the_mildest_verdict_holds_in_any_order_and_no_recipient_shows(trained):
    trained.learn("spam", [made_up.sly_spam(1)], "--user", "alice@example.org")
    trained.learn("ham", [made_up.loud_newsletter(1)], "--user", "hidden@example.org")
    both = "alice@example.org", "hidden@example.org"
    with trained.serve() as milter:
        assert milter.verdict(made_up.sly_spam(2), both[0]) == "spam"
        for recipients in both, both[::-1]:
            assert (
                milter.verdict(made_up.sly_spam(2), *recipients)
                == milter.verdict(made_up.sly_spam(2), both[1])
                != "spam"
            )
            result = milter.ask(made_up.loud_newsletter(1), *recipients, sender="bounce+hidden=example.org@example.com")
            assert header_of(result)["verdict"] == "ham"
            assert b"hidden" not in result.message()


def test_delivered_mail_has_the_identity_and_the_score_that_the_milter_gave(trained):
    raw = b"Received: from a.example.net ([198.51.100.7]) by b.example.net; 1 Feb 2027\n" + made_up.sly_spam(1)
    with trained.serve() as milter, Harness(milter.address, trained.maildir) as mta:
        remote = milter.ask(raw, client="192.0.2.9", host="mail.example.com")
        local = mta.send(raw).read_bytes()
    delivered = (
        b"Return-Path: <a@b.example>\nReceived: by mx.example.org\nReceived: from x ([203.0.113.1])\n"
        + remote.message()
    )
    headers = header_of(remote), header_of(email.message_from_bytes(local)["x-hamwise"])
    assert [f"{score:.4f}" for score in trained.scores([delivered, local])] == [header["score"] for header in headers]
    assert headers[0]["score"] != headers[1]["score"]
    assert trained.learn("spam", [raw, delivered, local]).startswith("1 learned, 0 relabelled, 2 already")


def test_rules_add_to_the_score_or_decide_and_the_log_names_them(trained):
    trained.configure(
        '[[rules]]\nname = "slow"\npattern = "(a+)+$"\nscore = 0.5\n'
        '[[rules]]\nname = "invoice"\nheader = "Subject"\npattern = "发票 \\\\d+"\naction = "reject"\n'
        '[[rules]]\nname = "ticket"\nheader = "X-Ticket"\npattern = "."\naction = "accept"\n'
    )
    with trained.serve() as milter:
        assert milter.ask(made_up.mail(subject="发票 12")).action == "reject"
        assert milter.verdict(b"X-Ticket: 1\n" + SPAM) == "ham"
        assert milter.verdict(made_up.mail("a" * 40_000 + "!")) != "spam"
        assert milter.verdict(HAM + GTUBE.encode()) == "spam"
    assert re.findall("because (.*)", milter.log()) == ["rule invoice", "rule ticket", "rule GTUBE"]
    assert trained.json("explain", trained.files([made_up.mail("aaa")]))[0]["reason"] == "rule slow +0.5"


def test_a_category_shows_in_the_header_and_has_its_own_action(trained):
    trained.configure('categories.Fraud = "reject"')
    english = [raw for raw in map(made_up.spam, range(200, 260)) if raw.isascii()]
    chinese = [raw for raw in map(made_up.spam, range(200, 260)) if not raw.isascii()]
    trained.learn("spam", english[1:], "--category", "fraud")
    trained.learn("spam", chinese[1:], "--category", "广告")
    with trained.serve() as milter:
        assert milter.ask(english[0]).action == "reject"
        advert = milter.ask(chinese[0])
        assert "category" not in header_of(milter.ask(HAM))
    assert (advert.action, header_of(advert)["category"]) == ("accept", "广告")
    assert [result["category"] for result in trained.classify([english[0], advert.message(), HAM])] == [
        "fraud",
        "广告",
        None,
    ]


def test_rejection_by_budget_waits_for_enough_ham_and_then_spares_a_share(trained):
    trained.configure("actions.reject_one_in = 20")
    with trained.serve() as milter:
        assert {milter.ask(SPAM).action for _ in range(30)} == {"accept"}
        needed = trained.status()["ham_needed"]
        assert f"needs {needed} more ham" in trained.run("status")
        trained.learn("ham", map(made_up.ham, range(200, 200 + needed)))
        wait_until(lambda: milter.ask(SPAM).action == "reject")
        results = [milter.ask(SPAM) for _ in range(200)]
    spared = [result for result in results if result.action == "accept"]
    assert 20 < len(spared) < 90
    assert (spared[0].added["X-Spam-Flag"], header_of(spared[0])["exposure"]) == ("YES", "0.25")


def test_only_an_authenticated_report_teaches_and_only_its_attachment(trained):
    trained.configure('[learner]\nreport_spam = "spam@example.org"\nreport_ham = "ham@example.org"')

    def wrapped(raw):
        return made_up.multipart(b"\nPlease learn this.", b"Content-Type: message/rfc822\n\n" + raw)

    with trained.serve() as milter:
        milter.ask(wrapped(made_up.sly_spam(5)), "spam@example.org")
        milter.ask(wrapped(made_up.sly_spam(1)), "Spam@example.org", login="alice@example.org")
        milter.ask(
            made_up.multipart(made_up.attachment("a.eml", made_up.loud_newsletter(1))), "ham@example.org", login="bob"
        )
        milter.ask(made_up.sly_spam(6), "spam@example.org", login="bob")
        assert trained.status()["spam"] == 40
        trained.run("watch", "--once")
        time.sleep(1)
        assert milter.verdict(made_up.sly_spam(2)) == "spam"
    rows = [(row["user"], row["what"], row["sender"]) for row in trained.json("history") if row["why"] != "command"]
    assert sorted(rows) == [
        ("alice@example.org", "spam", "events@seminars.example.com"),
        ("bob", "ham", "club1@club.example.com"),
        ("bob", "skipped", ""),
    ]
    assert not list((trained.state / "spool").glob("*.report"))
