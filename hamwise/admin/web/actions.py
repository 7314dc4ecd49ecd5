"""The console's forms. Each makes one change, says what happened, and goes back to its page."""

from collections.abc import Callable

from flask import Blueprint, abort, copy_current_request_context, flash
from flask.typing import ResponseReturnValue

from hamwise.admin import trace, verdicts
from hamwise.admin.list_values import lacks_proof, typed_networks, typed_value
from hamwise.admin.web.access import go_back, here
from hamwise.admin.web.backend import backend
from hamwise.admin.web.fields import day, text
from hamwise.errors import HamwiseError, describe
from hamwise.log import log
from hamwise.policy.lists import CONTACT_KINDS, ORIGIN_KINDS, Entry, Side
from hamwise.storage.ledger import Selection
from hamwise.training.trainer import Trainer

WAIT_SECONDS = verdicts.FETCH_SECONDS + 2
MAX_OUTCOME = 400  # characters, as it travels in the cookie

_SLOW = "This takes long, so it goes on in the background. Look again in a while; the log will have the outcome."
_BUSY = "Nothing was done, because an earlier change is still under way. Try again in a while."

actions = Blueprint("actions", __name__)


def _action(change: Callable[[Trainer], str]) -> None:
    """`change` gives a sentence on what it did, or raises HamwiseError."""

    def attempt() -> tuple[str, str]:
        try:
            outcome, tone = change(Trainer(backend().store).create()), "good"
        except (HamwiseError, OSError) as error:
            outcome, tone = describe(error), "bad"
        log(" ".join(filter(None, (change.__name__, text("id"), text("user")))) + f": {outcome}")
        return outcome[:MAX_OUTCOME], tone

    @actions.post(f"/actions/{change.__name__}", endpoint=change.__name__)
    def view() -> ResponseReturnValue:
        future = backend().writer.submit(copy_current_request_context(attempt))
        try:
            flash(*future.result(WAIT_SECONDS))
        except TimeoutError:
            flash(_BUSY if future.cancel() else _SLOW, "unsure")
        return go_back(here())


def _side() -> Side:
    return "allow" if text("side") == "allow" else "block" if text("side") == "block" else abort(400)


@_action
def teach(trainer: Trainer) -> str:
    entry, label = trace.find(trainer.store, text("id")), text("label")
    return verdicts.teach(trainer, entry, "spam" if label == "spam" else "ham" if label == "ham" else abort(400))


@_action
def release(trainer: Trainer) -> str:
    return verdicts.release(trainer, trace.find(trainer.store, text("id")))


@_action
def undo(trainer: Trainer) -> str:
    return verdicts.undo(trainer, trace.find(trainer.store, text("id")))


@_action
def undo_lesson(trainer: Trainer) -> str:
    try:
        identity = bytes.fromhex(text("id"))
    except ValueError:
        abort(400)
    return _undone(trainer, Selection([identity], [text("user")]))


@_action
def undo_lessons(trainer: Trainer) -> str:
    if (since := day("since")) is None or not text("sure"):
        raise HamwiseError("nothing was undone; give a date, and tick the box")
    return _undone(trainer, Selection(user_names=[text("user")], since=since))


def _undone(trainer: Trainer, selection: Selection) -> str:
    if not (count := trainer.withdraw(selection)):
        raise HamwiseError("there was no such lesson left to undo")
    later = "" if trainer.is_exact() else " The model follows once the learner has rebuilt it."
    return f"{count:,} lesson{'s' * (count > 1)} undone.{later}"


@_action
def add_entry(trainer: Trainer) -> str:
    side, user = _side(), backend().user(text("user"))
    kind, value = typed_value(text("value"), text("kind") if text("kind") in ORIGIN_KINDS + CONTACT_KINDS else None)
    clients = typed_networks(text("clients").replace(",", " ").split()) if side == "allow" else ""
    trainer.store.lists.add([entry := Entry(user, kind, value, side, clients)])
    if side == "allow" and lacks_proof(trainer.store.settings, {kind}, clients):
        raise HamwiseError(
            f"added: {entry}. But anyone can forge a From, so it has no effect yet; "
            "add it again with a network that proves it, or turn the checks on"
        )
    return f"Added: {entry}"


@_action
def remove_entry(trainer: Trainer) -> str:
    entry = Entry(text("user"), text("kind"), text("value"), _side())
    return f"Removed: {entry}" if trainer.store.lists.remove([entry]) else f"Already gone: {entry}"
