from hypothesis import given
from hypothesis import strategies as st

from hamwise.classifier.calibration import RECENT_HAM, SPAM_SCORE, Calibration
from testbed.lessons import lesson, model_of, score
from testbed.topics import about

_scores, _counts = st.floats(-20, 20), st.floats(0, 1e5)


@given(_scores, _scores, _counts, _counts)
def test_it_keeps_the_order_of_scores_and_puts_the_bar_on_the_threshold(one, other, spam, ham):
    calibration = Calibration()
    low, high = (calibration.score(it, spam, ham) for it in sorted((one, other)))
    assert low <= high + 1e-9
    assert abs(calibration.score(calibration.bar(spam, ham), spam, ham) - SPAM_SCORE) < 1e-9


def test_more_is_asked_while_there_is_little_ham_and_less_while_there_is_little_spam():
    calibration = Calibration()
    assert calibration.score(2.2, 50, 50) < SPAM_SCORE < calibration.score(2.2, 50, 500)
    assert calibration.score(1.2, 2000, 2000) < SPAM_SCORE < calibration.score(1.2, 100, 2000)


def test_good_mail_that_keeps_scoring_high_raises_the_bar_until_it_is_long_past():
    calibration, is_tagged = Calibration(), []
    for number in range(5):
        calibration.note_ham(2.4, 1, 1000 + number)
        is_tagged.append(calibration.score(2.4, 1000, 1000) >= SPAM_SCORE)
    assert (is_tagged[:2], is_tagged[-1]) == ([True, True], False)
    calibration.note_ham(-3, 1, 1010 + RECENT_HAM)
    assert calibration.score(2.4, 1000, 1000) >= SPAM_SCORE


def test_rescues_of_several_shops_first_mail_spare_the_next_shops():
    lessons = [
        lesson(about(topic, n), label) for n in range(150) for label, topic in (("spam", "prizes"), ("ham", "work"))
    ]
    model = model_of([*lessons, *(lesson(about(f"prizes shop{n}", n), "ham", f"user{n}", "moved") for n in range(6))])
    assert model.summary.calibration.observed_bar > 0
    model.summary.calibration.observed_bar = 3.3
    assert score(model, about("prizes shop9", 1)) < SPAM_SCORE
