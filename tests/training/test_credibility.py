"""What lessons count for, on mail that is hard to tell apart. Each test needs one part of the mechanism."""

import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hamwise.storage.ledger import Selection
from hamwise.storage.lesson import Lesson
from hamwise.training.credibility import Credibility
from testbed.lessons import contents, lesson, model_of, score
from testbed.topics import about

DAY = 86_400


def schooling(user=""):
    kinds = ("spam", "prizes"), ("ham", "work")
    return [lesson(about(topic, seed), label, user) for seed in range(120) for label, topic in kinds]


def typical(model, topics):
    return statistics.median(score(model, about(topics, seed)) for seed in range(900, 930))


def weight_of(credibility, label, cause, raw_score, user="ann", day=0, lessons=1000, sender=""):
    one = Lesson(identity=b"", user=user, label=label, cause=cause, time=int(day * DAY), sender=sender)
    return credibility.weigh(one, raw_score, lessons)


def test_missed_spam_that_is_read_and_left_does_not_teach_the_filter_to_miss_more():
    kept, taught = (
        model_of([*schooling(), *(lesson(about("prizes pills", n), "ham", user, cause) for n in range(80))])
        for user, cause in (("hoarder", "kept"), ("", "command"))
    )
    assert typical(kept, "prizes pills") > 0.5
    assert typical(taught, "prizes pills") < -1


def test_a_new_kind_of_good_mail_is_still_learned_from_being_kept():
    model = model_of([*schooling(), *(lesson(about("work garden", n), "ham", "hoarder", "kept") for n in range(40))])
    assert typical(model, "garden") < typical(model_of(schooling()), "garden") - 1


@pytest.mark.parametrize(
    ("label", "hint", "other", "doubtful"), [("ham", "kept", "spam", 0.5), ("spam", "filed", "ham", 0.5)]
)
def test_a_hint_counts_for_more_from_someone_who_corrects_that_kind_of_mistake(label, hint, other, doubtful):
    credibility = Credibility()
    for day in range(15):
        weight_of(credibility, other, "moved", 1.2, "sorter", day)
    sorter, idler = (weight_of(credibility, label, hint, doubtful, user, sender=user) for user in ("sorter", "idler"))
    assert sorter > 0.5 > idler


def test_a_young_model_cannot_overrule_the_first_hints():
    young, mature = (weight_of(Credibility(), "ham", "kept", 1, lessons=count) for count in (5, 1000))
    assert young > 0.6 > 0.2 > mature


def test_spam_that_stays_in_junk_lets_the_filter_follow_a_drifting_campaign():
    filed = [lesson(about("prizes prizes pills", n), "spam", "ann", "filed") for n in range(60)]
    assert typical(model_of([*schooling(), *filed]), "pills") > typical(model_of(schooling()), "pills") + 1


def test_a_false_positive_that_nobody_rescues_does_not_breed_more():
    issues = [lesson(about("prizes club", n, "news@example.com"), "spam", "idler", "filed") for n in range(30)]
    assert contents(model_of([*schooling(), *issues])) == contents(model_of([*schooling(), issues[0]]))


def test_a_slip_is_caught_within_a_few_messages_and_forgiven_the_next_day():
    credibility = Credibility()
    assert weight_of(credibility, "spam", "moved", -1.5) > 0.9
    for _ in range(2):
        weight_of(credibility, "spam", "moved", -3)
    assert weight_of(credibility, "spam", "moved", 0) < 0.01  # by itself, that score would be no cause for doubt
    assert weight_of(credibility, "spam", "moved", 0, day=1) > 0.8


def test_someone_who_is_wrong_every_day_is_believed_less_and_less():
    credibility = Credibility()
    weights = [weight_of(credibility, "spam", "moved", -2.8, day=day) for day in range(10)]
    assert weights[0] > 0.5 > 0.05 > weights[-1]


@given(st.lists(st.tuples(st.sampled_from("moved kept filed answered found".split()), st.floats(-1e3, 1e3))))
def test_a_weight_is_always_a_probability(events):
    credibility = Credibility()
    for number, (cause, raw_score) in enumerate(events):
        label = "ham" if cause in ("kept", "answered") else "spam"
        assert 0 <= weight_of(credibility, label, cause, raw_score, sender=str(number)) <= 1


@pytest.mark.parametrize(("label", "topic"), [("spam", "work"), ("ham", "prizes")])
def test_the_main_teachers_drag_of_a_whole_folder_harms_nobody_is_named_and_can_be_undone(site, label, topic):
    trainer = site.trainer()
    trainer.learn(
        [
            lesson(*it, "ann", when=DAY)
            for n in range(120)
            for it in ((about("prizes", n), "spam"), (about("work", n), "ham"))
        ]
    )
    before = trainer.store.models.load()
    dragged = [about(topic, seed) for seed in range(200, 300)]
    trainer.learn([replace(lesson(raw, label, "ann", "moved"), arrival_score=score(before, raw)) for raw in dragged])
    after = trainer.store.models.load()
    assert typical(after, "work") < -2 < 1.5 < typical(after, "prizes")  # the first may have been believed
    assert after.summary.spam + after.summary.ham < before.summary.spam + before.summary.ham + 5  # of the 100
    status = site.status()
    assert (status["health"], "`hamwise forget --user ann --since 20" in status["problems"][0]) == ("ailing", True)
    assert "FAIL learning:" in site.attempt("doctor").stdout
    assert trainer.forget(Selection(user_names=["ann"], since=2 * DAY)) == 100
    assert contents(trainer.store.models.load()) == contents(before)
    assert site.status()["health"] == "ok"


@pytest.mark.parametrize("later", [[""], ["bob", "carl", "dora"]])
def test_later_reports_count_when_the_first_reporter_was_not_believed(site, later):
    trainer, raw = site.trainer(), about("work loans", 1)
    trainer.learn(schooling())
    trainer.learn(
        [*(lesson(about("work", seed), "spam", "ann") for seed in range(200, 210)), lesson(raw, "spam", "ann")]
    )
    assert score(trainer.store.models.load(), raw) < 0
    for user in later:
        trainer.learn([lesson(raw, "spam", user)])
    incremental = trainer.store.models.load()
    assert score(incremental, raw) > 0
    trainer.rebuild()
    assert contents(trainer.store.models.load()) == contents(incremental)
