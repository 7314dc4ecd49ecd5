"""Turn messages into the rows that `history` lists: lessons and skips."""

from hamwise.classifier.model import Label
from hamwise.log import plain
from hamwise.message.excerpt import take_excerpt
from hamwise.message.parse import Message
from hamwise.storage.bookkeeping import Skip
from hamwise.storage.lesson import Cause, Lesson


def lesson_from(message: Message, user: str, label: Label, cause: Cause, now: float, category: str = "") -> Lesson:
    excerpt = take_excerpt(message)
    header = (
        message.verdict_header if message.verdict_header and message.verdict_header.verdict != "untrained" else None
    )
    return Lesson(
        identity=message.identity(),
        user=user,
        label=label,
        category=category,
        cause=cause,
        time=int(now),
        sender=message.sender,
        subject=excerpt.subject[:80],
        arrival_score=header.score if header else None,
        sampling_weight=header.sampling_weight if header else 1.0,
        excerpt=excerpt.pack(),
    )


def skip_of(user: str, what: Lesson | str, reason: str, now: float) -> Skip:
    """`what` is the lesson that the mail would have made or, if it can't be read, its name."""
    if isinstance(what, str):
        return Skip(int(now), b"", user, "", plain(what)[:200], reason, None)
    return Skip(int(now), what.identity, user, what.sender, what.subject, reason, what.arrival_score)
