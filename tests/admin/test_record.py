"""The record of verdicts, from the milter's socket to `trace` and `explain`."""

import stat
import time
from datetime import date, datetime, timedelta

import pytest

from hamwise.admin import trace, verdicts
from hamwise.errors import HamwiseError
from hamwise.storage.entry import DAY, SECOND, Entry
from hamwise.storage.feedback import Taught
from hamwise.storage.journal import Journal
from hamwise.storage.record import Search
from testbed import made_up
from testbed.servers import wait_until
from testbed.site import Site, header_of

RULES = """
[[rules]]
name = "invoices"
pattern = "holdme"
action = "quarantine"
[[rules]]
name = "lottery"
pattern = "refuseme"
action = "reject"
"""


def hand_over(store, days_ago=0, verdict="ham", action="accept", **fields):
    """As the milter does."""
    fields = {"sender": "a@example.net", "recipients": ["<alice@example.org>"]} | fields
    entry = Entry(verdict, action, time.time_ns() - int(days_ago * DAY), **fields)
    store.backlog.append(entry)
    return entry


def subjects(site, *options):
    return [row["subject"] for row in site.json("trace", *options)]


def test_one_search_by_sender_and_rough_time_shows_what_became_of_mail_that_never_arrived(new_site):
    site = new_site().train(5)
    site.configure(RULES)
    with site.serve() as milter:
        for text, subject in ("holdme zebrafish", "Held"), ("refuseme zebrafish", "被拒绝 ÉTÉ"):
            milter.ask(made_up.mail(text, subject, "Dana <Dana@Supplier.example>"), sender="bounce@mailer.example")
        milter.ask(made_up.ham(100), "bob@example.org")
    since = (datetime.now() - timedelta(hours=1)).isoformat()
    held, refused = site.json("trace", "--sender", "<DANA@supplier.example>", "--since", since)
    assert (held["action"], held["hold"], held["reason"]) == ("quarantine", "held", "rule invoices")
    assert (refused["action"], refused["hold"], refused["reason"]) == ("reject", None, "rule lottery")
    assert (held["sender"], held["recipients"]) == ("dana@supplier.example", ["alice@example.org"])
    assert site.run("trace", "--held").split("\t")[7:9] == ["quarantine (held)", "rule invoices"]

    store = site.store()
    for search in Search(sender="@mailer.example"), Search(sender="@supplier.example", names=["alice"]):
        assert [it.id for it in store.record.search(search, 9)] == [refused["id"], held["id"]]
    for search in Search(subject="拒绝 été"), Search(actions=["reject"]):
        assert [it.id for it in store.record.search(search, 9)] == [refused["id"]]
    for search in Search(subject="%"), Search(sender="@supplier.example", names=["bob"]), Search(until=-5):
        assert not store.record.search(search, 9)
    (totals,) = store.traffic.totals(time.time() - 86400)
    assert (totals.scanned, totals.held, totals.refused) == (3, 1, 1)
    assert store.traffic.spam_senders(domains=True)[0] == ("@supplier.example", 2)
    assert "zebrafish" not in repr(store.record.search(Search(), 9))


