"""The traffic of a period, as the console's overview and the report both show it."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime

import msgspec

from hamwise.admin.charts import Axis, Chart, Series, round_axis
from hamwise.storage.bookkeeping import DAY
from hamwise.storage.store import Store
from hamwise.storage.traffic import TOTALS_DAYS

HOUR = 3600
MAX_HOURLY_DAYS = 2
MAX_DAILY_DAYS = 92  # longer periods have a bar for each week

# Each series' name, its CSS class, and its total.
_MAIL = [
    ("passed", "ham", "passed"),
    ("spam, only observed", "unsure", "observed"),
    ("tagged", "spam", "tagged"),
    ("held", "held", "held"),
    ("refused", "refused", "refused"),
]
_MISTAKES = [("missed spam", "spam", "missed"), ("false positives", "ham", "false_positives")]


@dataclass
class Overview:
    since: float
    unit: str  # of a bar: an hour, a day or a week
    total: Counter[str]  # by the fields of Totals, and "passed" and "observed"
    bars: dict[int, Counter[str]]  # likewise, by the number of the bar's first hour or day
    name_of: Callable[[int], str]  # a bar
    mail: Chart
    mistakes: Chart
    senders: list[tuple[str, int]]
    domains: list[tuple[str, int]]


def overview(store: Store, since: float | None) -> Overview:
    """Without `since`, of all the totals that are kept."""
    now = time.time()
    if since is None:
        since = next((it.start for it in store.traffic.totals()), now)
    since = max(since, now - TOTALS_DAYS * DAY)
    is_hourly = now - since <= MAX_HOURLY_DAYS * DAY
    width = 7 if now - since > MAX_DAILY_DAYS * DAY else 1

    def number_of(seconds: float) -> int:
        return int(seconds // HOUR) if is_hourly else date.fromtimestamp(seconds).toordinal()

    def name_of(bar: int) -> str:
        if is_hourly:
            return f"{datetime.fromtimestamp(bar * HOUR):%a %H:%M}"
        return date.fromordinal(bar).strftime("%-d %b" if width == 1 else "%-d %b ’%y")

    first = number_of(min(since, now))
    starts = range(first, number_of(now) + 1, width)
    bars: dict[int, Counter[str]] = defaultdict(Counter)
    for totals in store.traffic.totals(since, "hour" if is_hourly else "day"):
        counts, number = msgspec.structs.asdict(totals), number_of(totals.start)
        del counts["start"]
        stopped = totals.tagged + totals.held + totals.refused
        observed = max(0, totals.spam - stopped)
        bars[number - (number - first) % width].update(
            counts, observed=observed, passed=totals.scanned - stopped - observed
        )
    total = sum(bars.values(), Counter[str]())
    step = len(starts) // 4 + 1
    across = Axis("", first, starts[-1] + width, [(bar + width / 2, name_of(bar)) for bar in starts[step // 2 :: step]])

    def chart(title: str, kinds: list[tuple[str, str, str]]) -> Chart:
        series = [Series(name, style, [(bar, it[key]) for bar, it in bars.items()]) for name, style, key in kinds]
        highest = max((sum(it[key] for _, _, key in kinds) for it in bars.values()), default=0)
        return Chart(title, across, round_axis("", 0, max(3, highest)), series, width, is_stacked=True)

    return Overview(
        since,
        "hour" if is_hourly else "day" if width == 1 else "week",
        total,
        dict(bars),
        name_of,
        chart("Mail over time", [it for it in _MAIL if it[2] != "observed" or total["observed"]]),
        chart("Corrections over time", _MISTAKES),
        store.traffic.spam_senders(since),
        store.traffic.spam_senders(since, domains=True),
    )
