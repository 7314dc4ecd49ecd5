"""Held mail, released from real Postfix and Sendmail."""

import io
import json

import msgspec
import pytest

from hamwise.admin import hold_queue, trace, verdicts
from hamwise.errors import HamwiseError
from hamwise.message.parse import read_saved
from hamwise.storage.entry import DAY
from hamwise.storage.record import Search
from testbed import made_up
from testbed.servers import Dovecot, Postfix, Sendmail, free_port, wait_until

HOLD = "actions.quarantine = 0.97\n"
# With raw 8-bit text in a field and a folded one, which Sendmail stores in its own way.
SPAM = "X-Note: 免费\n and more\n".encode() + made_up.spam(100) + b".\nFrom here on\n"


def held_entries(store, count):
    def found():
        trace.catch_up(store)
        return entries if len(entries := store.record.search(Search(held=True), 9)) == count else None

    return wait_until(found)[::-1]


@pytest.mark.parametrize("server", [Postfix, Sendmail])
def test_released_mail_is_delivered_at_once_unflagged_only_once_and_is_learned(trained, server):
    listen = f"inet:{free_port()}@127.0.0.1"
    with server(listen) as mta:
        trained.configure(HOLD + mta.release_settings)
        trainer = trained.trainer()
        with trained.serve(listen) as milter:
            mta.send(SPAM, recipients=["alice@example.org", "bob@example.org"])
            mta.send(made_up.spam(101))
            wanted, other = held_entries(trainer.store, 2)
            wait_until(lambda: len(mta.held()) == 2)
            assert "Released to alice@example.org, bob@example.org" in trained.run("release", wanted.id)
            wait_until(lambda: mta.delivered("alice") and mta.delivered("bob") and mta.queue_is_empty())
            with pytest.raises(HamwiseError, match="released already"):
                verdicts.release(trainer, trace.find(trainer.store, wanted.id))
            with pytest.raises(HamwiseError, match="no longer in the hold queue"):
                verdicts.release(trainer, wanted)  # as a second admin would, at the same moment
            assert verdicts.teach(trainer, other, "spam") == "Learned as spam."
            assert milter.log().count("verdict=") == 2
        (file,) = mta.delivered("alice")
        assert b"X-Spam" not in file.read_bytes() and "免费\n and more\n".encode() in file.read_bytes()
        delivered = read_saved(file.read_bytes(), trainer.store.parse_context())
        ham, spam = trainer.store.ledger.after(80)
        assert (ham.label, ham.cause, spam.label, len(mta.held())) == ("ham", "released", "spam", 1)
        assert (ham.arrival_score, ham.subject) == (delivered.verdict_header.score, delivered.subject)
        assert trace.find(trainer.store, wanted.id).hold == "released"
        assert trainer.store.traffic.totals()[0].false_positives == 1
        read = hold_queue.ask(trainer.store.settings.release, hold_queue.Request("read", other.queue_id, other.id))
        assert read.endswith(made_up.spam(101).partition(b"\n\n")[2])


