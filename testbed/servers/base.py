"""What all the servers share: a folder, a port, a process group and a log."""

import contextlib
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
DOMAIN = "example.org"
HOSTNAME = f"mx.{DOMAIN}"
MAIL_OWNER = pwd.getpwnam("nobody")

# Below Linux's ephemeral range, so that no outgoing connection takes the port of a stopped server.
_ports = iter(random.SystemRandom().sample(range(20000, 32000), 12000))


def free_port():
    """An unused loopback port, never the same one twice."""
    for port in _ports:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("no free port is left")


def wait_until(condition, seconds=10):
    """Poll until condition() is true and return its value, or raise TimeoutError."""
    deadline = time.monotonic() + seconds
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition.__qualname__} was still false after {seconds} s")
        time.sleep(pause)
        pause = min(pause * 1.2, 0.25)
    return value


def run(*command, timeout=120, **options):
    """Run a command and return its output. A failure carries what the command printed."""
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout, **options)
    if done.returncode:
        output = (done.stdout + done.stderr).decode(errors="replace")
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{output}")
    return done.stdout.decode(errors="replace")


def require(program, remedy):
    if not shutil.which(program):
        raise RuntimeError(f"{program} is missing; run: {remedy}")


def shipped(name, replacements):
    """The text of a file in deploy/, with its ports or paths replaced."""
    text = (REPOSITORY / "deploy" / name).read_text()
    for old, new in replacements.items():
        assert old in text, f"deploy/{name} no longer contains {old}"
        text = text.replace(old, str(new))
    return text


def oldest_first(paths):
    return sorted(paths, key=lambda path: (path.stat().st_mtime_ns, path.name))


class Server:
    """A foreground process with its own folder. Subclasses configure it and set `_command`."""

    _stop_signal = signal.SIGTERM

    def __init__(self):
        name = type(self).__name__
        if os.geteuid() != 0:
            raise RuntimeError(f"{name} needs root to switch users; run these tests with sudo")
        # Not pytest's tmp_path or $TMPDIR: the servers' own users must be able to get in.
        self._temporary = tempfile.TemporaryDirectory(prefix=f"hamwise-{name.lower()}-", dir="/tmp")
        self.folder = Path(self._temporary.name)
        self.folder.chmod(0o755)
        self.port = free_port()
        self._log_file = self._write("log", "")
        self._process = None
        self._options = {"env": {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}, "cwd": self.folder, "umask": 0o022}

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        try:
            self.stop()
        finally:
            self._final_log = self.log()
            self._temporary.cleanup()

    def start(self):
        assert self._process is None, "already started"
        self._log_start = len(self.log())
        with self._log_file.open("ab") as log:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **self._options
            )
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: self._process.poll() is not None or self._is_ready(), 30)
            if self._process.returncode is None:
                return
        raise RuntimeError(f"{type(self).__name__} did not start:\n{self.log()}")

    def stop(self):
        """End the server and its children. Its folder stays, so start() brings it back."""
        process, self._process = self._process, None
        if process is None:
            return
        process.send_signal(self._stop_signal)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        # Children that are serving a client outlive their parent.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        wait_until(lambda: not self._is_listening())

    def restart(self):
        self.stop()
        self.start()

    def log(self):
        """All that the server has logged. Still there after the `with` block."""
        return self._log_file.read_text(errors="replace") if self.folder.exists() else self._final_log

    def _is_listening(self):
        with socket.socket() as probe:
            probe.settimeout(1)
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _is_ready(self):
        return self._is_listening()

    def _write(self, name, text):
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o644)
        return path

    def _mkdir(self, name, mode=0o755, user="root", group=None):
        path = self.folder / name
        path.mkdir()
        shutil.chown(path, user, group)
        path.chmod(mode)
        return path
