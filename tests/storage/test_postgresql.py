"""PostgreSQL as sites run it: with time limits, a standby, a pooler and several learners."""

import subprocess
import time

import pytest

from hamwise.storage import heartbeats
from hamwise.storage.database import Database, StorageError
from hamwise.storage.heartbeats import RETIRED_SECONDS, Heartbeat, send_heartbeat
from hamwise.storage.schema import learners
from testbed import made_up
from testbed.servers import PostgreSQL, free_port, wait_until
from testbed.servers.postgresql import PgBouncer
from testbed.site import Site, fetch


def test_a_limit_on_idle_transactions_lets_no_second_writer_in_and_ends_no_replay(postgresql):
    url = postgresql.new_database()
    postgresql.execute(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET idle_in_transaction_session_timeout = 300")
    first, second = Database("ledger", url), Database("ledger", url)
    with first.lock("ledger"), first.reading() as reading, first.writing() as writing:
        with pytest.raises(StorageError, match="is busy"), second.lock("ledger", seconds=1):
            pass
        assert [it.exec_driver_sql("SELECT 1").scalar() for it in (reading, writing)] == [1, 1]


def test_a_writer_whose_lock_was_cut_off_commits_nothing(postgresql):
    url = postgresql.new_database()
    database = Database("model", url)
    database.prepare()
    holder = "FROM pg_locks JOIN pg_database ON database = oid AND datname = current_database()"
    with pytest.raises(StorageError), database.lock("ledger"), database.writing() as connection:
        database.upsert(connection, learners, [("host", b"")])
        postgresql.execute(url, f"SELECT pg_terminate_backend(pid, 5000) {holder} WHERE locktype = 'advisory'")
    assert postgresql.execute(url, "SELECT count(*) FROM learners") == [(0,)]


@pytest.mark.parametrize(
    ("url", "hosts", "ports"),
    [
        ("postgresql://a,b/mail", "a,b", "5432,5432"),
        ("postgres://me:se,cr%40et@a:1,b/mail?sslmode=require", "a,b", "1,5432"),
        ("postgresql://me@[::1]:1,[::2]/mail?password=secret", "::1,::2", "1,5432"),
        ("postgresql://me:se,cr/et@a:1/mail", "a", "1"),
        ("postgresql:///mail?host=a:1&host=b:2", "a,b", "1,2"),
    ],
)
def test_a_url_names_its_hosts_as_it_does_for_psql_and_messages_hide_its_password(url, hosts, ports):
    database = Database("ledger", url)
    options = database.engine.dialect.create_connect_args(database.engine.url)[1]
    assert (options["host"], str(options["port"]), options["dbname"]) == (hosts, ports, "mail")
    assert "cr" not in database.name


@pytest.mark.slow
def test_of_several_hosts_the_one_that_is_up_and_takes_writes_is_used(tmp_path, postgresql):
    url = postgresql.new_database()
    name = url.rpartition("/")[2]
    with PostgreSQL() as standby:
        other = standby.url("postgres")
        standby.execute(other, f"CREATE DATABASE {name}")
        standby.execute(other, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        standby.execute(other, f"ALTER ROLE postgres PASSWORD '{postgresql.password}'")
        site = Site(tmp_path, url.replace("@", f"@127.0.0.1:{free_port()},127.0.0.1:{standby.port},"))
        site.learn("spam", [made_up.spam(1)])
    assert postgresql.execute(url, "SELECT count(*) FROM lessons") == [(1,)]


@pytest.mark.slow
def test_behind_pgbouncer_writers_take_turns_and_the_milter_follows_them(tmp_path, postgresql):
    with PgBouncer(postgresql) as pooler:
        site = Site(tmp_path, pooler.new_database())
        site.run("rebuild")
        with site.serve() as milter:
            commands = [
                site.command("learn", label, site.files(map(make, range(start, start + 20))))
                for label, make in (("spam", made_up.spam), ("ham", made_up.ham))
                for start in (0, 20)
            ]
            assert [it.wait() for it in list(map(subprocess.Popen, commands))] == [0] * 4
            wait_until(lambda: milter.verdict(made_up.spam(100)) == "spam")
            site.run("backup", tmp_path / "backup")
            assert site.run("restore", "--replace", tmp_path / "backup") == "restored 40 spam and 40 ham\n"
            assert "postgresql://" not in milter.log()


@pytest.mark.slow
def test_each_learner_has_its_own_metrics_until_it_is_retired(tmp_path, postgresql, monkeypatch):
    site, port, now = Site(tmp_path, postgresql.new_database()), free_port(), time.time()
    site.configure(f'milter.metrics = "127.0.0.1:{port}"')
    database = site.trainer().store.models.database
    for host, heartbeat in (
        ("well", Heartbeat(now, lessons=7)),
        ("stuck", Heartbeat(now - 3000, lessons=2, failing_mailboxes=5)),
        ("retired", Heartbeat(now - RETIRED_SECONDS - 1)),
    ):
        monkeypatch.setattr(heartbeats.socket, "gethostname", lambda host=host: host)
        send_heartbeat(database, heartbeat)
    with site.serve():
        lines = fetch(port, "/metrics")[1].replace("hamwise_learner_", "").splitlines()
    found = {line.split()[0]: float(line.split()[1]) for line in lines if "learner=" in line}
    assert (found['lessons_total{learner="well"}'], found['lessons_total{learner="stuck"}']) == (7, 2)
    assert found['failing_mailboxes{learner="stuck"}'] == 5
    assert found['silence_seconds{learner="stuck"}'] >= 3000
    assert not any("retired" in name for name in found)
