"""Look things up in the record."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from hamwise.classifier.evidence import Evidence, strongest_evidence
from hamwise.classifier.features import extract_features
from hamwise.classifier.model import Model
from hamwise.classifier.tokens import tokenize
from hamwise.errors import HamwiseError, describe
from hamwise.learner.intake import take_entries
from hamwise.message.excerpt import Excerpt
from hamwise.storage.entry import Entry, number_of
from hamwise.storage.feedback import Taught
from hamwise.storage.heartbeats import SILENT_SECONDS, latest_heartbeat
from hamwise.storage.ledger import Selection
from hamwise.storage.lesson import Lesson
from hamwise.storage.record import Search
from hamwise.storage.store import Store
from hamwise.users import Users, user_name

QUICK_BACKLOG_BYTES = 2 * 10**6  # takes about half a second
MAX_LOOKED_AT = 1000
OFF = "the record is turned off; set `enabled = true` under [record]"

_DEEDS = {
    ("moved", "spam"): "moved it to Junk",
    ("moved", "ham"): "moved it out of Junk",
    ("marked", "spam"): "marked it as junk",
    ("marked", "ham"): "marked it as not junk",
    ("reported", "spam"): "reported it as spam",
    ("reported", "ham"): "reported it as good",
    ("command", "spam"): "taught it as spam",
    ("command", "ham"): "taught it as good",
    ("found", "spam"): "has it in Junk",
    ("filed", "spam"): "left it in Junk",
    ("trapped", "spam"): "is a trap",
    ("answered", "ham"): "answered it",
    ("correspondent", "ham"): "had written to its sender",
}


class Today(NamedTuple):
    """What today's model makes of a message that it has learned."""

    lesson: Lesson
    excerpt: Excerpt
    score: float
    evidence: Evidence


class Found(NamedTuple):
    entry: Entry | None
    afterwards: Sequence[Taught | Lesson]
    today: Today | None


def deed(taught: Taught | Lesson) -> str:
    """In plain words, such as "alice moved it to Junk"."""
    if taught.cause == "released":
        return "the admin released it" + f" for {taught.user}" * bool(taught.user)
    return f"{taught.user or 'the admin'} {_DEEDS.get((taught.cause, taught.label), 'kept it')}"


def catch_up(store: Store) -> str:
    """Take in what this host's milter has just handed over. Gives a warning if the record may still lack something."""
    if not store.record.limits.enabled:
        return OFF
    remedy = "check that hamwise-learner runs, or run `hamwise watch --once`"
    if (waiting := store.backlog.waiting_bytes()) > QUICK_BACKLOG_BYTES:
        full = ", and no more fit" * (waiting > 0.99 * store.backlog.max_bytes)
        return f"the record is behind: {waiting / 1e6:.0f} MB of verdicts wait{full}; {remedy}"
    try:
        take_entries(store, Users(store.settings.users), time.time())
        heartbeat = latest_heartbeat(store.models.database)
    except (HamwiseError, OSError) as error:
        return f"the record may be behind: {describe(error)}"
    if heartbeat and (heartbeat.has_stopped or heartbeat.silence > SILENT_SECONDS):
        return f"the learner is stopped, so the record is behind on what users did; {remedy}"
    return ""


def names_for(store: Store, user: str) -> list[str]:
    """For Search.names, from an address or a user as the admin typed it."""
    name = user_name(user)
    try:
        return list({name, Users(store.settings.users).named(name, store.roster())}) if name else []
    except HamwiseError:  # a short name that several users have finds the mail of all
        return [name]


def find(store: Store, id: str) -> Entry:
    number = number_of(id.strip().lower())
    if number is None:
        raise HamwiseError(f"{id!r} is no id from the record; copy one from `hamwise trace`")
    if entry := store.record.get(number):
        return entry
    warning = catch_up(store)
    if entry := store.record.get(number):
        return entry
    raise HamwiseError(warning or f"the record has no {id}; it keeps mail for {store.record.limits.keep_days} days")


def stored_lesson(store: Store, identities: Sequence[bytes]) -> Lesson | None:
    """A lesson on one of these messages, with its excerpt, if the ledger has one."""
    found = store.ledger.with_excerpts(store.ledger.select(Selection(identities))[:1]) if identities else []
    return msgspec.structs.replace(found[0][0], excerpt=found[0][1]) if found else None


def as_of_today(store: Store, identities: Sequence[bytes], model: Model | None = None) -> Today | None:
    """None unless the ledger has an excerpt of one of these messages."""
    if (lesson := stored_lesson(store, identities)) is None:
        return None
    excerpt, model = Excerpt.unpack(lesson.excerpt), model or store.models.load()
    return Today(lesson, excerpt, model.score(tokenize(extract_features(excerpt))), strongest_evidence(model, excerpt))


def look_up(store: Store, id: str) -> Found:
    """By an id that `trace` or `history` shows."""
    identities = store.ledger.identities_starting([id])[:1] if store.ledger.database.exists() else []
    if identities:
        catch_up(store)
        entry = next(filter(None, map(store.record.get, store.feedback.entries_of(identities[0]))), None)
        return Found(entry, store.ledger.select(Selection(identities)), as_of_today(store, identities))
    entry = find(store, id) if number_of(id) is not None else _entry_of_skip(store, id)
    afterwards = store.feedback.of(entry.number)
    return Found(entry, afterwards, as_of_today(store, [it.identity for it in afterwards]))


def _entry_of_skip(store: Store, id: str) -> Entry:
    """`history` also lists mail that taught nothing. Its sender and the score in its header lead to its entry."""
    skips = store.bookkeeping.skips(Selection()) if store.ledger.database.exists() else []
    skip = next((it for it in reversed(skips) if it.identity.hex().startswith(id)), None)
    if skip is None:
        raise HamwiseError(f"{id} is no file, and no message's id; copy one from `hamwise trace` or `hamwise history`")
    catch_up(store)
    for entry in store.record.search(Search(skip.sender, [skip.user], until=skip.time + 60), MAX_LOOKED_AT):
        if entry.score is not None and round(entry.score, 4) == skip.arrival_score:
            return entry
    raise HamwiseError(f"{id} taught nothing ({skip.reason}) and isn't in the record; give `explain` its file")
