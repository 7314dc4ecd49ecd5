"""Correspondents, traps and protected names behind real Postfix, and Sent over real IMAP."""

import email

from testbed import made_up
from testbed.servers import Dnsmasq, Dovecot, Postfix, free_port, wait_until
from testbed.site import header_of
from testbed.zones import sender_records

ALICE, SELLER = "alice@example.org", "sales@shop.example"
OFFER = made_up.spam(0).partition(b"\n\n")[2].decode()
QUESTION = f"From: {ALICE}\nTo: {SELLER}\nSubject: A question\nMessage-ID: <17@example.org>\n\nHello.\n".encode()


def test_a_proved_reply_passes_and_a_trap_teaches(trained):
    def deliver(raw, client):
        before = set(postfix.delivered("alice"))
        assert postfix.send(raw, SELLER, client=client).code == 250
        return wait_until(lambda: set(postfix.delivered("alice")) - before).pop().read_bytes()

    def verdict(raw):
        return header_of(email.message_from_bytes(raw)["X-Hamwise"])["verdict"]

    reply = made_up.mail(OFFER, "Claim your free gift card", SELLER, "In-Reply-To: <17@example.org>\n")
    site = 'site.traps = ["bob@example.org"]\nsite.protected_names = { "Dana Whitfield" = [] }'
    with (
        Dnsmasq(sender_records("shop.example", "198.51.100.0/24", "p=none")) as dns,
        Postfix(f"inet:{free_port()}@127.0.0.1") as postfix,
    ):
        trained.train(60).configure(dns.settings + site)
        with trained.serve(postfix.milter_socket):
            assert verdict(deliver(reply, "198.51.100.7")) == "spam"
            assert postfix.send(QUESTION, ALICE, [SELLER], login=ALICE).code == 250
            postfix.send(made_up.spam(100), recipients=["bob@example.org"], client="203.0.113.5")
            postfix.send(made_up.spam(101), recipients=["bob@example.org", "carol@example.org"], client="203.0.113.5")
        assert trained.run("watch", "--once").startswith("1 learned")
        with trained.serve(postfix.milter_socket) as milter:
            misnamed = made_up.mail(sender="Dana Whitfield <dana@shop.example>")
            files = [deliver(reply, "198.51.100.7"), deliver(reply, "203.0.113.5"), deliver(misnamed, "198.51.100.7")]
    assert list(map(verdict, files)) == [it["verdict"] for it in trained.classify(files)] == ["ham", "spam", "spam"]
    assert "because a recipient wrote to this proved sender" in milter.log()
    assert "because From shows a protected name" in milter.log()


def test_sent_is_read_over_imap_and_teaches_nothing(site):
    with Dovecot(["alice"]) as dovecot, dovecot.client("alice") as client:
        (secret := site.folder / "password").write_text(dovecot.password)
        site.configure(
            f'milter.verifier = "mx"\n[[learner.imap]]\nhost = "127.0.0.1"\nport = {dovecot.port}\n'
            f'security = "none"\nusers = ["{ALICE}"]\npassword_file = "{secret}"'
        )
        site.run("watch", "--once")
        client.append("Sent", QUESTION)
        assert site.run("watch", "--once") == "0 learned, 0 unreadable, 0 mailboxes failed\n"
    reply = made_up.mail(sender=SELLER, headers="Authentication-Results: mx; dmarc=pass header.from=shop.example\n")
    assert site.classify([reply], "--user", ALICE)[0]["verdict"] == "ham"
