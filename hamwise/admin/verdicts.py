"""What an admin can do with a message in the record: teach it, release it, and undo either's lesson.

Each function gives a sentence that says what happened, or raises HamwiseError. None waits for a large rebuild.
"""

import socket
import time
from typing import Literal

import msgspec

from hamwise.admin import hold_queue
from hamwise.admin.trace import stored_lesson
from hamwise.classifier.model import Label
from hamwise.errors import HamwiseError, describe
from hamwise.message.parse import NotMail, read_saved
from hamwise.policy.reasons import VERDICTS
from hamwise.storage.entry import Entry
from hamwise.storage.feedback import Request
from hamwise.storage.ledger import Selection
from hamwise.storage.lesson import Lesson
from hamwise.storage.store import Store
from hamwise.training.lessons import lesson_from
from hamwise.training.trainer import Trainer
from hamwise.users import GLOBAL

FETCH_SECONDS = 8  # that we wait for the learner
MAX_CORRECTED_USERS = 20  # mail to more is released as the admin's lesson, and as nobody's correction


def teach(trainer: Trainer, entry: Entry, label: Label) -> str:
    """As the admin's lesson. The record has no body, so the message comes from the ledger, the queue or a mailbox."""
    store = trainer.store
    if stored := _in_ledger(store, entry):
        changes = {"user": GLOBAL, "label": label, "cause": "command", "time": int(time.time()), "category": ""}
        fresh = {"trains_model": True, "score_before": None, "score_after": None}
        lesson = msgspec.structs.replace(stored, **changes, **fresh, delivery=entry.id, arrival_verdict=entry.verdict)
    elif entry.hold == "held":
        lesson = _lesson_from_queue(store, _ask_queue(store, entry, "read"), label)
    else:
        return _have_fetched(store, entry, label)
    trainer.learn([lesson])
    return f"Learned as {label}."


def release(trainer: Trainer, entry: Entry) -> str:
    """It is learned as the correction of each recipient who has a mailbox here, as if they had moved it out of Junk."""
    store = trainer.store
    if entry.hold is None or entry.hold == "released":
        fate = "was released already" if entry.hold else f"was never held (its action was {entry.action})"
        raise HamwiseError(f"{entry.id} {fate}; `hamwise trace --held` lists held mail")
    raw, roster = _ask_queue(store, entry, "release"), store.roster()
    owners = [name for name in entry.names if roster.get(name)]
    try:
        store.record.set_hold(entry.number, "released")
        lesson = msgspec.structs.replace(_lesson_from_queue(store, raw, "ham"), cause="released")
        users = owners if 0 < len(owners) <= MAX_CORRECTED_USERS else [GLOBAL]
        taught = [it.user for it in store.feedback.of(entry.number) if it.user == GLOBAL]
        trainer.learn([msgspec.structs.replace(lesson, user=user) for user in dict.fromkeys([*taught, *users])])
    except (HamwiseError, OSError) as error:
        raise HamwiseError(f"{entry.id} is released, but not learned: {describe(error)}") from None
    return f"Released to {', '.join(entry.recipients)}, and learned as ham."


def undo(trainer: Trainer, entry: Entry) -> str:
    """Withdraws what `teach` and `release` taught. Users' own lessons stay, and released mail stays delivered."""
    store = trainer.store
    was_asked = entry.number in store.feedback.requests()
    store.feedback.drop_request(entry.number)
    ours = [it for it in store.feedback.of(entry.number) if it.cause in ("command", "released")]
    if not (ours or was_asked):
        raise HamwiseError(f"no lesson of the admin's came from {entry.id}; `hamwise forget` undoes those of users")
    trainer.withdraw(Selection([it.identity for it in ours], [it.user for it in ours]))
    return "The lesson is undone."


def _in_ledger(store: Store, entry: Entry) -> Lesson | None:
    return stored_lesson(store, [it.identity for it in store.feedback.of(entry.number)])


def why_unteachable(store: Store, entry: Entry) -> str:
    """Empty if `teach` may succeed."""
    if entry.hold == "held" or _in_ledger(store, entry):
        return ""
    if entry.action in ("reject", "defer"):
        return "this mail was refused, so no copy of it exists; allow its sender, and ask for it again"
    by_hand = "save the message to a file, and give that to `hamwise learn`"
    if entry.verdict not in VERDICTS:
        return f"this mail wasn't scanned, so nothing marks it in a mailbox; {by_hand}"
    roster = store.roster()
    if not any(roster.get(name) for name in entry.names):
        return f"the learner watches no mailbox of its recipients; {by_hand}"
    return ""


def _ask_queue(store: Store, entry: Entry, verb: Literal["read", "release"]) -> bytes:
    # A host may have been renamed since, so its own queue is asked in any case.
    is_ours = entry.host == socket.gethostname()
    try:
        if raw := hold_queue.ask(store.settings.release, hold_queue.Request(verb, entry.queue_id, entry.id)):
            return raw
    except HamwiseError:
        if is_ours:
            raise
    if not is_ours:
        raise HamwiseError(f"{entry.id} is held on {entry.host}; use the console or `hamwise release` on that host")
    if (current := store.record.get(entry.number)) and current.hold == "held":
        store.record.set_hold(entry.number, "gone")
    raise HamwiseError(f"{entry.id} is no longer in the hold queue; search the mail log for {entry.queue_id}")


def _lesson_from_queue(store: Store, raw: bytes, label: Label) -> Lesson:
    try:
        return lesson_from(read_saved(raw, store.parse_context()), GLOBAL, label, "command", time.time())
    except NotMail as error:
        raise HamwiseError(f"the held message can't be read: {error}") from None


def _have_fetched(store: Store, entry: Entry, label: Label) -> str:
    """Only the learner may read mailboxes."""
    if reason := why_unteachable(store, entry):
        raise HamwiseError(reason)
    store.feedback.put_request(Request(entry.number, label))
    deadline = time.monotonic() + FETCH_SECONDS
    while request := store.feedback.requests().get(entry.number):
        if request.failure:
            store.feedback.drop_request(entry.number)
            raise HamwiseError(request.failure)
        if time.monotonic() > deadline:
            return f"The learner is busy or stopped. It will fetch the message, and learn it as {label}."
        time.sleep(0.1)
    return f"Learned as {label}."
