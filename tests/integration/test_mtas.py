"""The daemon behind real Postfix and Sendmail, set up with the files in deploy/."""

import base64
import email
import subprocess

import dkim
import pytest

from testbed import made_up
from testbed.servers import Dovecot, Postfix, Sendmail, free_port, wait_until
from testbed.site import header_of

SPAM, HAM = made_up.spam(100), made_up.ham(100)


def deliver(mta, raw, where=None, **envelope):
    """The file that sending this adds."""
    where = where or (lambda: mta.delivered("alice"))
    before = set(where())
    assert mta.send(raw, **envelope).code == 250
    return wait_until(lambda: set(where()) - before).pop()


def headers_of(file):
    return email.message_from_bytes(file.read_bytes())


@pytest.mark.parametrize("server", [Postfix, Sendmail])
def test_tag_reject_forged_headers_and_the_daemon_being_down(trained, server):
    listen = f"inet:{free_port()}@127.0.0.1"
    with server(listen) as mta:
        with trained.serve(listen) as milter:
            forged = b"X-Spam-Flag: NO\nx-hamwise: verdict=ham\nX-SPAM-FLAG: NO\nX-Hamwise: a\n"
            spam = deliver(mta, forged + SPAM)
            assert headers_of(spam).get_all("X-Spam-Flag") == ["YES"]
            (header,) = map(header_of, headers_of(spam).get_all("X-Hamwise"))
            assert f"{trained.json('classify', spam)[0]['score']:.4f}" == header["score"]
            assert "X-Spam-Flag" not in headers_of(deliver(mta, b"X-Spam-Flag: YES\n" + HAM))

            trained.configure("actions.reject = 0.97")
            milter.reload()
            assert mta.send(SPAM)[:2] == (550, "5.7.1 This message looks like spam")
        assert "NOQUEUE" not in milter.log()
        assert "X-Hamwise" not in headers_of(deliver(mta, SPAM))
        assert len(mta.delivered("alice")) == 3


@pytest.mark.parametrize("server", [Postfix, Sendmail])
def test_the_signature_survives_what_the_mta_does_afterwards(trained, server):
    listen = f"inet:{free_port()}@127.0.0.1"
    top = b"From: win@example.com\nSubject: Claim\nMIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\n"
    raw = top + b"Content-Transfer-Encoding: quoted-printable\n\nWin =E2=82=AC5 n=\now\n" + b"long " * 400
    with server(listen) as mta, trained.serve(listen):
        trained.run("learn", "spam", deliver(mta, raw))
    assert trained.store().ledger.after(0)[-1].arrival_score is not None


def test_quarantine_and_subject_tags_on_a_chrooted_unix_socket(trained):
    trained.configure('actions.quarantine = 0.97\n[[rules]]\nname = "a"\npattern = "zzz"\naction = "tag_subject"')
    with Postfix(Postfix.UNIX_SOCKET) as postfix, trained.serve(postfix.milter_socket) as milter:
        assert postfix.send(SPAM).code == 250
        (held,) = wait_until(postfix.held)
        assert f"{held.name}: verdict=spam action=quarantine" in milter.log()
        assert headers_of(deliver(postfix, made_up.mail("zzz", "Hello")))["Subject"] == "[SPAM] Hello"
        assert "X-Hamwise" not in headers_of(deliver(postfix, SPAM, login="alice"))


def test_a_dkim_signature_still_verifies(trained):
    key = subprocess.run(["openssl", "genrsa", "-traditional", "2048"], capture_output=True, check=True).stdout
    public = subprocess.run(["openssl", "rsa", "-pubout", "-outform", "DER"], input=key, capture_output=True).stdout
    raw = SPAM.replace(b"\n", b"\r\n")
    signed = dkim.sign(raw, b"s", b"example.com", key, canonicalize=(b"simple", b"simple")) + raw
    listen = f"inet:{free_port()}@127.0.0.1"
    with Postfix(listen) as postfix, trained.serve(listen):
        delivered = deliver(postfix, b"X-Spam-Flag: NO\r\n" + signed).read_bytes()

    def verifies(raw):
        return dkim.verify(raw, dnsfunc=lambda *_, **__: b"v=DKIM1; p=" + base64.b64encode(public))

    assert b"X-Spam-Flag: YES" in delivered
    assert verifies(delivered)
    assert not verifies(delivered.replace(b"Subject: ", b"Subject: [SPAM] "))


