"""On SQLite and on PostgreSQL."""

import random
import subprocess
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hamwise.errors import HamwiseError
from hamwise.policy.lists import Entry
from hamwise.storage import models, schema
from hamwise.storage.backup import back_up, restore
from hamwise.storage.ledger import Selection
from hamwise.training.trainer import Trainer
from testbed import made_up
from testbed.lessons import alternating, contents, lesson, read, score


@pytest.fixture
def new_trainer(new_site):
    trainers = []

    def make():
        trainers.append(new_site().trainer())
        return trainers[-1]

    yield make
    for trainer in trainers:
        trainer.store.close()


def stored(trainer):
    return contents(trainer.store.models.load())


_batches = st.lists(
    st.lists(
        st.tuples(st.integers(0, 15), st.sampled_from(["spam", "ham"]), st.sampled_from(["", "a", "b"])), max_size=10
    ),
    max_size=4,
)


@settings(max_examples=12)
@given(batches=_batches, label=st.sampled_from(["spam", "ham"]), place=st.integers(0, 4))
@pytest.mark.slow
def test_learning_and_then_forgetting_equals_never_having_learned(new_trainer, batches, label, place):
    plain, detoured = new_trainer(), new_trainer()
    extra = made_up.sly_spam(1)
    for number, batch in enumerate([*batches, []]):
        if number == min(place, len(batches)):
            detoured.learn([lesson(extra, label, category="fraud" * (label == "spam"))])
        for trainer in plain, detoured:
            trainer.learn([lesson(getattr(made_up, its)(seed), its, user) for seed, its, user in batch])
    assert detoured.forget(Selection([read(extra).identity()])) == 1
    assert stored(detoured) == stored(plain)
    plain.store.close()
    detoured.store.close()


def test_a_repeat_changes_nothing(new_trainer):
    trainer = new_trainer()
    assert trainer.learn(alternating(range(5))) == {"learned": 10}
    before = stored(trainer)
    assert trainer.learn(alternating(range(5))) == {"unchanged": 10}
    assert stored(trainer) == before


def test_any_number_of_relabellings_equals_one_lesson_with_the_last_label(new_trainer):
    direct, wavering = new_trainer(), new_trainer()
    for trainer, labels in (direct, ["ham"]), (wavering, ["spam", "ham", "spam", "ham"]):
        trainer.learn(alternating(range(5)))
        for label in labels:
            trainer.learn([lesson(made_up.sly_spam(1), label, "alice")])
    assert stored(wavering) == stored(direct)
    assert wavering.store.ledger.counts() == {"spam": 5, "ham": 6}


def test_one_message_counts_once_however_many_report_it(new_trainer):
    once, often = new_trainer(), new_trainer()
    for trainer, users in (once, 1), (often, 50):
        trainer.learn(alternating(range(5)))
        trainer.learn([lesson(made_up.sly_spam(1), "spam", f"user{n}") for n in range(users)])
    assert stored(often) == stored(once)
    assert often.store.ledger.counts() == {"spam": 6, "ham": 5}


def test_where_users_disagree_ham_wins_a_tie_and_the_admin_has_the_last_word(new_trainer):
    trainer, raw = new_trainer(), made_up.sly_spam(1)
    for user, label, outcome in [
        ("", "spam", "spam"),
        ("a", "ham", "ham"),
        ("", "spam", "spam"),
        ("b", "spam", "spam"),
    ]:
        trainer.learn([lesson(raw, label, user)])
        assert trainer.store.ledger.counts() == {outcome: 1}


def test_routine_ham_never_overrules_a_correction(new_trainer):
    trainer, raw = new_trainer(), made_up.sly_spam(1)
    trainer.learn([lesson(raw, "spam", "a", "moved"), *(lesson(raw, "ham", user, "kept") for user in "abc")])
    assert trainer.store.ledger.counts() == {"spam": 1}


def errors(trainer):
    model, seeds = trainer.store.models.load(), range(1000, 1060)
    return sum(score(model, made_up.spam(n)) < 0 for n in seeds), sum(score(model, made_up.ham(n)) > 0 for n in seeds)


def test_one_users_flood_of_wrong_labels_does_no_harm_and_can_be_undone(new_trainer):
    trainer = new_trainer()
    trainer.learn(alternating(range(60), user="honest"))
    before = stored(trainer)
    trainer.learn([lesson(made_up.ham(seed), "spam", "careless") for seed in range(100, 600)])
    assert errors(trainer) == (0, 0)
    assert trainer.forget(Selection(user_names=["careless"])) == 500
    assert stored(trainer) == before


@pytest.mark.parametrize("first", ["spam", "ham"])
def test_one_class_after_the_other_equals_the_order_of_arrival(new_trainer, first):
    arriving, sorted_ = new_trainer(), new_trainer()
    lessons = alternating(range(30))
    arriving.learn(lessons if first == "spam" else [lessons[n ^ 1] for n in range(60)])
    for is_first in True, False:
        sorted_.learn([it for it in alternating(range(30)) if (it.label == first) == is_first])
    assert stored(sorted_) == stored(arriving)


