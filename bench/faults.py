"""The long fault tests. Each prints what it found, and fails if a promise is broken.

sudo python -m bench.faults CORPUS [kills] [postfix] [soak]
"""

import os
import random
import re
import signal
import smtplib
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from bench.common import Corpus, Load, learn_entries, megabytes, scratch_site
from testbed import made_up
from testbed.lessons import contents, read
from testbed.servers import Postfix, free_port, wait_until


def kills(corpus, count=200):
    """The learner is killed at random moments while mail is moved. A lesson is acknowledged once it is logged."""
    rng, mail = random.Random(1), iter(zip(corpus.entries, corpus.mail(), strict=True))
    with scratch_site() as site:
        box, moved, acknowledged = site.maildir("alice"), set(), Counter()
        site.configure(f'learner.maildirs = ["{site.maildirs}"]')
        box.folder(""), box.folder(".Junk")
        site.run("watch", "--once")  # the first look takes only a sample, so it must be over
        for _ in range(count):
            with subprocess.Popen(site.command("watch"), stderr=subprocess.PIPE, start_new_session=True) as learner:
                learner.stderr.readline()  # it has started
                deadline = time.monotonic() + rng.uniform(0.05, 0.9)
                while time.monotonic() < deadline:
                    (label, _), raw = next(mail)
                    message = read(raw)
                    if message.identity() not in moved and not message.is_flagged():
                        moved.add(message.identity())
                        box.put(raw, *((".Junk",) if label == "spam" else ("", "RS")))
                    time.sleep(0.03)
                os.killpg(learner.pid, signal.SIGKILL)
                acknowledged.update(re.findall(r"for alice: (\w+)", learner.stderr.read().decode()))
        store = site.store()
        survived = Counter(lesson.identity.hex()[:12] for lesson in store.ledger.after(0))
        assert all(survived[name] == times == 1 for name, times in acknowledged.items())
        site.run("watch", "--once")
        held = [lesson.identity for lesson in store.ledger.after(0)]
        assert sorted(held) == sorted(moved)
        before = contents(store.models.load())
        site.trainer().rebuild()
        assert contents(store.models.load()) == before
        print(
            f"{count} kills: all {len(held):,} lessons ({len(acknowledged):,} logged singly) held once; table = rebuild"
        )


def postfix(corpus, count=100_000, connections=100):
    """While a lesson is learned and a worker is killed every few seconds."""
    mail = [raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for raw in corpus.mail(0, 5000) if len(raw) < 20_000]
    listen, done, killed = f"inet:{free_port()}@127.0.0.1", threading.Event(), []
    with scratch_site() as site, Postfix(listen) as mta:
        learn_entries(site, corpus.entries[:2000])

        def send(first):
            for start in range(first * 20, count, connections * 20):
                with smtplib.SMTP("127.0.0.1", mta.port, "client.example.net", timeout=300) as smtp:
                    for number in range(start, start + 20):
                        smtp.sendmail(
                            "a@example.net",
                            ["alice@example.org"],
                            b"X-Number: %d\r\n" % number + mail[number % len(mail)],
                        )

        def disturb(milter):
            while not done.wait(5):
                site.learn("spam", [made_up.spam(len(killed))])
                killed.append(random.choice(milter.children()))
                os.kill(killed[-1], signal.SIGKILL)

        with site.serve(listen, workers=2) as milter, ThreadPoolExecutor(connections + 1) as pool:
            disturbing, start = pool.submit(disturb, milter), time.perf_counter()
            try:
                list(pool.map(send, range(connections)))
            finally:
                done.set()
            disturbing.result()
            wait_until(mta.queue_is_empty, 1800)
            rate = count / (time.perf_counter() - start)
        numbers, verdicts = Counter(), Counter()
        for file in mta.delivered("alice"):
            fields = read(file.read_bytes()).fields
            numbers[int(dict(fields)[b"x-number"])] += 1
            verdicts[sum(name == b"x-hamwise" for name, _ in fields)] += 1
    assert numbers == Counter(range(count))
    assert verdicts.keys() <= {0, 1}
    print(f"{count:,} messages delivered once each at {rate:.0f} a second, with {len(killed)} workers killed;")
    print(f"{verdicts[0]:,} passed without a verdict, on connections whose worker had been killed")


def soak(corpus, count=1_000_000):
    with scratch_site() as site:
        learn_entries(site, corpus.entries[:10_000])
        with site.serve(workers=2) as milter:
            load, pids, sizes = Load(milter.address, corpus.mail(10_000, 10_000)), [milter.process.pid], []
            for round_ in range(count // 10_000):
                load.run(pids)
                site.learn("spam", [made_up.spam(round_)])
                sizes.append(megabytes(pids))
            assert milter.log().count("verdict=") == count
            assert "verdict=error" not in milter.log()
    print(f"MB after each 100,000 of {count:,} messages:", *(f"{size:.0f}" for size in sizes[9::10]))


if __name__ == "__main__":
    for name in sys.argv[2:] or ("kills", "postfix", "soak"):
        {"kills": kills, "postfix": postfix, "soak": soak}[name](Corpus(sys.argv[1]))
