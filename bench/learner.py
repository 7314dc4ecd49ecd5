"""The learner: how soon a move counts, what a large site costs, and whether a year's data levels off.

sudo python -m bench.learner [latency] [scale] [year CORPUS]
"""

import os
import random
import re
import statistics
import sys
import time

from bench.common import Corpus, cpu_seconds, heading, megabytes, row, scratch_site, seconds, transaction_of
from hamwise.learner.learner import Learner
from hamwise.mailboxes.mailbox import SEEN, Folder, Item, Stat
from hamwise.milter.filtering import Filter
from testbed import made_up
from testbed.servers import Dovecot, PostgreSQL, wait_until

DAY = 86_400


def _until_caught(milter, number):
    start, raw = time.perf_counter(), _from_new_sender(number, "next")
    wait_until(lambda: milter.verdict(raw) == "spam")
    return time.perf_counter() - start


def _from_new_sender(number, issue):
    return re.sub(b"From: .*", b"From: sender%d@example.com" % number, made_up.ham(f"{number} {issue}"))


def latency():
    heading("Seconds from an IMAP client's move to the changed verdict, 20 moves", "source", "median", "worst")
    with PostgreSQL() as server:
        for source, database in ("Maildir", ""), ("IMAP", ""), ("Maildir, PostgreSQL", server.new_database()):
            with Dovecot(["alice"]) as dovecot, dovecot.client("alice") as client, scratch_site(database) as site:
                os.environ["IMAP_PASSWORD"] = dovecot.password
                client.select_folder("Junk")
                imap = (
                    f'[[learner.imap]]\nhost = "127.0.0.1"\nport = {dovecot.tls_port}\nca_file = "{dovecot.ca_file}"\n'
                )
                imap += 'users = ["alice@example.org"]\npassword_env = "IMAP_PASSWORD"'
                site.configure(imap if source == "IMAP" else f'learner.maildirs = ["{dovecot.maildir_glob}"]')
                waits = []
                with site.train(1000).serve() as milter, site.watch():
                    for number in range(20):
                        client.append("INBOX", milter.ask(_from_new_sender(number, "first")).message())
                        client.select_folder("INBOX")
                        time.sleep(0.5)
                        client.move(client.search(), "Junk")
                        waits.append(_until_caught(milter, number))
            row(source, f"{statistics.median(waits):.2f}", f"{max(waits):.2f}")


def scale(users=1000, each=1000, idle_seconds=300):
    with scratch_site() as site:
        site.configure(f'learner.maildirs = ["{site.maildirs}"]')
        old = int(time.time()) - 400 * DAY
        for user in range(users):
            box = site.maildir(f"user{user}")
            folders = [box.folder(name) / "cur" for name in ("", ".Archive", ".Junk", ".Sent", ".Trash")]
            for number in range(each):
                folder = folders[(0, 0, 0, 0, 1, 1, 1, 2, 3, 4)[number % 10]]
                file = f"{folder}/{old + number * 30_000}.M{number}.bench:2,S"
                with open(file, "wb") as mail:
                    mail.write((made_up.spam if folder is folders[2] else made_up.ham)(user * each + number))
                os.utime(file, (old + number * 30_000,) * 2)
        heading(f"{users:,} users with {users * each:,} messages", "what", "measured")
        row("first run", f"{seconds(site.command('watch', '--once')):.0f} s, {len(site.json('history')):,} lessons")
        row("restart and catch up", f"{seconds(site.command('watch', '--once')):.1f} s")
        with site.serve() as milter, site.watch() as learner:
            wait_until(lambda: "never" not in site.status()["learner"], 120)
            user = f"user{users // 2}"
            site.maildir(user).put(_from_new_sender(1, "first"), ".Junk")
            start = time.perf_counter()
            wait_until(lambda: milter.verdict(_from_new_sender(1, "next"), f"{user}@example.org") == "spam")
            row("from a move to the changed verdict", f"{time.perf_counter() - start:.2f} s")
            cpu = cpu_seconds([learner.process.pid])
            time.sleep(idle_seconds)
            row(
                f"idle for {idle_seconds} s, with a rescan every 300 s",
                f"{(cpu_seconds([learner.process.pid]) - cpu) * 100 / idle_seconds:.2f}% of a core",
            )
            row("memory", f"{megabytes([learner.process.pid]):.0f} MB")


class _SimulatedMailbox:
    """Stands in for a Maildir, so that a year needs no million files. Everything above the source is real."""

    def __init__(self, number):
        self.user = self.name = f"user{number}"
        self.mail = {"kept": {}, "junk": {}}
        self.day = 0

    def folders(self):
        return [Folder(role, role, role, "", str(self.day)) for role in self.mail]

    def items(self, folder):
        return list(self.mail[folder.role])

    def stats(self, folder, items):
        return {item: Stat(item.rank, sum(map(len, self.mail[folder.role][item]))) for item in items}

    def read(self, folder, item):
        header, raw = self.mail[folder.role][item]
        return header + raw


def year(corpus, users=500):
    """Every week each user reads 10 ham and gets 7 spam, which end in Junk for 30 days.

    Two of the seven bypass the filter and are junked by hand, so that the cap on spam is reached within the year.
    """
    corpus, rng, start = Corpus(corpus), random.Random(1), time.time()
    pools = {"spam": [], "ham": []}
    for (label, _), raw in zip(corpus.entries, corpus.mail(), strict=True):
        pools[label].append(raw[:6000].partition(b"\n")[2] if raw.startswith(b"From ") else raw[:6000])
    with scratch_site() as site:
        site.configure('learner.maildirs = ["/nonexistent"]')
        store = site.trainer().store
        learner, filter_ = Learner(store), Filter(store.settings, store.spool)
        learner.maildirs = {box.name: box for box in map(_SimulatedMailbox, range(users))}
        heading(f"A simulated year of {users} users", "week", "spam", "ham", "tokens", "ledger MB", "model MB")
        for week in range(53):
            now, model, lists = start + 7 * DAY * week, store.models.load(), store.lists.load()
            for box in learner.maildirs.values():
                box.day = week
                box.mail["junk"] = {item: it for item, it in box.mail["junk"].items() if item.rank > now - 30 * DAY}
                for number, label in enumerate(["ham"] * 10 + ["spam"] * 7):
                    raw = rng.choice(pools[label])  # a new Message-ID makes it another message
                    header = b"Message-ID: <%d.%d@%s>\n" % (week, number, box.user.encode())
                    answer = filter_.answer(transaction_of(header + raw), model, lists)
                    header = b"X-Hamwise: %s\n" % answer.added[0][1].encode() * (number < 15) + header
                    item = Item(f"{week}.{number}", int(now - 3 * DAY), SEEN, "")
                    box.mail["junk" if label == "spam" else "kept"][item] = header, raw
            learner.catch_up(learner.maildirs.values(), now)
            learner.expire(now)
            if not learner.trainer.is_exact():
                learner.trainer.rebuild()
            if week % 6 == 4:
                counts = store.ledger.counts()
                sizes = (
                    sum(it.stat().st_size for it in site.state.glob(f"{name}.db*")) >> 20
                    for name in ("ledger", "model")
                )
                row(week, f"{counts['spam']:,}", f"{counts['ham']:,}", f"{store.models.summary().tokens:,}", *sizes)


if __name__ == "__main__":
    words = iter(sys.argv[1:])
    for word in words:
        {"latency": latency, "scale": scale, "year": lambda: year(next(words))}[word]()
