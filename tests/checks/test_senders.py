"""What the checks make of a message, with the milter's own filter and a DNS server on loopback."""

import base64
import subprocess
from pathlib import Path

import dkim
import msgspec
import pytest

from hamwise.checks.inquiry import DMARC_QUERIES, SPF_QUERIES
from hamwise.checks.resolver import Resolver
from hamwise.classifier.model import Model, Summary
from hamwise.message.context import ParseContext
from hamwise.message.excerpt import take_excerpt
from hamwise.message.parse import read_saved
from hamwise.milter.client import as_postfix_holds
from hamwise.milter.filtering import Filter
from hamwise.milter.transaction import Transaction
from hamwise.policy.lists import Entry, Lists
from hamwise.policy.relays import relay_keys
from hamwise.settings import Settings
from testbed import made_up
from testbed.lessons import alternating, model_of
from testbed.site import header_of
from testbed.zones import SILENT, ZoneServer, key_pair, sender_records, signed

HOME, AWAY, LISTED, GATEWAY = "198.51.100.7", "203.0.113.5", "192.0.2.99", "192.0.2.25"
NETWORK = "198.51.100.0/24"
RECORDS = [
    *sender_records("bank.example", NETWORK),
    *sender_records("shop.example", NETWORK, "p=quarantine; sp=none; np=reject"),
    *sender_records("strict.example", NETWORK, "p=reject; adkim=s; aspf=s"),
    *sender_records("lax.example", NETWORK, "p=none"),
    *sender_records("trial.example", NETWORK, "p=quarantine; t=y"),
    *sender_records("old.example", NETWORK, "p=quarantine; pct=10"),
    *sender_records("own.example", NETWORK, ""),
    *sender_records("other.example", "203.0.113.0/24", ""),
    *sender_records("relay.example", "203.0.113.0/24", ""),
    ("www.shop.example", "A", "192.0.2.80"),
    ("_dmarc.branch.bank.example", "TXT", "v=DMARC1; p=reject; psd=n"),
    ("_dmarc.gov", "TXT", "v=DMARC1; p=reject; psd=y"),
    ("_dmarc.twice.example", "TXT", "v=DMARC1; p=reject"),
    ("_dmarc.twice.example", "TXT", "v=DMARC1; p=quarantine"),
    ("edwards._domainkey.bank.example", "TXT", key_pair("ed25519")[1]),
    ("revoked._domainkey.bank.example", "TXT", "v=DKIM1; p="),
    ("failing._domainkey.bank.example", "CNAME", "failing._domainkey.bank.example"),
    ("slow.example", SILENT, ""),
    *((f"{entry}.s3cret.zen.bl.example", "A", "127.0.0.2") for entry in ("2.0.0.127", "99.2.0.192")),
    ("98.2.0.192.s3cret.zen.bl.example", "A", "127.255.255.254"),
    ("97.2.0.192.s3cret.zen.bl.example", "A", "127.0.0.10"),
    *((f"{entry}.dbl.example", "A", "127.0.1.2") for entry in ("test", "bad.example")),
    *((f"{entry}.closed.example", "A", "127.0.0.2") for entry in ("2.0.0.127", "1.0.0.127", "99.2.0.192")),
    ("99.2.0.192.empty.example", "A", "127.0.0.2"),
]
CLIENT_LIST = {"zone": "s3cret.zen.bl.example", "kind": "client", "codes": ["127.0.0.2/31"]}
LISTS = {"blocklists": [CLIENT_LIST, {"zone": "dbl.example", "kind": "domain"}]}


def mail(domain="bank.example", text="Hello.", headers=""):
    return made_up.mail(text, sender=f"news@{domain}", headers=headers)


@pytest.fixture(scope="module")
def dns():
    with ZoneServer(RECORDS) as server:
        yield server


