from collections import Counter

import pytest

from hamwise.settings import ModelSettings
from hamwise.storage.lesson import Lesson
from hamwise.training.retention import ALWAYS_KEPT, WITNESS_DAYS, expired

NOW = 2_000_000_000


def survivors(groups, **limits):
    """Each group is a user, a label, a cause, its age in days, and a count."""
    kinds = [kind for *kind, count in groups for _ in range(count)]
    lessons = [
        Lesson(identity=b"", id=number, user=user, label=label, cause=cause, time=NOW - days * 86400)
        for number, (user, label, cause, days) in enumerate(kinds)
    ]
    doomed = {lesson.id for lesson in expired(lessons, ModelSettings(**limits), NOW)}
    return Counter((it.user, it.label, it.cause) for it in lessons if it.id not in doomed)


def test_each_class_has_its_own_cap_and_hints_go_before_corrections():
    groups = [("a", "spam", "moved", 9, 80), ("a", "ham", "moved", 9, 20), ("b", "ham", "kept", 1, 500)]
    assert survivors(groups, max_spam=100, max_ham=100) == {
        ("a", "spam", "moved"): 80,
        ("a", "ham", "moved"): 20,
        ("b", "ham", "kept"): 75,
    }


@pytest.mark.parametrize("flooder", ["flood", ""])
@pytest.mark.parametrize("days", [0, 9])
def test_a_flood_or_an_import_past_the_cap_costs_nobody_else_a_lesson(flooder, days):
    others = [("a", "spam", "moved", days, 60), ("b", "spam", "filed", days, 38)]
    left = survivors([*others, (flooder, "spam", "command", 0, 500)], max_spam=100)
    assert left == {("a", "spam", "moved"): 60, ("b", "spam", "filed"): 38, (flooder, "spam", "command"): 5}


def test_an_old_import_that_fills_the_cap_does_not_starve_fresh_mail_or_corrections():
    groups = [("", "ham", "command", 90, 95), ("a", "ham", "moved", 9, 5), ("b", "ham", "kept", 1, 50)]
    left = survivors(groups, max_ham=100)
    assert (left["a", "ham", "moved"], left["b", "ham", "kept"], left.total()) == (5, 33, 95)


def test_old_lessons_expire_once_time_has_really_passed_but_a_quiet_site_keeps_its_model():
    old = [("a", "spam", "moved", 9000, 30), ("a", "ham", "kept", 9000, ALWAYS_KEPT + 500)]
    recent = [("b", "spam", "moved", day, 1) for day in range(WITNESS_DAYS)]
    left = survivors(old + recent)
    assert (left["a", "spam", "moved"], left["a", "ham", "kept"]) == (30, ALWAYS_KEPT)
    assert survivors(old + recent[:2])["a", "ham", "kept"] == ALWAYS_KEPT + 500
