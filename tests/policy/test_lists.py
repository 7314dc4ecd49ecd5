import pytest

from hamwise.policy.lists import Entry
from hamwise.scan import Scanner
from hamwise.settings import Settings
from hamwise.storage import lists as stored_lists
from testbed import made_up
from testbed.lessons import read
from testbed.servers import wait_until

pytestmark = pytest.mark.slow

NEWSLETTER, HAM = made_up.loud_newsletter(1), made_up.ham(100)


def test_a_forged_from_alone_never_passes_an_allow_list(trained):
    trained.configure('milter.verifier = "mx.example.org"')
    trained.run("lists", "add", "allow", "example.com", "--client", "198.51.100.0/24")
    results = b"Authentication-Results: %s; dkim=pass header.d=club.example.com\n"
    with trained.serve() as milter:
        assert milter.verdict(NEWSLETTER) == "spam"
        assert milter.verdict(results % b"other.example" + NEWSLETTER) == "spam"
        assert milter.verdict(results % b"mx.example.org" + NEWSLETTER) == "ham"
        assert milter.verdict(NEWSLETTER, client="198.51.100.9") == "ham"
        assert (
            milter.verdict(made_up.spam(100).replace(b"example.com", b"example.net"), client="198.51.100.9") == "spam"
        )
    assert "because allow domain example.com" in milter.log()


def test_entries_take_effect_without_a_restart_and_a_users_own_come_first(trained):
    with trained.serve() as milter:
        trained.run("lists", "add", "block", "2001:db8::/32", "192.0.2.128/25")
        trained.run("lists", "add", "allow", "192.0.2.200", "--user", "bob@example.org")
        wait_until(lambda: milter.verdict(HAM, "bob+x@example.org", client="192.0.2.201") == "spam")
        wait_until(lambda: milter.verdict(HAM, "bob+x@example.org", client="192.0.2.200") == "ham")
        assert [milter.verdict(HAM, client=it) for it in ("192.0.2.200", "2001:db8::1", "192.0.2.1")] == [
            "spam",
            "spam",
            "ham",
        ]
        assert trained.run("lists", "remove", "block", "192.0.2.128/25") == "1 removed\n"
        wait_until(lambda: milter.verdict(HAM, client="192.0.2.200") == "ham")
    assert trained.run("lists", "show", "block") == "block\tclient\t2001:db8::/32\t-\t-\n"


def test_contact_points_block_wherever_they_stand_and_explain_names_the_entry(trained):
    cases = {
        "link": ("bad.example", "http://www.shop.bad.example/a"),
        "address": ("pest@example.com", "Pest@Example.com"),
        "phone": ("+86 13800138000", "１３８-００１３-８０００"),
        "card": ("6222020000000000", "6222 0200 0000 0000"),
        "qq": ("12345678", "QQ:12345678"),
        "wechat": ("daikai_88", "加微信 DaiKai_88"),
    }
    for kind, (value, _) in cases.items():
        trained.run("lists", "add", "block", value, "--kind", kind)
    filler = "The team agreed to postpone the decision. " * 60
    results = trained.classify([HAM + f"{filler} {text} {filler}".encode() for _, text in cases.values()])
    assert [(it["verdict"], it["reason"].split()[1]) for it in results] == [("spam", kind) for kind in cases]
    trained.run("lists", "add", "allow", "good.bad.example", "--kind", "link")
    links = b"http://good.bad.example", b"http://good.bad.example http://x.bad.example", b"http://notbad.example"
    assert [it["verdict"] for it in trained.classify([HAM + link for link in links])] == ["ham", "spam", "ham"]
    assert trained.classify([made_up.spam(100) + links[0]])[0]["verdict"] == "spam"


def test_a_large_list_stands_behind_a_bloom_filter_in_the_daemon(trained):
    (trained.folder / "list").write_text("".join(f"host{n}.example\n" for n in range(25_000)))
    assert trained.run("lists", "import", "block", trained.folder / "list", "--kind", "link") == "25000 added\n"
    assert not trained.store().lists.load().held
    with trained.serve() as milter:
        assert milter.verdict(HAM + b"http://host24999.example") == "spam"
        assert milter.verdict(HAM + b"http://host25000.example") == "ham"
        trained.run("lists", "remove", "block", "host24999.example", "--kind", "link")
        wait_until(lambda: milter.verdict(HAM + b"http://host24999.example") == "ham")


@pytest.mark.parametrize("is_saturated", [False, True])
def test_nothing_is_blocked_by_chance(new_site, monkeypatch, is_saturated):
    monkeypatch.setattr(stored_lists, "MAX_HELD_BLOCKS", 10)
    monkeypatch.setattr(stored_lists, "ROWS_AT_ONCE", 7)
    store = new_site().trainer().store
    for numbers in range(0, 100, 2), [100]:
        store.lists.add(Entry("", "sender", f"{n}@example.com", "block") for n in numbers)
    lists, model, scanner = store.lists.load(), store.models.load(), Scanner(Settings())
    if is_saturated:
        lists.bloom = lists.bloom | 255
    verdicts = [scanner.scan(model, lists, read(made_up.mail(sender=f"{n}@example.com"))).verdict for n in range(102)]
    assert verdicts == ["spam", "untrained"] * 51


def test_a_bad_line_stops_an_import_before_anything_is_stored(site):
    (site.folder / "list").write_text("a.example\nb.example\nnot one\n")
    assert "line 3" in site.error("lists", "import", "block", site.folder / "list")
    assert site.run("lists", "show") == ""


def test_a_trailing_dot_or_an_international_domain_does_not_slip_past_a_block(trained):
    trained.run(
        "lists", "add", "block", "pest@example.com", "straße.example", "win@例子.example", "xn--bcher-kva.example"
    )
    blocked = [
        "pest@example.com.",
        "a@straße.example",
        "a@xn--strae-oqa.example",
        "WIN@例子.example",
        "a@Bücher.example",
    ]
    results = trained.classify(made_up.mail(sender=sender) for sender in [*blocked, "a@strasse.example"])
    assert [bool(it["reason"]) for it in results] == [True] * len(blocked) + [False]
