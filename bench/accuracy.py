"""Score, then learn, each message in order: Hamwise beside its peers, with true labels and with 3% flipped."""

import random

from bench import peers
from bench.common import heading, row, scratch_site
from hamwise.evaluation.figures import Scores


def figures(scores):
    return f"{scores.area_above_roc():.4f}, {scores.spam_missed():.2f}"


def hamwise_scores(entries, settings=""):
    with scratch_site() as site:
        site.configure(settings)
        (site.folder / "index").write_text("".join(f"{label} {path}\n" for label, path in entries))
        site.run("evaluate", site.folder / "index", "--scores", site.folder / "scores")
        return Scores.read(site.folder / "scores").values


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
