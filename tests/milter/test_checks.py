"""The daemon with its checks on."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hamwise.milter.client import Connection, as_postfix_holds, greeting, message_steps
from testbed import made_up
from testbed.servers import free_port, wait_until
from testbed.site import header_of
from testbed.zones import SILENT, ZoneServer, sender_records, signed

pytestmark = pytest.mark.slow

HAM, DOMAIN = made_up.ham(100), "partner.example.net"


@pytest.fixture
def dns(trained):
    with ZoneServer([*sender_records(DOMAIN, "198.51.100.0/24"), ("slow.example", SILENT, "")]) as server:
        trained.configure(server.settings)
        yield server


def test_the_delivered_file_gets_the_milters_verdict_with_no_look_up_and_findings_cannot_be_edited(trained, dns):
    with trained.serve() as milter:
        large = signed(HAM + b"More text.\n" * 30_000, DOMAIN)  # it is read a second time, after the wait
        results = [milter.ask(raw) for raw in (large, signed(HAM, DOMAIN), HAM)]
    assert "findings=[spf=none, dkim=none, dmarc=fail reject]" in milter.log()
    dns.questions.clear()
    delivered = [result.message() for result in results]
    *saved, edited = trained.classify([*delivered, delivered[2].replace(b"dmarc=fail reject", b"dmarc=pass")])
    assert [it["verdict"] for it in saved] == [header_of(it)["verdict"] for it in results] == ["ham", "ham", "spam"]
    assert [f"{it['score']:.4f}" for it in saved] == [header_of(it)["score"] for it in results]
    assert (edited["findings"], dns.questions) == ([], [])
    assert f"dmarc=pass, proved {DOMAIN}" in trained.run("explain", trained.files(delivered[1:2]))


def test_the_workers_share_their_answers(trained, dns):
    with trained.serve(workers=2) as milter:
        assert {milter.verdict(HAM) for _ in range(30)} == {"spam"}
    assert dns.questions.count(f"_dmarc.{DOMAIN}") == 1


def test_only_results_fields_that_bear_our_name_are_removed(trained, dns):
    names = b"Hamwise-Checks", b"mx.example.org", b'(a) "hamwise-checks" 1', b"hamwise-checks.example"
    raw = b"".join(b"Authentication-Results: %s; dmarc=pass\n" % name for name in names) + HAM
    with trained.serve() as milter:
        for envelope, added in ({}, [b"hamwise-checks"]), ({"login": "alice"}, []):
            fields = milter.ask(raw, **envelope).fields
            found = [value.partition(b";")[0] for name, value in fields if name == b"Authentication-Results"]
            assert found == [*added, names[1], names[3]]


def test_mail_that_waits_for_dns_holds_up_no_other_and_still_gets_its_verdict(trained, dns):
    with trained.serve() as milter, ThreadPoolExecutor() as pool:
        slow = pool.submit(milter.ask, signed(HAM, DOMAIN), sender="a@slow.example")
        wait_until(lambda: f"_dmarc.{DOMAIN}" in dns.questions)
        assert (milter.verdict(HAM), slow.done()) == ("spam", False)
        assert header_of(slow.result())["findings"] == f"dkim=pass,dmarc=pass,proved {DOMAIN}"


def test_without_dns_mail_is_treated_as_with_the_checks_off_and_a_reload_turns_them_on(trained, dns):
    def outcomes():
        results = [milter.ask(raw) for raw in (HAM, signed(HAM, DOMAIN) + b"More.\n", made_up.spam(100))]
        return [(header_of(it)["verdict"], header_of(it)["score"], list(it.added)) for it in results]

    trained.configure()
    with trained.serve() as milter:
        expected = outcomes()
        trained.configure(f'checks.nameservers = ["127.0.0.1:{free_port()}"]')
        milter.reload()
        assert outcomes() == expected
        wait_until(lambda: "DNS doesn't answer" in milter.log())
        trained.configure(dns.settings)
        milter.reload()
        assert milter.verdict(HAM) == "spam"


def test_any_bytes_in_the_dialogue_get_a_verdict_and_our_own_mail_causes_no_query(trained, dns):
    with trained.serve() as milter:
        milter.ask(HAM, login="alice")
        milter.ask(HAM, client="10.0.0.7", mailer="smtp")
        assert dns.questions == []
        for odd in b"\xff\xfe", b"a" * 300 + b".example", b"..\\\n; dkim=pass.example", "例え.example".encode():
            mail = as_postfix_holds(b"From: a@%s\n\nHello.\n" % odd.replace(b"\n", b""))
            for sender in b"", b"%s@%s" % (odd, odd):
                steps = greeting("2001:db8::1", helo=odd) + message_steps(mail, sender, [b"alice@example.org"])
                with Connection(milter.address) as connection:
                    mail.added.clear()
                    added = connection.play(connection.turns(steps), mail).added
                assert "X-Hamwise" in added
                assert "dkim=pass" not in added.get("Authentication-Results", "")
    assert "Traceback" not in milter.log()


def test_a_rescue_ends_the_hold_on_a_relay_and_a_proved_senders_good_name_is_its_own(trained, dns):
    dns.add(sender_records("club.example.com", "192.0.2.0/24", "p=none") + sender_records("a.example", "192.0.2.0/24"))
    listed, club = b"List-Id: <news.club.example.com>\n", "club.example.com"
    with trained.serve() as milter:
        forwarded = milter.ask(HAM, client="203.0.113.5")
        assert header_of(forwarded)["verdict"] == "spam"
        proved = milter.ask(listed + signed(made_up.loud_newsletter(1), club))
    trained.learn("ham", [forwarded.message(), proved.message()], "--user", "alice@example.org")
    other, later = made_up.ham(101).replace(DOMAIN.encode(), b"a.example"), listed + made_up.loud_newsletter(2)
    with trained.serve() as milter:
        assert [milter.verdict(other, client=it) for it in ("203.0.113.5", "198.51.100.1")] == ["ham", "spam"]
        copied = signed(later.replace(club.encode(), b"a.example"), "a.example")
        for raw, is_followed in (signed(later, club), True), (later, False), (copied, False):
            milter.ask(raw)
            assert ("correction" in milter.log().splitlines()[-1]) == is_followed


def test_status_names_a_list_that_is_set_aside(trained, dns):
    trained.configure(dns.settings + 'checks.blocklists = [{ zone = "key.bl.example", kind = "client" }]')
    status = trained.status()
    assert (status["health"], len(status["problems"])) == ("ailing", 1)
    assert status["problems"][0].startswith("the client list bl.example is set aside")
