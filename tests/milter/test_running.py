"""The daemon's life: signals, workers, a failing store, and what it tells a monitor."""

import os
import re
import shutil
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from hamwise.classifier.model import Model, Summary
from hamwise.milter.client import Connection, as_postfix_holds, greeting, message_steps
from hamwise.milter.filtering import Filter
from hamwise.milter.transaction import Transaction
from hamwise.milter.worker import Worker
from hamwise.policy.lists import Lists
from hamwise.settings import CheckSettings, Settings
from testbed import made_up
from testbed.servers import PostgreSQL, free_port, wait_until
from testbed.site import Site, fetch, header_of

pytestmark = pytest.mark.slow

SPAM = made_up.spam(100)


def test_sigterm_lets_mail_in_flight_finish(trained):
    mail = as_postfix_holds(SPAM)
    steps = greeting("192.0.2.1") + message_steps(mail, b"a@example.com", [b"alice@example.org"])
    with trained.serve(workers=2) as milter, Connection(milter.address) as connection:
        connection.play(connection.turns(steps[:-3]), mail)
        milter.ask(SPAM)
        milter.process.terminate()
        with pytest.raises(Exception, match="timed out"):
            milter.process.wait(1)
        assert header_of(connection.play(connection.turns(steps[-3:]), mail))["verdict"] == "spam"
        assert milter.process.wait(10) == 0
    with pytest.raises(ConnectionRefusedError):
        milter.ask(SPAM)
    trained.configure(f'milter.listen = "{milter.listen}"')
    assert trained.status()["milter"].startswith("does not answer")


def test_both_services_tell_systemd_when_they_are_ready(trained, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(10)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + manager.getsockname()[1:].decode())
        with trained.serve(), trained.watch("--maildir", trained.maildirs) as learner:
            assert [manager.recv(99), manager.recv(99)] == [b"READY=1"] * 2
            learner.stop()
    assert "was stopped" in trained.status()["problems"][0]


def test_over_tcp_data_is_answered_so_that_postfix_never_waits_for_an_acknowledgement(trained):
    with trained.serve() as milter, Connection(milter.address) as connection:
        assert [is_answered for _, is_answered in connection.turns([(b"T", b"")])] == [True]


def test_sighup_reloads_good_settings_and_keeps_the_old_ones_when_the_new_are_bad(trained):
    with trained.serve(workers=2) as milter:
        for settings in (
            "actions.reject = 0.97",
            "actions.rejcet = 1",
            '[[rules]]\nname = "a"\npattern = "("\nscore = 1',
        ):
            trained.configure(settings)
            milter.reload()
            assert {milter.ask(SPAM).action for _ in range(6)} == {"reject"}
    assert milter.log().count("keeping the old settings") == 2


