"""Turn messages into lessons."""

from hamwise.classifier.lesson import Cause, Label, Lesson
from hamwise.message.excerpt import take_excerpt
from hamwise.message.reading import Message


def lesson_from(message: Message, user: str, label: Label, cause: Cause, now: float, category: str = "") -> Lesson:
    excerpt = take_excerpt(message)
    stamp = message.stamp if message.stamp and message.stamp.verdict != "untrained" else None
    return Lesson(
        identity=message.identity(),
        user=user,
        label=label,
        category=category,
        cause=cause,
        time=int(now),
        sender=message.sender,
        subject=excerpt.subject[:80],
        arrival_score=stamp.score if stamp else None,
        exposure=stamp.exposure if stamp else 1.0,
        excerpt=excerpt.pack(),
    )
