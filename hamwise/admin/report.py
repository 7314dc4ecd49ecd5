"""One self-contained HTML page on how the filter is doing. It has no script, and loads nothing."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from html import escape

import numpy as np

from hamwise.admin.charts import Axis, chart, round_axis
from hamwise.classifier.model import LABELS
from hamwise.classifier.probit import score_of
from hamwise.evaluation.figures import Scores
from hamwise.log import plain
from hamwise.settings import Settings
from hamwise.storage.lesson import Lesson
from hamwise.storage.store import Store

THRESHOLDS = (0.5, 0.9, 0.99, 0.999, 0.9999)
CURVE_POINTS = 20
MAX_BARS = 60
RECENT_CORRECTIONS = 25

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Hamwise report</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 76em; margin: 2em auto;
       padding: 0 1em }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(32em, 100%), 1fr)); gap: 0 3em }
section:last-child:has(.mail) { grid-column: 1 / -1 }
h2 { font-size: 1.15em; margin: 1.4em 0 0 } p { margin: .2em 0 .7em; color: #555 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .25em .8em .25em 0; border-bottom: 1px solid #ddd; vertical-align: top }
.mail td:nth-last-child(-n+2) { overflow-wrap: anywhere; unicode-bidi: plaintext; min-width: 17em }
.mail td:first-child { white-space: nowrap }
text { font-size: 12px; fill: #555 } .grid { stroke: #e3e3e3 }
.spam { fill: #d1531c; stroke: #d1531c } .ham { fill: #1f6fb2; stroke: #1f6fb2 }
rect.spam, rect.ham { stroke: none } polyline.spam, polyline.ham { fill: none; stroke-width: 2 }
</style>"""


def _section(title: str, explanation: str, markup: str = "") -> str:
    return f"<section><h2>{escape(title)}</h2><p>{escape(explanation)}</p>{markup}</section>"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]], style: str = "") -> str:
    head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{escape(plain(str(cell)))}</td>' for cell in row)}</tr>" for row in rows)
    return f'<table class="{style}"><tr>{head}</tr>{body}</table>'


def _page(introduction: str, sections: list[str]) -> str:
    return f"{_HEAD}<h1>Hamwise report</h1><p>{escape(introduction)}</p><main>{''.join(sections)}</main></html>"


def _distributions(scores: Scores) -> str:
    low, high = math.floor(scores.values.min()), math.floor(scores.values.max()) + 1
    edges = np.linspace(low, high, 41)
    shares = [100 * np.histogram(values, edges)[0] / len(values) for values in (scores.spam, scores.ham)]
    series = [(label, label, list(zip(edges, it, strict=False))) for label, it in zip(LABELS, shares, strict=True)]
    axes = round_axis("score", low, high), round_axis("% of its class", 0, float(np.max(shares)))
    title = "Score distributions"
    return _section(title, "Each message's score before it was learned.", chart(title, *axes, series, edges[1] - low))


def _roc(scores: Scores) -> str:
    def axis(title: str) -> Axis:
        return Axis(title, [(power, f"{10.0**power:g}") for power in range(-2, 3)])

    ham, spam = np.sort(scores.ham), np.sort(scores.spam)
    thresholds = np.unique(scores.values)
    lost = 100 - 100 * ham.searchsorted(thresholds) / len(ham)
    missed = 100 * spam.searchsorted(thresholds) / len(spam)
    points = list(zip(*np.log10(np.maximum([lost, missed], 0.01)).round(2).tolist(), strict=True))
    text = f"Nearer the lower left is better. The area above the ROC curve is {scores.area_above_roc():.4f}%."
    picture = chart("ROC curve", axis("% of ham lost"), axis("% of spam missed"), [("", "ham", points)])
    return _section("ROC curve", text, picture)