@pytest.fixture(scope="module")
def arrive(dns):
    """Gives the answer, the fields of its X-Hamwise, and the findings."""
    resolver, untrained = Resolver([("127.0.0.1", dns.port)]), Model(Summary(secret="s"))

    def arrive(raw, client=AWAY, sender="a@other.example", helo="", model=untrained, lists=None, **settings):
        site = {"domains": ["own.example"], "gateways": [GATEWAY]}
        filter_ = Filter(msgspec.convert({"site": site, **settings}, Settings), Path())
        filter_.checking.resolver = resolver
        transaction = Transaction(client, "", helo, sender=f"<{sender}>".encode())
        transaction.recipients, transaction.mailers = ["alice@own.example"], ["local"]
        filter_.checking.start(transaction)
        held = as_postfix_holds(raw)
        for name, value in held.fields:
            transaction.add_field(name.decode(), value)
        transaction.add_chunk(held.body.replace(b"\n", b"\r\n"))
        while not (answer := filter_.answer(transaction, model, lists or Lists())):
            transaction.inquiry.wait()
        header = header_of(answer.added[0][1])
        return answer, header, header.get("findings", "").split(",")

    return arrive


@pytest.mark.parametrize(
    ("author", "finding", "verdict"),
    [
        ("bank.example", "dmarc=fail reject", "spam"),
        ("a.b.c.d.e.f.g.h.i.j.bank.example", "dmarc=fail reject", "spam"),
        ("shop.example", "dmarc=fail quarantine", "spam"),
        ("www.shop.example", "dmarc=fail none", "untrained"),
        ("missing.shop.example", "dmarc=fail reject", "spam"),
        ("agency.gov", "dmarc=fail reject", "spam"),
        ("own.example", "own domain unproved", "spam"),
        ("hr.own.example", "own domain unproved", "spam"),
        ("lax.example", "dmarc=fail none", "untrained"),
        ("trial.example", "dmarc=fail none", "untrained"),
        ("old.example", "dmarc=fail none", "untrained"),
        ("twice.example", "dmarc=none", "untrained"),
    ],
)
def test_an_unproved_from_is_tagged_even_untrained_if_its_domain_asks_or_is_ours(arrive, author, finding, verdict):
    answer, header, findings = arrive(signed(mail(author), "other.example"))
    assert {finding, "spf=pass", "dkim=pass"} <= set(findings)
    assert (answer.outcome, answer.refusal, "authenticated" in header) == (verdict, None, False)


def test_the_admin_can_have_forgeries_refused_or_left_to_the_score(arrive):
    assert arrive(mail(), actions={"forged": "reject"})[0].refusal[0] == "550"
    assert arrive(mail(), actions={"forged": "accept"})[0].outcome == "untrained"


@pytest.mark.parametrize(
    ("author", "signer", "envelope", "is_proved"),
    [
        ("bank.example", "bank.example", {}, True),
        ("news.bank.example", "bank.example", {}, True),
        ("own.example", "own.example", {}, True),
        ("bank.example", "", {"client": HOME, "sender": "bounce@bank.example"}, True),
        ("bank.example", "", {"client": HOME, "sender": "", "helo": "bank.example"}, True),
        ("bank.example", "", {"sender": "", "helo": "bank.example"}, False),
        ("bank.example", "", {"sender": '"a@bank.example"@other.example'}, False),
        ("news.strict.example", "strict.example", {"client": HOME, "sender": "a@strict.example"}, False),
        ("branch.bank.example", "bank.example", {}, False),
    ],
)
def test_one_aligned_pass_proves_the_sender(arrive, author, signer, envelope, is_proved):
    answer, header, findings = arrive(signed(mail(author), signer) if signer else mail(author), **envelope)
    assert (f"proved {author}" in findings, "authenticated" in header) == (is_proved, is_proved)
    assert answer.outcome == ("untrained" if is_proved else "spam")


