"""`compare`."""

import json
from argparse import Namespace
from collections import Counter
from dataclasses import fields
from typing import Any

from hamwise.cli.common import Skips, settings_from
from hamwise.errors import HamwiseError

try:
    from hamwise.evaluation.compare.grid import Grid
    from hamwise.evaluation.compare.plan import Cell, Plan
    from hamwise.evaluation.compare.samples import Input, gather
    from hamwise.evaluation.compare.splits import Ratio
except ModuleNotFoundError as error:
    raise HamwiseError(
        f"compare needs {error.name}, which a mail server doesn't; add the hamwise-compare package by running "
        "`sudo scripts/install --compare` in the checkout or, if pip installed Hamwise, `pip install '.[compare]'`"
    ) from None

_SETUP = (*Cell._fields, "ratio")
_HEADINGS = {"auc": "AUC", "hard_auc": "hard AUC", "macro_f1": "macro-F1", "f": "F"}
_SWITCHES = {"stemming": ("off", "on"), "placeholders": ("off", "on"), "stop_words": ("drop", "keep")}
_FORMATS = {
    **dict.fromkeys(("auc", "hard_auc", "macro_f1", "p"), "{:.4f}"),
    **dict.fromkeys(("accuracy", "precision", "recall", "ham_lost", "two_way", "worst_two_way"), "{:.2%}"),
    **dict.fromkeys(("training", "features", "best", "smallest"), "{:g}%"),
    **dict.fromkeys(("seconds", "f", "epsilon"), "{:.2f}"),
}

Row = dict[str, Any]


def compare(arguments: Namespace) -> None:
    plan = Plan(**{it.name: value for it in fields(Plan) if (value := getattr(arguments, it.name)) is not None})
    test = Input(arguments.test, arguments.test_spam, arguments.test_ham)
    if any(test) and (arguments.folds or arguments.holdout):
        raise HamwiseError("test mail is named, so nothing is split; leave out --folds and --holdout")
    training = Input(arguments.inputs, arguments.spam, arguments.ham)
    mail = gather(settings_from(arguments), training, test, arguments.categories, arguments.limit, plan.seed, Skips())
    grid = Grid(plan, mail.training, mail.test, mail.by_category)
    results = grid.run()
    report = {
        "task": "categories" if mail.by_category else "spam",
        "available": mail.available,
        "messages": Counter(it.label for it in mail.training),
        "test_messages": mail.test and Counter(it.label for it in mail.test),
        "folds": len(grid.splits),
        "holdout": plan.holdout,
        "repeated": grid.repeated_share(),
        "results": [_setup(it.cell, it.ratio) | it.means() | {"folds": it.folds} for it in results],
        "significance": [
            _setup(cell, ratio)
            | {"measure": measure, **found.anova._asdict()}
            | {"best": found.best, "smallest": found.smallest, "pairs": found.pairs}
            for cell, ratio, measure, found in grid.findings(results)
        ],
    }
    if arguments.json:
        print(json.dumps(report))
    else:
        _print_report(report)


def _setup(cell: Cell, ratio: Ratio | None) -> Row:
    return cell._asdict() | {"ratio": ratio and f"{ratio[0]}:{ratio[1]}"}


def _print_report(report: Row) -> None:
    def sizes(counts: Counter[str]) -> str:
        return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))

    total = report["messages"].total()
    drawn = f", a sample of {report['available']} (--limit changes that)" if report["available"] else ""
    print(f"{total} messages{drawn}: {sizes(report['messages'])}")
    if report["task"] == "spam" and len(report["messages"]) > 2:
        print("every label but ham counts as spam; --categories tells them apart")
    if report["test_messages"]:
        print(f"tested on other mail: {sizes(report['test_messages'])}")
    else:
        print(f"tested on {report['holdout']:g}%" if report["holdout"] else f"means of {report['folds']} folds")
    print(f"{report['repeated']:.1%} of the test messages repeat the text of a training message")
    _print_table(report["results"])
    if report["significance"]:
        print("\nThe smallest share of the features that isn't significantly worse than the best:")
        _print_table([row | {"measure": _heading(row["measure"])} for row in report["significance"]])


def _heading(name: str) -> str:
    return _HEADINGS.get(name, name.replace("two_", "two-").replace("_", " "))


def _shown(name: str, value: Any) -> str:
    if value is None:
        return "-"
    return _SWITCHES[name][value] if name in _SWITCHES else _FORMATS.get(name, "{}").format(value)


def _print_table(rows: list[Row]) -> None:
    """Settings that all rows share stand above it."""
    shared, columns = [], []
    for name in rows[0]:
        values = [row[name] for row in rows if row[name] is not None]
        if name in _SETUP[1:] and len(set(values)) <= 1:
            shared += [f"{_heading(name)} {_shown(name, value)}" for value in values[:1]]
        elif name not in ("folds", "pairs", "freedom"):
            cells = [_heading(name), *(_shown(name, row[name]) for row in rows)]
            pad = str.rjust if name in _FORMATS else str.ljust
            columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    print("; ".join(shared), end="\n\n")
    for line in zip(*columns, strict=True):
        print("  ".join(line))
