"""What a new lesson does to those already held on its message, and which one of them trains the model."""

from collections.abc import Sequence
from typing import Literal

from hamwise.storage.ledger import Ledger
from hamwise.storage.lesson import HINTS, Lesson
from hamwise.users import GLOBAL

Outcome = Literal["learned", "relabelled", "unchanged"]


def winning_vote(votes: list[Lesson]) -> Lesson:
    """The one lesson that trains the model on a message, however many users gave one. In the ledger's order."""
    votes = [vote for vote in votes if vote.cause not in HINTS] or votes
    if votes[-1].user == GLOBAL:
        label = votes[-1].label
    else:
        label = "spam" if 2 * sum(vote.label == "spam" for vote in votes) > len(votes) else "ham"
    agreeing = [vote for vote in votes if vote.label == label]
    return next((vote for vote in reversed(agreeing) if vote.category), agreeing[0])


def _is_news(new: Lesson, old: Lesson, votes: list[Lesson]) -> bool:
    """Whether a user's new lesson replaces their old one."""
    if old.user == GLOBAL and winning_vote(votes).label != old.label:
        return True  # the admin may repeat a lesson to take the last word back from users
    if new.cause in HINTS and (old.cause not in HINTS or new.label == "ham"):
        return False
    is_firmer = old.cause in HINTS and new.cause not in HINTS
    return old.label != new.label or new.category not in ("", old.category) or is_firmer


def _recount(votes: list[Lesson]) -> list[Lesson]:
    """Mark the winning vote. Gives the lessons whose mark changed."""
    winner = winning_vote(votes) if votes else None
    changed = [vote for vote in votes if vote.trains_model != (vote is winner)]
    for vote in changed:
        vote.trains_model = vote is winner
    return changed


def record(ledger: Ledger, new: Sequence[Lesson], batch: int) -> list[Outcome]:
    """Durably, all or none. A repeat changes nothing, and the other label replaces that user's lesson."""
    outcomes: list[Outcome] = []
    last = stored = ledger.head().last_lesson
    held, dropped = ledger.votes_on([lesson.identity for lesson in new]), []
    for lesson in new:
        votes = held[lesson.identity]
        old = next((vote for vote in votes if vote.user == lesson.user), None)
        if old and not _is_news(lesson, old, votes):
            outcomes.append("unchanged")
            continue
        outcomes.append("relabelled" if old else "learned")
        if old:
            votes.remove(old)
            dropped.append(old)
            lesson.category = lesson.category or (old.category if old.label == lesson.label else "")
        last += 1
        lesson.id, lesson.batch = last, batch
        votes.append(lesson)
    changed = [vote for votes in held.values() for vote in _recount(votes) if vote.id <= stored]
    ledger.change([vote for votes in held.values() for vote in votes if vote.id > stored], changed, dropped)
    return outcomes


def withdraw(ledger: Ledger, doomed: Sequence[Lesson]) -> None:
    """Remove lessons with their excerpts. Another user's lesson on the same message may then train the model."""
    ids = {lesson.id for lesson in doomed}
    held = ledger.votes_on([lesson.identity for lesson in doomed]).values()
    ledger.change([], [vote for votes in held for vote in _recount([it for it in votes if it.id not in ids])], doomed)