@pytest.mark.parametrize("source", ["maildir", "imap"])
def test_a_miss_is_caught_and_a_false_positive_passes_after_one_move(trained, source, monkeypatch):
    listen = f"inet:{free_port()}@127.0.0.1"
    with (
        Dovecot(["alice"]) as dovecot,
        Postfix(listen, dovecot.lmtp_port) as postfix,
        dovecot.client("alice") as client,
    ):
        monkeypatch.setenv("IMAP_PASSWORD", dovecot.password)
        client.select_folder("Junk")
        trained.configure(
            f'learner.maildirs = ["{dovecot.maildir_glob}"]'
            if source == "maildir"
            else f'[[learner.imap]]\nhost = "127.0.0.1"\nport = {dovecot.tls_port}\nca_file = "{dovecot.ca_file}"\n'
            'users = ["alice@example.org"]\npassword_env = "IMAP_PASSWORD"'
        )
        origin = {"client": "198.51.100.7"}

        def arrives(raw, folder):
            deliver(
                postfix, raw, lambda: dovecot.delivered("alice", folder), recipients=["alice+x@example.org"], **origin
            )

        def move_newest(source, target):
            client.select_folder(source)
            client.move(client.search()[-1:], target)

        with trained.serve(listen) as milter, trained.watch():
            arrives(made_up.sly_spam(1), "INBOX")
            move_newest("INBOX", "Junk")
            wait_until(lambda: milter.verdict(made_up.sly_spam(9), **origin) == "spam")
            arrives(made_up.sly_spam(2), "Junk")

            arrives(made_up.loud_newsletter(1), "Junk")
            wait_until(lambda: trained.json("history", "--sender", "club.example.com"))
            move_newest("Junk", "INBOX")
            wait_until(lambda: milter.verdict(made_up.loud_newsletter(9), **origin) == "ham")
            arrives(made_up.loud_newsletter(2), "INBOX")
    assert (trained.status()["spam"], trained.status()["ham"]) == (41, 41)


@pytest.mark.parametrize(("server", "socket"), [(Postfix, None), (Postfix, Postfix.UNIX_SOCKET), (Sendmail, None)])
@pytest.mark.parametrize("raw", [b"\nNo field at all.\n", b""])
def test_a_message_with_no_header_field_gets_a_verdict_at_once(trained, server, socket, raw):
    options = {"milter_content_timeout": "5s"} if server is Postfix else {}
    with server(socket or f"inet:{free_port()}@127.0.0.1", **options) as mta, trained.serve(mta.milter_socket):
        assert b"X-Hamwise: verdict=" in deliver(mta, raw).read_bytes()


