"""What a user meant. Every source's changes come through this one pure function."""

from typing import NamedTuple

from hamwise.classifier.lesson import Cause, Label
from hamwise.learner.mailbox import ANSWERED, JUNK, NOT_JUNK, RIPE, SEEN
from hamwise.storage.bookkeeping import Sighting

UNREAD = "unread"
WAITING = "read, but not yet kept for long"
NOTHING_NEW = "nothing new"


class Event(NamedTuple):
    in_junk: bool  # the folder's role
    arrived: bool  # it is new in this folder; otherwise only its flags changed
    gained: int  # the flags that are new; on arrival, all of them
    first_look: bool = False  # at this folder, so it may have been here for years
    verdict: str = ""  # ours, if it bears our signed header
    flagged: bool = False  # as spam, by anyone
    new_category: bool = False  # the folder names a category that we didn't give it


def meaning(event: Event, last: Sighting | None) -> tuple[Label, Cause] | str:
    """The lesson and its cause, or the reason why there is none. `last` is what we knew of this copy of the mail."""
    is_tagged = event.verdict == "spam"
    was_in_junk = last is not None and last.in_junk

    if event.arrived and not event.in_junk and was_in_junk:
        return "ham", "moved"
    if event.arrived and event.in_junk:
        if last is not None:
            is_move = event.new_category or (last.taught == "spam" and not event.first_look)
            return ("spam", "moved") if is_move or not was_in_junk else NOTHING_NEW
        if event.gained & NOT_JUNK and (is_tagged or event.first_look):
            return "ham", "marked"
        if is_tagged and not event.new_category:
            return "filed in Junk on our own verdict"
        return "spam", "found" if event.flagged and not is_tagged else "moved"

    if event.arrived and last is not None and last.taught:
        return NOTHING_NEW  # its keywords only travelled with it
    if event.gained & JUNK and not (event.arrived and is_tagged):  # a delivery agent may set it on our verdict
        return "spam", "marked"
    if event.gained & NOT_JUNK:
        # Some clients mark all that they think good. That corrects nothing where we agreed already.
        return "ham", "kept" if event.verdict == "ham" and not event.in_junk and last is None else "marked"

    if event.in_junk or was_in_junk or (last is not None and last.taught):
        return NOTHING_NEW
    if event.gained & ANSWERED:
        return "ham", "answered"
    if is_tagged or event.flagged:
        return "tagged as spam, and never filed in Junk"
    if event.gained & RIPE:
        return "ham", "kept"
    return WAITING if event.gained & SEEN else UNREAD
