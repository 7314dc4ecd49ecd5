"""Good-looking parts must not drown the rest. Each test needs one part of the classifier."""

import pytest

from testbed import made_up
from testbed.lessons import features, lesson, model_of, score
from testbed.topics import about, words

RELAYS = "Received: from mail.partner.example ([198.51.100.7]) by relay.partner.example with ESMTP\n"
TOP = "Received: from a (unknown [{}]) by mx.example.org\n"


@pytest.fixture(scope="module")
def by_text():
    """Here only the text tells spam from ham."""
    kinds = ("spam", "prizes"), ("ham", "work")
    return model_of(
        [lesson(about("any", f"{topic}{n}", text=words(topic, n)), label) for n in range(100) for label, topic in kinds]
    )


@pytest.mark.parametrize("layout", ["{0} {1} {1}", "{1} {1} {0}", "{2} {1} {0} {1}"])
def test_good_text_at_either_end_or_at_both_does_not_drown_the_spam(by_text, layout):
    spam, padding = words("prizes", "new", 50), words("work", "new", 2000)
    padded, clean = (
        about("any", 1, text=layout.format(it, padding, words("work", 5, 170))) for it in (spam, padding[:350])
    )
    assert score(by_text, padded) > score(by_text, clean) + 1


def partner(seed, link="partner.example"):
    text = f"{words('work', seed, 200)} http://{link}/a"
    return about("work", seed, "ann@partner.example", TOP.format("192.0.2.7") + RELAYS, text)


def stranger(seed, topic="prizes", link=None, route=""):
    text = f"{words(topic, seed, 200)} http://{link or f'x{seed}.example'}/a"
    return about(topic, seed, f"Bank <no{seed}@s{seed}.example>", TOP.format(f"203.0.{seed}.5") + route, text)


@pytest.fixture(scope="module")
def by_everything():
    return model_of([one for n in range(100) for one in (lesson(stranger(n), "spam"), lesson(partner(n), "ham"))])


def test_a_copy_of_good_text_buys_no_trust_for_a_strange_sender_with_a_strange_link(by_everything):
    strange, known = (score(by_everything, stranger(200, "work", link)) for link in (None, "partner.example"))
    assert strange > max(1, known + 1)
    assert score(by_everything, partner(200, "x200.example")) < 0


def test_received_fields_copied_from_good_mail_earn_no_trust(by_everything):
    honest, forged = (score(by_everything, stranger(200, route=route)) for route in ("", RELAYS))
    assert forged > 0.9 * honest


def test_the_header_learns_to_decide_alone_though_the_text_would_do():
    def mail(topic, seed, text_topic):
        return about("any", f"{topic} {seed}", headers=f"User-Agent: {topic}\n", text=words(text_topic, seed))

    kinds = ("spam", "prizes"), ("ham", "work")
    model = model_of([lesson(mail(topic, n, topic), label) for n in range(100) for label, topic in kinds])
    assert score(model, mail("prizes", 200, "new")) > score(model, mail("work", 200, "new")) + 3.4


def test_one_lesson_of_each_label_already_separates_their_kinds_by_the_counts():
    model = model_of([lesson(about("prizes", 0), "spam"), lesson(about("work", 0), "ham")])
    model.tables["tokens"][:, 2] = 0  # whatever the posterior has learned
    assert score(model, about("prizes", 0)) > 0 > score(model, about("work", 0))


def test_phishing_is_told_from_a_new_shop_by_how_its_parts_agree():
    def mail(seed, is_honest):
        shop, other = (words(name, seed, 2).replace(" ", "") for name in ("shops", f"others {is_honest}"))
        owner = shop if is_honest else other
        return made_up.mail(f"Your order. https://{shop}.example/", "Order", f"{shop} <news@{owner}.example>")

    model = model_of([lesson(mail(2 * n + it, it), "ham" if it else "spam") for n in range(40) for it in (0, 1)])
    assert all(score(model, mail(seed, 0)) > 1 > -1 > score(model, mail(seed, 1)) for seed in range(100, 110))


@pytest.mark.parametrize(
    ("link", "fact"),
    [
        ("http://192.0.2.7/a", b"link to a bare address"),
        ("https://shop.firebaseapp.com/", b"link to shared hosting"),
        ("https://go.example.com/?to=https://bad.example", b"link through a redirector"),
        ("https://www.example.net/", b"links to the sender's domain: all"),
    ],
)
def test_what_is_odd_about_a_link_is_evidence(link, fact):
    assert fact in features(made_up.html(f'<a href="{link}">Here</a>')).words_of("LINK_RELATIONS")
