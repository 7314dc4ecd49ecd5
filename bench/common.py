"""What the benchmarks share: corpora, tables, and readings from /proc."""

import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from hamwise.mailboxes.files import read_index
from hamwise.message.envelope import Envelope
from hamwise.milter.client import Connection, as_postfix_holds, greeting, message_steps
from hamwise.milter.transaction import Transaction
from testbed.site import Site

NO_ENVELOPE = Envelope()


class Corpus:
    """In TREC's layout: full/index lists each label and file in order of arrival."""

    def __init__(self, folder):
        self.folder, self.name = Path(folder), Path(folder).name
        self.entries = [(label, os.path.normpath(mail.path)) for label, mail in read_index(self.folder)]

    def mail(self, start=0, count=None):
        return [Path(path).read_bytes() for _, path in self.entries[start:][:count]]


def learn_entries(site, entries):
    index = site.folder / "index"
    index.write_text("".join(f"{label} {path}\n" for label, path in entries))
    return site.run("learn", "--index", index)


@contextmanager
def scratch_site(database="", copy_of=None):
    with tempfile.TemporaryDirectory(prefix="hamwise-bench-") as folder:
        site = Site(folder, database)
        if copy_of:
            shutil.copytree(copy_of.state, site.state)
        yield site


def heading(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def seconds(command, input=None):
    start = time.perf_counter()
    subprocess.run(command, input=input, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def with_descendants(pids):
    family = list(pids)
    for pid in family:
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            try:
                family += map(int, children.read_text().split())
            except OSError:
                continue  # the thread has ended
    return family


def _proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""  # it has ended


def cpu_seconds(pids):
    ticks = (_proc(pid, "stat").rpartition(")")[2].split()[11:15] for pid in with_descendants(pids))
    return sum(int(count) for counts in ticks for count in counts) / os.sysconf("SC_CLK_TCK")


def megabytes(pids):
    """Proportional set size: shared pages count once."""
    lines = (line for pid in with_descendants(pids) for line in _proc(pid, "smaps_rollup").splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


class Load:
    """Mail made ready for one milter, to be sent as Postfix would, on a connection each."""

    def __init__(self, address, messages):
        self._address = address
        with Connection(address) as connection:
            steps = (message_steps(as_postfix_holds(raw), b"a@example.net", [b"b@example.org"]) for raw in messages)
            self._scripts = [list(connection.turns(greeting("192.0.2.7", "mx.example.net") + it)) for it in steps]

    def _send(self, turns):
        start = time.perf_counter()
        with Connection(self._address) as connection:
            connection.play(iter(turns), as_postfix_holds(b""))
        return time.perf_counter() - start

    def run(self, pids, clients=8):
        """CPU milliseconds a message, messages a second, and the 99th percentile of latency in milliseconds."""
        cpu, start = cpu_seconds(pids), time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            latencies = sorted(pool.map(self._send, self._scripts))
        count, wall = len(latencies), time.perf_counter() - start
        return 1000 * (cpu_seconds(pids) - cpu) / count, count / wall, 1000 * latencies[count * 99 // 100]


def transaction_of(raw, envelope=NO_ENVELOPE, recipient="alice@example.org"):
    """As the milter would have collected it."""
    transaction = Transaction(envelope.client or "192.0.2.7", envelope.host, sender=f"<a@{envelope.domain}>".encode())
    transaction.recipients, transaction.mailers = [recipient], ["local"]
    mail = as_postfix_holds(raw)
    for name, value in mail.fields:
        transaction.add_field(name.decode(), value)
    transaction.add_chunk(mail.body)
    return transaction