@pytest.mark.slow
def test_explain_gives_the_reasons_as_they_were_and_adds_what_users_did(trained):
    alice = trained.maildir("alice")
    trained.run("lists", "add", "block", "example.net")
    trained.run("watch", "--once", "--maildir", trained.maildirs)
    with trained.serve() as milter:
        answer = milter.ask(made_up.mail("Minutes of the meeting"), client="192.0.2.7")
    id = header_of(answer)["delivery"]
    (before,) = trained.json("explain", id)
    assert (before["verdict"], before["reason"]) == ("spam", "block domain example.net")
    assert f"{before['score']:.4f}" == header_of(answer)["score"]
    shares = [it["weight"] for side in before["evidence"].values() for it in side]
    assert len(shares) > 1 and "evidence_today" not in before

    trained.run("lists", "remove", "block", "example.net")
    file = alice.put(answer.message(), ".Junk")
    trained.run("watch", "--once", "--maildir", trained.maildirs)
    (filed,) = trained.json("history", "--user", "alice")
    assert (filed["what"], trained.json("explain", filed["message"])) == ("skipped", [before])
    alice.move(file, "")
    trained.run("watch", "--once", "--maildir", trained.maildirs)
    (after,) = trained.json("explain", id)
    assert [after[key] == before[key] for key in ("reasons", "score", "evidence")] == [True] * 3
    assert [it["text"] for it in after["afterwards"]] == ["alice moved it out of Junk"]
    assert after["score_today"] < before["score"]
    assert trained.store().traffic.totals()[0].false_positives == 1

    lessons = trained.json("history", "--limit", 2)
    text = trained.run("explain", lessons[-1]["message"])
    assert id in text and "Evidence for ham, by today's model" in text
    trained.run("forget", "--message", lessons[-1]["message"])
    assert (trained.json("trace")[0]["afterwards"], trained.store().traffic.totals()[0].false_positives) == ([], 0)
    assert trained.json("explain", trained.json("history")[0]["message"])[0]["evidence_today"]["spam"]
    assert "has no 0123456789abcdef" in trained.error("explain", "0123456789abcdef")


def test_unscored_and_failed_mail_is_recorded_and_a_users_own_has_no_subject(trained):
    trained.configure("milter.score_authenticated = true")
    with trained.serve() as milter:
        milter.ask(made_up.ham(100), "friend@example.net", login="alice")
        trained.configure()
        milter.reload()
        milter.ask(made_up.ham(101), "friend@example.net", login="alice", sender="alice@example.org")
    (trained.state / "model.db").write_bytes(b"damaged" * 1000)
    with trained.serve() as milter:
        milter.ask(made_up.ham(102))
    rows = trained.json("trace")
    assert [(it["verdict"], it["subject"]) for it in rows] == [("ham", ""), ("unscored", ""), ("error", "")]
    assert (rows[1]["sender"], "model.db" in rows[2]["reason"]) == ("alice@example.org", True)


@pytest.mark.slow
def test_the_admin_teaches_by_id_what_only_the_learner_can_read_and_undoes_it(trained):
    alice, trainer = trained.maildir("alice"), trained.trainer()
    store = trainer.store
    trained.configure(RULES)
    with trained.serve() as milter, trained.watch("--maildir", trained.maildirs):
        missed, deleted = (milter.ask(made_up.ham(number)) for number in (100, 101))
        alice.put(missed.message(), ".Trash")
        milter.ask(made_up.mail("refuseme"))
        milter.ask(made_up.ham(102), "nobody@example.org")
        wait_until(lambda: len(store.record.search(Search(), 9)) == 4 and store.roster())
        unwatched, refused, deleted, missed = store.record.search(Search(), 9)
        assert verdicts.teach(trainer, missed, "spam") == "Learned as spam."
        for entry, cause in (deleted, "may be deleted"), (refused, "was refused"), (unwatched, "watches no mailbox"):
            with pytest.raises(HamwiseError, match=cause):
                verdicts.teach(trainer, entry, "ham")
    assert (store.ledger.counts(), store.traffic.totals()[0].missed) == ({"spam": 41, "ham": 40}, 1)
    verdicts.teach(trainer, missed, "ham")  # from the ledger, with no learner
    assert (store.ledger.counts(), store.traffic.totals()[0].missed) == ({"spam": 40, "ham": 41}, 0)
    verdicts.undo(trainer, missed)
    assert (store.ledger.counts(), store.feedback.of(missed.number)) == ({"spam": 40, "ham": 40}, [])


