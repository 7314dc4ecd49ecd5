"""Lessons from mail to trap addresses. Anyone can write to one, so only a sample is taken."""

from collections.abc import Sequence
from contextlib import suppress

from hamwise.learner.sampling import BALANCE_FLOOR, SAMPLE_DAYS, SAMPLES_IN_A_CAP
from hamwise.message.parse import NotMail, read_saved
from hamwise.storage.bookkeeping import DAY
from hamwise.storage.journal import Trapped
from hamwise.storage.ledger import Selection
from hamwise.storage.lesson import Lesson
from hamwise.storage.store import Store
from hamwise.training.lessons import lesson_from
from hamwise.users import user_name

MAX_A_DAY = 100
FIRST_PER_HAM = 10  # a model of 50 spam and one ham tags about 1.4% of good mail
SHARE_OF_HINTS = 0.25


def trap_lessons(store: Store, mail: Sequence[Trapped], now: float) -> list[Lesson]:
    """One a day from each sender, and never so many that they swamp the site's ham."""
    traps, context = sorted(map(user_name, store.settings.site.traps)), store.parse_context()
    recent = store.ledger.select(Selection(user_names=traps, since=int(now) - SAMPLE_DAYS * DAY, until=int(now) + DAY))
    today = [lesson.sender for lesson in recent if lesson.time > now - DAY]
    share = int(SHARE_OF_HINTS * store.settings.model.max_spam / SAMPLES_IN_A_CAP)
    ham = store.ledger.counts().get("ham", 0)
    most = min(share, max(min(BALANCE_FLOOR, FIRST_PER_HAM * max(1, ham)), 2 * ham))
    room = min(MAX_A_DAY - len(today), most - len(recent))
    lessons: list[Lesson] = []
    for trapped in mail:
        if len(lessons) >= room:
            break
        with suppress(NotMail):
            message = read_saved(trapped.raw, context)
            if trapped.trap in traps and message.sender not in today:
                today.append(message.sender)
                lessons.append(lesson_from(message, trapped.trap, "spam", "trapped", now))
    return lessons