@pytest.mark.parametrize("forms", ["simple/simple", "relaxed/simple", "relaxed/relaxed"])
@pytest.mark.parametrize(("selector", "kind"), [("mail", "rsa"), ("edwards", "ed25519")])
def test_each_algorithm_and_form_verifies_also_over_x_spam_fields(arrive, forms, selector, kind):
    raw = mail(text="a  \t b \n\n", headers="X-Spam-Flag: NO\nX-Folded: a,\n\t b \n")
    names = [b"from", b"from", b"x-spam-flag", b"x-folded"]
    raw = signed(raw, "bank.example", selector, kind, forms=forms, include_headers=names)
    assert f"dkim=pass header.d=bank.example header.s={selector}" in arrive(raw)[0].results
    assert "dkim=fail" in arrive(raw.replace(b"Flag: NO", b"Flag: YES"))[2]
    assert "dkim=fail" in arrive(raw + b"More.\n")[2]


def test_only_a_real_pass_over_all_the_mail_counts(arrive, dns):
    weak = subprocess.run(["openssl", "genrsa", "-traditional", "768"], capture_output=True, check=True).stdout
    public = subprocess.run(["openssl", "rsa", "-pubout", "-outform", "DER"], input=weak, capture_output=True).stdout
    dns.add([("weak._domainkey.bank.example", "TXT", f"p={base64.b64encode(public).decode()}")])
    genuine, with_length = signed(mail(), "bank.example"), signed(mail(), "bank.example", length=True)
    for raw in [
        with_length + b"Pay here instead.\n",
        b"From: boss@bank.example\n" + genuine,
        b"".join(b"From: a@%d.example\n" % number for number in range(100)) + mail(),
        b"Subject: Pay here instead\n" + genuine,
        b"From: boss@bank.example\n" + signed(mail("other.example"), "other.example"),
        signed(made_up.mail(sender="<boss@bank.example>, <a@other.example>"), "other.example"),
        signed(mail(), "bank.example", "weak", key=weak),
        signed(mail(), "bank.example", "revoked"),
        signed(mail(), "bank.example", "unknown"),
        signed(mail(), "bank.example", signature_algorithm=b"rsa-sha1"),
        b"Authentication-Results: hamwise-checks; dmarc=pass header.from=bank.example\n" + mail(),
        b"DKIM-Signature: v=1; d=bank.example; i=bank.example; a=rsa-sha256; s=mail; h=from; b=AAAA; bh=AAAA\n"
        + mail(),
    ]:
        answer, header, _ = arrive(raw)
        assert (answer.outcome, "authenticated" in header) == ("spam", False), raw
    assert "authenticated" in arrive(with_length)[1]


def test_the_authors_own_signature_is_found_among_many(arrive):
    raw = signed(mail(), "bank.example")
    foreign = signed(mail(), "other.example").removesuffix(mail())
    answer, header, _ = arrive(foreign * 20 + signed(raw, "bank.example", "revoked"))
    assert ("authenticated" in header, answer.results.count("dkim=")) == (True, 5)


def test_a_failed_look_up_is_no_evidence_unless_it_could_not_have_proved_the_sender(arrive, monkeypatch):
    answer, _, findings = arrive(signed(mail(), "bank.example", "failing"))
    assert (answer.outcome, findings) == ("untrained", ["spf=pass"])
    assert "dmarc=temperror" in answer.results
    monkeypatch.setattr("hamwise.checks.inquiry.WAIT_SECONDS", 0.3)
    answer, _, findings = arrive(mail(), sender="a@slow.example")
    assert (answer.outcome, findings) == ("spam", ["dkim=none", "dmarc=fail reject"])


def test_a_sender_cannot_cause_more_queries_than_the_limit_nor_hide_behind_it(arrive, dns):
    dns.add([("greedy.example", "TXT", "v=spf1 " + " ".join(f"mx:{n}.greedy.example" for n in range(10)))])
    for n in range(100):
        host = f"mx{n}.greedy.example"
        dns.add([(f"{n // 10}.greedy.example", "MX", f"0 {host}"), (host, "A", "192.0.2.1")])
    before = len(dns.questions)
    assert arrive(mail(), sender="a@greedy.example")[0].outcome == "spam"
    assert SPF_QUERIES <= len(dns.questions) - before <= SPF_QUERIES + DMARC_QUERIES


