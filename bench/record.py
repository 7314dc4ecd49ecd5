"""The record of verdicts: how fast a large one fills and answers.

    python -m bench.record [--entries N] [--engine sqlite|postgresql]... [--keep FOLDER]

The entries are made up, cover 29 days, and go in through the backlog as the milter's do.
"""

import argparse
import os
import random
import shutil
import statistics
import time
from contextlib import ExitStack
from datetime import datetime
from functools import partial

import msgspec

from bench.common import heading, row, scratch_site, seconds
from hamwise.learner.intake import take_entries
from hamwise.policy.reasons import Reason
from hamwise.storage.entry import DAY, Entry
from hamwise.users import Users
from testbed.servers import PostgreSQL

DAYS = 29
AT_ONCE = 100_000
FINDINGS = "spf=pass", "dkim=pass", "dmarc=pass", "proved example.net", "sender new"


def made_up_entry(number, rng):
    """A fifth of the mail is from one domain, and a tenth to one user. Spam's senders seldom recur."""
    is_spam = rng.random() < 0.4
    domain = "big.example" if rng.random() < 0.2 else f"d{rng.randrange(200_000 if is_spam else 5000)}.example"
    sender = f"s{rng.randrange(1000 if is_spam else 20)}@{domain}"
    action = rng.choices(["tag", "reject", "quarantine"], [90, 9.9, 0.1])[0] if is_spam else "accept"
    verdict = "spam" if is_spam else "ham"
    return Entry(
        verdict,
        action,
        number,
        f"{rng.getrandbits(40):010X}",
        "192.0.2.7",
        envelope_sender=f"<{sender}>",
        sender=sender,
        recipients=[f"<u{0 if rng.random() < 0.1 else rng.randrange(5000)}@example.org>"],
        subject=f"About your order {rng.getrandbits(32)} and its delivery",
        score=rng.gauss(0, 3),
        reasons=[
            Reason("score", "a score that reaches the threshold to tag" if is_spam else "a low score", verdict, action)
        ],
        findings=FINDINGS,
        shares=[rng.random() for _ in range(6)],
    )


def fill(store, count):
    """Gives the entries taken in for each second of the learner's time."""
    rng, start, spent = random.Random(1), time.time_ns() - DAYS * DAY, 0
    for first in range(0, count, AT_ONCE):
        numbers = (start + step * (DAYS * DAY // count) for step in range(first, min(count, first + AT_ONCE)))
        lines = msgspec.json.Encoder().encode_lines([made_up_entry(number, rng) for number in numbers])
        (store.spool / "entry.journal").write_bytes(lines)
        spent -= time.perf_counter()
        take_entries(store, Users(store.settings.users), time.time())
        spent += time.perf_counter()
    return count / spent


def timed(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def measure(site, count, server):
    site.configure("record.max_megabytes = 100000")
    store = site.trainer().store
    rate = fill(store, count)
    size = (
        server.execute(site.database, "SELECT pg_database_size(current_database())")[0][0]
        if server
        else (site.state / "record.db").stat().st_size
    )
    row("taking in", f"{rate:,.0f} entries a second")
    row("size", f"{size / 1e6:,.0f} MB; the cap counts it as {store.record.size() / 1e6:,.0f} MB")
    store.record.expire(time.time())
    since, until = (datetime.fromtimestamp(time.time() - days * 86400).date().isoformat() for days in (20, 19))
    for options in (
        ["--sender", "s1@d1.example"],
        ["--sender", "nobody@nowhere.example"],
        ["--sender", "@big.example"],
        ["--user", "u7@example.org"],
        ["--user", "u0"],
        ["--since", since, "--until", until],
        ["--sender", "@big.example", "--user", "u7@example.org"],
        ["--held"],
        ["--subject", "no such words"],
        ["--subject", "no such words", "--user", "u7@example.org"],
    ):
        lines = len(site.run("trace", *options).splitlines())
        cpu = -sum(os.times()[2:4])
        middle = statistics.median(seconds(site.command("trace", *options)) for _ in range(3))
        cpu += sum(os.times()[2:4])
        row(f"`trace {' '.join(options)}`", f"{middle:.2f} s, with {cpu / 3:.2f} s of its own CPU; {lines} lines")
    for name, function in ("daily totals", store.traffic.totals), ("senders of spam", store.traffic.spam_senders):
        row(name, f"{timed(function):.2f} s")
    row("`forget --user u8@example.org`", f"{timed(partial(site.run, 'forget', '--user', 'u8@example.org')):.1f} s")
    store.close()


def run(count=5_000_000, engines=("sqlite", "postgresql"), keep=None):
    for engine in engines:
        heading(f"A record of {count:,} entries on {engine}", "what", "result")
        with ExitStack() as stack:
            server = stack.enter_context(PostgreSQL()) if engine == "postgresql" else None
            site = stack.enter_context(scratch_site(server.new_database() if server else ""))
            measure(site, count, server)
            if keep and not server:
                shutil.move(site.state, keep)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--entries", type=int, default=5_000_000)
    parser.add_argument("--engine", action="append", choices=("sqlite", "postgresql"))
    parser.add_argument("--keep", metavar="FOLDER", help="move SQLite's state folder there afterwards")
    arguments = parser.parse_args()
    run(arguments.entries, arguments.engine or ("sqlite", "postgresql"), arguments.keep)
