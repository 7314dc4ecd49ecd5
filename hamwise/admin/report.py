"""One self-contained HTML page, on the traffic or on an evaluation. It has no script, and loads nothing."""

import math
import time

import numpy as np

from hamwise.admin.charts import Axis, Chart, Series, round_axis
from hamwise.admin.overview import overview
from hamwise.admin.templating import render
from hamwise.admin.trace import catch_up
from hamwise.classifier.model import LABELS
from hamwise.classifier.probit import score_of
from hamwise.evaluation.figures import Scores
from hamwise.settings import Settings
from hamwise.storage.ledger import Selection
from hamwise.storage.store import Store

THRESHOLDS = (0.5, 0.9, 0.99, 0.999, 0.9999)
CURVE_POINTS = 20
RECENT_CORRECTIONS = 25


def _distributions(scores: Scores) -> Chart:
    low, high = math.floor(scores.values.min()), math.floor(scores.values.max()) + 1
    edges = np.linspace(low, high, 41)
    shares = [100 * np.histogram(values, edges)[0] / len(values) for values in (scores.spam, scores.ham)]
    series = [Series(name, name, list(zip(edges, it, strict=False))) for name, it in zip(LABELS, shares, strict=True)]
    axes = round_axis("score", low, high), round_axis("% of its class", 0, float(np.max(shares)))
    return Chart("Score distributions", *axes, series, edges[1] - low)


def _roc(scores: Scores) -> Chart:
    def axis(title: str) -> Axis:
        return Axis(title, -2, 2, [(power, f"{10.0**power:g}") for power in range(-2, 3)])

    ham, spam = np.sort(scores.ham), np.sort(scores.spam)
    thresholds = np.unique(scores.values)
    lost = 100 - 100 * ham.searchsorted(thresholds) / len(ham)
    missed = 100 * spam.searchsorted(thresholds) / len(spam)
    points = list(zip(*np.log10(np.maximum([lost, missed], 0.01)).round(2).tolist(), strict=True))
    return Chart("ROC curve", axis("% of ham lost"), axis("% of spam missed"), [Series("", "ham", points)])


def _learning_curve(scores: Scores, threshold: float) -> Chart:
    is_wrong = (scores.values >= threshold) != scores.is_spam
    stretches = np.array_split(np.arange(len(is_wrong)), min(CURVE_POINTS, len(is_wrong)))
    series = []
    for name, style, is_spam in ("spam missed", "spam", True), ("ham tagged", "ham", False):
        own = ((stretch[-1] + 1, stretch[scores.is_spam[stretch] == is_spam]) for stretch in stretches)
        series.append(Series(name, style, [(end, 100 * is_wrong[some].mean()) for end, some in own if len(some)]))
    highest = max(rate for _, _, points in series for _, rate in points)
    axes = round_axis("messages learned", 0, len(is_wrong)), round_axis("% of its class", 0, max(0.1, highest - 1e-9))
    return Chart("Learning curve", *axes, series)


def from_scores(scores: Scores, settings: Settings) -> str:
    present = settings.actions.spam
    charts = scores.has_both() and [_distributions(scores), _roc(scores), _learning_curve(scores, score_of(present))]
    thresholds = [(probability, score_of(probability)) for probability in sorted({*THRESHOLDS, present})]
    return render("evaluation.html", scores=scores, charts=charts, thresholds=thresholds, present=present)


def from_traffic(store: Store, since: int | None) -> str:
    warning, has_ledger = catch_up(store), store.ledger.database.exists()
    lessons = store.ledger.select(Selection(since=since, corrections=True), RECENT_CORRECTIONS) if has_ledger else []
    return render(
        "report.html",
        now=time.time(),
        warning=warning,
        traffic=overview(store, since),
        corrections=lessons[::-1],
        categories=store.ledger.counts("category") if has_ledger else {},
    )
