"""What a site gets: a corpus arrives day by day in real Maildirs, and only its users' habits teach the filter.

    python -m bench.habits CORPUS... [--site NAME]... [--users N] [--seed N] [--day N] [--history N] [--no-peer]

Prints the % of spam that reached an Inbox and the % of ham that was filed in Junk, beside bogofilter's.
"""

import argparse
import os
import random
import subprocess
import time
from collections import Counter
from typing import NamedTuple
from unittest.mock import patch

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from bench import peers
from bench.common import Corpus, heading, row, scratch_site, transaction_of
from hamwise.learner.learner import Learner
from hamwise.message.parse import NotMail
from hamwise.milter.filtering import Filter
from hamwise.milter.spam_fields import SPAM_FIELDS
from testbed.lessons import read

DAY = 86_400
MESSAGES = 20_000
CAUGHT_BEFORE = 0.9  # of the spam that is in the mailboxes at first, by an earlier filter
UNWANTED_FIELDS = {b"received", b"return-path", *(name.lower().encode() for name in SPAM_FIELDS)}


class Habits(NamedTuple):
    """What a user does with spam in the Inbox, as weights, and the chance that they rescue ham from Junk."""

    missed_spam: dict
    rescues: float


SORTS = Habits({"junk": 8, "delete": 2}, 0.8)
DELETES = Habits({"read": 1, "delete": 9}, 0.5)
HOARDS = Habits({"read": 5, "ignore": 5}, 0)
DITHERS = Habits({"junk": 3, "read": 4, "ignore": 1, "delete": 2}, 0.3)
GOOD_MAIL = {"read": 60, "answer": 5, "ignore": 10, "delete": 25}
SITES = {
    "tidy": [SORTS],
    "mixed": [SORTS, DELETES, HOARDS, SORTS, DELETES],
    "lazy": [SORTS, *[DELETES, HOARDS] * 4, DELETES],
    "erratic": [DITHERS],
}


class Arrival(NamedTuple):
    is_spam: bool
    raw: bytes  # as the site's MTA received it
    envelope: object
    user: int
    luck: str  # seeds what its reader does, so that each filter meets the same people


def arrivals(corpus, users, seed):
    """Spam goes to anyone. A sender's good mail goes to one of two users."""
    for number, ((label, _), raw) in enumerate(zip(corpus.entries, corpus.mail(0, MESSAGES), strict=False)):
        try:
            message = read(raw)
        except NotMail:
            continue
        fields = [(b"Received", hop) for hop in message.received]
        fields += [field for field in message.fields if field[0] not in UNWANTED_FIELDS]
        raw = b"".join(b"%s: %s\n" % field for field in fields) + b"\n" + message.body
        user = random.Random(f"{seed} {number if label == 'spam' else (message.sender, number % 2)}").randrange(users)
        yield Arrival(label == "spam", raw, message.envelope, user, f"{seed} {number} deed")


def deed(mail, is_in_junk, habits):
    rng = random.Random(mail.luck)
    if is_in_junk:
        return "rescue" if not mail.is_spam and rng.random() < habits.rescues else "leave"
    choices = habits.missed_spam if mail.is_spam else GOOD_MAIL
    return rng.choices(list(choices), list(choices.values()))[0]


def trace_of(mail):
    envelope = mail.envelope
    client = f"{envelope.host or 'unknown'} [{envelope.client or '192.0.2.1'}]"
    return (
        f"Return-Path: <a@{envelope.domain}>\nReceived: from x ({client}) by mx.example.org id {mail.luck}\n".encode()
    )