def test_forgetting_a_user_erases_their_part_also_from_the_backlog_and_spares_the_others(new_site, tmp_path):
    site = new_site()
    (tmp_path / "aliases").write_text("sales@example.org zelda@example.org, bob@example.org\n")
    site.configure(f'users.aliases = ["{tmp_path}/aliases"]')
    store = site.trainer().store
    hand_over(store, subject="alone", recipients=["<Zelda+x@example.org>"], verdict="spam", sender="pest@example.com")
    hand_over(store, subject="both", recipients=["zelda@example.org", "bob@example.org"])
    hand_over(store, subject="alias", recipients=["sales@example.org"])
    assert subjects(site, "--user", "zelda") == ["alone", "both", "alias"]
    hand_over(store, subject="waiting", recipients=["zelda@example.org"])
    hand_over(store, subject="hers", sender="zelda@example.org", author="zelda@example.org", verdict="unscored")
    site.run("forget", "--user", "zelda@example.org", "--since", "2020-01-01")  # which is only about lessons
    assert store.record.search(Search(subject="alone"), 1)

    assert "5 erased from the record" in site.run("forget", "--user", "zelda@example.org")
    rows = site.json("trace", "--user", "bob@example.org")
    assert [it["recipients"] for it in rows] == [["bob@example.org"], ["sales@example.org"]]
    left = store.record.search(Search(), 9)
    assert (len(left), "zelda" in repr(left), store.traffic.spam_senders()) == (2, False, [])
    assert not store.record.search(Search(names=["zelda", "zelda@example.org"]), 9)
    assert not [file for file in site.state.rglob("*") if file.is_file() and b"zelda" in file.read_bytes().lower()]


@pytest.mark.parametrize("name", ["zelda", "zelda@example.org"])
def test_forgetting_a_system_user_covers_all_her_addresses_and_spares_a_namesakes_mailbox(site, tmp_path, name):
    (tmp_path / "aliases").write_text("root: zelda\n")
    site.configure(f'users.aliases = ["{tmp_path}/aliases"]')
    trainer, namesake = site.trainer(), "zelda@other.example"
    trainer.mailbox_owners = {"zelda", namesake}
    trainer.catch_up()
    for recipient in "zelda@example.org", "zelda@example.net", "root@example.org":
        hand_over(trainer.store, recipients=[recipient])
    hand_over(trainer.store, recipients=["friend@example.com"], author="zelda@example.net")
    hand_over(trainer.store, recipients=["friend@example.com"], author=namesake)
    hand_over(trainer.store, recipients=["zelda@example.org", namesake])
    assert "5 erased from the record" in site.run("forget", "--user", name)
    assert [it["recipients"] for it in site.json("trace")] == [["friend@example.com"], [namesake]]


def test_mail_from_a_correspondent_is_not_said_to_have_been_kept():
    taught = Taught(1, "alice", b"", "ham", "correspondent", 0, "")
    assert trace.deed(taught) == "alice had written to its sender"


@pytest.mark.slow
def test_entries_go_by_age_and_by_size_totals_stay_and_turning_it_off_erases_all(new_site):
    site = new_site()
    store = site.trainer().store
    for days in 31, 29:
        hand_over(store, days, "spam", "tag", subject=f"{days} days", sender=f"{days}@example.com")
    site.run("watch", "--once")  # at a site without mailboxes
    assert subjects(site, "--sender", "example.com") == ["29 days"]
    assert store.traffic.spam_senders() == [("29@example.com", 1)]
    days = [date.fromtimestamp(it.start) for it in store.traffic.totals()]
    assert days == [date.fromtimestamp(time.time() - ago * 86400) for ago in (31, 29)]

    site.configure("record.max_megabytes = 1")
    last = [hand_over(store, subject="x" * 200) for _ in range(3000)][-1]
    site.run("watch", "--once")
    assert 900_000 < store.record.size() <= 10**6
    assert store.record.get(last.number) and not store.record.search(Search(sender="@example.com"), 1)
    assert sum(it.scanned for it in store.traffic.totals()) == 3002
    assert {stat.S_IMODE(file.stat().st_mode) for file in site.state.glob("record.*")} <= {0o600}

    site.configure("record.enabled = false")
    hand_over(store)
    site.run("watch", "--once")
    with site.serve() as milter:
        milter.ask(made_up.ham(1))
    assert (store.record.search(Search(), 1), store.traffic.totals(), store.backlog.is_waiting()) == ([], [], False)
    assert "turned off" in site.error("trace")


