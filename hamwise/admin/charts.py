"""The geometry of line and bar charts, in percent of the plot, so that templates/charts.html fits them to any width."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Series(NamedTuple):
    name: str
    style: str  # its CSS class
    points: Sequence[tuple[float, float]]


@dataclass
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    def place(self, value: float) -> float:
        return round(100 * (min(self.high, max(self.low, value)) - self.low) / (self.high - self.low), 2)


def round_axis(title: str, low: float, high: float) -> Axis:
    steps = (base * 10.0**power for power in range(-2, 10) for base in (1, 2, 5))
    step = next(step for step in steps if (high - low) / step <= 5)
    values = [step * number for number in range(int(low // step), int(high // step) + 2)]
    return Axis(title, values[0], values[-1], [(value, f"{value:,.2f}".rstrip("0").rstrip(".")) for value in values])


class Bar(NamedTuple):
    series: Series
    start: float  # along the first axis
    value: float
    left: float
    top: float
    width: float
    height: float


@dataclass
class Chart:
    """Lines or, given a width along the first axis, bars that start at each point."""

    title: str
    across: Axis
    up: Axis
    series: Sequence[Series]
    bar_width: float = 0
    is_stacked: bool = False  # otherwise the series' bars stand side by side

    def line(self, series: Series) -> str:
        places = (f"{self.across.place(x)},{100 - self.up.place(y):.2f}" for x, y in series.points)
        return " ".join(dict.fromkeys(places))

    def bars(self) -> list[Bar]:
        bars, stacks = [], dict[float, float]()
        room = self.across.place(self.across.low + self.bar_width)
        width = 0.8 * room / (1 if self.is_stacked else len(self.series))
        for number, series in enumerate(self.series):
            for start, value in series.points:
                base, shift = (stacks.get(start, 0), 0.0) if self.is_stacked else (0, number * width)
                stacks[start] = base + value
                left, top = self.across.place(start) + 0.1 * room + shift, self.up.place(base + value)
                if value:
                    bars.append(Bar(series, start, value, left, 100 - top, width, top - self.up.place(base)))
        return bars