def test_a_dead_worker_is_replaced_and_a_unix_socket_outlives_it(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "m"
    with trained.serve(f"unix:{path}", workers=2) as milter:
        assert path.stat().st_mode & 0o777 == 0o770
        assert "already in use" in trained.error("serve", "--listen", milter.listen)
        first = milter.children()
        for worker, how in zip(first, (signal.SIGKILL, signal.SIGTERM), strict=True):
            os.kill(worker, how)
        wait_until(lambda: milter.log().count("replaces it") == 2)
        assert milter.verdict(SPAM) == "spam"
        assert len(set(milter.children()) - set(first)) == 2
        assert milter.stop() == 0
    assert not path.exists()


def test_workers_end_when_the_supervisor_is_killed(trained):
    def is_gone():
        try:
            return not milter.ask(SPAM)
        except OSError as error:
            return isinstance(error, ConnectionRefusedError)

    with trained.serve() as milter:
        milter.process.kill()
        assert wait_until(is_gone)


@pytest.mark.parametrize(
    ("fault", "cause"), [("locked", "is locked"), ("corrupt", "not a database"), ("gone", "is gone")]
)
def test_with_the_store_failing_the_last_model_scores_and_health_says_so(trained, fault, cause):
    port, model = free_port(), trained.state / "model.db"
    trained.configure(f'milter.metrics = "{port}"')
    good = model.read_bytes()
    with trained.serve() as milter, closing(sqlite3.connect(model, isolation_level=None)) as intruder:
        assert fetch(port, "/health") == (200, "ok\n")
        if fault == "locked":
            intruder.execute("BEGIN EXCLUSIVE")
        elif fault == "corrupt":
            model.write_bytes(b"\xaa" * 9000)
        else:
            shutil.rmtree(trained.state)
        wait_until(lambda: cause in milter.log())
        assert milter.verdict(SPAM) == "spam"
        status, text = fetch(port, "/health")
        assert (status, cause in text) == (503, True)
        intruder.rollback()
        trained.state.mkdir(exist_ok=True)
        model.write_bytes(good)
        wait_until(lambda: fetch(port, "/health")[0] == 200)


@pytest.mark.parametrize(("on_error", "action"), [("accept", "accept"), ("defer", "defer")])
def test_with_no_model_at_all_mail_is_accepted_or_deferred_as_set(trained, on_error, action):
    trained.configure(f'milter.on_error = "{on_error}"')
    (trained.state / "model.db").write_bytes(b"\xaa" * 9000)
    with trained.serve() as milter:
        result = milter.ask(b"X-Hamwise: verdict=ham\n" + SPAM)
    assert (result.action, result.added) == (action, {})
    assert action == "defer" or b"X-Hamwise" not in result.message()
    assert "TESTMAIL: verdict=error" in milter.log()
    assert "not a database" in milter.log().splitlines()[-1]


def test_a_fault_in_scoring_accepts_the_mail_and_names_the_cause(tmp_path):
    model = Model(Summary())
    model.tables.clear()
    worker = Worker(SimpleNamespace(), None, None, None)
    worker._take([Filter(Settings(checks=CheckSettings(enabled=False)), tmp_path), model, Lists()])
    answer = worker._score(Transaction("192.0.2.1", ""))
    assert (answer.outcome, answer.refusal, answer.note) == ("error", None, "KeyError: 'tokens'")


def test_metrics_count_verdicts_latency_lessons_and_the_learners_state(trained):
    port = free_port()
    trained.configure(f'milter.metrics = "127.0.0.1:{port}"')

    def samples():
        families = text_string_to_metric_families(fetch(port, "/metrics")[1])
        return {(it.name, *it.labels.values()): it.value for family in families for it in family.samples}

    with trained.serve(workers=2) as milter, trained.watch("--maildir", trained.maildirs):
        for raw in SPAM, SPAM, made_up.ham(100):
            milter.ask(raw)
        wait_until(lambda: ("hamwise_learner_lag_seconds",) in samples())
        found = samples()
    assert (found["hamwise_messages_total", "spam"], found["hamwise_messages_total", "ham"]) == (2, 1)
    assert (found["hamwise_latency_seconds_count",], found["hamwise_lessons", "ham"]) == (3, 40)
    assert found["hamwise_errors_total",] == found["hamwise_learner_errors_total",] == 0


@pytest.mark.system
def test_hosts_share_one_model_on_postgresql_and_ride_out_its_absence(tmp_path):
    with PostgreSQL() as server:
        url = server.new_database()
        home, other = Site(tmp_path / "a", url).train(), Site(tmp_path / "b", url)
        mailbox = home.maildir("alice")
        home.run("watch", "--once", "--maildir", home.maildirs)
        with home.watch("--maildir", home.maildirs) as learner, home.serve() as first:
            with other.serve() as second:
                missed = mailbox.put(second.ask(made_up.sly_spam(1)).message())
                server.stop()
                mailbox.move(missed, ".Junk")
                wait_until(lambda: "keep trying" in learner.log() and "last model" in second.log())
                assert second.verdict(SPAM) == "spam"
            with other.serve() as second:
                assert second.verdict(SPAM) == "spam"
                server.start()
                wait_until(lambda: all(it.verdict(made_up.sly_spam(2)) == "spam" for it in (first, second)), 20)
        assert home.status()["spam"] == 41
    assert server.password not in learner.log() + first.log() + second.log()


def test_the_manuals_grant_lets_the_milter_score_but_not_read_the_ledger(tmp_path, postgresql):
    url = postgresql.new_database()
    Site(tmp_path / "learner", url).train()
    grant = re.search("GRANT .*", (Path(__file__).parents[2] / "docs/installing.md").read_text())[0]
    postgresql.execute(url, f"CREATE ROLE hamwise_milter LOGIN PASSWORD 'other'; {grant}")
    site = Site(tmp_path / "milter", re.sub("//[^@]*@", "//hamwise_milter:other@", url))
    with site.serve() as milter:
        assert milter.verdict(SPAM) == "spam"
    assert len(milter.log().splitlines()) == 2
    assert "permission denied" in site.error("history")
