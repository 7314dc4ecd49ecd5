"""Throwaway Debian systems in which to install the package. Each is an overlay, with no network but its loopback."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from testbed.servers import wait_until
from testbed.servers.base import REPOSITORY, run

_ENVIRONMENT = "env -i HOME=/root LANG=C.UTF-8 PATH=/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive"


def _overlay(lower, folder):
    """The command that mounts it on `root` in that folder."""
    layers = f"lowerdir={lower},upperdir={folder}/upper,workdir={folder}/work"
    return f"mkdir {folder}/upper {folder}/work {folder}/root && mount -t overlay -o {layers} overlay {folder}/root"


class _Machine:
    _process = None

    def _first_process(self, name):
        """The id of the machine's process 1, once that is the named program."""
        found = subprocess.run(["pgrep", "-xP", str(self._process.pid), name], capture_output=True, text=True)
        assert self._process.poll() is None, "the machine ended"
        return found.stdout.strip()

    def attempt(self, script, input=b""):
        command = ["nsenter", "--target", self._pid, "--all", "--root", "--wd", *_ENVIRONMENT.split()]
        return subprocess.run([*command, "sh", "-ec", script], input=input, capture_output=True, timeout=600)

    def run(self, script, input=b""):
        """Runs shell commands as root, and gives all that they printed."""
        done = self.attempt(script, input)
        output = (done.stdout + done.stderr).decode(errors="replace")
        assert done.returncode == 0, f"{script}\n{output}"
        return output.strip()

    def succeeds(self, script):
        return self.attempt(script).returncode == 0

    def put(self, path, data):
        self.run(f"mkdir -p {Path(path).parent} && cat >{path}", data)

    def install(self, *packages):
        """With nobody to answer, any question of dpkg's makes it fail."""
        for package in packages:
            self.put(f"/var/tmp/{package.name}", package.read_bytes())
        return self.run("cd /var/tmp && dpkg --install " + " ".join(package.name for package in packages))


class CopyOfThisMachine(_Machine):
    """Its files, without its processes or systemd."""

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="hamwise-")
        folder = self._folder.name
        script = (
            f"mount -t tmpfs tmpfs {folder} && {_overlay('/', folder)} && cd {folder}/root && mount -t proc proc proc"
            " && mount --rbind /dev dev && mount -t tmpfs tmpfs run && exec chroot . sleep infinity"
        )
        self._process = subprocess.Popen(["unshare", "--mount", "--net", "--pid", "--kill-child", "sh", "-c", script])
        self._pid = wait_until(lambda: self._first_process("sleep"))
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()


class Container(_Machine):
    """A copy of a tree from scripts/trees.sh, which boots under systemd-nspawn."""

    def __init__(self, tree):
        self._tree = tree

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="hamwise-", dir="/var/tmp")
        self.root = Path(self._folder.name, "root")
        run("sh", "-c", _overlay(self._tree, self._folder.name))
        return self

    def __exit__(self, *exception):
        self.halt()
        run("umount", self.root)
        self._folder.cleanup()

    def run_online(self, script):
        """While it is halted, with this machine's network and the checkout in /src."""
        inner = shlex.join([str(self.root), f"--bind-ro={REPOSITORY}:/src", "sh", "-ec", script])
        subprocess.run(
            f". scripts/common.sh; . scripts/trees.sh; in_tree {inner}", shell=True, cwd=REPOSITORY, check=True
        )

    def boot(self):
        name = f"hamwise-{os.getpid()}"
        command = ["systemd-nspawn", "--quiet", "--register=no", "--private-network", "--console=passive", "--boot"]
        command += [f"--directory={self.root}", f"--machine={name}", "--hostname=mx"]
        self._groups = []
        if not Path("/run/systemd/system").exists():
            # With no systemd here to give it a control group, it would share one with other containers.
            mounts = run("findmnt", "-nlo", "TARGET,OPTIONS,FSTYPE", "-t", "cgroup,cgroup2").splitlines()
            self._groups = [Path(it.split()[0], name) for it in mounts if "name=systemd" in it or "cgroup2" in it]
            joins = "".join(f"mkdir {group}; echo 0 >{group}/cgroup.procs; " for group in self._groups)
            command = ["sh", "-ec", joins + 'exec "$@" --keep-unit', "-", *command]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        self._pid = wait_until(lambda: self._first_process("systemd"), 60)
        wait_until(lambda: self.succeeds("systemctl is-system-running | grep -E 'running|degraded'"), 120)

    def is_booted(self):
        return self._process is not None

    def halt(self):
        if self.is_booted():
            self._process.terminate()
            self._process.wait()
            self._process = None
            for group in self._groups:
                run("find", group, "-depth", "-type", "d", "-delete")
