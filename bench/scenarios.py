"""Accuracy under the conditions of real sites, at the default threshold, on the model that the milter runs."""

import random
import subprocess
from collections import deque
from email.message import EmailMessage
from html import escape

import numpy as np

from bench import peers
from bench.accuracy import figures
from bench.common import heading, learn_entries, row, scratch_site
from hamwise.classifier.model import Model, Summary
from hamwise.classifier.probit import score_of
from hamwise.evaluation.figures import Scores
from hamwise.evaluation.replay import scratch_lesson
from hamwise.message.excerpt import take_excerpt
from hamwise.message.normalise import condense, normalise, segment
from hamwise.parallel import parallel_map
from hamwise.policy.budget import SPARED_SHARE
from hamwise.settings import ActionSettings
from hamwise.training.order import interleave
from hamwise.training.replay import prepare
from testbed.lessons import read

THRESHOLD = score_of(ActionSettings().spam)
DAY = 500  # messages; the corpora's own dates are accidents
BOGOFILTER_CUTOFF = 0.99  # its default


def rates(scores):
    ham, spam = scores.tagged(THRESHOLD)
    return f"{ham:.3f}, {spam:.1f}"


class Stream:
    def __init__(self, corpus):
        self.labels = [label for label, _ in corpus.entries]
        self.prepared = list(
            parallel_map(lambda raw: prepare(scratch_lesson("ham"), take_excerpt(read(raw))), corpus.mail())
        )

    def seeded(self, places):
        """A model that has learned 50 of each label, the first among these places, and the other messages."""
        chosen = [n for label in ("spam", "ham") for n in [n for n in places if self.labels[n] == label][:50]]
        lessons = [scratch_lesson(self.labels[number]) for number in chosen]
        for lesson, number in zip(lessons, chosen, strict=True):
            lesson.batch = number
        model = Model(Summary())
        for lesson in interleave(lessons):
            model.learn(lesson, self.prepared[lesson.batch])
        return model, sorted(set(range(len(self.labels))) - set(chosen))

    def online(self, **summary):
        model = Model(Summary(**summary))
        pairs = zip(self.labels, self.prepared, strict=True)
        return Scores.of((label, model.learn(scratch_lesson(label), it)) for label, it in pairs), model.summary.tokens

    def untaught(self, places):
        model, rest = self.seeded(places)
        return Scores.of((self.labels[n], model.score(self.prepared[n].tokens)) for n in rest)

    def with_feedback(self):
        """Half of the missed spam and half of the ham, a day late."""
        (model, rest), rng, waiting, results = self.seeded(range(len(self.labels))), random.Random(1), deque(), []
        for number in rest:
            while waiting and waiting[0] <= number - DAY:
                model.learn(scratch_lesson(self.labels[waiting[0]]), self.prepared[waiting.popleft()])
            label, score = self.labels[number], model.score(self.prepared[number].tokens)
            results.append((label, score))
            if (label == "ham" or score < THRESHOLD) and rng.random() < 0.5:
                waiting.append(number)
        return Scores.of(results)

    def with_budget(self, one_in):
        """Refused mail is never labelled, and half of the tagged ham never rescued."""
        model, rng, refused = Model(Summary()), random.Random(1), {"spam": 0, "ham": 0}
        while_on = {"spam": 0, "ham": 0}
        for label, prepared in zip(self.labels, self.prepared, strict=True):
            score, least = model.score(prepared.tokens), model.summary.ham_scores.threshold(one_in)
            while_on[label] += least < np.inf
            if score >= THRESHOLD and score > least and rng.random() >= SPARED_SHARE:
                refused[label] += 1
            elif label == "spam" or score < THRESHOLD or rng.random() < 0.5:
                lesson = scratch_lesson(label)
                lesson.sampling_weight = SPARED_SHARE if least < np.inf else 1
                model.learn(lesson, prepared)
        share = 100 * refused["spam"] / max(1, while_on["spam"])
        return f"{refused['ham']} of {while_on['ham']:,} ham, {share:.0f}% of spam"


def feedback(corpora):
    heading("% of ham tagged, then % of spam tagged", "lessons", *(corpus.name for corpus in corpora))
    columns = []
    for stream in map(Stream, corpora):
        everything, tokens = stream.online()
        places = range(len(stream.labels))
        draws = [stream.untaught(random.Random(seed).sample(places, len(places))) for seed in range(5)]
        late = stream.with_feedback()
        quarters = zip(np.array_split(late.is_spam, 4), np.array_split(late.values, 4), strict=True)
        columns.append(
            {
                "all, at once": rates(everything),
                "the first 50 spam and 50 ham only": rates(stream.untaught(places)),
                "50 and 50 at random, mean of 5 draws": rates(
                    Scores(np.concatenate([it.is_spam for it in draws]), np.concatenate([it.values for it in draws]))
                ),
                "realistic feedback": rates(late),
                **{f"... in quarter {n}": rates(Scores(*quarter)) for n, quarter in enumerate(quarters, 1)},
                "(1-ROCA)% and missed, all tokens": f"{figures(everything)} ({tokens:,})",
                "... limited to half of them": figures(stream.online(max_tokens=tokens // 2)[0]),
                **{f"refused with a budget of 1 in {n}": stream.with_budget(n) for n in (200, 500, 2000)},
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
                    name: f"{100 * np.mean(np.array(site.scores(mails)) >= THRESHOLD):.1f}, "
                    f"{100 * np.mean([peer.score(raw) >= BOGOFILTER_CUTOFF for raw in mails]):.1f}"
                    for name, mails in variants.items()
                }
            )
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


def teaching(corpora):
    """Through the real commands: 6,000 messages are taught in various ways, and the next 6,000 classified."""
    title = "(1-ROCA)%, ham above probability 0.5, ham tagged, spam missed"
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
            counts = (scores.ham > 0).sum(), (scores.ham >= THRESHOLD).sum(), (scores.spam < THRESHOLD).sum()
            columns[-1][name] = f"{scores.area_above_roc():.4f}, {', '.join(map(str, counts))}"
    for name in columns[0]:
        row(name, *(column[name] for column in columns))
