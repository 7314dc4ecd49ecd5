"""A Hamwise installation in a scratch folder, driven through its real command line."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

from hamwise.milter.address import Address
from hamwise.milter.client import ask
from hamwise.settings import load_settings
from hamwise.storage.store import Store
from hamwise.training.trainer import Trainer
from testbed import made_up
from testbed.servers import free_port, wait_until

_numbers = itertools.count()


def header_of(header):
    """The fields of an X-Hamwise value, or of a milter's result."""
    value = header if isinstance(header, str) else header.added["X-Hamwise"]
    return dict(pair.strip().split("=", 1) for pair in value.split(";"))


def fetch(port, path):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}{path}"
        ) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


class Service:
    """`serve` or `watch`, running."""

    def __init__(self, command, log_file, ready):
        self._log_file = log_file
        with log_file.open("wb") as log:
            self.process = subprocess.Popen(command, stderr=log, stdout=log, start_new_session=True)
        try:
            wait_until(lambda: ready in self.log() or self.process.poll() is not None, 60)
            assert self.process.poll() is None, self.log()
        except BaseException:
            self.kill()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    def log(self):
        return self._log_file.read_text(errors="replace")

    def children(self):
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def reload(self):
        before = self.log().count("settings")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log().count("settings") > before)
        time.sleep(0.1)  # the workers take the news a moment after the supervisor logs it

    def stop(self):
        self.process.terminate()
        return self.process.wait(40)

    def kill(self):
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Milter(Service):
    def __init__(self, command, log_file, listen):
        self.listen, self.address = listen, Address.parse(listen)
        super().__init__([*command, "--listen", listen], log_file, "listening on")

    def ask(self, raw, *recipients, **envelope):
        return ask(self.address, raw, recipients or ["alice@example.org"], **envelope)

    def verdict(self, raw, *recipients, **envelope):
        return header_of(self.ask(raw, *recipients, **envelope))["verdict"]


class Maildir:
    """A user's mail, handled as Dovecot would."""

    def __init__(self, path):
        self.path = Path(path)
        self.folder("")

    def folder(self, name):
        """`name` is the directory's: "" for the Inbox, ".Junk" in Maildir++."""
        for part in "cur", "new", "tmp":
            (self.path / name / part).mkdir(parents=True, exist_ok=True)
        return self.path / name

    def put(self, raw, folder="", flags=None, days_old=0):
        delivered = time.time() - days_old * 86400
        name = f"{int(delivered)}.M{next(_numbers)}P{os.getpid()}.test"
        partial = self.folder(folder) / "tmp" / name
        partial.write_bytes(raw)
        os.utime(partial, (delivered, delivered))
        return self.move(partial, folder, flags)

    def move(self, file, folder, flags="S"):
        name = file.name.partition(":")[0]
        return file.rename(self.folder(folder) / (f"new/{name}" if flags is None else f"cur/{name}:2,{flags}"))


class Site:
    config_name, checks_off = "hamwise.toml", "checks.enabled = false\n"

    def __init__(self, folder, database="", program=(sys.executable, "-m", "hamwise")):
        self._program = program
        self.folder, self.database = Path(folder), database
        self.folder.mkdir(exist_ok=True)
        self.state, self.config = self.folder / "state", self.folder / self.config_name
        self.maildirs = f"{self.folder}/mail/*/Maildir"
        self.configure()

    def configure(self, settings=""):
        """The checks are off unless `settings` name a DNS server on loopback, so that no query leaves the machine."""
        checks = "" if 'nameservers = ["127.' in settings else self.checks_off
        self.config.write_text(f'state = "{self.state}"\ndatabase = "{self.database}"\n{checks}{settings}\n')

    def command(self, *arguments):
        return [*self._program, "--config", str(self.config), *map(str, arguments)]

    def attempt(self, *arguments, input=None):
        return subprocess.run(self.command(*arguments), input=input, capture_output=True, text=True, timeout=600)

    def run(self, *arguments, input=None):
        done = self.attempt(*arguments, input=input)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def error(self, *arguments):
        """The one line that a failing command prints."""
        done = self.attempt(*arguments)
        assert done.returncode != 0, done.stdout
        assert len(done.stderr.splitlines()) == 1, done.stderr
        return done.stderr

    def json(self, *arguments):
        return [json.loads(line) for line in self.run(*arguments, "--json").splitlines()]

    def status(self):
        return self.json("status")[0]

    def store(self):
        return Store(load_settings(self.config))

    def trainer(self):
        return Trainer(self.store()).create()

    def files(self, messages):
        folder = self.folder / f"files-{next(_numbers)}"
        folder.mkdir()
        for number, raw in enumerate(messages):
            (folder / f"{number:05}.eml").write_bytes(raw)
        return folder

    def learn(self, label, messages, *options):
        return self.run("learn", label, self.files(messages), *options)

    def train(self, count=40):
        self.learn("spam", map(made_up.spam, range(count)))
        self.learn("ham", map(made_up.ham, range(count)))
        return self

    def classify(self, messages, *options):
        return self.json("classify", self.files(messages), *options)

    def scores(self, messages):
        return [result["score"] for result in self.classify(messages)]

    def maildir(self, user):
        return Maildir(self.folder / "mail" / user / "Maildir")

    def serve(self, listen=None, workers=1, prefix=()):
        command = [*prefix, *self.command("serve", "--workers", workers)]
        return Milter(command, self.folder / f"serve-{next(_numbers)}.log", listen or f"inet:{free_port()}@127.0.0.1")

    def watch(self, *options, prefix=()):
        command = [*prefix, *self.command("watch", *options)]
        return Service(command, self.folder / f"watch-{next(_numbers)}.log", "watching")


class ReleasedSite(Site):
    """For release 0.1.0, which makes no look-ups and refuses keys that it doesn't know."""

    config_name, checks_off = "released.toml", ""
