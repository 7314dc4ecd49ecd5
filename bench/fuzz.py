"""Fuzz our own parsing and the milter's callbacks with atheris (pip install atheris).

    python -m bench.fuzz WORK_FOLDER SEED_FOLDER... -max_total_time=600 -timeout=2 -rss_limit_mb=1024 -max_len=8000

Any exception is a fault, and so is a header that the MTA would not take.
"""

import contextlib
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["hamwise"]):
    from hamwise.admin.list_files import ListFile
    from hamwise.classifier.evidence import strongest_evidence
    from hamwise.errors import HamwiseError
    from hamwise.mailboxes.marks import check_marks, without_emlx_wrapping
    from hamwise.message.excerpt import Excerpt, take_excerpt
    from hamwise.message.first_version import read_as_first_version
    from hamwise.message.lookalikes import skeleton
    from hamwise.message.parse import NotMail, read_saved
    from hamwise.milter.client import as_postfix_holds
    from hamwise.milter.filtering import Filter
    from hamwise.milter.libmilter import Server
    from hamwise.policy.lists import CONTACT_KINDS, Lists
    from hamwise.settings import MilterSettings, Rule, Settings
    from testbed import made_up
    from testbed.lessons import alternating, lesson, model_of

RULES = [
    Rule(name="text", pattern="a+b", score=1),
    Rule(name="tag", header="Subject", pattern="e", action="tag_subject"),
]
SETTINGS = Settings(rules=RULES, milter=MilterSettings(verifier="mx"))
FILTER = Filter(SETTINGS, Path("/nonexistent"))
MODEL = model_of([*alternating(range(5)), lesson(made_up.spam(9), "spam", "a", category="fraud")], secret="secret")
LISTS = Lists(kinds={"": ["sender", "domain", "client/24", "client/64", *CONTACT_KINDS]})
CONTEXT = SETTINGS.parse_context("secret")


class Context:
    """Stands in for pymilter's, and is as strict about what it is given."""

    def __init__(self):
        self.added = []

    def setpriv(self, value):
        self._value = value

    def getpriv(self):
        return self._value

    def getsymval(self, name):
        return None

    def chgheader(self, name, index, value):
        assert b"\0" not in (value or "").encode()

    def addheader(self, name, value, index):
        assert value.replace("\n ", " ").isprintable() and len(value.encode()) < 980
        self.added.append(f"{name}: {value}\n".encode())


def through_the_callbacks(data):
    server, context, mail = Server.__new__(Server), Context(), as_postfix_holds(data)
    server._steps, server._limit, server._connections, server.in_flight = 0, 1, set(), set()
    server.start_checks = None
    server._answer = lambda transaction: FILTER.answer(transaction, MODEL, LISTS)
    text = data[:60].decode(errors="ignore")
    server._on_negotiate(context, [0x1FF, 0x1FFFFF, 0, 0])
    server._on_connect(context, text, 2, ("192.0.2.1", 25))
    server._on_envfrom(context, data[-80:])
    server._on_envrcpt(context, data[:80])
    for name, value in mail.fields:
        server._on_header(context, name.decode(), value)
    server._on_body(context, mail.body.replace(b"\n", b"\r\n"))
    server._on_eom(context)
    assert context.added


def check(data):
    through_the_callbacks(data)
    with contextlib.suppress(NotMail):
        message = read_saved(without_emlx_wrapping(data), CONTEXT)
        read_as_first_version(message.values, message.body), skeleton(message.subject)
        excerpt = take_excerpt(message)
        assert Excerpt.unpack(excerpt.pack()) == excerpt
        assert "\0" not in message.sender + excerpt.subject  # PostgreSQL would refuse it
        message.identity(), message.full_text().encode()
        if len(data) % 8 == 0:
            strongest_evidence(MODEL, excerpt)
        check_marks(message.values, "ham")
    with contextlib.suppress(HamwiseError):
        kind = (None, "sender", "domain", "client", *CONTACT_KINDS)[len(data) % 10]
        form = ("", "", "lines", "csv", "hosts", "access", "spamassassin")[len(data) % 7]
        list(ListFile("list", data[-300:].decode(errors="ignore"), "block", kind, form).values(lambda _: None))


atheris.Setup(sys.argv, check)
atheris.Fuzz()
