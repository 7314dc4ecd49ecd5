"""The console's pages. What changes anything is in actions.py."""

import time
from collections.abc import Callable
from datetime import date, datetime, timedelta
from itertools import product
from typing import TypeVar

from flask import Blueprint, abort, render_template, request

from hamwise.admin import trace, verdicts
from hamwise.admin.list_values import listable
from hamwise.admin.overview import HOUR
from hamwise.admin.overview import overview as traffic_since
from hamwise.admin.web.backend import backend
from hamwise.admin.web.fields import day, page_start, text
from hamwise.classifier.evidence import strongest_evidence
from hamwise.errors import HamwiseError
from hamwise.mailboxes.files import SavedMail
from hamwise.message.excerpt import take_excerpt
from hamwise.message.normalise import condense
from hamwise.message.parse import NotMail
from hamwise.policy.lists import CONTACT_KINDS, ORIGIN_KINDS
from hamwise.storage.entry import id_of, number_of
from hamwise.storage.ledger import Selection
from hamwise.storage.record import Search
from hamwise.users import GLOBAL, sender_name

ROWS = 50  # on a page
SHOWN_CHARACTERS = 2000  # of a pasted message
SHOWN_USERS = 30  # of one message's, whose own lists its page offers
PERIODS = {1: "24 hours", 7: "7 days", 30: "30 days", 365: "Year"}
FATES = {"passed": ["accept"], "tagged": ["tag", "tag_subject"], "held": ["quarantine"], "refused": ["reject", "defer"]}
NO_MILTER = "mail is not being filtered on this host; start hamwise-milter, or run `hamwise doctor`"

Row = TypeVar("Row")

pages = Blueprint("pages", __name__)


def _paged(rows: list[Row], key: Callable[[Row], object]) -> dict[str, object]:
    """From up to one row more than a page holds."""
    return {"rows": rows[:ROWS], "next": key(rows[ROWS - 1]) if len(rows) > ROWS else None}


@pages.get("/")
def overview() -> str:
    store, status = backend().store, backend().status()
    days = next((days for days in PERIODS if str(days) == text("days")), 7)
    midnight = datetime.combine(date.today() - timedelta(days - 1), datetime.min.time()).timestamp()
    problems, traffic = status.problems + [NO_MILTER] * (not status.milter_answers), None
    if status.health != "failing":
        try:
            problems += filter(None, [trace.catch_up(store)])
            traffic = traffic_since(store, midnight if days > 1 else time.time() - 23 * HOUR)
        except HamwiseError as error:  # the page can still show the health
            problems.append(str(error))
    return render_template(
        "overview.html", status=status, problems=problems, traffic=traffic, days=days, periods=PERIODS
    )


def _found(template: str, search: Search) -> str:
    store, search.before = backend().store, page_start()
    warning = trace.catch_up(store)
    entries = store.record.search(search, ROWS + 1)
    taught = store.feedback.on([it.number for it in entries])
    shown = _paged(entries, lambda it: it.number)
    return render_template(
        template, warning=warning, taught=taught, deed=trace.deed, settings=store.settings, fates=FATES, **shown
    )


@pages.get("/search")
def search() -> str:
    wanted = Search(
        sender=text("sender") and sender_name(text("sender")),
        names=trace.names_for(backend().store, text("user")),
        queue_id=text("queue_id"),
        subject=text("subject"),
        since=day("since"),
        until=day("until", days_later=1),
        actions=FATES.get(text("fate"), ()),
    )
    return _found("search.html", wanted)


@pages.get("/held")
def held() -> str:
    return _found("held.html", Search(held=True))


@pages.get("/messages/<id>")
def message(id: str) -> str:
    store = backend().store
    trace.catch_up(store)
    entry = store.record.get(number_of(id) or 0) or abort(404)
    today = None
    if taught := store.feedback.of(entry.number):
        with backend().model() as model:
            today = trace.as_of_today(store, [it.identity for it in taught], model)
    origins = listable(entry.sender, entry.client)
    keys = product([GLOBAL, *entry.names[:SHOWN_USERS]], origins)
    listed = [it for user, (kind, value) in keys for it in store.lists.page(None, 1, user=user, kind=kind, value=value)]
    return render_template(
        "message.html",
        entry=entry,
        today=today,
        taught=taught,
        asked=store.feedback.requests().get(entry.number),
        deed=trace.deed,
        unteachable=verdicts.why_unteachable(store, entry),
        origins=origins,
        recipients=entry.recipients[:SHOWN_USERS],
        listed=listed,
        settings=store.settings,
    )


@pages.get("/lists")
def lists() -> str:
    store = backend().store
    wanted = {"side": text("side")} if text("side") else {}
    if text("user"):
        wanted["user"] = backend().user(text("user"))
    user, kind, value, *_ = [*text("from").split("|", 2), "", ""]
    entries = store.lists.page((user, kind, value), ROWS + 1, text("text").lower(), **wanted)
    shown = _paged(entries, lambda it: "|".join(it[:3]))
    return render_template("lists.html", kinds=ORIGIN_KINDS + CONTACT_KINDS, **shown)


@pages.get("/users")
def users() -> str:
    store = backend().store
    tallies = store.ledger.tallies() if store.ledger.database.exists() else []
    found = [it for it in tallies if text("name").lower() in it.user and (it.user > text("from") or not text("from"))]
    return render_template("users.html", doubts=store.models.summary().doubts, **_paged(found, lambda it: it.user))


@pages.get("/lessons")
def lessons() -> str:
    """One user's or, without one, everyone's corrections."""
    store, user = backend().store, text("user") if "user" in request.args else None
    selection = Selection(before=page_start(), corrections=user is None or text("show") == "corrections")
    selection.user_names = None if user is None else [user]
    found = store.ledger.select(selection, ROWS + 1)[::-1] if store.ledger.database.exists() else []
    ids = {it.id: [id_of(number) for number in store.feedback.entries_of(it.identity)] for it in found}
    return render_template("lessons.html", user=user, ids=ids, **_paged(found, lambda it: it.id))


@pages.route("/check", methods=["GET", "POST"])
def check() -> str:
    if request.method != "POST":
        return render_template("check.html")
    store, file = backend().store, request.files.get("file")
    raw = file.read() if file else request.form.get("message", "").lstrip().encode()
    try:
        recipients = [text("user")] if backend().user(text("user")) else []  # refuses an ambiguous name
        with backend().model() as model:
            mail = SavedMail("", data=raw).read(store.settings.parse_context(model.summary.secret))
            result = backend().scanner.scan(model, store.lists.load(), mail, recipients)
            words = strongest_evidence(model, take_excerpt(mail))
    except NotMail as error:
        return render_template("check.html", problem=f"That is no mail: {error}; give its whole source, from the top")
    except HamwiseError as error:
        return render_template("check.html", problem=str(error))
    return render_template(
        "check.html",
        entry=result.entry(mail),
        words=words,
        text=condense(mail.full_text())[:SHOWN_CHARACTERS],
        attachments=mail.content.attachments,
        settings=store.settings,
    )
