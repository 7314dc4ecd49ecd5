"""`evaluate`, `report` and `categories`."""

import json
import os
from argparse import Namespace
from collections import Counter

from hamwise.cli.common import Skips, settings_from
from hamwise.errors import HamwiseError
from hamwise.evaluation.figures import Scores
from hamwise.evaluation.replay import replay_corpus
from hamwise.log import plain
from hamwise.mailboxes.files import read_index


def evaluate(arguments: Namespace) -> None:
    settings, index, skips = settings_from(arguments), read_index(arguments.index), Skips()
    if len({label for label, _ in index}) < 2:
        raise HamwiseError(f"{arguments.index} lists only {index[0][0]}; the figures need both spam and ham")
    if arguments.scores:
        arguments.scores.touch()  # fail now rather than after the replay
    # A file that is no mail scores 0 and isn't tagged, so that each line of the index has a score.
    values, tagged = [0.0] * len(index), Counter[str]()
    for number, result in replay_corpus(settings, index, skips):
        values[number] = result.score
        tagged[index[number][0]] += result.verdict == "spam"
    scores = Scores.of(zip((label for label, _ in index), values, strict=True))
    if skips.count == len(index):
        raise HamwiseError(f"none of the files in {arguments.index} is mail; they are named relative to its folder")
    if arguments.scores:
        scores.write(arguments.scores)
    ham_tagged, spam_tagged = 100 * tagged["ham"] / len(scores.ham), 100 * tagged["spam"] / len(scores.spam)
    roca, missed, bands = scores.area_above_roc(), scores.spam_missed(), scores.reliability()
    if arguments.json:
        names = "from", "to", "messages", "probability", "spam"
        figures = {"messages": len(index), "skipped": skips.count, "roca": roca, "missed": missed}
        figures |= {"ham_tagged": ham_tagged, "spam_tagged": spam_tagged}
        print(json.dumps(figures | {"reliability": [dict(zip(names, band, strict=True)) for band in bands]}))
        return
    print(f"{len(index)} messages  (1-ROCA)% {roca:.4f}  spam missed at 0.1% ham lost {missed:.2f}%")
    print(f"tagged at probability {settings.actions.spam}: {spam_tagged:.2f}% of spam, {ham_tagged:.3f}% of ham")
    print("\nprobability   messages  predicted  really spam")
    for low, high, count, predicted, actual in bands:
        print(f"{low:.2f} to {high:.2f} {count:9} {predicted:10.4f} {actual:12.4f}")


def report(arguments: Namespace) -> None:
    from hamwise.admin.report import from_scores, from_traffic
    from hamwise.storage.store import Store

    settings = settings_from(arguments)
    if arguments.scores and arguments.since:
        raise HamwiseError("a file of scores has no dates; leave out --since")
    if arguments.scores:
        page = from_scores(Scores.read(arguments.scores), settings)
    else:
        page = from_traffic(Store(settings), arguments.since)
    # It quotes users' subjects.
    with open(arguments.output, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(page)
    print(f"wrote {arguments.output}")


def categories(arguments: Namespace) -> None:
    from hamwise.admin.keywords import describe_categories
    from hamwise.storage.store import Store

    for category in describe_categories(Store(settings_from(arguments))):
        if arguments.json:
            print(json.dumps(category._asdict()))
        else:
            print(f"{category.name}\t{category.size}\t{plain(' '.join(category.keywords))}")