@pytest.mark.parametrize(("spam", "ham"), [(200, 10), (10, 200)])
def test_twenty_times_one_class_does_not_tilt_the_model(new_trainer, spam, ham):
    trainer = new_trainer()
    trainer.learn([lesson(made_up.spam(seed), "spam") for seed in range(spam)])
    trainer.learn([lesson(made_up.ham(seed), "ham") for seed in range(ham)])
    assert errors(trainer) == (0, 0)


def test_small_saves_and_new_generations_both_equal_a_rebuild(new_trainer, monkeypatch):
    monkeypatch.setattr(models, "MIN_ADDED_BYTES", 50_000)
    trainer, loader, generations = new_trainer(), None, set()
    for one in [*alternating(range(15)), lesson(made_up.spam(99), "spam", "a", category="fraud")]:
        trainer.learn([one])
        loader = trainer.store.models.load(loader)
        generations.add(loader.generation)
    assert 2 < len(generations) < 20
    trainer.rebuild()
    assert contents(loader) == stored(trainer)


def test_lessons_that_reached_only_the_ledger_are_caught_up(new_trainer):
    whole, interrupted = new_trainer(), new_trainer()
    whole.learn(alternating(range(5)))
    interrupted.record(alternating(range(5)))
    assert interrupted.store.models.summary().spam == 0
    interrupted.catch_up()
    assert stored(interrupted) == stored(whole)


@pytest.mark.slow
def test_after_kills_at_random_moments_each_lesson_is_held_once_and_the_table_equals_a_rebuild(new_site):
    site, rng = new_site(), random.Random(1)
    for round_ in range(5):
        folder = site.files(
            map(getattr(made_up, label := ("spam", "ham")[round_ % 2]), range(round_ * 300, round_ * 300 + 300))
        )
        process = subprocess.Popen(site.command("learn", label, folder), stdout=subprocess.DEVNULL)
        time.sleep(rng.uniform(0.2, 0.7))
        process.kill()
        process.wait()
        site.run("learn", label, folder)
    trainer = site.trainer()
    assert trainer.store.ledger.counts() == {"spam": 900, "ham": 600}
    before = stored(trainer)
    trainer.rebuild()
    assert stored(trainer) == before


@pytest.mark.slow
def test_two_writers_cannot_learn_a_message_twice(new_site):
    site = new_site()
    folder = site.files(map(made_up.spam, range(300)))
    racers = [
        subprocess.Popen(site.command("learn", "spam", folder), stdout=subprocess.PIPE, text=True) for _ in range(3)
    ]
    assert sum(int(racer.communicate()[0].split()[0]) for racer in racers) == 300
    assert site.store().models.summary().spam == 300


def test_a_newer_database_is_refused(new_site, monkeypatch):
    site = new_site()
    monkeypatch.setattr(schema, "SCHEMA_VERSION", schema.SCHEMA_VERSION + 1)
    trainer = site.trainer()
    trainer.learn(alternating(range(3)))
    assert "newer Hamwise" in site.error("learn", "ham", site.files([made_up.ham(9)]))
    assert trainer.store.ledger.counts() == {"spam": 3, "ham": 3}


def test_a_model_from_another_release_is_rebuilt_from_the_ledger(new_trainer):
    trainer = new_trainer()
    trainer.learn(alternating(range(3)))
    before, model = stored(trainer), trainer.store.models.load()
    model.summary.version = 0
    trainer.store.models.save(model)
    with pytest.raises(HamwiseError, match="hamwise rebuild"):
        trainer.store.models.load()
    trainer.catch_up()
    assert stored(trainer) == before


def test_a_backup_restores_on_the_other_engine_too(new_trainer, site, tmp_path):
    original = new_trainer()
    original.learn([*alternating(range(5)), lesson(made_up.spam(9), "spam", "o'hara\"; --", category="fraud")])
    original.store.lists.add([Entry("", "domain", "example.com", "block")])
    source = original
    for target in Trainer(site.store()), new_trainer():
        back_up(source.store, tmp_path / "backup")
        restore(target.store, tmp_path / "backup", replace=False)
        target.rebuild()
        assert stored(target) == stored(original)
        assert target.store.ledger.after(0) == original.store.ledger.after(0)
        assert (target.store.parse_context(), target.store.lists.load().held) == (
            original.store.parse_context(),
            original.store.lists.load().held,
        )
        source = target
    assert (tmp_path / "backup").stat().st_mode & 0o777 == 0o600
    source.learn(alternating([7]))
    with pytest.raises(HamwiseError, match="--replace"):
        restore(source.store, tmp_path / "backup", replace=False)
    restore(source.store, tmp_path / "backup", replace=True)
    source.rebuild()
    assert stored(source) == stored(original)
