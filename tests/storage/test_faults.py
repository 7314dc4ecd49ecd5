"""SQLite's files under faults. The mounts are in a namespace of the test's own."""

import shlex
import sqlite3
import subprocess
from contextlib import closing

import pytest

from hamwise.storage.ledger import Selection
from hamwise.storage.store import Store
from hamwise.training.trainer import Trainer
from testbed import made_up
from testbed.site import Site

pytestmark = pytest.mark.slow


def files_of(site):
    return {path.name: path.read_bytes() for path in site.state.glob("*.db")}


@pytest.mark.parametrize("name", ["ledger.db", "model.db", "lists.db"])
def test_a_foreign_database_is_refused_untouched(site, name):
    site.state.mkdir()
    with closing(sqlite3.connect(site.state / name)) as other:
        other.execute("CREATE TABLE recipes (name)")
    before = files_of(site)
    assert "belongs to another program" in site.error("learn", "spam", site.files([made_up.spam(0)]))
    assert files_of(site) == before
    assert [path.name for path in site.state.iterdir()] == [name]


def test_a_foreign_postgresql_database_is_refused_without_showing_the_password(tmp_path, postgresql):
    url = postgresql.new_database()
    postgresql.execute(url, "CREATE TABLE recipes (name text)")
    message = Site(tmp_path, url).error("rebuild")
    assert "belongs to another program" in message
    assert postgresql.password not in message
    assert postgresql.execute(url, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(1,)]


@pytest.mark.parametrize("damage", [slice(0, 5000), slice(-30_000, -29_990)])
def test_a_corrupt_model_is_named_and_the_ledger_rebuilds_it_with_the_lists_kept(trained, damage):
    mail = [made_up.spam(100), made_up.ham(100)]
    trained.run("lists", "add", "block", "pest.example")
    before, data = trained.scores(mail), bytearray((trained.state / "model.db").read_bytes())
    data[damage] = b"\xaa" * len(data[damage])
    (trained.state / "model.db").write_bytes(data)
    assert "hamwise rebuild" in trained.error("classify", trained.files(mail))
    assert '"health":"failing"' in trained.attempt("status", "--json").stdout
    (trained.state / "model.db").unlink()
    trained.run("rebuild")
    assert trained.scores(mail) == before
    assert "pest.example" in trained.run("lists", "show")


def test_a_corrupt_ledger_is_named_and_left_alone_while_scoring_goes_on(trained):
    (trained.state / "ledger.db").write_bytes(b"\xaa" * 50_000)
    before = files_of(trained)
    assert "hamwise restore" in trained.error("learn", "spam", trained.files([made_up.spam(100)]))
    assert files_of(trained) == before
    assert trained.classify([made_up.spam(100)])[0]["verdict"] == "spam"


def test_a_missing_ledger_does_not_take_the_model_with_it(trained):
    trained.run("backup", trained.folder / "backup")
    (trained.state / "ledger.db").unlink()
    assert "is gone" in trained.error("rebuild")
    assert trained.classify([made_up.spam(100)])[0]["verdict"] == "spam"
    assert trained.run("restore", trained.folder / "backup") == "restored 40 spam and 40 ham\n"


def in_own_mounts(script):
    return subprocess.run(["unshare", "--mount", "sh", "-c", script], capture_output=True, text=True)


@pytest.mark.parametrize("room", [40, 300])
@pytest.mark.system
def test_a_full_disk_is_named_and_loses_nothing(trained, room):
    learn = shlex.join(trained.command("learn", "ham", trained.files(map(made_up.ham, range(100, 700)))))
    state, kept = trained.state, trained.folder / "kept"
    size = sum(map(len, files_of(trained).values())) // 1024 + room
    done = in_own_mounts(
        f"cp -a {state} {kept} && mount -t tmpfs -o size={size}k none {state} && cp -a {kept}/. {state} && "
        f"! {learn} && rm -r {kept} && cp -a {state} {kept}"
    )
    assert done.returncode == 0
    assert len(done.stderr.splitlines()) == 1
    assert "space" in done.stderr
    trained.state = kept
    trained.configure()
    assert trained.classify([made_up.spam(100)])[0]["verdict"] == "spam"
    trained.learn("ham", map(made_up.ham, range(100, 700)))
    assert (trained.status()["spam"], trained.status()["ham"]) == (40, 640)


@pytest.mark.system
def test_a_read_only_state_folder_is_named_and_still_scores(trained):
    mail = trained.files([made_up.spam(100)])
    learn, classify = (shlex.join(trained.command(*words, mail)) for words in (["learn", "spam"], ["classify"]))
    done = in_own_mounts(f"mount --bind -o ro {trained.state} {trained.state} && ! {learn} && {classify}")
    assert "\tspam\t" in done.stdout
    assert "writable" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_forgetting_erases_the_mail_from_disk_and_the_ledger_is_private(trained):
    trained.learn("ham", [made_up.mail("Text", "zqxjv secret", "zqxjv@example.net")], "--user", "alice")
    assert b"zqxjv" in files_of(trained)["ledger.db"]
    assert b"zqxjv" not in files_of(trained)["model.db"]
    assert (trained.state / "ledger.db").stat().st_mode & 0o077 == 0
    trained.run("forget", "--sender", "zqxjv@example.net")
    assert not any(b"zqxjv" in path.read_bytes() for path in trained.state.glob("*.*"))


def test_beside_a_long_reader_forgetting_says_what_remains_and_a_second_run_erases_it(trained):
    trained.learn("ham", [made_up.mail("Text", "zqxjv secret")], "--user", "alice")
    trainer = Trainer(Store(trained.store().settings, timeout=0.1))
    with closing(sqlite3.connect(trained.state / "ledger.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM lessons").fetchall()
        trainer.forget(Selection(user_names=["alice"]))
        assert "still in its files" in trainer.store.ledger.scrub()
        reader.rollback()
        assert trained.attempt("forget", "--user", "alice").stderr == ""
        assert not any(b"zqxjv" in path.read_bytes() for path in trained.state.glob("ledger.db*"))


def test_on_postgresql_forgetting_erases_the_tables_files_and_says_what_the_log_keeps(tmp_path, postgresql):
    site = Site(tmp_path, postgresql.new_database())
    site.learn("ham", [made_up.mail("Text", "zqxjv secret"), made_up.ham(1)])

    def is_on_disk():
        postgresql.execute(site.database, "CHECKPOINT")
        return any(b"zqxjv" in path.read_bytes() for path in postgresql.folder.glob("data/base/*/*"))

    assert is_on_disk()
    assert "write-ahead log" in site.attempt("forget", "--sender", "someone@example.net").stderr
    assert not is_on_disk()
