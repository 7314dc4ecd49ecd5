import pytest
from hypothesis import given
from hypothesis import strategies as st

from hamwise.checks import cache
from hamwise.checks import resolver as module
from hamwise.checks.blocklists import blocklist_problems
from hamwise.checks.lookups import Lookups, run_to_end
from hamwise.checks.resolver import Resolver
from hamwise.settings import Blocklist, CheckSettings
from testbed.servers import free_port, wait_until
from testbed.zones import SILENT, ZoneServer

RECORDS = [("a.example", "TXT", "text"), ("slow.example", SILENT, "")]


@pytest.fixture
def dns(monkeypatch):
    for name, seconds in {
        "ATTEMPT_SECONDS": 0.3,
        "QUERY_SECONDS": 0.5,
        "LATE_SECONDS": 0.1,
        "PROBE_PAUSE": 0.1,
    }.items():
        monkeypatch.setattr(module, name, seconds)
    with ZoneServer(RECORDS) as server:
        yield server


def resolver_for(*ports):
    return Resolver([("127.0.0.1", port) for port in ports])


def get(resolver, name):
    return run_to_end(lambda lookups: lookups.get(name, "TXT"), Lookups(resolver, 1))


@pytest.mark.parametrize(("ttl", "queries"), [(3600, 1), (0, 2)])
def test_an_answer_is_kept_for_its_ttl(dns, ttl, queries):
    dns.ttl, resolver = ttl, resolver_for(dns.port)
    assert [get(resolver, "a.example").records for _ in range(2)] == [(b"text",)] * 2
    assert len(dns.questions) == queries


def test_a_full_cache_drops_the_answers_that_expire_first(monkeypatch):
    monkeypatch.setattr(cache, "SHELVES", [(256, cache.WAYS)])
    held = cache.Cache()
    for number in range(20):
        held.put(b"%d" % number, number, 1000 if number == 0 else 100 + number)
    assert [number for number in range(20) if held.get(b"%d" % number) == number] == [0, *range(13, 20)]


@given(st.dictionaries(st.binary(max_size=3), st.integers(1, 20_000), max_size=8))
def test_the_cache_gives_back_each_answer_that_fits_a_slot(sizes):
    held = cache.Cache()
    for key, size in sizes.items():
        held.put(key, b"a" * size, 100)
    for key, size in sizes.items():
        assert held.get(key) == b"a" * size or (size > 16_300 and held.get(key) is None)


def test_a_half_written_entry_is_a_miss():
    held = cache.Cache()
    held.put(b"key", "whole", 100)
    memory = held._shelves[0]._entries
    memory[memory.find(b"whole")] = 0
    assert held.get(b"key") is None


def test_those_who_ask_at_once_share_a_query(dns):
    dns.delay, resolver, answers = 0.05, resolver_for(dns.port), []
    for _ in range(20):
        resolver.ask(("a.example", "TXT"), answers.append)
    wait_until(lambda: len(answers) == 20)
    assert (dns.questions.count("a.example"), set(answers)) == (1, {((b"text",), True)})


def test_a_dead_server_is_passed_over_once_another_has_answered(dns):
    with ZoneServer() as dead:
        dead.is_silent, resolver = True, resolver_for(dead.port, dns.port)
        assert None not in [get(resolver, name) for name in ("a.example", "b.example")]
        assert "b.example" not in dead.questions


def test_a_senders_silent_names_do_not_switch_dns_off(dns):
    resolver = resolver_for(dns.port)
    assert get(resolver, "slow.example") is None
    assert ("." in dns.questions, resolver.is_down) == (True, False)


@pytest.mark.slow
def test_while_dns_is_dead_nothing_waits_for_it_and_its_return_is_noticed(dns, capfd):
    dns.is_silent, resolver = True, resolver_for(dns.port)
    assert get(resolver, "b.example") is None
    wait_until(lambda: resolver.is_down)
    lookups = Lookups(resolver, 1)
    assert (lookups.get("a.example", "TXT"), lookups.is_waiting()) == (None, False)
    dns.is_silent = False
    wait_until(lambda: not resolver.is_down)
    assert get(resolver, "a.example").records == (b"text",)
    assert "DNS doesn't answer" in capfd.readouterr().err


def test_a_closed_port_is_noticed_without_a_timeout(monkeypatch):
    monkeypatch.setattr(module, "ATTEMPT_SECONDS", 600)
    monkeypatch.setattr(module, "QUERY_SECONDS", 600)
    resolver = resolver_for(free_port())
    resolver.ask(("a.example", "TXT"), print)
    assert wait_until(lambda: resolver.is_down)


def test_each_list_that_fails_its_test_entries_is_named_without_its_key(dns):
    dns.add((f"2.0.0.127.key.{zone}.example", "A", "127.0.0.2") for zone in ("sound", "closed"))
    dns.add([("1.0.0.127.key.closed.example", "A", "127.0.0.2"), ("2.0.0.127.key.shy.example", "A", "127.255.255.254")])
    lists = [Blocklist(zone=f"key.{zone}.example", kind="client") for zone in ("sound", "closed", "shy", "empty")]
    problems = blocklist_problems(CheckSettings(nameservers=[f"127.0.0.1:{dns.port}"], blocklists=lists))
    assert [problem.partition(";")[0] for problem in problems] == [
        "the client list closed.example is set aside: it lists everything",
        "the client list shy.example is set aside: it doesn't answer, or refuses our queries",
        "the client list empty.example is set aside: it lacks its test entry",
    ]
