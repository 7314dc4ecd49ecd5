"""Hamwise beside bogofilter and Rspamd. Prints the tables of docs/benchmarks.md.

    python -m bench [--only PART]... [--no-peers] CORPUS...

Each CORPUS is a folder in TREC's layout. The scenarios need 18,000 messages, and pass over smaller corpora,
which are the only ones that `strangers` takes.
"""

import argparse
import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from bench import accuracy, scenarios, speed
from bench.common import Corpus

PARTS = "accuracy", "strangers", "feedback", "padding", "teaching", "speed"

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("corpora", nargs="+", type=Corpus, metavar="CORPUS")
parser.add_argument("--only", action="append", choices=PARTS)
parser.add_argument("--no-peers", action="store_true", help="in the accuracy table, where they take most of the time")
arguments = parser.parse_args()
large = [corpus for corpus in arguments.corpora if len(corpus.entries) >= 18_000]
for part in arguments.only or PARTS:
    if part == "accuracy":
        accuracy.run(arguments.corpora, not arguments.no_peers)
    elif part == "strangers":
        accuracy.strangers([corpus for corpus in arguments.corpora if corpus not in large])
    elif part == "speed":
        speed.run(arguments.corpora)
    elif large:
        getattr(scenarios, part)(large)
