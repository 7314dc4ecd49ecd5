from collections import Counter

from hamwise.settings import ModelSettings
from hamwise.storage.lesson import Lesson
from hamwise.training.retention import ALWAYS_KEPT, expired

NOW = 2_000_000_000


def survivors(groups, **limits):
    kinds = [kind for *kind, count in groups for _ in range(count)]
    lessons = [
        Lesson(identity=b"", id=number, user=user, label=label, cause=cause, time=NOW - days * 86400)
        for number, (user, label, cause, days) in enumerate(kinds)
    ]
    doomed = {lesson.id for lesson in expired(lessons, ModelSettings(**limits), NOW)}
    return Counter((it.user, it.label, it.cause) for it in lessons if it.id not in doomed)


def test_each_class_has_its_own_cap_and_routine_ham_goes_before_corrections():
    groups = [("a", "spam", "moved", 9, 80), ("a", "ham", "moved", 9, 20), ("b", "ham", "kept", 1, 500)]
    assert survivors(groups, max_spam=100, max_ham=100) == {
        ("a", "spam", "moved"): 80,
        ("a", "ham", "moved"): 20,
        ("b", "ham", "kept"): 75,
    }


def test_one_users_flood_does_not_push_out_the_others():
    left = survivors([("a", "spam", "moved", 9, 20), ("flood", "spam", "moved", 1, 500)], max_spam=100)
    assert left["a", "spam", "moved"] == 20


def test_old_lessons_expire_but_a_quiet_site_keeps_its_model():
    left = survivors([("a", "spam", "moved", 9000, 30), ("a", "ham", "kept", 9000, ALWAYS_KEPT + 500)])
    assert left == {("a", "spam", "moved"): 30, ("a", "ham", "kept"): ALWAYS_KEPT}
