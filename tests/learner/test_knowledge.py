"""Correspondents and traps, from the milter's filter through the spool and the learner, and back."""

import gzip
import time

import pytest

from hamwise.learner.learner import Learner
from hamwise.milter.filtering import Filter
from hamwise.milter.transaction import Transaction
from hamwise.policy.correspondents import Addressee
from hamwise.policy.lists import Lists
from hamwise.storage import correspondents, journal
from hamwise.storage.correspondents import Sent
from testbed import made_up

pytestmark = pytest.mark.slow

ALICE, BOB, TRAP = "alice@example.org", "bob@shop.example", "trap@example.org"
DAY = 86_400


def letter(headers="", subject="A question", to=BOB):
    return f"From: {ALICE}\nTo: {to}\nSubject: {subject}\nMessage-ID: <17@example.org>\n{headers}\nHello.\n".encode()


def proved(sender, headers=""):
    results = f"Authentication-Results: mx; dmarc=pass header.from={sender.partition('@')[2]}\n"
    return made_up.mail(sender=sender, headers=results + headers)


class Office:
    """An untrained site, with the milter's filter and the learner in this process."""

    def __init__(self, site):
        site.configure(
            f'milter.verifier = "mx"\nlearner.maildirs = ["{site.maildirs}"]\nsite.traps = ["{TRAP}"]\n'
            'site.networks = ["10.0.0.0/8"]\nsite.protected_names = { "Dana Whitfield" = [] }'
        )
        self.site, self.box, self.store = site, site.maildir(ALICE), site.trainer().store
        self.filter = Filter(self.store.settings, self.store.spool)
        self.box.folder(".Junk")
        self.sync()

    def sync(self):
        learner = Learner(self.store)
        learner.run_once()
        assert not learner.failures
        self.model = self.store.models.load()
        return [(it.user, it.label, it.cause) for it in self.store.ledger.after(0)]

    def ask(self, raw, *recipients, sender="a@example.net", login="", client="192.0.2.1"):
        transaction = Transaction(client, "", sender=f"<{sender}>".encode(), login=login)
        transaction.recipients = [f"<{it}>" for it in recipients or [ALICE]]
        transaction.mailers = ["local"] * len(transaction.recipients)
        header, _, body = raw.partition(b"\n\n")
        for name, _, value in (line.partition(b": ") for line in header.splitlines()):
            transaction.add_field(name.decode(), value)
        transaction.add_chunk(body)
        return self.filter.answer(transaction, self.model, Lists())

    def send(self, raw, **envelope):
        assert self.ask(raw, BOB, **{"sender": ALICE, "login": ALICE} | envelope).outcome == "unscored"

    def deliver(self, raw, folder=""):
        added = "".join(f"{name}: {value}\n" for name, value in self.ask(raw).added)
        return self.box.put(added.encode() + raw, folder)

    def knows(self, raw, *recipients):
        return self.ask(raw, *recipients).outcome == "ham"


@pytest.fixture
def office(site):
    return Office(site)


def test_only_the_proved_addressee_or_a_colleague_in_the_thread_is_let_through(office):
    office.send(letter())
    office.sync()
    thread = "References: <1@a.example> <17@example.org>\n"
    assert office.knows(proved(BOB))
    assert office.knows(proved(BOB), "Alice+shop@example.org")
    assert office.knows(proved("carol@help.shop.example", thread))
    assert not office.knows(proved(BOB), "dave@example.org")
    assert not office.knows(proved("carol@shop.example"))
    assert not office.knows(proved("eve@other.example", thread))
    assert not office.knows(made_up.mail(sender=BOB, headers=thread))
    assert not office.knows(proved(BOB, "List-Post: <mailto:bob@shop.example>\n"))
    assert not [it for it in office.store.folder.rglob("*") if it.is_file() and b"shop.example" in it.read_bytes()]


def test_what_no_person_wrote_to_its_recipient_makes_no_correspondent(office):
    fields = "Auto-Submitted: auto-replied", "Precedence: bulk", f"Delivered-To: {ALICE}", "List-Id: <a.example>"
    subjects = "Fwd: You won", "=?utf-8?b?6L2s5Y+R77ya?=x", "unsubscribe"
    for raw in *(letter(f"{it}\n") for it in fields), *(letter(subject=it) for it in subjects):
        office.send(raw)
        office.box.put(raw, ".Sent", "S")
    office.send(letter(), sender="")
    office.send(letter(), sender="srs0=x@example.org", login="", client="10.0.0.5")
    office.ask(letter(), BOB, sender=ALICE)
    office.box.put(letter(), ".Drafts", "S")
    office.box.put(letter(), ".Trash.Sent", "S")
    office.sync()
    assert not office.knows(proved(BOB))
    office.send(letter(), login="", client="10.0.0.5")
    office.sync()
    assert office.knows(proved(BOB))