def test_our_own_mail_leaves_untouched_and_what_is_brought_in_is_scanned(trained):
    trained.configure("actions.reject = 0.97")
    outside = b"Received: from a (unknown [203.0.113.5]) by relay.example.org\n"
    fetched = b"Received: from pop.example.net [192.0.2.9] by mx.example.org with POP3 (fetchmail-6.4.37)\n" + outside
    both = ["alice@example.org", "friend@example.net"]
    listen = f"inet:{free_port()}@127.0.0.1"
    with Postfix(listen, mynetworks="127.0.0.0/8 10.0.0.0/8") as postfix, trained.serve(listen) as milter:
        for client in ("10.0.0.5", "crm.internal.example.org"), None:
            assert b"X-Hamwise" not in deliver(postfix, SPAM, client=client, recipients=both).read_bytes()
        postfix.submit(SPAM, recipients=["root@example.org"])
        assert b"X-Spam" not in wait_until(lambda: postfix.delivered("root"))[0].read_bytes()
        assert postfix.send(outside + SPAM, client="10.0.0.5", recipients=both).code == 550
        assert postfix.send(fetched + SPAM).code == 550
        assert postfix.send(SPAM, client="10.0.0.5").code == 550  # it may be NAT, and the mail is for a mailbox here

        trained.configure('actions.reject = 0.97\n[site]\nnetworks = ["10.0.0.0/8"]\ngateways = ["192.0.2.25"]')
        milter.reload()
        assert b"X-Hamwise" not in deliver(postfix, SPAM, client="10.0.0.5").read_bytes()
        relayed = deliver(postfix, outside + HAM, client="192.0.2.25")
        assert header_of(headers_of(relayed)["X-Hamwise"])["client"] == "203.0.113.5"


def test_mail_that_a_content_filter_returns_keeps_its_first_verdict_and_the_filters_own_flag(trained):
    listen = f"inet:{free_port()}@127.0.0.1"
    with Postfix(listen) as postfix, trained.serve(listen):
        first = deliver(postfix, HAM, client="203.0.113.5")
        returned = b"X-Spam-Flag: YES\n" + first.read_bytes().replace(b"Delivered-To", b"X-Was")
        second = headers_of(deliver(postfix, returned))
        assert (second.get_all("X-Hamwise"), second["X-Spam-Flag"]) == ([headers_of(first)["X-Hamwise"]], "YES")
        for raw, client in (returned, "203.0.113.9"), (returned.partition(b"\n\n")[0] + b"\n\nOther text.\n", None):
            replayed = headers_of(deliver(postfix, raw, client=client))
            assert [it != second["X-Hamwise"] for it in replayed.get_all("X-Hamwise")] == [True]


SPAMTEST = r"""
plugin {
  sieve_before = %s
  sieve_extensions = +spamtest +spamtestplus
  sieve_spamtest_status_type = score
  sieve_spamtest_status_header = X-Spam-Status: [[:alnum:]]+, score=(-?[[:digit:]]+\.[[:digit:]])
  sieve_spamtest_max_header = X-Spam-Status: .* required=([[:digit:]]+\.[[:digit:]])
}
"""
RULES = """require ["spamtestplus", "fileinto", "relational", "comparator-i;ascii-numeric"];
if allof (spamtest :percent :value "ge" :comparator "i;ascii-numeric" "100", header :contains "X-Spam-Level" "*****",
          header :value "ge" :comparator "i;ascii-numeric" "X-Spam-Score" "5") { fileinto "Junk"; }
"""


def test_sieves_spamtest_and_rules_written_for_spamassassin_follow_the_verdict_and_cannot_be_forged(trained):
    listen, forged = f"inet:{free_port()}@127.0.0.1", b"X-Spam-Level: *********\nx-spam-score: 9\n"
    trained.run("lists", "add", "block", "203.0.113.66")
    with Dovecot(["alice"]) as dovecot, Postfix(listen, dovecot.lmtp_port) as postfix, trained.serve(listen):
        (dovecot.folder / "rules.sieve").write_text(RULES)
        dovecot.reconfigure(SPAMTEST % (dovecot.folder / "rules.sieve"))
        deliver(postfix, b"X-Spam-Score: -9\n" + SPAM, lambda: dovecot.delivered("alice", "Junk"))
        deliver(postfix, HAM, lambda: dovecot.delivered("alice", "Junk"), client="203.0.113.66")
        good = headers_of(deliver(postfix, forged + HAM, lambda: dovecot.delivered("alice")))
    assert ("X-Spam-Level" in good, len(good.get_all("X-Spam-Score"))) == (False, 1)
