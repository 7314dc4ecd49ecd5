"""The package on booted Debian systems, as an admin uses it. Only scripts/test-booted runs these slow tests."""

import json
import os
import re
from pathlib import Path

import pytest

from testbed import made_up
from testbed.machines import Container
from testbed.servers import wait_until
from testbed.servers.base import REPOSITORY, run
from tests.message.test_attachments import pdf

SERVICES = "hamwise-milter hamwise-learner"
SETTINGS = "/etc/hamwise/hamwise.toml"
MAILDIR = "/home/alice/Maildir"
STRANGER = "198.51.100.7"  # an address of the machine's own loopback interface
USE_MAILDIRS = {
    "bookworm": "mail_location = maildir:~/Maildir",
    "trixie": "mail_driver = maildir\nmail_path = ~/Maildir\nmail_inbox_path = ~/Maildir",
}
DELIVER_BY_DOVECOT = 'postconf -e \'mailbox_command = /usr/lib/dovecot/dovecot-lda -f "$SENDER" -a "$RECIPIENT"\''


class MailServer(Container):
    """Debian's Postfix and Dovecot, with one user."""

    def __init__(self, release):
        super().__init__(Path(os.environ["TREES"], f"{release}-mail"))
        self.release, self._sent = release, 0

    def start(self):
        (self.root / "etc/dovecot/conf.d/98-site.conf").write_text(USE_MAILDIRS[self.release] + "\n")
        self.boot()
        self.run(f"ip address add {STRANGER} dev lo; id alice || useradd --create-home alice")
        self.run(f"{DELIVER_BY_DOVECOT}; postconf -e mydestination=example.org; postfix reload")

    def send(self, raw):
        """By SMTP, from outside. Gives the number that it adds to the message."""
        self._sent += 1
        envelope = "--mail-from someone@example.net --mail-rcpt alice@example.org"
        command = f"curl -sS --crlf --interface {STRANGER} {envelope} -T - smtp://127.0.0.1/out.example.net"
        self.run(command, b"X-Number: %d\n%s" % (self._sent, raw))
        return self._sent

    def find(self, number):
        """The delivered file, once it is there."""
        search = f"grep -rlx --exclude='dovecot*' --exclude-dir=tmp 'X-Number: {number}' {MAILDIR} 2>/dev/null || true"
        return wait_until(lambda: self.run(search), 30)

    def folder_of(self, raw):
        return "Junk" if "/.Junk/" in self.find(self.send(raw)) else "Inbox"

    def train(self):
        for seed in range(40):
            (self.root / f"var/tmp/spam-{seed}").write_bytes(made_up.spam(seed))
            (self.root / f"var/tmp/ham-{seed}").write_bytes(made_up.ham(seed))
        self.run("hamwise learn spam /var/tmp/spam-*; hamwise learn ham /var/tmp/ham-*")

    def sorts_mail(self):
        return [self.folder_of(raw) for raw in (made_up.spam(100), made_up.ham(100))] == ["Junk", "Inbox"]

    def learns_a_move(self, raw):
        number, before = self.send(raw), self.lessons("spam")
        assert "/.Junk/" not in self.find(number)
        self.run(f"doveadm move -u alice Junk mailbox INBOX header X-Number {number}")
        return wait_until(lambda: self.lessons("spam") > before, 60)

    def lessons(self, label):
        return json.loads(self.attempt("hamwise status --json").stdout)[label]

    def show(self, unit, name):
        return self.run(f"systemctl show --value --property={name} {unit}")

    def log(self, unit):
        return self.run(f"journalctl --sync; journalctl --output=cat --unit={unit}")


@pytest.fixture(scope="module", params=list(USE_MAILDIRS))
def release(request):
    return request.param


@pytest.fixture(scope="module")
def packages(release):
    built = run(REPOSITORY / "scripts/build-deb", "--compare", release, timeout=1200)
    return [REPOSITORY / it for it in built.split()]


@pytest.fixture
def bare(release):
    with MailServer(release) as server:
        yield server
        if server.is_booted():
            print(server.run("journalctl --output=short --lines=80"))  # pytest shows it after a failure


@pytest.fixture
def server(bare, packages):
    """With the package installed, set up and trained."""
    bare.start()
    bare.install(packages[0])
    bare.run(f"systemctl is-active {SERVICES}; ! command -v cc")
    bare.run("hamwise setup --yes")
    bare.train()
    wait_until(bare.sorts_mail)
    return bare


