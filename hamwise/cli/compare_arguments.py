"""The arguments of `hamwise compare`. Every command loads this, so the grid's defaults are left to its Plan."""

import argparse
from pathlib import Path

METHODS = "hamwise multinomial bernoulli graham robinson svm-linear svm-polynomial svm-rbf svm-sigmoid forest".split()
WEIGHTINGS = "binary tf idf tf-idf log-tf-idf".split()
CRITERIA = "df chi-square information-gain gini".split()


def _items(text: str) -> list[str]:
    return list(dict.fromkeys(item.strip().lower() for item in text.split(",")))


def _number(text: str, low: float, high: float) -> float:
    try:
        if low <= (number := float(text.removesuffix("%"))) <= high:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is no number from {low} to {high}")


def _whole(text: str, low: int) -> int:
    if not text.isdecimal() or not low <= int(text) < 1 << 31:
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number from {low} up")
    return int(text)


def _percents(text: str) -> list[float]:
    return [_number(item, 0.1, 100) for item in _items(text)]


def _ratio(text: str) -> tuple[int, int]:
    ham, colon, spam = text.partition(":")
    if not colon:
        raise argparse.ArgumentTypeError(f"{text!r} is no ratio of ham to spam, such as 2:1")
    return _whole(ham, 1), _whole(spam, 1)


def add_compare_arguments(parser: argparse.ArgumentParser) -> None:
    mail = parser.add_argument_group("mail", "the ledger, unless other mail is named")
    kinds = "a TREC index, a folder that holds spam and ham folders, or a table of labels and texts"
    mail.add_argument("inputs", nargs="*", type=Path, metavar="INPUT", help=kinds)
    mail.add_argument("--test", nargs="+", action="extend", default=[], type=Path, metavar="INPUT", help="test on this")
    for name in "spam", "ham", "test-spam", "test-ham":
        mail.add_argument(f"--{name}", action="append", default=[], metavar="PATH", help="a folder, Maildir or mbox")
    mail.add_argument("--categories", action="store_true", help="tell kinds of spam apart, not spam from ham")
    mail.add_argument("--limit", type=lambda it: _whole(it, 20), metavar="N", help="a sample of about N messages")

    grid = parser.add_argument_group("grid", "each takes a list with commas, and every combination runs")

    def add_choices(name: str, purpose: str, choices: dict[str, object]) -> None:
        def chosen(text: str) -> list[object]:
            if unknown := [item for item in _items(text) if item not in choices]:
                raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(choices)}")
            return [choices[item] for item in _items(text)]

        grid.add_argument(name, type=chosen, metavar="LIST", help=f"{purpose}: {', '.join(choices)}")

    for name, purpose, names in (
        ("--methods", "classifiers", METHODS),
        ("--weightings", "of words", WEIGHTINGS),
        ("--parts", "of each message", ["header", "body", "both"]),
        ("--schemes", "for categories", ["multi-class", "one-against-rest"]),
        ("--boundaries", "between ham and spam", ["own", "fitted"]),
        ("--selection", "ways to rank features", CRITERIA),
    ):
        add_choices(name, purpose, {it: it for it in names})
    grid.add_argument("--features", type=_percents, metavar="LIST", help="percentages of the features to keep")
    grid.add_argument(
        "--keywords",
        type=lambda text: [_number(item, 0.0001, 1) for item in _items(text)],
        metavar="LIST",
        help="keep each class's TF-IDF keywords, at these thresholds",
    )
    add_choices("--stemming", "of English words", {"off": False, "on": True})
    add_choices("--stop-words", "English and Chinese", {"keep": True, "drop": False})
    add_choices("--placeholders", "for money, URLs, phone numbers and the like", {"off": False, "on": True})
    grid.add_argument("--training", type=_percents, metavar="LIST", help="percentages of the training mail to use")
    grid.add_argument(
        "--ratios", type=lambda text: [*map(_ratio, _items(text))], metavar="LIST", help="HAM:SPAM in the test set"
    )
    measures = "auc", "hard-auc", "accuracy", "macro-f1"
    add_choices("--measures", "for the significance tests", {it: it.replace("-", "_") for it in measures})

    split = parser.add_mutually_exclusive_group()
    split.add_argument("--folds", type=lambda it: _whole(it, 2), metavar="K", help="stratified; 5 by default")
    split.add_argument("--holdout", type=lambda it: _number(it, 1, 99), metavar="PERCENT", help="test on this share")
    parser.add_argument("--train-ratio", type=_ratio, metavar="HAM:SPAM", help="in the training set")
    parser.add_argument("--seed", type=lambda it: _whole(it, 0), metavar="N", help="of every random draw; 0 by default")
    parser.add_argument("--json", action="store_true", help="print JSON")
