"""Mail by SMTP through real Postfix and the daemon into a local mailbox, and what a huge block list costs.

sudo python -m bench.delivery CORPUS [errors] [sizes] [lists]
"""

import re
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench.common import Corpus, Load, heading, learn_entries, megabytes, row, scratch_site, seconds
from testbed import made_up
from testbed.lessons import read
from testbed.servers import Postfix, free_port, wait_until
from testbed.site import header_of


def _rate(mta, mails, connections):
    start = time.perf_counter()
    with ThreadPoolExecutor(connections) as pool:
        assert {reply.code for reply in pool.map(partial(mta.send, client="192.0.2.7"), mails)} == {250}
    wait_until(mta.queue_is_empty, 600)
    return len(mails) / (time.perf_counter() - start)


def errors(corpus, count=2000):
    """After learning what comes before, the corpus's last messages or, of a large one, those from 5,000 on."""
    listen, start = f"inet:{free_port()}@127.0.0.1", min(5000, len(corpus.entries) - count)
    with scratch_site() as site, Postfix(listen) as mta:
        learn_entries(site, corpus.entries[:start])
        with site.serve(listen, workers=2):
            mails = (re.sub(rb"\AFrom .*\n", b"", raw) for raw in corpus.mail(start, count))
            rate = _rate(mta, [b"X-Number: %d\n" % n + raw for n, raw in enumerate(mails, start)], 8)
        outcomes, numbers, files = Counter(), [], mta.delivered("alice")
        for file, classified in zip(files, site.json("classify", *files), strict=True):
            message = read(file.read_bytes())
            (header,) = (header_of(value.decode()) for name, value in message.fields if name == b"x-hamwise")
            assert classified["verdict"] == header["verdict"], (classified, header)
            numbers.append(int(message.values[b"x-number"]))
            outcomes[corpus.entries[numbers[-1]][0], header["verdict"]] += 1
    assert sorted(numbers) == list(range(start, start + count))
    heading(
        f"{count:,} messages through Postfix, {rate:.0f} a second, each with one verdict, which classify repeats",
        "truth",
        "ham",
        "unsure",
        "spam",
    )
    for label in "ham", "spam":
        row(label, *(outcomes[label, verdict] for verdict in ("ham", "unsure", "spam")))


def sizes(corpus):
    heading("Messages a second through Postfix, with / without the milter", "mail", "connections", "TCP", "unix socket")
    usual = corpus.mail(5000, 1000)
    text = b"Subject: Long\n\n" + made_up.ham(0).partition(b"\n\n")[2] * 50_000
    cases = [("usual", usual[:300], 1), ("usual", usual, 8), ("usual", usual, 80)]
    cases += [
        (f"{size // 1000:,} kB of text", [text[:size]] * count, 8) for size, count in ((50_000, 500), (5_000_000, 24))
    ]
    with scratch_site() as site:
        learn_entries(site, corpus.entries[:5000])
        for name, mails, connections in cases:
            cells = []
            for socket in f"inet:{free_port()}@127.0.0.1", Postfix.UNIX_SOCKET:
                with (
                    Postfix(socket) as mta,
                    site.serve(mta.milter_socket, workers=2),
                    Postfix(socket, smtpd_milters="") as bare,
                ):
                    ours, without = (max(_rate(it, mails, connections) for _ in range(2)) for it in (mta, bare))
                cells.append(f"{ours:.0f} / {without:.0f} = {ours / without:.2f}")
            row(name, connections, *cells)


def lists(corpus, count=5_000_000):
    with scratch_site() as plain:
        learn_entries(plain, corpus.entries[:5000])
        with scratch_site(copy_of=plain) as listed:
            spent = 0
            for kind, form in ("link", "host{}.example\n"), ("sender", "user{}@example.com\n"):
                (listed.folder / kind).write_text("".join(map(form.format, range(count // 2))))
                spent += seconds(listed.command("lists", "import", "block", listed.folder / kind, "--kind", kind))
            one_more = seconds(listed.command("lists", "add", "block", "one@example.net"))
            with plain.serve(workers=2) as without, listed.serve(workers=2) as with_list:
                assert with_list.verdict(made_up.ham(0) + b"http://host77.example") == "spam"
                both = [(Load(it.address, corpus.mail(5000, 5000)), [it.process.pid]) for it in (with_list, without)]
                rounds = [[load.run(pids)[0] for load, pids in both] for _ in range(9)]
                memory = megabytes(both[0][1]) - megabytes(both[1][1])
    print(f"\n{count:,} entries: imported in {spent:.0f} s, and one more in {one_more:.1f} s.")
    print(f"They add {memory:.0f} MB and {100 * statistics.median(a / b - 1 for a, b in rounds):.0f}% CPU a message.")


if __name__ == "__main__":
    for name in sys.argv[2:] or ("errors", "sizes", "lists"):
        {"errors": errors, "sizes": sizes, "lists": lists}[name](Corpus(sys.argv[1]))