class Hamwise:
    """The milter's own filter and the learner, with default settings, under a clock that we move."""

    def __init__(self, site, users):
        site.configure(f'learner.maildirs = ["{site.maildirs}"]')
        self._store, self._days_ahead = site.trainer().store, 0
        self._filter = Filter(self._store.settings, self._store.spool)
        self._boxes = [site.maildir(f"user{number}@example.org") for number in range(users)]
        for box in self._boxes:
            box.folder(".Junk")
        self._files = {}

    def deliver(self, mail, is_in_junk, days_old=0, fields=b""):
        raw, folder = trace_of(mail) + fields + mail.raw, ".Junk" * is_in_junk
        self._files[mail.luck] = self._boxes[mail.user].put(raw, folder, days_old=days_old - self._days_ahead)

    def filter(self, day):
        model, lists, tagged = self._store.models.load(), self._store.lists.load(), []
        for mail in day:
            transaction = transaction_of(mail.raw, mail.envelope, f"user{mail.user}@example.org")
            added = self._filter.answer(transaction, model, lists).added
            tagged.append(("X-Spam-Flag", "YES") in added)
            self.deliver(mail, tagged[-1], fields="".join(f"{name}: {value}\n" for name, value in added).encode())
        self._sync()
        return tagged

    def act(self, mail, what):
        file, box = self._files.pop(mail.luck), self._boxes[mail.user]
        if what == "delete":
            file.unlink()
        else:
            flags = {"answer": "RS", "ignore": "", "leave": ""}.get(what, "S")
            box.move(file, ".Junk" * (what in ("junk", "leave")), flags)

    def end_day(self):
        self._sync()
        self._days_ahead += 1

    def _sync(self):
        real = time.time
        with patch("time.time", lambda: real() + self._days_ahead * DAY), patch("hamwise.learner.learner.log"):
            Learner(self._store).run_once()


class Bogofilter:
    """It learns the mailboxes once, and then users' corrections, as with IMAP hooks."""

    def __init__(self, peer, folder):
        self._command, self._folder, self._lessons, self._is_new = peer.command, folder, {"-s": [], "-n": []}, True

    def _run(self, flag, day):
        paths = "".join(f"{self._folder / mail.luck.replace(' ', '-')}\n" for mail in day)
        return subprocess.run([*self._command, flag, "-b"], input=paths, capture_output=True, text=True).stdout

    def deliver(self, mail, is_in_junk, days_old=0):
        (self._folder / mail.luck.replace(" ", "-")).write_bytes(trace_of(mail) + mail.raw)

    def filter(self, day):
        for mail in day:
            self.deliver(mail, False)
        return [float(line.split()[-1]) >= peers.BOGOFILTER_CUTOFF for line in self._run("-TT", day).splitlines()]

    def act(self, mail, what):
        if what in ("junk", "rescue") or (self._is_new and what in ("leave", "read", "answer")):
            self._lessons["-s" if what in ("junk", "leave") else "-n"].append(mail)

    def end_day(self):
        for flag, lessons in self._lessons.items():
            self._run(flag, lessons)
        self._lessons, self._is_new = {"-s": [], "-n": []}, False


def outcome(spam_filter, mail, site, options):
    def habits_of(arrival):
        return SITES[site][arrival.user % len(SITES[site])]

    for old in mail[: options.history]:
        is_in_junk = old.is_spam and random.Random(old.luck + " before").random() < CAUGHT_BEFORE
        spam_filter.deliver(old, is_in_junk, days_old=10)
        spam_filter.act(old, deed(old, is_in_junk, habits_of(old)))
    spam_filter.end_day()
    counts = Counter()
    for start in range(options.history, len(mail), options.day):
        day = mail[start : start + options.day]
        for new, is_tagged in zip(day, spam_filter.filter(day), strict=True):
            counts[new.is_spam, is_tagged] += 1
            spam_filter.act(new, deed(new, is_tagged, habits_of(new)))
        spam_filter.end_day()
    missed, lost = (100 * counts[it, not it] / (counts[it, True] + counts[it, False]) for it in (True, False))
    return f"{missed:.1f}, {lost:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="+", type=Corpus, metavar="CORPUS")
    parser.add_argument("--site", action="append", choices=SITES)
    for name, default in ("users", 20), ("seed", 1), ("day", 500), ("history", 1000):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    heading("% of spam in the Inbox, then % of ham in Junk", "corpus", "site", "Hamwise", "bogofilter")
    for corpus in options.corpora:
        mail = list(arrivals(corpus, options.users, options.seed))
        for name in options.site or ("tidy", "mixed", "lazy"):
            with scratch_site() as site, peers.bogofilter() as peer:
                ours = outcome(Hamwise(site, options.users), mail, name, options)
                theirs = "" if options.no_peer else outcome(Bogofilter(peer, site.folder), mail, name, options)
            row(corpus.name, name, ours, theirs)


if __name__ == "__main__":
    main()
