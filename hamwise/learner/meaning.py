"""What a user meant. Every source's changes come through this one pure function."""

from typing import NamedTuple

from hamwise.classifier.model import Label
from hamwise.mailboxes.mailbox import ANSWERED, GRACE_ELAPSED, JUNK, NOT_JUNK, SEEN
from hamwise.storage.bookkeeping import Location
from hamwise.storage.lesson import HINTS, Cause

UNREAD = "unread"
WAITING = "read, but not yet kept for long"
NOTHING_NEW = "nothing new"
FILED = "filed in Junk on our own verdict"
UNFILED = "tagged as spam, and never filed in Junk"

Meaning = tuple[Label, Cause] | str  # a lesson and its cause, or the reason why there is none


class Event(NamedTuple):
    in_junk: bool  # the folder's role
    in_inbox: bool
    arrived: bool  # it is new in this folder; otherwise only its flags changed
    gained: int  # the flags that are new; on arrival, all of them
    first_look: bool  # at this folder, so it may have been here for years
    renamed: bool  # the folder appeared just as another vanished
    is_old: bool  # delivered before the grace period; known only on a first look at Junk
    verdict: str  # ours, if it bears our signed header
    flagged: bool  # as spam, by anyone
    new_category: bool  # the folder names a category that we didn't give it


class Known(NamedTuple):
    last: Location | None  # of this copy of the mail
    forgotten: bool  # the admin undid a lesson from it
    has_filing_rule: bool  # the last mail that we tagged for this user was delivered into Junk


def meaning(event: Event, known: Known) -> Meaning:
    outcome = (_of_arrival(event, known) if event.arrived else None) or _of_flags(event, known.last)
    if isinstance(outcome, str) or not known.forgotten:
        return outcome
    is_unasked = event.first_look or outcome[1] in HINTS
    has_crossed = known.last is not None and known.last.in_junk != event.in_junk
    return "forgotten earlier" if is_unasked and not has_crossed else outcome


def _of_arrival(event: Event, known: Known) -> Meaning | None:
    last, is_tagged = known.last, event.verdict == "spam"
    if last is None:
        if event.in_junk:
            return _of_news_in_junk(event)
        # The rule would have filed it in Junk, so it was rescued before we looked. In the Inbox, the rule may be gone.
        is_rescue = is_tagged and known.has_filing_rule and not (event.in_inbox or event.first_look)
        return ("ham", "moved") if is_rescue else None
    if event.new_category:
        return "spam", "moved"
    if event.renamed:
        return NOTHING_NEW
    if event.in_junk != last.in_junk:
        return "spam" if event.in_junk else "ham", "moved"
    if event.in_junk and last.taught == "spam" and not event.first_look:
        return "spam", "moved"  # again, which counts if it was forgotten
    return NOTHING_NEW if event.in_junk or last.taught else None  # any keywords only travelled with it


def _of_news_in_junk(event: Event) -> Meaning:
    is_tagged = event.verdict == "spam"
    if event.gained & NOT_JUNK and (is_tagged or event.first_look):
        return "ham", "marked"
    if is_tagged:
        return ("spam", "moved") if event.new_category else FILED
    # What another filter put there may be its mistake, and must not condemn the sender.
    return "spam", "found" if event.flagged or (event.is_old and not event.verdict) else "moved"


def _of_flags(event: Event, last: Location | None) -> Meaning:
    is_tagged = event.verdict == "spam"
    if event.gained & JUNK and not (event.arrived and is_tagged):  # a delivery agent may set it on our verdict
        return "spam", "marked"
    if event.gained & NOT_JUNK:
        # Some clients mark all that they think good, which corrects nothing unless someone thought otherwise.
        return "ham", "marked" if is_tagged or event.flagged or event.in_junk or last else "kept"
    if event.in_junk or (last is not None and (last.in_junk or last.taught)):
        return NOTHING_NEW
    if event.gained & ANSWERED:
        return "ham", "answered"
    if is_tagged or event.flagged:
        return UNFILED
    if event.gained & GRACE_ELAPSED:
        return "ham", "kept"
    return WAITING if event.gained & SEEN else UNREAD
