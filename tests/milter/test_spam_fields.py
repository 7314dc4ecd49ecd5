import pytest

from hamwise.milter.spam_fields import spam_fields


@pytest.mark.parametrize(
    ("is_spam", "score", "points"),
    [(False, 0.9, 2.5), (False, 3, 4.7), (True, -2, 5), (True, 1.8, 5), (True, 4.3, 7.5), (True, 6.8, 10)],
)
def test_points_follow_the_verdict_and_only_the_surest_spam_reaches_a_rule_that_discards_at_ten(is_spam, score, points):
    fields = dict(spam_fields(is_spam, score, 1.75))
    assert (float(fields["X-Spam-Score"]), fields["X-Spam-Level"]) == (points, "*" * int(points))
