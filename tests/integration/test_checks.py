"""The checks behind real Postfix and Sendmail, with dnsmasq as the DNS server."""

import email
import smtplib

import pytest

from testbed import made_up
from testbed.servers import Dnsmasq, OpenDKIM, Postfix, Sendmail, free_port, wait_until
from testbed.site import header_of
from testbed.zones import SELECTOR, key_pair, sender_records, signed

# Its fields have no space, several spaces and a tab after the colon, and one is folded.
MAIL = b"From:news@bank.example\nTo:   alice@example.org\nSubject:\tYour\n  statement\n\nIt is  ready. \n\n"
RECORDS = [
    *sender_records("bank.example", "198.51.100.0/24"),
    *sender_records("early.example", "198.51.100.0/24"),
    ("edwards._domainkey.bank.example", "CNAME", "key.provider.example"),
    ("key.provider.example", "TXT", key_pair("ed25519")[1]),
    *(("bank.example", "TXT", f"verification-{n}={'a' * 150}") for n in range(12)),  # too much for UDP
    *((f"{entry}.s3cret.bl.example", "A", "127.0.0.2") for entry in ("2.0.0.127", "66.113.0.203")),
]


@pytest.fixture(scope="module")
def dns():
    with Dnsmasq(RECORDS) as server:
        yield server


def deliver(mta, raw, **envelope):
    before = set(mta.delivered("alice"))
    assert mta.send(raw, **envelope).code == 250
    return wait_until(lambda: set(mta.delivered("alice")) - before).pop()


@pytest.fixture(scope="module")
def from_opendkim():
    """The mail as Postfix with OpenDKIM sends it, in each canonical form."""
    mail = []
    for forms in "simple/simple", "relaxed/relaxed":
        with (
            OpenDKIM("bank.example", SELECTOR, key_pair("rsa")[0], forms) as signer,
            Postfix(signer.milter_socket) as mta,
        ):
            raw = deliver(mta, MAIL).read_bytes()
            mail.append(raw[raw.index(b"DKIM-Signature") :])
    return mail


@pytest.mark.parametrize("server", [Postfix, Sendmail])
def test_signed_mail_passes_and_a_forgery_is_tagged_on_an_untrained_site(site, dns, from_opendkim, server):
    site.configure(dns.settings + 'site.gateways = ["127.0.0.1"]')
    hop = b"Received: from a.example (unknown [203.0.113.5]) by gw.example.org with ESMTP\n"
    forged = b"Authentication-Results: other.example; none\nAuthentication-Results: hamwise-checks; dmarc=pass\n"
    edwards = signed(MAIL, "bank.example", "edwards", "ed25519", forms="simple/simple")
    with server(f"inet:{free_port()}@127.0.0.1") as mta, site.serve(mta.milter_socket):
        files = [deliver(mta, hop + raw, sender="a@bank.example") for raw in (*from_opendkim, edwards, forged + MAIL)]
        *genuine, forgery = (email.message_from_bytes(file.read_bytes()) for file in files)
        for message in genuine:
            findings = header_of(message["X-Hamwise"])["findings"]
            assert findings == "spf=fail,dkim=pass,dmarc=pass,proved bank.example"
            assert "dkim=pass header.d=bank.example" in message["Authentication-Results"]
        ours, others = forgery.get_all("Authentication-Results")
        assert ("dmarc=fail (p=reject) header.from=bank.example" in ours, others) == (True, "other.example; none")
        assert b"\nX-Spam-Flag: YES\n" in files[-1].read_bytes()
        saved = site.classify(file.read_bytes() for file in files)
        assert [it["verdict"] for it in saved] == ["untrained"] * 3 + ["spam"]


def test_spf_and_lists_are_about_postfixs_client_and_begin_before_the_message_has_come(trained, dns):
    lists = 'checks.blocklists = [{ zone = "s3cret.bl.example", kind = "client" }]\nactions.listed = "tag_subject"'
    trained.configure(dns.settings + lists)
    with Postfix(f"inet:{free_port()}@127.0.0.1") as postfix, trained.serve(postfix.milter_socket) as milter:
        assert b"dmarc=pass" in deliver(postfix, MAIL, sender="a@bank.example", client="198.51.100.7").read_bytes()
        listed = deliver(postfix, made_up.mail(), client="203.0.113.66").read_bytes()
        assert b"\nSubject: [SPAM] Hello\n" in listed
        assert "because the client is listed by bl.example" in milter.log()
        assert "s3cret" not in listed.decode() + milter.log()

        with smtplib.SMTP("127.0.0.1", postfix.port, local_hostname="early.example") as smtp:
            smtp.docmd("XCLIENT", "ADDR=198.51.100.7")
            smtp.ehlo()
            smtp.mail("")
            smtp.rcpt("alice@example.org")
            assert smtp.docmd("DATA")[0] == 354
            wait_until(lambda: "_spf.early.example" in dns.log())
            smtp.send(b"From: postmaster@early.example\r\n\r\nIt bounced.\r\n.\r\n")
            assert smtp.getreply()[0] == 250
        assert "spf=pass, dkim=none, dmarc=pass, proved early.example" in milter.log()
