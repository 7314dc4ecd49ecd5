"""Line and bar charts as inline SVG. All text in them is escaped here."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

WIDTH, HEIGHT = 640, 280
LEFT, RIGHT, TOP, BOTTOM = 58, 620, 28, 232

Points = Sequence[tuple[float, float]]
Series = tuple[str, str, Points]  # its name, its CSS class, and its points


@dataclass
class Axis:
    title: str
    ticks: Sequence[tuple[float, str]]  # the first and the last are its ends

    def place(self, value: float, start: int, end: int) -> float:
        low, high = self.ticks[0][0], self.ticks[-1][0]
        return round(start + (end - start) * (min(high, max(low, value)) - low) / ((high - low) or 1), 1)


def round_axis(title: str, low: float, high: float) -> Axis:
    steps = (base * 10.0**power for power in range(-2, 10) for base in (1, 2, 5))
    step = next(step for step in steps if (high - low) / step <= 7)
    values = [step * number for number in range(int(low // step), int(high // step) + 2)]
    return Axis(title, [(value, f"{value:,.2f}".rstrip("0").rstrip(".")) for value in values])


def chart(title: str, across: Axis, up: Axis, series: Sequence[Series], bar_width: float = 0) -> str:
    """Lines or, given a width along the first axis, bars side by side that start at each point."""

    def x(value: float) -> float:
        return across.place(value, LEFT, RIGHT)

    def y(value: float) -> float:
        return up.place(value, BOTTOM, TOP)

    def text(left: float, top: float, words: str, anchor: str = "middle", more: str = "") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}"{more}>{escape(words)}</text>'

    shapes = [f'<path class="grid" d="M{LEFT} {y(value)}H{RIGHT}"/>' for value, _ in up.ticks]
    shapes += [text(LEFT - 6, y(value) + 4, label, "end") for value, label in up.ticks]
    shapes += [text(x(value), BOTTOM + 17, label) for value, label in across.ticks]
    shapes.append(text((LEFT + RIGHT) / 2, HEIGHT - 8, across.title))
    shapes.append(text(-(TOP + BOTTOM) / 2, 13, up.title, more=' transform="rotate(-90)"'))
    for number, (name, style, points) in enumerate(series):
        if bar_width:
            share = bar_width * 0.9 / len(series)
            for start, height in ((start + number * share, height) for start, height in points if height):
                box = f'x="{x(start)}" y="{y(height)}" width="{x(start + share) - x(start):.1f}"'
                shapes.append(f'<rect class="{style}" {box} height="{BOTTOM - y(height):.1f}"/>')
        else:
            path = " ".join(dict.fromkeys(f"{x(first)},{y(second)}" for first, second in points))
            shapes.append(f'<polyline class="{style}" points="{path}"/>')
        if name:
            shapes.append(f'<rect class="{style}" x="{LEFT + 170 * number}" y="4" width="12" height="12"/>')
            shapes.append(text(LEFT + 170 * number + 17, 14, name, "start"))
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{escape(title)}">{"".join(shapes)}</svg>'