def test_after_setup_a_move_is_learned_and_doctor_follows_a_message_into_junk(server):
    assert server.learns_a_move(made_up.sly_spam(1))
    wait_until(lambda: server.folder_of(made_up.sly_spam(2)) == "Junk")
    assert "FAIL" not in server.run("hamwise doctor --mailbox alice@example.org")
    wait_until(lambda: "seminar 2" in server.run("hamwise trace --user alice"))
    assert not re.search("Traceback|Warning", server.log("hamwise-*"))


def test_the_hardened_milter_reads_attachments_and_large_mail(server):
    server.run("hamwise lists add block bad.example --kind link; sleep 1")
    padding = made_up.attachment("photo.jpg", os.urandom(6 << 20), "image/jpeg")
    assert server.folder_of(made_up.multipart(b"\nThe notes of our meeting", padding)) == "Inbox"
    assert server.folder_of(made_up.multipart(padding, made_up.attachment("a.pdf", pdf()))) == "Junk"
    assert server.folder_of(made_up.multipart(b"Content-Type: text/html\n\n<a href=//bad.example>Hi</a>")) == "Junk"
    assert "error" not in server.log("hamwise-milter")


def test_the_console_is_off_until_enabled_and_then_releases_held_mail_to_the_inbox(server):
    def browse(path, **form):
        fields = "".join(f" --data-urlencode '{name}={value}'" for name, value in form.items())
        return server.run(f"curl -fsSL -b /root/cookies -c /root/cookies{fields} http://127.0.0.1:8895{path}")

    def token(path):
        return re.search('name="csrf_token" value="(.*?)"', browse(path))[1]

    assert server.run("systemctl list-units --no-legend 'hamwise-web*' 'hamwise-release*'") == ""
    password = server.run("systemctl --quiet enable --now hamwise-web; hamwise web --new-password")
    server.run(f"sed -i '1i actions.quarantine = 0.97' {SETTINGS}; systemctl reload {SERVICES}; sleep 1")
    number = server.send(made_up.spam(101))
    held = json.loads(wait_until(lambda: server.attempt("hamwise trace --held --json").stdout, 30))
    assert held["queue_id"] in server.run("postqueue -p")

    browse("/login", password=password, csrf_token=token("/login"))
    assert held["id"] in browse("/held")
    print(browse("/actions/release", id=held["id"], csrf_token=token("/held")))
    assert "/.Junk/" not in server.find(number)
    wait_until(lambda: server.lessons("ham") == 41)
    assert "Traceback" not in server.log("hamwise-*")


def test_a_reload_with_bad_settings_fails_says_why_and_changes_nothing(server):
    server.run(f"systemctl reload {SERVICES}; cp {SETTINGS} /var/tmp/good; sed -i '1i actions.rejcet = 0.9' {SETTINGS}")
    for unit in SERVICES.split():
        process = server.show(unit, "MainPID")
        assert not server.succeeds(f"systemctl reload {unit}")
        assert "did you mean actions.reject?" in server.log(unit)
        assert server.show(unit, "MainPID") == process
    assert server.sorts_mail()
    server.run(f"cp /var/tmp/good {SETTINGS}; systemctl reload {SERVICES}")


def test_at_boot_the_milter_listens_before_postfix_starts(server):
    server.put("/etc/systemd/system/hamwise-milter.service.d/slow.conf", b"[Service]\nExecStartPre=sleep 5\n")
    server.halt()
    server.start()
    postfix = "postfix@-" if server.release == "bookworm" else "postfix"
    ready = int(server.show("hamwise-milter", "ActiveEnterTimestampMonotonic"))
    assert 0 < ready <= int(server.show(postfix, "InactiveExitTimestampMonotonic"))
    assert server.sorts_mail()
    assert server.run("systemctl is-system-running") == "running"


@pytest.mark.parametrize("meanwhile", ["true", f"systemctl restart {SERVICES} || true"])
def test_after_the_state_folder_is_lost_a_restore_brings_the_services_back(server, meanwhile):
    server.run(f"hamwise backup /var/backups/hamwise.db; rm -r /var/lib/hamwise; {meanwhile}")
    assert server.folder_of(made_up.ham(101)) == "Inbox"
    server.run("hamwise restore /var/backups/hamwise.db")
    wait_until(lambda: {server.show(unit, "ActiveState") for unit in SERVICES.split()} == {"active"}, 30)
    assert server.sorts_mail()
    assert server.learns_a_move(made_up.sly_spam(1))


