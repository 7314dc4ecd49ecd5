"""Hamwise as an admin gets it: from a wheel or a git URL, under the shipped units' own accounts."""

import re
import shutil
import site as python_site
import subprocess
import sys
from pathlib import Path

import pytest

from testbed import made_up
from testbed.machine import Machine
from testbed.servers import Postfix, free_port, wait_until
from testbed.servers.base import REPOSITORY, run, shipped
from testbed.site import Site

DEPLOY = REPOSITORY / "deploy"


def copy_of_checkout(folder):
    for name in run(
        "git", "-c", "safe.directory=*", "-C", REPOSITORY, "ls-files", "-co", "--exclude-standard"
    ).splitlines():
        if (REPOSITORY / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_its_main_job_when_installed_outside_the_checkout(tmp_path, source):
    checkout, venv = copy_of_checkout(tmp_path / "checkout"), tmp_path / "venv"
    pip = sys.executable, "-m", "pip", "--quiet"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, checkout)
        target = next(tmp_path.glob("*.whl"))
    else:
        for words in "init", "add .", "-c user.name=test -c user.email=test@example.org commit -m Test":
            run("git", "-C", checkout, *words.split())
        target = f"git+file://{checkout}"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    # The dependencies are borrowed. A path in a .pth file doesn't bring the editable checkout along.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(python_site.getsitepackages()[0])
    run(venv / "bin/python", *pip[1:], "install", "--no-deps", "--no-build-isolation", "--ignore-installed", target)
    shutil.rmtree(checkout)

    site = Site(tmp_path / "site", program=["env", "-C", "/", str(venv / "bin/hamwise")]).train()
    with site.serve() as milter:
        assert [milter.verdict(raw) for raw in (made_up.spam(100), made_up.ham(100))] == ["spam", "ham"]
    files = [Path(line) for line in site.run("deploy").splitlines()]
    assert all(file.is_relative_to(venv) for file in files)
    assert {file.name: file.read_text() for file in files} == {file.name: file.read_text() for file in DEPLOY.iterdir()}


def test_systemd_accepts_the_units_and_rates_them_as_hardened(tmp_path):
    for name in "hamwise-milter.service", "hamwise-learner.service":
        (tmp_path / name).write_text(
            shipped(name, {"/usr/local/bin/hamwise": Path(sys.executable).with_name("hamwise")})
        )
        assert "SyslogFacility=mail" in (tmp_path / name).read_text()
    units = sorted(tmp_path.iterdir())
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "hamwise" in line]) == (0, [])
    for unit in units:
        assert "OK" in run("systemd-analyze", "security", "--offline=true", "--threshold=30", unit)


class Accounts:
    """The shipped accounts and folders, made under a root of their own, and commands that run as those accounts."""

    def __init__(self, root):
        self._root = root
        (root / "etc").mkdir()
        for name in "passwd", "group":
            lines = Path("/etc", name).read_text().splitlines(True)
            (root / "etc" / name).write_text("".join(line for line in lines if not line.startswith("hamwise")))
        run("systemd-sysusers", f"--root={root}", DEPLOY / "hamwise.sysusers")
        run("systemd-tmpfiles", f"--root={root}", "--create", DEPLOY / "hamwise.tmpfiles")
        self.ids = {line.split(":")[0]: line.split(":")[2:4] for line in (root / "etc/passwd").read_text().splitlines()}

    def visible(self):
        """A prefix under which the accounts exist, and can reach a Python or a checkout that lies in a private home."""
        steps = [f"mount --bind {self._root}/etc/{name} /etc/{name}" for name in ("passwd", "group")]
        needed = {Path(sys.base_prefix).resolve(), REPOSITORY, Path(sys.prefix).resolve()}
        closed = {path: it for path in needed for it in path.parents if not it.stat().st_mode & 0o001}
        steps += [
            f"mkdir -p {self._root}/seen{path} && mount --bind {path} {self._root}/seen{path}"
            for path in sorted(closed)
        ]
        steps += [f"mount --rbind {self._root}/seen{home} {home}" for home in set(closed.values())]
        return ["unshare", "--mount", "sh", "-c", " && ".join([*steps, 'exec "$@"']), "-"]

    def as_in(self, unit):
        text = (DEPLOY / unit).read_text()
        uid, gid = self.ids[re.search("^User=(.*)", text, re.MULTILINE)[1]]
        powers = "".join(f",+{it.lower()}" for it in re.findall("^AmbientCapabilities=CAP_(.*)", text, re.MULTILINE))
        limits = [f"--{kind}=-all{powers}" for kind in ("inh-caps", "ambient-caps", "bounding-set")]
        return [
            *self.visible(),
            "setpriv",
            f"--reuid={uid}",
            f"--regid={gid}",
            "--clear-groups",
            "--no-new-privs",
            *limits,
        ]


