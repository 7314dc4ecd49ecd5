"""The milter beside Rspamd, and the commands beside bogofilter, in one run."""

import itertools
import statistics
import subprocess
import threading
import time

from bench import peers
from bench.common import Load, heading, learn_entries, megabytes, row, scratch_site, seconds
from testbed import made_up

ROUNDS = 3
FULL_MODEL = 40_000
PEER_LESSONS = 3000  # more would only slow it
WARM_UP = 300  # other messages, before each round


def fill(site, corpora):
    """With as many lessons as the default caps allow."""
    entries = [entry for corpus in corpora for entry in corpus.entries[: FULL_MODEL * 2 // 3]]
    learn_entries(site, entries[: FULL_MODEL * 21 // 20])  # some are repeats
    status = site.status()
    return f"{status['spam'] + status['ham']:,} lessons, {status['tokens']:,} tokens"


def _ratio(ours, theirs, digits):
    return f"{ours:.{digits}f} / {theirs:.{digits}f} = {ours / theirs:.2f}"


def _medians(rounds):
    return [statistics.median(values) for values in zip(*rounds, strict=True)]


def _while_writing(site, load, pids, command):
    """The load's latency while a command runs over and over."""
    done = threading.Event()

    def write():
        for number in itertools.count():
            if done.is_set():
                return
            subprocess.run(site.command(*command), input=made_up.spam(time.time() + number), stdout=subprocess.DEVNULL)

    writer = threading.Thread(target=write)
    writer.start()
    time.sleep(1)
    worst = statistics.median(load.run(pids)[2] for _ in range(ROUNDS))
    done.set()
    writer.join()
    return worst


def _first_sight(site, mail, warm_up):
    """On a new milter, because one that has seen a page remembers its styles."""
    with site.serve(workers=2) as daemon:
        Load(daemon.address, warm_up).run([])
        return Load(daemon.address, mail).run([daemon.process.pid])


def milter(site, corpora):
    with site.serve(workers=2) as daemon, peers.rspamd() as peer:
        pids, taught = [daemon.process.pid], corpora[0].mail(0, PEER_LESSONS)
        for (label, _), raw in zip(corpora[0].entries, taught, strict=False):
            peer.learn(raw, label)
        heading(
            "The milter / Rspamd",
            "corpus",
            "CPU ms a message",
            "messages a second",
            "p99 ms",
            "... while learning",
            "... while rebuilding",
        )
        for corpus in corpora:
            mail = corpus.mail(-3000)
            ours, theirs = Load(daemon.address, mail), Load(peer.address, mail)
            rounds = [(*_first_sight(site, mail, taught[:WARM_UP]), *theirs.run(peer.pids)) for _ in range(ROUNDS)]
            figures = _medians(rounds)
            cells = [_ratio(figures[n], figures[n + 3], digits) for n, digits in enumerate((2, 0, 1))]
            cells += [
                _ratio(_while_writing(site, ours, pids, it), figures[5], 1)
                for it in (["learn", "spam", "-"], ["rebuild"])
            ]
            row(corpus.name, *cells)
        time.sleep(2)  # until the last rebuild's table has replaced the one before
        memory = megabytes(pids)
    start = time.perf_counter()
    with site.serve(workers=2) as daemon:
        daemon.ask(made_up.spam(0))
        wait = time.perf_counter() - start
    print(f"\nTwo workers: {memory:.0f} MB after the load; the first answer {wait:.2f} s after starting.")


def bulk(full, corpora):
    heading("Seconds for 10,000 files / bogofilter -b", "corpus", "learn --index", "learn spam, learn ham", "classify")
    for corpus in corpora:
        entries, rounds = corpus.entries[:10_000], []
        paths = {label: [path for its, path in entries if its == label] for label in ("spam", "ham")}
        everything = [path for _, path in entries]
        for _ in range(ROUNDS):
            with scratch_site() as site, scratch_site() as other, peers.bogofilter() as peer:
                (site.folder / "index").write_text("".join(f"{label} {path}\n" for label, path in entries))
                rounds.append(
                    (
                        seconds(site.command("learn", "--index", site.folder / "index")),
                        sum(seconds(other.command("learn", label, *paths[label])) for label in paths),
                        sum(
                            seconds([*peer.command, flag, "-b"], "\n".join(it).encode())
                            for flag, it in zip(("-s", "-n"), paths.values(), strict=True)
                        ),
                        seconds(site.command("classify", *everything)),
                        seconds([*peer.command, "-T", "-b"], "\n".join(everything).encode()),
                    )
                )
        index, sorted_, theirs, classify, their_classify = _medians(rounds)
        name = corpus.name + f" ({len(entries):,})" * (len(entries) < 10_000)
        row(name, _ratio(index, theirs, 2), _ratio(sorted_, theirs, 2), _ratio(classify, their_classify, 2))


def commands(full, corpora):
    """Every command, whole process, on a tenth of the full model and on all of it."""
    heading("Seconds for one command", "command", "4,000 lessons", "40,000 lessons")
    with scratch_site() as small:
        learn_entries(small, corpora[0].entries[:4200])
        numbers = itertools.count()

        def timed(site, words, runs):
            words = [word.replace("HERE", str(site.folder)) for word in words.split()]
            times = [seconds(site.command(*words), made_up.ham(next(numbers))) for _ in range(runs)]
            return f"{statistics.median(times):.2f}"

        for words, runs in (
            ("classify -", 9), ("learn ham - --user timed", 9), ("explain -", 5), ("status", 5), ("history", 3),
            ("lists add block example.com", 3), ("lists remove block example.com", 1), ("report HERE/page", 3),
            ("trace --user timed", 3), ("check", 3), ("categories", 1),
            ("backup HERE/backup", 1), ("forget --user timed", 1), ("rebuild", 1), ("restore HERE/backup --replace", 1),
        ):  # fmt: skip
            row(f"`{words.replace('HERE/', '')}`", timed(small, words, runs), timed(full, words, runs))


def run(corpora):
    with scratch_site() as full:
        print(f"\nThe full model has {fill(full, corpora)}.")
        for part in milter, bulk, commands:
            part(full, corpora)