def through_gateway(raw, client, results=b""):
    return (
        results
        + b"Received: from bank.example (unknown [%s])\n\tby gw.own.example with ESMTP\n" % client.encode()
        + raw
    )


def test_behind_a_gateway_the_checks_are_about_the_client_that_it_saw(arrive):
    results = b"Authentication-Results: gw.own.example; dkim=pass header.d=bank.example\n"
    for sender in "a@bank.example", "":
        assert "dmarc=pass" in arrive(through_gateway(mail(), HOME), GATEWAY, sender)[2]
    assert arrive(through_gateway(mail(), AWAY), GATEWAY, "a@bank.example")[0].outcome == "spam"
    assert "vouched for by a relay" in arrive(through_gateway(mail(), AWAY, results), GATEWAY)[2]
    assert arrive(through_gateway(results + mail(), AWAY), GATEWAY)[0].outcome == "spam"
    assert arrive(through_gateway(mail(), HOME, results), AWAY, "a@bank.example")[0].outcome == "spam"


def test_mail_whose_outside_client_is_unknown_can_be_proved_but_never_counts_as_forged(arrive):
    collected = b"Received: from pop.example.net [203.0.113.9] by localhost with POP3 (fetchmail)\n"
    for client, top in ("10.0.0.7", b""), (GATEWAY, b""), ("127.0.0.1", through_gateway(b"", AWAY, collected)):
        answer, _, findings = arrive(top + mail("own.example"), client, "a@own.example")
        assert (answer.outcome, findings) == ("untrained", ["dkim=none", "dmarc=none"])
        assert "authenticated" in arrive(top + signed(mail(), "bank.example"), client)[1]


def sealed(raw, domain, results):
    raw = f"Authentication-Results: {domain}; {results}\n".encode() + raw
    fields = dkim.arc_sign(raw, b"mail", domain.encode(), key_pair("rsa")[0], domain.encode())
    return b"".join(fields).replace(b"\r\n", b"\n") + raw


def test_only_a_trusted_sealer_with_an_unbroken_chain_vouches(arrive):
    trusting = {"checks": {"trusted_sealers": ["relay.example"]}}
    raw = sealed(mail(), "relay.example", "dmarc=pass header.from=bank.example")
    answer, header, findings = arrive(raw, **trusting)
    assert (answer.outcome, "authenticated" in header) == ("untrained", False)
    assert findings == ["spf=pass", "arc=pass", "vouched for by a relay"]
    for other, result, settings in [
        (raw, "pass", {}),
        (raw + b"More.\n", "fail", trusting),
        (raw.replace(b"dmarc=pass", b"dkim=pass header.d=bank.example"), "fail", trusting),
        (raw.replace(b"ARC-Seal", b"X-Seal"), "fail", trusting),
        (sealed(raw + b"More.\n", "other.example", "arc=pass"), "pass", trusting),
        (sealed(mail(), "relay.example", "dmarc=fail header.from=bank.example"), "pass", trusting),
    ]:
        answer, _, findings = arrive(other, **settings)
        assert (answer.outcome, f"arc={result}" in findings) == ("spam", True)


def teach(model, user, label, answer, raw, number):
    """As training does with a lesson on this delivered message."""
    delivered = f"X-Hamwise: {answer.added[0][1]}\n".encode() + raw
    keys = relay_keys(user, label, take_excerpt(read_saved(delivered, ParseContext(b"s"))))
    model.indexes["corrections"].update(dict.fromkeys(keys, number if label == "spam" else -number))


def test_one_rescue_lets_a_relays_mail_through_for_that_user_until_they_report_some(arrive):
    model = Model(Summary(secret="s"))
    tagged = arrive(mail(), model=model)[0]
    teach(model, "bob@own.example", "ham", tagged, mail(), 1)
    assert arrive(mail("shop.example"), model=model)[0].outcome == "spam"
    teach(model, "alice@own.example", "ham", tagged, mail(), 2)
    answer = arrive(mail("shop.example"), model=model)[0]
    assert (answer.outcome, "but mail from this relay is wanted" in answer.note) == ("untrained", True)
    assert arrive(mail("shop.example"), "192.0.2.1", model=model)[0].outcome == "spam"
    teach(model, "alice@own.example", "spam", tagged, mail(), 3)
    assert arrive(mail("shop.example"), model=model)[0].outcome == "spam"


