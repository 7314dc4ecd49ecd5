"""Accuracy under the conditions of real sites, at the default threshold, on the model that the milter runs."""

import random
import subprocess
from collections import Counter
from email.message import EmailMessage
from html import escape
from itertools import chain

import numpy as np

from bench import peers
from bench.accuracy import figures
from bench.common import heading, learn_entries, row, scratch_site
from hamwise.classifier.model import Model, Summary
from hamwise.evaluation.figures import Scores
from hamwise.evaluation.replay import scratch_lesson
from hamwise.message.normalise import condense, normalise, segment
from hamwise.parallel import parallel_map
from hamwise.policy.lists import Lists
from hamwise.scan import Scanner
from hamwise.settings import ActionSettings, Settings
from hamwise.training.replay import Prepared, Replay
from testbed.lessons import read


def scores_of(results):
    return Scores.of((label, result.score) for label, result in results)


def rates(results):
    ham, spam = ([it.verdict == "spam" for label, it in results if label == wanted] for wanted in ("ham", "spam"))
    return f"{100 * np.mean(ham):.3f}, {100 * np.mean(spam):.1f}"


class Stream:
    """A corpus that has been read once, and is then scanned and learned in several ways."""

    def __init__(self, corpus):
        self.labels = [label for label, _ in corpus.entries]
        self._scanner, self._lists, model = Scanner(Settings()), Lists(), Model(Summary())
        self._examined = list(
            parallel_map(lambda it: self._scanner.examine(model, self._lists, read(it)), corpus.mail())
        )

    def _scan(self, replay, number):
        return self._scanner.conclude(replay.model, self._lists, self._examined[number])

    def _learn(self, replay, number, sampling_weight=1):
        lesson = scratch_lesson(self.labels[number])
        lesson.sampling_weight = sampling_weight
        replay.learn(lesson, Prepared(self._examined[number].tokens))

    def online(self, **summary):
        replay, results = Replay(Model(Summary(**summary))), []
        for number, label in enumerate(self.labels):
            results.append((label, self._scan(replay, number)))
            self._learn(replay, number)
        return results, replay.model.summary.tokens

    def untaught(self, places):
        """The other messages, after learning the first 50 of each label among these places."""
        replay = Replay(Model(Summary()))
        spam, ham = ([n for n in places if self.labels[n] == label][:50] for label in ("spam", "ham"))
        for number in chain.from_iterable(zip(spam, ham, strict=True)):
            self._learn(replay, number)
        return [(self.labels[n], self._scan(replay, n)) for n in sorted({*places} - {*spam, *ham})]

    def with_budget(self, one_in):
        """Refused mail is never labelled, and half of the tagged ham never rescued."""
        scanner, replay, rng = (
            Scanner(Settings(actions=ActionSettings(reject_one_in=one_in))),
            Replay(Model(Summary())),
            random.Random(1),
        )
        refused, while_on = Counter(), Counter()
        for number, label in enumerate(self.labels):
            result = scanner.conclude(replay.model, self._lists, self._examined[number])
            while_on[label] += result.sampling_weight < 1
            if result.action == "reject":
                refused[label] += 1
            elif label == "spam" or result.verdict != "spam" or rng.random() < 0.5:
                self._learn(replay, number, result.sampling_weight)
        share = 100 * refused["spam"] / max(1, while_on["spam"])
        return f"{refused['ham']} of {while_on['ham']:,} ham, {share:.0f}% of spam"


