"""The console's forms. Each makes one change, says what happened, and goes back to its page."""

from collections.abc import Callable
from functools import wraps

from flask import Blueprint, abort, flash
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

actions = Blueprint("actions", __name__)


def _action(change: Callable[[Trainer], str]) -> None:
    """`change` gives a sentence on what it did, or raises HamwiseError."""

    @actions.post(f"/actions/{change.__name__}")
    @wraps(change)
    def view() -> ResponseReturnValue:
        try:
            with backend().trainer() as trainer:
                tone, outcome = "good", change(trainer)
        except (HamwiseError, OSError) as error:
            tone, outcome = "bad", describe(error)
        log(" ".join(filter(None, (change.__name__, text("id"), text("user")))) + f": {outcome}")
        flash(outcome[:400], tone)  # it travels in the cookie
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
    return _undone(trainer.withdraw(Selection([identity], [text("user")])))


@_action
def undo_lessons(trainer: Trainer) -> str:
    if (since := day("since")) is None or not text("sure"):
        raise HamwiseError("nothing was undone; give a date, and tick the box")
    return _undone(trainer.withdraw(Selection(user_names=[text("user")], since=since)))


def _undone(count: int) -> str:
    if not count:
        raise HamwiseError("there was no such lesson left to undo")
    return f"{count:,} lesson{'s' * (count > 1)} undone. The learner rebuilds the model in the background."


@_action
def add_entry(trainer: Trainer) -> str:
    side, user = _side(), backend().user(text("user"))
    kind, value = typed_value(text("value"), text("kind") if text("kind") in ORIGIN_KINDS + CONTACT_KINDS else None)
    clients = typed_networks(text("clients").replace(",", " ").split()) if side == "allow" else ""
    with (lists := trainer.store.lists).database.lock("lists", trainer.lock_seconds):
        lists.add([entry := Entry(user, kind, value, side, clients)])
    if side == "allow" and lacks_proof(trainer.store.settings, {kind}, clients):
        raise HamwiseError(
            f"added: {entry}. But anyone can forge a From, so it has no effect yet; "
            "add it again with a network that proves it, or turn the checks on"
        )
    return f"Added: {entry}"


@_action
def remove_entry(trainer: Trainer) -> str:
    entry = Entry(text("user"), text("kind"), text("value"), _side())
    with (lists := trainer.store.lists).database.lock("lists", trainer.lock_seconds):
        return f"Removed: {entry}" if lists.remove([entry]) else f"Already gone: {entry}"