def _learning_curve(scores: Scores, threshold: float) -> str:
    is_wrong = (scores.values >= threshold) != scores.is_spam
    stretches = np.array_split(np.arange(len(is_wrong)), min(CURVE_POINTS, len(is_wrong)))
    series = []
    for name, style, is_spam in ("spam missed", "spam", True), ("ham tagged", "ham", False):
        own = ((stretch[-1] + 1, stretch[scores.is_spam[stretch] == is_spam]) for stretch in stretches)
        series.append((name, style, [(end, 100 * is_wrong[some].mean()) for end, some in own if len(some)]))
    highest = max(rate for _, _, points in series for _, rate in points)
    axes = round_axis("messages learned", 0, len(is_wrong)), round_axis("% of its class", 0, max(0.1, highest - 1e-9))
    text = "Mistakes at the present threshold, as the model grew."
    return _section("Learning curve", text, chart("Learning curve", *axes, series))


def _costs(scores: Scores, present: float) -> str:
    rows = []
    for probability in sorted({*THRESHOLDS, present}):
        least = score_of(probability)
        lost, caught = scores.tagged(least)
        name = f"{probability:g}" + " (now)" * (probability == present)
        rows.append((name, f"{least:.2f}", f"{(scores.ham >= least).sum():,} ({lost:.3f}%)", f"{caught:.2f}%"))
    table = _table(("Probability", "Score", "Ham lost", "Spam caught"), rows)
    return _section("What each threshold would cost", "Had it been the threshold for all of this mail.", table)


def _score_sections(scores: Scores, settings: Settings) -> list[str]:
    if not scores.has_both():
        return [_section("Scores", "There is nothing to draw until both spam and ham have been learned.")]
    present = settings.actions.spam
    return [_distributions(scores), _roc(scores), _learning_curve(scores, score_of(present)), _costs(scores, present)]


def _corrections_over_time(corrections: list[Lesson]) -> str:
    title = "Corrections over time"
    if not corrections:
        return _section(title, "No user has corrected the filter yet.")
    days = [date.fromtimestamp(lesson.time).toordinal() for lesson in corrections]
    first, width = min(days), (max(days) - min(days)) // MAX_BARS + 1
    counts = Counter((lesson.label, (day - first) // width) for lesson, day in zip(corrections, days, strict=True))
    series = [
        (name, label, [(first + bar * width, count) for (its, bar), count in counts.items() if its == label])
        for name, label in (("moved to Junk", "spam"), ("rescued from Junk", "ham"))
    ]
    step = (max(days) + width - first) // 5 + 1
    across = Axis("date", [(day, f"{date.fromordinal(day):%d %b}") for day in range(first, first + 6 * step, step)])
    picture = chart(title, across, round_axis("corrections", 0, max(5, *counts.values())), series, width)
    return _section(title, "Each day." if width == 1 else f"Each bar is {width} days.", picture)


def from_scores(scores: Scores, settings: Settings) -> str:
    introduction = f"From an evaluation of {len(scores.spam):,} spam and {len(scores.ham):,} ham."
    return _page(introduction, _score_sections(scores, settings))


def from_ledger(store: Store) -> str:
    lessons = store.ledger.after(0) if store.ledger.database.exists() else []
    shared = [lesson for lesson in lessons if lesson.trains_model]
    known = ((it.label, it.score_before if it.arrival_score is None else it.arrival_score) for it in shared)
    scores = Scores.of((label, score) for label, score in known if score is not None)
    corrections = [lesson for lesson in lessons if lesson.is_correction()]
    categories = Counter(lesson.category or "(none)" for lesson in shared if lesson.label == "spam")
    recent = [
        (f"{datetime.fromtimestamp(it.time):%Y-%m-%d %H:%M}", it.user, it.label, it.cause, it.sender, it.subject)
        for it in reversed(corrections[-RECENT_CORRECTIONS:])
    ]
    introduction = (
        f"From the ledger on {date.today()}: {len(scores.spam):,} spam and {len(scores.ham):,} ham. The ledger holds "
        "the mistakes that users corrected but only a sample of the rest, so real error rates are lower than these."
    )
    sections = [
        _corrections_over_time(corrections),
        *_score_sections(scores, store.settings),
        _section("Categories", "Spam lessons of each kind.", _table(("Category", "Lessons"), categories.most_common())),
    ]
    if recent:
        table = _table(("When", "User", "Label", "How", "Sender", "Subject"), recent, "mail")
        sections.append(_section("Recent corrections", "Newest first.", table))
    return _page(introduction, sections)
