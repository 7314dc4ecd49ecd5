"""The Debian package, built for this system and installed in a copy of it. The tests in booted.py add systemd."""

import os
from pathlib import Path

import pytest

from testbed import made_up
from testbed.machines import CopyOfThisMachine
from testbed.servers.base import REPOSITORY, run

pytestmark = [pytest.mark.system, pytest.mark.slow]

AS_MILTER = "setpriv --reuid=hamwise --regid=hamwise --clear-groups"
AS_LEARNER = "setpriv --reuid=hamwise-learner --regid=hamwise --clear-groups"
IMPORT_EVERYTHING = b"""
import importlib, pathlib, psycopg, hamwise
top = pathlib.Path(hamwise.__file__).parent
for file in top.rglob("*.py"):
    assert pathlib.Path(importlib.util.cache_from_source(file)).exists(), file
    if "compare" not in str(file) and file.stem != "__main__":
        importlib.import_module(".".join(file.relative_to(top.parent).with_suffix("").parts))
"""


def test_the_package_installs_runs_replaces_an_older_installation_and_goes(tmp_path):
    """One test, so that the package is built once however the tests are shared out."""
    environment = {**os.environ, "DIST": str(tmp_path), "TMPDIR": str(tmp_path)}
    package = Path(run(REPOSITORY / "scripts/build-deb", env=environment, timeout=400).strip())
    with CopyOfThisMachine() as machine:
        machine.run("dpkg --purge hamwise-compare hamwise; rm -rf /etc/hamwise /var/lib/hamwise")
        assert "hamwise setup" in machine.install(package)
        is_small_and_whole(machine, tmp_path)
        a_restore_by_root_leaves_a_lost_state_folder_to_the_services(machine)
        removal_keeps_the_lessons_and_purging_leaves_nothing(machine)
        files_of_the_first_release_hide_nothing_and_keep_their_edits(machine, package)


def is_small_and_whole(machine, build_folder):
    assert int(machine.run("dpkg-query -Wf '${Installed-Size}' hamwise")) * 1024 < 200e6
    assert not machine.succeeds(f"grep -rF -e {build_folder} -e {REPOSITORY}/hamwise /usr/lib/hamwise")
    machine.run(f"{AS_MILTER} /usr/lib/hamwise/bin/python -I", IMPORT_EVERYTHING)
    assert "numpy" in machine.run("cat /usr/share/doc/hamwise/copyright")
    assert "hamwise-compare" in machine.run("! hamwise compare")
    assert "hamwise" not in machine.run("systemd-analyze verify /usr/lib/systemd/system/hamwise-*")
    enabled = machine.run("ls /etc/systemd/system/*.wants | grep hamwise")
    assert enabled.split() == ["hamwise-learner.service", "hamwise-milter.service"]


def a_restore_by_root_leaves_a_lost_state_folder_to_the_services(machine):
    for seed in range(20):
        machine.put(f"/var/tmp/spam/{seed}", made_up.spam(seed))
        machine.put(f"/var/tmp/ham/{seed}", made_up.ham(seed))
    machine.run("cd /var/tmp; hamwise learn spam spam; hamwise learn ham ham; hamwise backup backup")
    for loss in "rm -r /var/lib/hamwise", "rm -r /var/lib/hamwise; mkdir /var/lib/hamwise":
        machine.run(f"{loss}; hamwise restore /var/tmp/backup")
        machine.run(f"{AS_LEARNER} hamwise learn ham -", made_up.ham(100))
        assert "\tspam\t" in machine.run(f"{AS_MILTER} hamwise classify -", made_up.spam(100))
        assert not machine.succeeds(f"{AS_MILTER} cat /var/lib/hamwise/ledger.db")


def removal_keeps_the_lessons_and_purging_leaves_nothing(machine):
    machine.run("dpkg --remove hamwise; test -e /var/lib/hamwise/ledger.db; test ! -e /usr/lib/hamwise")
    machine.run("dpkg --purge hamwise")
    assert machine.run("find /etc /var/lib /usr/bin /usr/lib/systemd -name '*hamwise*'") == ""


def files_of_the_first_release_hide_nothing_and_keep_their_edits(machine, package):
    for name, path in {
        "hamwise-milter.service": "/etc/systemd/system/hamwise-milter.service",
        "hamwise.sysusers": "/etc/sysusers.d/hamwise.conf",
        "hamwise.tmpfiles": "/etc/tmpfiles.d/hamwise.conf",
    }.items():
        text = run("git", "-c", "safe.directory=*", "-C", REPOSITORY, "show", f"04ce7b9:deploy/{name}")
        machine.put(path, text.encode())
    machine.run("systemctl enable hamwise-milter; sed -i s/hamwise-learner/mail/ /etc/tmpfiles.d/hamwise.conf")
    machine.run("mkdir -p /opt/hamwise/bin /opt/hamwise/mine; ln -s /opt/hamwise/bin/hamwise /usr/local/bin")
    machine.put("/etc/hamwise/hamwise.toml", b"actions.spam = 0.9")
    machine.install(package)

    unit = machine.run("realpath /etc/systemd/system/*.wants/hamwise-milter.service")
    assert unit == "/usr/lib/systemd/system/hamwise-milter.service"
    machine.run("test ! -e /etc/sysusers.d/hamwise.conf; test ! -e /etc/systemd/system/hamwise-milter.service")
    assert machine.run("cat /etc/hamwise/hamwise.toml") == "actions.spam = 0.9"
    assert machine.run("ls /opt/hamwise") == "mine"
    machine.run("/usr/local/bin/hamwise rebuild")
    machine.run("grep 'lists.db.* mail ' /etc/tmpfiles.d/hamwise.conf")
    assert machine.run("stat -c %U /var/lib/hamwise /var/lib/hamwise/ledger.db").split() == ["mail"] * 2