def test_correspondents_from_sent_survive_a_backup_and_stay_forgotten(new_site):
    office, others = Office(new_site()), ["carol@shop.example", "dan@third.example"]
    office.box.put(gzip.compress(letter(f'Cc: "Roe, Carol" <{others[0]}>,\n {others[1]}\n')), ".Sent", "S")
    assert office.sync() == []
    office.site.run("backup", backup := office.site.folder / "backup")
    for option, expected in (("--sender", BOB), [0, 1, 1]), (("--sender", "shop.example"), [0, 0, 1]):
        assert office.site.run("forget", *option) == "0 forgotten, and 1 correspondents\n"
        office.box.put(letter(to="x@y.example"), ".Sent", "S")
        office.sync()
        assert [office.knows(proved(it)) for it in (BOB, *others)] == expected
    office.site.run("forget", "--user", "alice")
    office.sync()
    assert not office.model.indexes["correspondents"]
    office.site.run("restore", backup, "--replace")
    office.sync()
    assert office.knows(proved(BOB))


def test_old_rows_expire_and_a_flood_costs_only_its_own_user(new_site, monkeypatch):
    trainer, now = new_site().trainer(), int(time.time())
    table = trainer.store.correspondents
    table.add(
        [Sent("alice", now - DAY, [Addressee(1, 1, 2)]), Sent("alice", now - 90 * DAY, [Addressee(3, 1, 4)])], now
    )
    table.add([Sent("alice", now - 500 * DAY, [Addressee(1, 1, 0)])], now)
    for days, left in (0, 3), (80, 2), (700, 1):
        table.expire(now + days * DAY, 730)
        assert len(table.after(0)) == left
    assert not trainer.is_exact()
    (kept,) = table.after(0)
    monkeypatch.setattr(correspondents, "MAX_ROWS", 20)
    table.add([Sent("robot", now, [Addressee(n, 1, 0)]) for n in range(1, 50)], now)
    table.expire(now, 730)
    assert (len(table.after(0)), kept in table.after(0)) == (18, True)


def test_a_full_damaged_or_missing_spool_never_fails_mail(office, monkeypatch):
    path = office.store.spool / "sent.journal"
    path.write_bytes(b'\xff\n["alice", 1, [[-1, 0, 0]]]\n["cut')
    monkeypatch.setattr(journal, "MAX_BYTES", 500)
    office.filter = Filter(office.store.settings, office.store.spool)
    for _ in range(20):
        office.send(letter())
    assert path.stat().st_size <= 500
    office.sync()
    assert office.knows(proved(BOB))
    office.store.spool.rmdir()
    office.send(letter())


def test_a_trap_teaches_spam_unless_the_mail_is_shared_or_backscatter(office):
    office.ask(made_up.spam(1), TRAP, ALICE)
    office.ask(made_up.spam(2), TRAP, sender="")
    office.ask(b"Auto-Submitted: auto-replied\n" + made_up.spam(3), TRAP)
    office.ask(made_up.spam(4), TRAP, login=ALICE)
    assert office.sync() == []
    for text in "One.", "Two.":
        office.ask(made_up.mail(text), TRAP.upper())
    assert office.sync() == [(TRAP, "spam", "trapped")]
    assert office.model.summary.spam > 0.9


def test_a_flood_at_a_trap_is_bounded_and_tags_no_good_mail_on_a_site_with_one_ham(office):
    office.send(letter())
    office.sync()
    office.deliver(proved(BOB))
    for seed in range(30):
        office.ask(made_up.spam(seed), TRAP)
    assert len(office.sync()) == 11
    assert "spam" not in {office.ask(made_up.ham(seed)).outcome for seed in range(20)}


def test_a_new_site_gets_both_labels_with_nobody_sorting_mail(office, days_pass):
    office.send(letter())
    office.sync()
    office.deliver(proved(BOB))
    office.deliver(made_up.mail("Buy gift cards.", sender="Dana Whitfield <x@free.example>"), ".Junk")
    assert office.sync() == [(ALICE, "ham", "correspondent")]
    days_pass(3)
    assert office.sync()[1:] == [(ALICE, "spam", "filed")]
    assert office.model.summary.is_trained()


def test_junking_a_correspondents_mail_overrules_the_hint_and_the_stage(office):
    office.send(letter())
    office.sync()
    file = office.deliver(proved(BOB))
    office.sync()
    office.box.move(file, ".Junk")
    assert office.sync() == [(ALICE, "spam", "moved")]
    assert office.ask(proved(BOB, "Date: later\n")).outcome == "spam"