def test_under_their_own_accounts_the_services_work_and_the_milter_can_read_no_mail(open_folder):
    accounts, site, listen = Accounts(open_folder), Site(open_folder), f"inet:{free_port()}@127.0.0.1"
    site.state = open_folder / "var/lib/hamwise"
    site.configure(
        f'milter.listen = "{listen}"\n[learner]\nmaildirs = ["{site.maildirs}"]\nreport_spam = "spam@example.org"'
    )
    box = site.maildir("alice")
    for seed in range(40):
        junk = box.put(made_up.spam(seed), ".Junk")
        box.put(made_up.ham(seed), flags="S", days_old=9)
    run("chown", "-R", "12345:12345", box.path.parent)
    run("chmod", "-R", "go=", box.path.parent)
    as_milter, as_learner = accounts.as_in("hamwise-milter.service"), accounts.as_in("hamwise-learner.service")
    without_servers = Machine(open_folder / "machine").prefix()

    def doctor():
        command = [*without_servers, *accounts.visible(), *site.command("doctor")]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stdout

    with site.serve(listen, prefix=as_milter) as milter, site.watch(prefix=as_learner), Postfix(listen) as postfix:
        wait_until(lambda: milter.verdict(made_up.spam(100)) == "spam")
        site.learn("ham", [made_up.ham(100)])  # as root, which must not lock the services out
        report = made_up.multipart(b"Content-Type: message/rfc822\n\n" + made_up.sly_spam(1))
        assert postfix.send(report, recipients=["spam@example.org"], login="alice").code == 250
        wait_until(lambda: milter.verdict(made_up.sly_spam(2)) == "spam")
        assert postfix.send(made_up.mail(), "alice@example.org", ["bob@shop.example"], login="alice").code == 250
        wait_until(lambda: site.store().models.summary().last_correspondent)

        for command in ["cat", junk], ["cat", site.state / "ledger.db"], ["ls", site.state / "spool"]:
            assert b"Permission denied" in subprocess.run([*as_milter, *command], capture_output=True).stderr
        assert subprocess.run([*as_learner, "rm", "-f", junk], capture_output=True).returncode != 0

        status, text = doctor()
        assert (status, "can read the model but not the ledger" in text) == (0, True), text
        for name in "record.db", "ledger.db":
            (site.state / name).chmod(0o640)
            status, text = doctor()
            assert (status, f"{name}; chmod it to 600" in text) == (1, True), text


def test_doctor_names_the_fix_for_each_fault(trained, open_folder):
    other = Site(open_folder / "other").train(2)
    listen, machine = f"unix:{open_folder}/milter", Machine(open_folder)
    machine.site = trained

    def failures(*options):
        lines = machine.attempt("doctor", "--listen", listen, "--mta-user", "nobody", *options)[1].splitlines()
        return {line.split()[1].rstrip(":"): line for line in lines if line.startswith("FAIL")}

    assert "start hamwise-milter" in failures()["milter"]
    with other.serve(listen):
        found = failures("--maildir", trained.maildirs)
        assert "another model" in found["milter"]
        assert "setgid folder" in found["MTA"]
        assert "start hamwise-learner" in found["learner"]
        assert "mend the pattern" in found["mailboxes"]
    box = trained.maildir("alice")
    with trained.serve(listen), trained.watch("--maildir", trained.maildirs):
        shutil.chown(open_folder / "milter", "nobody")
        wait_until(lambda: failures("--maildir", trained.maildirs).keys() == {"mailboxes"})
        assert "Junk folder" in failures("--maildir", trained.maildirs)["mailboxes"]
        box.folder(".Junk")
        assert failures("--maildir", trained.maildirs) == {}


def test_the_demo_shows_a_miss_a_move_a_catch_a_forgery_and_a_reply():
    verdicts = re.findall(
        r"^   (\w+) +\d\.\d+  -> (\w+)", run(sys.executable, "-m", "testbed.demo", cwd=REPOSITORY), re.MULTILINE
    )
    assert verdicts == [("ham", "Inbox"), ("spam", "Junk")] * 6 + [("spam", "Junk"), ("ham", "Inbox")]
