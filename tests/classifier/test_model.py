import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hamwise.classifier.categories import word_slots
from hamwise.classifier.ham_scores import HamScores
from hamwise.classifier.hash_index import HashIndex
from hamwise.classifier.posterior import used_slots
from hamwise.classifier.probit import score_of, step
from hamwise.policy.budget import SPARED_SHARE, ham_needed, rejection_threshold
from hamwise.settings import ActionSettings
from hamwise.training.order import Runs
from testbed import made_up
from testbed.lessons import alternating, features, lesson, model_of, score

THRESHOLD = score_of(ActionSettings().spam)


@pytest.fixture(scope="module")
def model():
    return model_of(alternating(range(40)))


def test_unseen_mail_in_both_languages_is_told_apart(model):
    assert all(score(model, made_up.spam(seed)) > THRESHOLD for seed in range(100, 140))
    assert all(score(model, made_up.ham(seed)) < 0 for seed in range(100, 140))


def test_a_young_model_is_unsure_of_strange_mail():
    assert abs(score(model_of(alternating(range(2))), b"Subject: Zxq\n\nVwk jjy")) < 1


@pytest.mark.parametrize(("mean", "variance"), [(0.0, 1.0), (1.5, 0.4), (-1.0, 0.7)])
def test_a_step_matches_the_moments_of_the_exact_posterior(mean, variance):
    noise, wrong = 0.1, 0.02
    weights = np.linspace(-12, 12, 20_001)
    likelihood = wrong + (1 - 2 * wrong) * np.array([0.5 * math.erfc(-w / math.sqrt(2 * noise)) for w in weights])
    exact = likelihood * np.exp(-((weights - mean) ** 2) / (2 * variance))
    exact_mean = np.average(weights, weights=exact)
    move, shrink = step(mean, variance + noise, True, wrong)
    assert mean + variance * move == pytest.approx(exact_mean, abs=1e-6)
    assert variance - variance**2 * shrink == pytest.approx(
        np.average((weights - exact_mean) ** 2, weights=exact), abs=1e-6
    )


def test_a_limit_on_tokens_holds_and_keeps_those_that_matter(model):
    small = model_of(alternating(range(40)), max_tokens=model.summary.tokens // 2)
    assert len(used_slots(small.tables["tokens"])) <= model.summary.tokens // 2
    assert all(
        score(small, made_up.spam(seed)) > THRESHOLD > 0 > score(small, made_up.ham(seed)) for seed in range(100, 120)
    )


def test_categories_are_learned_once_for_each_text_and_unclear_spam_gets_none():
    texts = {"fraud": "your bank account is frozen, verify password", "gambling": "casino poker roulette bonus chips"}
    lessons = [
        lesson(made_up.mail(f"{text} {n % 5}", "", f"{n}@example.com"), "spam", category=name)
        for n in range(20)
        for name, text in texts.items()
    ]
    model = model_of(lessons)
    assert model.summary.category_sizes == [5, 5]
    assert model.category(word_slots(features(made_up.mail("verify your frozen account")))) == "fraud"
    assert model.category(word_slots(features(made_up.mail("poker bonus")))) == "gambling"
    assert model.category(word_slots(features(made_up.mail("cheap garden furniture")))) == ""


def test_a_site_without_categories_has_no_table_for_them(model):
    assert model.tables["words"].nbytes == 0


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 30)), max_size=8), st.data())
def test_the_mixing_point_is_the_same_whether_batches_come_apart_or_together(batches, data):
    one = lesson(made_up.ham(0), "ham")
    groups = [
        [type(one)(identity=b"", user="", label="spam" if is_spam else "ham", cause="command", time=0, batch=number)]
        * size
        for number, (is_spam, size) in enumerate(batches)
    ]
    cut = data.draw(st.integers(0, len(groups)))
    first, second = ([it for group in part for it in group] for part in (groups[:cut], groups[cut:]))
    apart, together = Runs(), Runs()
    early, late = apart.mixing_point(first), apart.mixing_point(second)
    assert together.mixing_point(first + second) == (len(first) + late if late else early)
    assert apart == together


@given(
    st.lists(st.dictionaries(st.integers(0, 20) | st.just(2**64 - 1), st.integers(1, 99).map(lambda n: n * (-1) ** n)))
)
def test_an_index_keeps_the_latest_lesson_for_each_key(updates):
    index, expected = HashIndex(), {}
    for number, update in enumerate(updates):
        index.update(update)
        if number % 2:
            index.settle()
        for key, value in update.items():
            expected[key] = max(expected.get(key, 0), value, key=abs)
    assert {key: index.latest([key]) for key in expected} == expected
    assert index.latest([21]) == 0


def test_no_mail_is_refused_until_there_is_enough_ham_for_the_budget():
    scores = HamScores()
    needed = ham_needed(scores, 100)
    for _ in range(needed - 1):
        scores.add(-3, 1)
    assert (ham_needed(scores, 100), rejection_threshold(scores, 100)) == (1, math.inf)
    scores.add(2, 1)
    assert (ham_needed(scores, 100), rejection_threshold(scores, 100)) == (0, 2)


def test_the_budget_holds_though_refused_ham_is_unseen_and_half_of_tagged_ham_is_overlooked():
    rng, scores, refused, total = random.Random(1), HamScores(), 0, 100_000
    for _ in range(total):
        value, threshold = rng.gauss(-1, 2), rejection_threshold(scores, 200)
        if value > threshold and rng.random() >= SPARED_SHARE:
            refused += 1
        elif value < THRESHOLD or rng.random() < 0.5:
            scores.add(value, 1 if threshold == math.inf else SPARED_SHARE)
    assert 0 < refused <= total / 200