def test_two_hosts_share_a_record_and_a_backlog_that_is_taken_twice_counts_once(postgresql, tmp_path, monkeypatch):
    url = postgresql.new_database()
    first, second = (Site(tmp_path / name, url).trainer().store for name in "ab")
    held = hand_over(first, verdict="spam", action="quarantine", queue_id="4B128AB2")
    hand_over(second)
    backlog = (first.spool / "entry.journal").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "mx2.example.org")
        trace.catch_up(first)
    (first.spool / "entry.taken").write_bytes(backlog)  # as a kill just after the commit leaves it
    assert (trace.catch_up(first), trace.catch_up(second)) == ("", "")
    assert (len(second.record.search(Search(), 9)), second.traffic.totals()[0].scanned) == (2, 2)
    site = Site(tmp_path / "b", url)
    site.configure('release.sendmail = ["/bin/true"]')
    assert "is held on mx2.example.org" in site.error("release", held.id)


def test_pages_follow_each_other_across_days(site):
    store = site.trainer().store
    numbers = sorted((hand_over(store, step / 100).number for step in range(700)), reverse=True)
    trace.catch_up(store)
    for search in Search(), Search(sender="@example.net", names=["alice"], verdict="ham"):
        found = []
        while page := store.record.search(search, 300):
            found += [it.number for it in page]
            search.before = found[-1]
        assert found == numbers
    within = Search(sender="a@example.net", since=numbers[250] / SECOND - 1, until=numbers[50] / SECOND - 1)
    assert [it.number for it in store.record.search(within, 999)] == numbers[51:251]


def test_with_no_learner_the_backlog_is_bounded_mail_flows_and_trace_says_that_it_is_behind(trained):
    store = trained.store()
    with trained.serve() as milter:
        milter.ask(made_up.ham(100))
        with (store.spool / "entry.journal").open("ab") as file:
            file.truncate(store.backlog.max_bytes)
        assert [milter.verdict(made_up.spam(number)) for number in range(100, 110)] == ["spam"] * 10
        assert milter.log().count("is full") == 1
        assert store.backlog.waiting_bytes() < store.backlog.max_bytes + 1000
        assert "the record is behind: 100 MB" in trained.attempt("trace").stderr
        (store.spool / "entry.journal").unlink()
        milter.ask(made_up.mail(subject="Later"))
    assert subjects(trained) == ["Later"]


def test_a_note_that_is_written_while_its_file_is_taken_comes_with_the_next(tmp_path):
    journal = Journal(tmp_path, int)
    journal.append(1)
    with journal.taking() as notes:
        assert list(notes) == [1]
        journal.append(2)
    with journal.taking() as notes:
        assert list(notes) == [2]


def test_a_damaged_record_or_backlog_stops_no_learning_and_a_new_record_begins(trained):
    store = trained.store()
    with trained.serve() as milter:
        answer = milter.ask(made_up.mail(subject="=?utf-8?q?a=00b=0A=1B[2J?="))
    with (store.spool / "entry.journal").open("ab") as file:
        file.write(b'\n["ham","accept",-1]\n\xff\x00\n["ham","acc')
    (trained.state / "record.db").write_bytes(b"damaged" * 1000)
    assert trained.learn("spam", [answer.message()]).startswith("1 learned")
    assert "record.db" in trained.error("watch", "--once")
    (trained.state / "record.db").unlink()
    (line,) = trained.run("trace").splitlines()
    assert "\x1b" not in line
    assert len(store.record.search(Search(), 9)) == 1
    (trained.state / "record.db").unlink()  # while a service has it in use
    later = hand_over(store)
    trained.run("trace")
    assert [it.id for it in store.record.search(Search(), 9)] == [later.id]