@pytest.mark.parametrize(("headers", "verdict"), [("List-Post: <mailto:a@other.example>\n", "untrained"), ("", "spam")])
def test_good_mail_that_was_never_tagged_clears_its_relay_only_if_that_is_a_list(arrive, headers, verdict):
    model, post = Model(Summary(secret="s")), mail("lax.example", headers=headers)
    teach(model, "alice@own.example", "ham", arrive(post, model=model)[0], post, 1)
    assert arrive(mail(), model=model)[0].outcome == verdict


def test_a_pass_proves_an_allow_entry_and_one_that_matched_without_proof_is_named(arrive):
    entry = Entry("", "domain", "lax.example", "allow")
    lists = Lists({entry[:3]: entry}, kinds={"": ["domain"]})
    assert arrive(signed(mail("lax.example"), "lax.example"), LISTED, lists=lists, checks=LISTS)[0].outcome == "ham"
    answer = arrive(mail("lax.example"), lists=lists)[0]
    assert answer.outcome == "untrained"
    assert "allow domain lax.example matches, but the sender is unproved" in answer.note


def test_what_the_sites_verifier_proves_is_no_forgery(arrive):
    raw = b"Authentication-Results: mx.own.example; dkim=pass header.d=bank.example\n" + mail()
    answer, header, _ = arrive(raw, milter={"verifier": "mx.own.example"})
    assert (answer.outcome, "authenticated" in header) == ("untrained", True)
    assert "authenticated" not in arrive(b"From: a@bank.example\n" + raw, milter={"verifier": "mx.own.example"})[1]


def test_a_listed_client_is_tagged_and_the_lists_key_is_shown_nowhere(arrive, capfd):
    answer, _, findings = arrive(mail("lax.example"), LISTED, checks=LISTS)
    assert (answer.outcome, findings[-1]) == ("spam", "listed client bl.example")
    assert "s3cret" not in f"{answer} {capfd.readouterr()}"


@pytest.mark.parametrize(
    ("zone", "client"),
    [
        ("s3cret.zen.bl.example", "192.0.2.98"),
        ("s3cret.zen.bl.example", "192.0.2.97"),
        ("s3cret.zen.bl.example", "2001:db8::1"),
        ("closed.example", LISTED),
        ("empty.example", LISTED),
    ],
)
def test_an_error_code_a_code_that_does_not_count_and_a_broken_list_are_no_evidence(arrive, zone, client):
    codes = [] if client == "192.0.2.98" else CLIENT_LIST["codes"]
    raw, checks = mail("lax.example"), {"blocklists": [{"zone": zone, "kind": "client", "codes": codes}]}
    assert arrive(raw, client, checks=checks)[2] == arrive(raw, client)[2]


def test_a_listed_link_or_sender_is_tagged_unless_a_trained_model_knows_better(arrive, dns):
    text = "See http://192.0.2.3/ http://wiki.own.example/ and http://www.shop.bad.example/a"
    for raw in mail("lax.example", text), mail("news.bad.example"), made_up.html('<a href="http://bad.example">a</a>'):
        answer, _, findings = arrive(raw, checks=LISTS)
        assert (answer.outcome, findings[-1]) == ("spam", "listed domain dbl.example")
    assert not {"own.example.dbl.example", "192.0.2.3.dbl.example"} & set(dns.questions)
    model, raw = model_of(alternating(range(20))), made_up.ham(100) + b"Beware of http://bad.example/\n"
    plain, listed = (arrive(raw, model=model, checks=checks)[1] for checks in ({}, LISTS))
    assert (listed["verdict"], float(listed["score"]) > float(plain["score"]) + 0.3) == ("ham", True)