def test_released_mail_passes_the_sieve_rule_to_the_inbox_and_so_does_mail_released_by_hand(trained, monkeypatch):
    listen = f"inet:{free_port()}@127.0.0.1"
    copies = {
        "virtual_alias_maps": "inline:{{alice@example.org = alice@example.org bob@example.org}}",
        "always_bcc": "carol@example.org",
    }
    with Dovecot(["alice", "bob", "carol"]) as dovecot, Postfix(listen, dovecot.lmtp_port, **copies) as postfix:
        trained.configure(f'{HOLD}{postfix.release_settings}\nlearner.maildirs = ["{dovecot.maildir_glob}"]')
        trainer = trained.trainer()
        with trained.serve(listen) as milter:
            postfix.send(made_up.ham(100))
            for raw in made_up.loud_newsletter(1), made_up.spam(101), made_up.spam(102):
                postfix.send(raw, client="198.51.100.7" if b"club" in raw else "203.0.113.9")
            fresh, old, by_hand = held_entries(trainer.store, 3)
            wait_until(lambda: len(postfix.held()) == 3 and dovecot.delivered("alice"))
            trained.run("watch", "--once")
            verdicts.release(trainer, fresh)
            wait_until(lambda: milter.verdict(made_up.loud_newsletter(2), client="198.51.100.7") == "ham")
            scans = milter.log().count("verdict=")
            monkeypatch.setattr(hold_queue, "REQUEUE_SECONDS", 0)
            verdicts.release(trainer, old)
            postfix.release_by_hand(by_hand.queue_id)
            wait_until(lambda: len(dovecot.delivered("alice")) == 4 and postfix.queue_is_empty())
            assert (dovecot.delivered("alice", "Junk"), milter.log().count("verdict=")) == ([], scans)
            assert [len(dovecot.delivered(user)) for user in ("alice", "bob", "carol")] == [4] * 3
        trained.run("watch", "--once")
    assert trace.find(trainer.store, by_hand.id).hold == "released"
    lessons = [(it.user.partition("@")[0], it.cause) for it in trainer.store.ledger.after(80)]
    assert lessons == [("alice", "released")] * 2
    assert not [it for it in trained.json("history") if "never filed" in it["why"]]


def test_the_service_touches_only_the_message_that_hamwise_held_under_that_id(trained):
    listen = f"inet:{free_port()}@127.0.0.1"
    with Postfix(listen, header_checks="regexp:{{/^Subject:.audit/ HOLD}}") as postfix:
        trained.configure(HOLD + postfix.release_settings)
        store = trained.store()
        with trained.serve(listen):
            postfix.send(SPAM)
            postfix.send(made_up.mail("Minutes of the meeting", "audit"))
            wait_until(lambda: len(postfix.held()) == 2)
        (ours,) = held_entries(store, 1)
        (the_admins,) = store.record.search(Search(subject="audit"), 1)

        def ask(verb, queue_id, id):
            request, reply = json.dumps({"verb": verb, "queue_id": queue_id, "id": id}), io.BytesIO()
            hold_queue.serve(store.settings.release, io.BytesIO(request.encode()), reply)
            return msgspec.msgpack.decode(reply.getvalue(), type=hold_queue.Reply)

        earlier = f"{ours.number - DAY:016x}"  # an entry whose queue id the MTA has given out again
        for queue_id, id in (the_admins.queue_id, the_admins.id), (ours.queue_id, earlier):
            assert ask("release", queue_id, id) == ask("read", queue_id, id) == hold_queue.Reply()
        for verb, queue_id in ("delete", ours.queue_id), ("release", "ALL"), ("release", "-d"), ("read", "../x/y"):
            assert "names no held message" in ask(verb, queue_id, ours.id).error
        assert "免费".encode() in ask("read", ours.queue_id, ours.id).message
        assert (len(postfix.held()), postfix.delivered("alice")) == (2, [])


def test_the_learner_fetches_mail_over_imap_for_the_admins_lesson(trained, monkeypatch):
    listen = f"inet:{free_port()}@127.0.0.1"
    with Dovecot(["alice"]) as dovecot, Postfix(listen, dovecot.lmtp_port) as postfix, trained.serve(listen):
        monkeypatch.setenv("IMAP_PASSWORD", dovecot.password)
        trained.configure(
            f'[[learner.imap]]\nhost = "127.0.0.1"\nport = {dovecot.tls_port}\nca_file = "{dovecot.ca_file}"\n'
            'users = ["alice@example.org"]\npassword_env = "IMAP_PASSWORD"'
        )
        trainer = trained.trainer()
        postfix.send(made_up.sly_spam(1))
        wait_until(lambda: dovecot.delivered("alice"))
        trained.run("watch", "--once")
        (entry,) = trainer.store.record.search(Search(), 9)
        monkeypatch.setattr(verdicts, "FETCH_SECONDS", 0)
        assert "will fetch the message" in verdicts.teach(trainer, entry, "spam")
        trained.run("watch", "--once")
    assert [trace.deed(it) for it in trainer.store.feedback.of(entry.number)] == ["the admin taught it as spam"]
