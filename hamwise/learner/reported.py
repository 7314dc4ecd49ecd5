"""Mail that a user forwarded, as an attachment, to a report address."""

from collections.abc import Callable
from pathlib import Path

from hamwise.learner.sync import SyncResult
from hamwise.message.context import ParseContext
from hamwise.message.mime import MESSAGE_KINDS, first_values, split_message, split_parts
from hamwise.message.parse import NotMail, read_saved
from hamwise.storage.spool import read_report
from hamwise.training.lessons import lesson_from, skip_of, unwrap

MAX_ATTACHED = 200


def add_report(
    path: Path, context: ParseContext, user_of: Callable[[str], str], now: float, result: SyncResult
) -> None:
    """The attached messages teach, never the wrapper."""
    report = read_report(path)
    if report is None:
        result.notes.skipped.append(skip_of("", path.name, "it is in the spool, but no report", now))
        return
    user = user_of(report.user)
    fields, body = split_message(report.wrapper)
    parts = split_parts(first_values(fields), body, opens_messages=False)
    attached = [it for it in parts if it.headers.kind in MESSAGE_KINDS or it.headers.filename.lower().endswith(".eml")]
    reasons = [] if attached else ["it has no message attached; forward mail as an attachment"]
    for part in attached[:MAX_ATTACHED]:
        try:
            message = unwrap(read_saved(part.content(), context), context)
            result.lessons.append(lesson_from(message, user, report.label, "reported", now))
            result.tally[user, "reports", f"{report.label}: reported"] += 1
        except NotMail as error:
            reasons.append(f"its attachment can't be read: {error}")
    for reason in reasons:
        result.tally[user, "reports", reason] += 1
        result.notes.skipped.append(skip_of(user, f"a {report.label} report", reason, now))
