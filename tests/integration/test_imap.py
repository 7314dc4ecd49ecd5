"""The learner against a real Dovecot: over IMAP, and in the Maildirs that Dovecot keeps."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from hamwise.learner.imap_pool import HELD_CONNECTIONS, SHARED_CONNECTIONS
from hamwise.learner.learner import Learner
from testbed import made_up
from testbed.servers import Dovecot, wait_until
from testbed.servers.base import run
from testbed.site import Site

MOVED_IN, RESCUED, FOUND = ("spam", "moved"), ("ham", "moved"), ("spam", "found")
ALL = object()  # the messages of a folder
LIST_ESCAPE = "mail_plugins = $mail_plugins listescape\nnamespace inbox {\n separator = /\n}\n"


@pytest.fixture
def dovecot():
    with Dovecot(["alice", "bob"]) as server:
        yield server


def account(site, dovecot, user="alice", password=None, **settings):
    secret = site.folder / f"{user}.password"
    secret.write_text(f"{password or dovecot.password}\r\n")
    settings = {"host": "127.0.0.1", "port": dovecot.tls_port, "ca_file": str(dovecot.ca_file)} | settings
    lines = "".join(
        f"{key} = {str(value).lower() if isinstance(value, bool) else repr(value)}\n" for key, value in settings.items()
    )
    return f'[[learner.imap]]\nusers = ["{user}@example.org"]\npassword_file = "{secret}"\n{lines}'


def lessons(site):
    return sorted((row["user"], row["what"], row["why"]) for row in site.json("history") if row["what"] != "skipped")


def flags(client):
    found = {}
    for folder in "INBOX", "Junk", "垃圾邮件.Fraud":
        client.select_folder(folder, readonly=True)
        found[folder] = client.get_flags(client.search())
    return found


def test_roles_keywords_and_kept_mail_are_learned_and_no_flag_changes(site, dovecot):
    site.configure(account(site, dovecot, security="starttls", port=dovecot.port))
    old = datetime.now() - timedelta(days=9)
    with dovecot.client("alice") as client:
        client.create_folder("垃圾邮件.Fraud")
        for seed, (folder, its_flags, date) in enumerate(
            [
                ("INBOX", ["\\Seen"], old), ("INBOX", ["\\Answered"], None), ("INBOX", ["$Junk"], None),
                ("INBOX", [], old), ("INBOX", ["\\Seen"], None), ("INBOX", ["\\Seen", "\\Deleted"], old),
                ("Junk", [], None), ("垃圾邮件.Fraud", [], None), ("Sent", ["\\Seen"], old), ("Trash", ["\\Seen"], old),
            ]
        ):  # fmt: skip
            client.append(folder, made_up.ham(seed), its_flags, date)
        before = flags(client)
        site.run("watch", "--once")
        assert flags(client) == before
    assert [row[1] for row in lessons(site)] == ["ham"] * 2 + ["spam"] * 2
    assert site.status()["categories"] == {"fraud": 1}
    with dovecot.client("alice") as client:
        client.select_folder("INBOX")
        client.add_flags([4], ["$Junk"])
    site.run("watch", "--once")
    assert ("alice@example.org", "spam", "marked") in lessons(site)


def test_special_use_marks_a_folder_of_any_name(site, dovecot):
    with dovecot.config_file.open("a") as config:
        config.write("namespace inbox {\n mailbox Yuck {\n auto = create\n special_use = \\Junk\n }\n")
        config.write(" mailbox Gone {\n auto = create\n special_use = \\Trash\n }\n}\n")
    dovecot.restart()
    site.configure(account(site, dovecot))
    with dovecot.client("alice") as client:
        client.append("Yuck", made_up.spam(0))
        client.append("Gone", made_up.ham(0), ["\\Answered"])
    site.run("watch", "--once")
    assert lessons(site) == [("alice@example.org", "spam", "moved")]


def test_a_new_uidvalidity_doubles_nothing_and_only_new_mail_is_fetched(site, dovecot):
    site.configure(account(site, dovecot))
    with dovecot.client("alice") as client:
        client.append("Junk", made_up.spam(0))
        site.run("watch", "--once")
        client.append("Junk", made_up.spam(1))
    site.run("watch", "--once")
    site.run("watch", "--once")
    wait_until(lambda: dovecot.log().count("body_count=") == 4)
    assert dovecot.log().count("body_count=1 ") == 2
    site.run("forget", "--message", site.json("history")[0]["message"])
    dovecot.doveadm("mailbox", "update", "-u", "alice@example.org", "--uid-validity", "7", "Junk")
    with dovecot.client("alice") as client:
        client.append("Junk", made_up.spam(2))
    assert site.run("watch", "--once").startswith("1 learned")
    assert site.status()["spam"] == 2


@pytest.mark.parametrize("idle", [True, False])
def test_a_dropped_connection_and_a_wrong_password_hold_nobody_up(site, dovecot, idle):
    own = account(site, dovecot, idle=idle, poll_seconds=300 if idle else 0.3)
    site.configure(account(site, dovecot, "bob", "wr0ng-secret") + own)
    with site.watch() as learner:
        for seed in 0, 1:
            with dovecot.client("alice") as client:
                client.append("Junk", made_up.spam(seed))
            wait_until(lambda seed=seed: site.status()["spam"] == seed + 1, 20)
            if seed == 0:
                dovecot.restart()
        wait_until(lambda: "check the user and the password" in learner.log())
        assert learner.stop() == 0
    assert "secret" not in learner.log()


def test_tls_is_verified_and_a_master_user_reads_every_account(site, dovecot, monkeypatch):
    for user in "alice", "bob":
        with dovecot.client(user) as client:
            client.append("Junk", made_up.spam(user))
    site.configure(account(site, dovecot, ca_file=""))
    assert "ca_file" in site.error("watch", "--once")
    (site.folder / "users").write_text("\ufeffalice@example.org\r\n# left\r\n\r\nbob@example.org \r\n")
    site.configure(
        f'[[learner.imap]]\nhost = "127.0.0.1"\nport = {dovecot.tls_port}\nca_file = "{dovecot.ca_file}"\n'
        f'master_user = "{dovecot.master_user}"\npassword_env = "MASTER"\nusers_file = "{site.folder}/users"'
    )
    assert "set MASTER" in site.error("watch", "--once")
    monkeypatch.setenv("MASTER", dovecot.master_password)
    site.run("watch", "--once")
    assert lessons(site) == [(f"{user}@example.org", "spam", "moved") for user in ("alice", "bob")]


@pytest.fixture(scope="module")
def scanned(_trained_state, tmp_path_factory):
    """Mail that the milter tagged, and mail that it passed."""
    site = Site(tmp_path_factory.mktemp("scanning"))
    shutil.copytree(_trained_state, site.state)
    with site.serve() as milter:
        return [[milter.ask(make(100 + n)).message() for n in range(6)] for make in (made_up.spam, made_up.ham)]


class Alice:
    """Her mail client, and a learner that already knows her mailbox."""

    def __init__(self, site, dovecot, source):
        self.site, self.dovecot = site, dovecot
        site.configure(account(site, dovecot) if source == "imap" else f'learner.maildirs = ["{dovecot.maildir_glob}"]')
        for folder in "INBOX", "Junk":
            self.do(folder, "noop")
        self.sync()

    def do(self, folder, command, *arguments):
        with self.dovecot.client("alice") as client:
            client.select_folder(folder)
            getattr(client, command)(*(client.search() if it is ALL else it for it in arguments))

    def append(self, folder, messages, flags=(), days_old=0):
        with self.dovecot.client("alice") as client:
            for number, raw in enumerate(messages):
                client.append(folder, raw, flags, datetime.now() - timedelta(days=days_old, seconds=number))

    def sync(self):
        store = self.site.trainer().store
        learner = Learner(store)
        learner.run_once()
        assert not learner.failures
        found = sorted((it.label, it.cause) for it in store.ledger.after(0) if it.user)
        store.close()
        return found


@pytest.fixture(params=["imap", "maildir"])
def alice(request, trained, dovecot):
    return Alice(trained, dovecot, request.param)


def fill_junk(alice, scanned):
    """With two that we tagged, and one that she moved."""
    alice.append("Junk", [*scanned[0][:2], scanned[1][0]])
    assert alice.sync() == [MOVED_IN]


def test_renaming_junk_rescues_nothing_but_a_move_into_a_new_folder_does(alice, scanned):
    fill_junk(alice, scanned)
    alice.do("INBOX", "rename_folder", "Junk", "Last year")
    alice.append("Junk", scanned[0][2:3])
    assert alice.sync() == [MOVED_IN]
    alice.do("INBOX", "create_folder", "Shops")
    alice.do("Junk", "move", ALL, "Shops")
    assert alice.sync() == [RESCUED, MOVED_IN]


def test_what_lazy_expunge_keeps_is_not_rescued(alice, dovecot, scanned):
    dovecot.reconfigure("mail_plugins = lazy_expunge\nplugin {\n lazy_expunge = .EXPUNGED\n}\n" + LIST_ESCAPE)
    fill_junk(alice, scanned)
    alice.do("Junk", "delete_messages", ALL)
    alice.do("Junk", "expunge")
    assert len([it for it in dovecot.maildir("alice").glob("*EXPUNGED/*/*") if it.is_file()]) == 3
    assert alice.sync() == [MOVED_IN]


def test_a_virtual_folder_rescues_nothing_and_hides_no_rescue(trained, dovecot, scanned):
    alice = Alice(trained, dovecot, "imap")
    views = dovecot.maildir("alice").parent / "views"
    (views / "Everything").mkdir(parents=True)
    (views / "Everything/dovecot-virtual").write_text("INBOX\nJunk\nTrash\n  all\n")
    for folder in views, views / "Everything":
        shutil.chown(folder, dovecot.uid, dovecot.gid)
    dovecot.reconfigure(
        "mail_plugins = virtual\nnamespace {\n prefix = Views.\n separator = .\n location = virtual:~/views\n}\n"
    )
    alice.do("Trash", "noop")
    alice.sync()
    fill_junk(alice, scanned)
    with dovecot.client("alice") as client:
        assert client.select_folder("Views.Everything")[b"EXISTS"] == 3
    alice.append("Junk", scanned[0][2:3])
    alice.do("Junk", "move", "2:*", "Trash")
    assert alice.sync() == [MOVED_IN]
    alice.do("Junk", "move", [1], "INBOX")
    assert alice.sync() == [RESCUED, MOVED_IN]


def test_copy_and_delete_is_a_move_and_undeleting_takes_it_back(alice, scanned):
    alice.append("INBOX", [made_up.ham(100)], days_old=9)
    alice.sync()
    alice.do("INBOX", "copy", [1], "Junk")
    alice.do("INBOX", "delete_messages", [1])
    assert alice.sync() == [MOVED_IN]
    alice.do("INBOX", "remove_flags", [1], ["\\Deleted"])
    assert alice.sync() == [MOVED_IN]
    alice.do("Junk", "delete_messages", [1])
    assert alice.sync() == [RESCUED]


def test_a_clients_own_filter_gives_hints_and_its_user_corrections(alice, scanned):
    alice.append("INBOX", scanned[1][:5])
    alice.append("Junk", scanned[0][:1])
    alice.sync()
    alice.do("Junk", "add_flags", [1], ["NonJunk"])
    alice.do("INBOX", "add_flags", [1, 2], ["Junk"])
    alice.do("INBOX", "add_flags", [3, 4, 5], ["NonJunk"])
    alice.do("INBOX", "move", [1], "Junk")
    assert alice.sync() == [FOUND] * 2
    alice.do("INBOX", "move", [2], "Junk")
    alice.do("INBOX", "add_flags", ALL, ["\\Seen"])  # as POP3 does
    assert alice.sync() == [FOUND] * 2
    alice.do("INBOX", "set_flags", [3, 4], ["Junk"])
    alice.do("INBOX", "move", [3], "Junk")
    assert alice.sync() == [FOUND] * 2 + [("spam", "marked"), MOVED_IN]


@pytest.mark.parametrize("how", ["files", "doveadm", "imap"])
def test_a_restore_makes_and_overturns_no_correction(alice, dovecot, scanned, how):
    inbox, junk = scanned[1], scanned[0][:1]
    alice.append("INBOX", inbox, days_old=1)
    alice.append("Junk", junk, days_old=1)
    alice.sync()
    maildir = dovecot.maildir("alice")
    backup = maildir.with_name("backup")
    run("cp", "-a", maildir, backup)
    alice.do("Junk", "move", [1], "INBOX")
    alice.do("INBOX", "move", [1], "Junk")
    assert alice.sync() == [RESCUED, MOVED_IN]
    before = alice.site.json("history", "--user", "alice")
    if how == "imap":
        for folder, messages in ("INBOX", inbox), ("Junk", junk):
            alice.do(folder, "delete_messages", ALL)
            alice.do(folder, "expunge")
            alice.append(folder, messages, days_old=1)
    else:
        shutil.rmtree(maildir)
        if how == "files":
            run("cp", "-a", backup, maildir)
        else:
            dovecot.doveadm("backup", "-R", "-u", "alice@example.org", f"maildir:{backup}")
    alice.sync()
    lessons_now = [row for row in alice.site.json("history", "--user", "alice") if row["what"] != "skipped"]
    assert lessons_now == [row for row in before if row["what"] != "skipped"]


def test_mail_that_was_filed_and_rescued_between_two_looks_is_learned_but_unfiled_mail_is_not(alice, scanned):
    alice.append("Junk", scanned[0][:2])
    alice.do("Junk", "move", ALL, "INBOX")
    assert alice.sync() == [RESCUED] * 2
    alice.append("INBOX", scanned[0][2:4])
    assert alice.sync() == [RESCUED] * 2


def connections_to(port):
    """The kernel's list is no snapshot, and may hold a connection and its successor. Those in two lists coexisted."""

    def listed():
        rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
        return {row[1] for row in rows if row[2] == f"0100007F:{port:04X}" and row[3] == "01"}

    return len(listed() & listed())


def test_more_accounts_than_dovecot_has_login_processes_share_a_few_connections(site, monkeypatch):
    with Dovecot([f"user{number}" for number in range(105)]) as dovecot:
        monkeypatch.setenv("MASTER", dovecot.master_password)
        site.configure(
            f'[[learner.imap]]\nhost = "127.0.0.1"\nport = {dovecot.tls_port}\nca_file = "{dovecot.ca_file}"\n'
            f'master_user = "{dovecot.master_user}"\npassword_env = "MASTER"\nusers = {dovecot.users}\npoll_seconds = 1'
        )
        counts = []

        def is_learned(user):
            counts.append(connections_to(dovecot.tls_port))
            return f"for {user}@" in learner.log()

        with site.watch() as learner:
            for user in "user104", "user0", "user50":
                with dovecot.client(user) as client:
                    client.append("Junk", made_up.spam(user))
                wait_until(lambda user=user: is_learned(user), 60)
            assert learner.stop() == 0
    assert HELD_CONNECTIONS <= max(counts) <= HELD_CONNECTIONS + SHARED_CONNECTIONS
    assert "check" not in learner.log()
