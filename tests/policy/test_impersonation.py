import pytest
from hypothesis import given
from hypothesis import strategies as st

from hamwise.classifier.model import Model, Summary
from hamwise.message.envelope import Envelope
from hamwise.policy.lists import Lists
from hamwise.scan import Scanner
from hamwise.settings import Settings, SiteSettings
from hamwise.training.lessons import lesson_from
from testbed import made_up
from testbed.lessons import model_of, read

NAMES = {"Dana Whitfield": ["dana@example.org", "Dana@Home.example"], "Payroll": [], "王 小明": []}
DOMAINS = ["example.org", "examples.org", "mail.com", "northwind.co.uk"]
SCANNER = Scanner(Settings(site=SiteSettings(domains=DOMAINS, protected_names=NAMES)))
UNTRAINED = Model(Summary())


def arriving(author, headers="", client="192.0.2.1", **envelope):
    message = read(made_up.mail(f"From {client}.", sender=author, headers=headers))
    message.envelope = Envelope(client, **envelope)
    return message


def because(message, model=UNTRAINED, user="alice"):
    return SCANNER.scan(model, Lists(), message, [user]).because()


@pytest.mark.parametrize(
    "author",
    [
        "Dana Whitfield <x@free.example>",
        '"Whitfield, Dana" <x@free.example>',
        '"DANA M. WHITFIELD (CEO)" <x@free.example>',
        "DanaWhitfield <x@free.example>",
        "D\u0430na Whitfie1d <x@free.example>",
        "=?utf-8?q?D=C3=A1na_Whit=E2=80=8Bfield?= <x@free.example>",
        "x@free.example (Dana Whitfield)",
        '"dana@example.org" <x@free.example>',
        '"Dana Whitfield <dana@example.org>" <x@free.example>',
        "Dana Whitfield <x@free.example>, <dana@example.org>",
        "a@free.example\nFrom: Dana Whitfield <x@free.example>",
        "Dana Whitfield via phone <x@free.example>",
        "Dana Whitfield <boss@example.org>",
        "Payroll <x@free.example>",
        "王小明 <x@free.example>",
    ],
)
def test_a_protected_name_from_another_address_is_tagged_while_untrained(author):
    assert "protected name" in because(arriving(author))


@pytest.mark.parametrize(
    "domain",
    [
        "examp1e.org",
        "a.exarnple.org",
        "ex\u0430mple.org",
        "exmaple.org",
        "exam-ple.org",
        "exaample.org",
        "m\u0430il.com",
        "northwinds.co.uk",
        "northvvind.co.uk",
    ],
)
def test_a_look_alike_of_our_domain_is_tagged_even_if_proved(domain):
    assert "look-alike" in because(arriving(f"a@{domain}", authenticated=True))


def test_honest_neighbours_pass():
    authors = ["Dana Whitfield <DANA@home.example>", "Dana Smith <x@free.example>", "dana.whitfield@free.example"]
    authors += ["Acme Payroll <x@free.example>", "a@example.com", "a@examples.org", "a@sub.example.org"]
    authors += ["a@sample.org", "a@exampli.net", "a@mall.com", "a@gmail.com", "a@exemple.org"]
    assert [it for it in authors if because(arriving(it))] == []
    assert not because(arriving("Dana Whitfield via Talk <talk@lists.example>", "List-Id: <talk.lists.example>\n"))
    assert not because(arriving("Dana Whitfield <tickets@example.org>", client="10.0.0.5"))
    assert not because(arriving("Dana Whitfield <tickets@example.org>", authenticated=True))


def test_the_protected_address_itself_can_be_forged():
    assert "without proof" in because(arriving("Dana Whitfield <dana@example.org>", findings=("own domain unproved",)))


@pytest.mark.parametrize(("user", "is_settled_for_bob"), [("alice", False), ("", True)])
def test_one_rescue_settles_a_namesake_on_any_network(user, is_settled_for_bob):
    namesake = "Dana Whitfield <other@free.example>"
    first = arriving(namesake)
    assert because(first)
    model = model_of([lesson_from(first, user, "ham", "command", 1)])
    assert not because(arriving(namesake, client="198.51.100.1"), model)
    assert (not because(arriving(namesake, client="198.51.100.1"), model, "bob")) == is_settled_for_bob
    assert because(arriving("Dana Whitfield <third@free.example>"), model)


@given(st.text('Dana<>@()"\\,.=?xn-\u0430 ', max_size=40), st.text("xn-a9.é", max_size=12))
def test_any_from_gets_a_verdict(name, domain):
    message = arriving(f"{name} <a@xn--{domain}.org>")
    assert SCANNER.scan(UNTRAINED, Lists(), message).verdict in ("untrained", "spam")
