"""The IMAP source against a real Dovecot."""

from datetime import datetime, timedelta

import pytest

from testbed import made_up
from testbed.servers import Dovecot, wait_until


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
    assert [row[1] for row in lessons(site)] == ["ham"] * 2 + ["spam"] * 3
    assert site.status()["categories"] == {"fraud": 1}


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