def test_an_upgrade_keeps_the_setup_and_restarts_what_ran(server, packages):
    server.run("systemctl disable --now hamwise-learner; systemctl enable --now hamwise-web")
    server.run("cd /var/tmp; dpkg-deb -R hamwise_*.deb next; sed -i 's/^Version: .*/&.1/' next/DEBIAN/control")
    server.run("cd /var/tmp; echo '# newer' | tee -a $(find next -name hamwise.toml); dpkg-deb -Znone -b next")
    settings = server.run(f"cat {SETTINGS}; postconf -n")
    before = {unit: server.show(unit, "MainPID") for unit in ("hamwise-milter", "hamwise-web")}
    server.run("dpkg --install /var/tmp/next.deb")
    assert all(server.show(unit, "MainPID") not in (process, "0") for unit, process in before.items())
    assert server.show("hamwise-learner", "ActiveState") == "inactive"
    assert server.run(f"cat {SETTINGS}; postconf -n") == settings
    assert server.sorts_mail()


def test_removal_leaves_mail_flowing_and_keeps_the_lessons_until_a_purge(server, packages):
    server.run("systemctl enable --now hamwise-web; dpkg --remove hamwise")
    assert "8894" not in server.run("postconf -n")
    assert server.run("systemctl list-units --no-legend 'hamwise*'") == ""
    assert server.folder_of(made_up.spam(100)) == "Inbox"
    server.install(packages[0])
    server.run("hamwise setup --yes")
    assert server.sorts_mail()
    server.run("dpkg --purge hamwise; systemctl restart dovecot postfix")
    assert server.run("find /etc /opt /run /usr /var/lib -name '*hamwise*' ! -path '/run/systemd/*'") == ""
    assert server.folder_of(made_up.spam(100)) == "Inbox"


def test_the_first_release_is_replaced_whole_and_its_hand_made_setup_survives_a_purge(bare, packages):
    archive = bare.root / "var/tmp/old.tar"
    run("git", "-c", "safe.directory=*", "-C", REPOSITORY, "archive", "--prefix=old/", "-o", archive, "04ce7b9")
    bare.run_online("cd /var/tmp; tar -xf old.tar; old/scripts/install")
    bare.start()
    series = "2.3" if bare.release == "bookworm" else "2.4"
    bare.run(f"""
        echo 'actions.spam = 0.95' | cat - /var/tmp/old/deploy/hamwise.toml >{SETTINGS}
        systemctl enable --now {SERVICES}
        postconf -e 'smtpd_milters = {{ inet:127.0.0.1:8894, default_action=accept }}'
        hamwise deploy dovecot-{series}.conf >/etc/dovecot/conf.d/99-hamwise.conf
        sievec /etc/hamwise/junk.sieve; doveadm reload; postfix reload
    """)
    bare.train()
    wait_until(bare.sorts_mail)

    bare.install(packages[0])
    for unit in SERVICES.split():
        assert re.fullmatch(f"(/usr)?/lib/systemd/system/{unit}.service", bare.show(unit, "FragmentPath"))
        assert "/usr/lib/hamwise" in bare.run(f"cat /proc/{bare.show(unit, 'MainPID')}/cmdline")
    bare.run(f"grep 'spam = 0.95' {SETTINGS}; test ! -e /opt/hamwise; test ! -e /etc/tmpfiles.d/hamwise.conf")
    assert bare.run("/usr/local/bin/hamwise --version") == bare.run("/usr/bin/hamwise --version")
    assert min(bare.lessons("spam"), bare.lessons("ham")) >= 40
    assert bare.sorts_mail()
    assert bare.learns_a_move(made_up.sly_spam(1))
    bare.install(packages[1])
    assert "AUC" in bare.run("cd /var/tmp; mkdir s h; cp spam-* s; cp ham-* h; hamwise compare --spam s --ham h")
    bare.halt()
    bare.start()
    assert bare.sorts_mail()

    bare.run("dpkg --purge hamwise-compare hamwise; systemctl restart dovecot; test ! -e /usr/local/bin/hamwise")
    assert bare.run("ls /etc/hamwise").split() == ["junk.sieve", "junk.svbin"]
    assert bare.folder_of(made_up.spam(100)) == "Inbox"


def test_the_install_script_leaves_the_package_and_no_compiler(bare):
    bare.run_online("/src/scripts/install")
    bare.start()
    bare.run(f"systemctl is-active {SERVICES}; dpkg --verify hamwise; ! command -v gcc")
