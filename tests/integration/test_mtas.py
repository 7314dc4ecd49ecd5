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


def test_quarantine_subject_tags_and_local_mail_on_a_chrooted_unix_socket(trained):
    trained.configure('actions.quarantine = 0.97\n[[rules]]\nname = "a"\npattern = "zzz"\naction = "tag_subject"')
    with Postfix(Postfix.UNIX_SOCKET) as postfix, trained.serve(postfix.milter_socket) as milter:
        assert postfix.send(SPAM).code == 250
        (held,) = wait_until(postfix.held)
        assert f"{held.name}: verdict=spam action=quarantine" in milter.log()
        assert headers_of(deliver(postfix, made_up.mail("zzz", "Hello")))["Subject"] == "[SPAM] Hello"
        assert "X-Hamwise" not in headers_of(deliver(postfix, SPAM, login="alice"))
        postfix.submit(HAM, recipients=["bob@example.org"])
        assert "verdict=ham" in headers_of(wait_until(lambda: postfix.delivered("bob"))[0])["X-Hamwise"]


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
