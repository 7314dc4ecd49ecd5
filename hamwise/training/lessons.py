"""Turn messages into the rows that `history` lists: lessons and skips."""

import re
from contextlib import suppress

from hamwise.classifier.model import Label
from hamwise.log import plain
from hamwise.message.context import ParseContext
from hamwise.message.excerpt import take_excerpt
from hamwise.message.mime import split_parts
from hamwise.message.parse import Message, NotMail, read_saved
from hamwise.message.verdict_header import read_header
from hamwise.storage.bookkeeping import Skip
from hamwise.storage.lesson import Cause, Lesson

MAX_WRAPPERS = 3  # one for each SpamAssassin on the mail's way

_ORIGINAL_PART = re.compile(rb"\nContent-Type: (?:message/rfc822|text/plain);\s+x-spam-type=original", re.IGNORECASE)


def unwrap(message: Message, context: ParseContext) -> Message:
    """The mail to learn from: the original if this is a SpamAssassin report (`report_safe` 1 or 2), else itself."""
    for _ in range(MAX_WRAPPERS):
        if (original := _original_in(message, context)) is None:
            break
        message = original
        message.values[b"x-spam-flag"] = b"YES"  # SpamAssassin wraps only what it flags
    return message


def _original_in(report: Message, context: ParseContext) -> Message | None:
    if not (report.content.structure[0].startswith("multipart/mixed") and _ORIGINAL_PART.search(report.body)):
        return None
    parts = split_parts(report.values, report.body, opens_messages=False)
    if [part.headers.kind for part in parts[1:]] not in (["text/plain", "message/rfc822"], ["text/plain"] * 2):
        return None
    # Anyone can imitate a report, to have someone else's mail learned as spam. So if our milter scanned this one,
    # it must have signed the original's text: the wrapping then came later, from a milter that kept the header.
    ours = [value for name, value in report.fields if name == b"x-hamwise"]
    with suppress(NotMail):
        original = read_saved(b"".join(b"X-Hamwise: %s\n" % value for value in ours) + parts[2].content(), context)
        verified = (read_header(value, context.secret, original.signed_content()) for value in ours)
        if not ours or any(it and it.text is not None for it in verified):
            return original
    return None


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
        arrival_verdict=header.verdict if header else "",
        delivery=message.verdict_header.delivery if message.verdict_header else "",
    )


def skip_of(user: str, what: Lesson | str, reason: str, now: float) -> Skip:
    """`what` is the lesson that the mail would have made or, if it can't be read, its name."""
    if isinstance(what, str):
        return Skip(int(now), b"", user, "", plain(what)[:200], reason, None)
    return Skip(int(now), what.identity, user, what.sender, what.subject, reason, what.arrival_score)
