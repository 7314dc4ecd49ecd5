from hamwise.message.envelope import Envelope
from hamwise.policy.lists import Lists
from hamwise.scan import Scanner
from hamwise.settings import Settings
from hamwise.training.lessons import lesson_from
from testbed import made_up
from testbed.lessons import alternating, model_of, read

DAY = 86_400
KNOWN = "ann@provider.example"


def arriving(sender=KNOWN, is_proved=True, text="The usual words."):
    message, domain = read(made_up.mail(text, sender=sender)), sender.partition("@")[2]
    message.envelope = Envelope("192.0.2.1", "", domain, is_proved, (f"proved {domain}",) * is_proved)
    return message


def taught(*lessons):
    given = [lesson_from(arriving(text=f"Day {day}."), "bob", *what, (1 + day) * DAY) for day, *what in lessons]
    return model_of([*alternating(range(3)), *given])


def history(model, message):
    Scanner(Settings()).scan(model, Lists(), message)
    return [it for it in message.envelope.findings if it.startswith("sender ")]


def test_history_follows_lessons_and_only_a_person_makes_or_ends_a_report():
    kept, reported = (0, "ham", "answered"), (1, "spam", "moved")
    for lessons, expected in (
        ([], []),
        ([kept, (29, "ham", "answered")], ["sender kept"]),
        ([kept, (30, "ham", "answered")], ["sender long known"]),
        ([kept, (1, "spam", "found")], ["sender kept"]),
        ([kept, reported, (2, "ham", "answered")], ["sender reported"]),
        ([kept, reported, (2, "ham", "moved")], ["sender kept"]),
    ):
        assert history(taught(*lessons), arriving()) == expected, lessons


def test_a_good_name_lowers_the_score_and_neither_a_forger_nor_a_neighbour_inherits_it():
    model, scanner = taught((0, "ham", "answered")), Scanner(Settings())
    assert history(model, arriving(is_proved=False)) == []
    assert history(model, arriving("eve@provider.example")) == ["sender new"]
    assert set(arriving().envelope.sources()).isdisjoint(arriving("ann@other.example").envelope.sources())
    known = scanner.scan(model, Lists(), arriving()).score
    assert known < scanner.conclude(model, Lists(), scanner.examine(model, Lists(), arriving())).score
