"""Score, then learn, each message in order: Hamwise beside its peers, with true labels and with 3% flipped."""

import random
import statistics
from pathlib import Path

from bench import peers
from bench.common import heading, learn_entries, row, scratch_site
from hamwise.evaluation.figures import Scores
from hamwise.message.domains import registered_domain
from hamwise.message.mime import first_values, split_message
from hamwise.message.parse import address_in

FOLDS, DEALS = 5, 3


def figures(scores):
    return f"{scores.area_above_roc():.4f}, {scores.spam_missed():.2f}"


def hamwise_scores(entries, settings=""):
    with scratch_site() as site:
        site.configure(settings)
        (site.folder / "index").write_text("".join(f"{label} {path}\n" for label, path in entries))
        site.run("evaluate", site.folder / "index", "--scores", site.folder / "scores")
        return Scores.read(site.folder / "scores").values


def _sender_of(path):
    fields, _ = split_message(Path(path).read_bytes())
    return registered_domain(address_in(first_values(fields).get(b"from", b"")).rpartition("@")[2])


def _hamwise_after(taught, paths):
    with scratch_site() as site:
        learn_entries(site, taught)
        return [result["score"] for result in site.json("classify", *paths)]


def _bogofilter_after(taught, paths):
    with peers.bogofilter() as peer:
        for label, path in taught:
            peer.learn(Path(path).read_bytes(), label)
        return [peer.score(Path(path).read_bytes()) for path in paths]


def _with_senders_left_out(scores_after, entries, seed):
    rng, senders, results = random.Random(seed), [_sender_of(path) for _, path in entries], []
    folds = {sender: rng.randrange(FOLDS) for sender in sorted(set(senders))}
    for fold in range(FOLDS):
        taught, unseen = [], []
        for entry, sender in zip(entries, senders, strict=True):
            (unseen if folds[sender] == fold else taught).append(entry)
        labels, paths = zip(*unseen, strict=True)
        results += zip(labels, scores_after(taught, paths), strict=True)
    return Scores.of(results).area_above_roc()


def strangers(corpora):
    """Each message is scored by a model that has learned nothing from its sender's domain."""
    heading("(1-ROCA)% with senders left out", "corpus", "Hamwise", "bogofilter")
    for corpus in corpora:
        means = [
            statistics.mean(_with_senders_left_out(scores_after, corpus.entries, seed) for seed in range(DEALS))
            for scores_after in (_hamwise_after, _bogofilter_after)
        ]
        row(corpus.name, *(f"{mean:.3f}" for mean in means))


def peer_scores(start, entries):
    with start() as peer:
        for label, path in entries:
            with open(path, "rb") as file:
                raw = file.read()
            yield peer.score(raw)
            peer.learn(raw, label)


def run(corpora, with_peers=True):
    heading("(1-ROCA)%, then % of spam missed at 0.1% ham lost", "corpus", "Hamwise", "bogofilter", "Rspamd")
    for corpus in corpora:
        truth, rng = [label for label, _ in corpus.entries], random.Random(1)
        other = {"spam": "ham", "ham": "spam"}
        flipped = [(other[label] if rng.random() < 0.03 else label, path) for label, path in corpus.entries]
        for name, entries in (corpus.name, corpus.entries), (f"{corpus.name}, 3% flipped", flipped):
            runs = [hamwise_scores(entries)]
            if with_peers:
                runs.append(peer_scores(peers.bogofilter, entries))
                runs += [peer_scores(peers.rspamd, entries)] * (entries is corpus.entries)
            cells = [figures(Scores.of(zip(truth, scores, strict=True))) for scores in runs]
            row(name, *cells, *[""] * (3 - len(cells)))