def feedback(corpora):
    heading("% of ham tagged, then % of spam tagged", "lessons", *(corpus.name for corpus in corpora))
    columns = []
    for stream in map(Stream, corpora):
        everything, tokens = stream.online()
        columns.append(
            {
                "all, at once": rates(everything),
                "the first 50 spam and 50 ham only": rates(stream.untaught(range(len(stream.labels)))),
                "(1-ROCA)% and missed, all tokens": f"{figures(scores_of(everything))} ({tokens:,})",
                "... limited to half of them": figures(scores_of(stream.online(max_tokens=tokens // 2)[0])),
                **{f"refused with a budget of 1 in {n}": stream.with_budget(n) for n in (200, 2000)},
            }
        )
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


def _rewritten(raw, text, subtype="plain"):
    """The same header, with another body."""
    fields = [pair for pair in read(raw).fields if not pair[0].startswith(b"content-")]
    body = EmailMessage()
    body.set_content(text, subtype, cte="8bit")
    del body["MIME-Version"]
    return b"".join(b"%s: %s\n" % pair for pair in fields) + body.as_bytes()


def padding(corpora):
    heading("% of spam caught when padded: Hamwise, then bogofilter", "padding", *(corpus.name for corpus in corpora))
    columns = []
    for corpus in corpora:
        half, rng = len(corpus.entries) // 2, random.Random(1)
        later = [
            raw
            for (label, _), raw in zip(corpus.entries[half:], corpus.mail(half, 3000), strict=False)
            if label == "spam"
        ]
        spam = [(raw, read(raw).content.text) for raw in later[:1000]]
        ham = [raw for (label, _), raw in zip(corpus.entries, corpus.mail(0, half), strict=False) if label == "ham"]
        texts = (segment(normalise(condense(read(raw).content.text[:2000]))) for raw in rng.sample(ham, 500))
        ordinary = [word for text in texts for word in text.split() if word.isalpha()]

        def words(count, ordinary=ordinary, rng=rng):
            return "\n".join(" ".join(rng.choices(ordinary, k=10)) for _ in range(count // 10))

        filler = words(30_000).encode()[:100_000].decode(errors="ignore")
        variants = {
            "none": [_rewritten(raw, text) for raw, text in spam],
            "500 words of the site's ham, appended": [_rewritten(raw, f"{text}\n{words(500)}") for raw, text in spam],
            "100 kB of such words, put first": [_rewritten(raw, f"{filler}\n{text}") for raw, text in spam],
            "none, as HTML": [_rewritten(raw, escape(text), "html") for raw, text in spam],
            "500 such words, hidden": [
                _rewritten(raw, f'{escape(text)}<div style="display:none">{words(500)}</div>', "html")
                for raw, text in spam
            ],
        }
        with scratch_site() as site, peers.bogofilter() as peer:
            learn_entries(site, corpus.entries[:half])
            for label, flag in ("spam", "-s"), ("ham", "-n"):
                paths = "".join(f"{path}\n" for its, path in corpus.entries[:half] if its == label)
                subprocess.run([*peer.command, flag, "-b"], input=paths.encode())
            columns.append(
                {
                    name: f"{100 * np.mean([it['verdict'] == 'spam' for it in site.classify(mails)]):.1f}, "
                    f"{100 * np.mean([peer.score(raw) >= peers.BOGOFILTER_CUTOFF for raw in mails]):.1f}"
                    for name, mails in variants.items()
                }
            )
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


def teaching(corpora):
    """Through the real commands: 6,000 messages are taught in various ways, and the next 6,000 classified."""
    title = "(1-ROCA)%, ham tagged, spam missed"
    heading(title, "taught", *(corpus.name for corpus in corpora))
    columns = []
    for corpus in corpora:
        taught, tested, spare = (corpus.entries[start : start + 6000] for start in (0, 6000, 12_000))
        spam, ham = ([it for it in taught if it[0] == label] for label in ("spam", "ham"))
        wrong = (
            [path for label, path in spare if label == "ham"][:500],
            [path for label, path in spare if label == "spam"][:500],
        )
        ways = {
            "in order of arrival": ([taught], None),
            "all spam, then all ham": ([spam, ham], None),
            "all ham, then all spam": ([ham, spam], None),
            "20 spam to each ham": ([spam, ham[:: 20 * len(ham) // len(spam)]], None),
            "20 ham to each spam": ([ham, spam[:: 20 * len(spam) // len(ham)]], None),
            "then one user calls 500 ham spam": ([taught], ["spam", *wrong[0]]),
            "then one user calls 500 spam ham": ([taught], ["ham", *wrong[1]]),
        }
        columns.append({})
        for name, (batches, careless) in ways.items():
            with scratch_site() as site:
                for batch in batches:
                    learn_entries(site, batch)
                if careless:
                    site.run("learn", *careless, "--user", "careless")
                results = site.json("classify", *(path for _, path in tested))
            scores = Scores.of((label, it["score"]) for (label, _), it in zip(tested, results, strict=True))
            outcomes = [(label, it["verdict"] == "spam") for (label, _), it in zip(tested, results, strict=True)]
            counts = outcomes.count(("ham", True)), outcomes.count(("spam", False))
            columns[-1][name] = f"{scores.area_above_roc():.4f}, {', '.join(map(str, counts))}"
    for name in columns[0]:
        row(name, *(column[name] for column in columns))
