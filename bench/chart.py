"""Draws ratios as an SVG bar chart. It has no background, and its colours are readable on white and on black."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape

INK, AHEAD, BEHIND = "#7a7f87", "#2f81f7", "#d9661f"
WIDTH, LEFT, RIGHT, LINE = 680, 100, 530, 22  # the bars lie between LEFT and RIGHT


@dataclass
class Bar:
    name: str
    ratio: float
    peer: str  # whom it is a ratio to


class Scale:
    """Logarithmic, so that twice as fast and half as fast are equally long."""

    def __init__(self, ratios: Sequence[float]) -> None:
        self.low, self.high = math.floor(math.log2(min(1, *ratios))), math.ceil(math.log2(max(2, *ratios)))

    def place(self, ratio: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (math.log2(ratio) - self.low) / (self.high - self.low), 1)

    def ticks(self) -> list[float]:
        return [2.0**power for power in range(self.low, self.high + 1)]


def text(x: float, line: int, content: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{line * LINE + 16}"{" " * bool(style)}{style}>{content}</text>'


def draw_bar(bar: Bar, scale: Scale, line: int) -> Iterator[str]:
    start, end = sorted((scale.place(1), scale.place(bar.ratio)))
    colour, digits = AHEAD if bar.ratio >= 1 else BEHIND, 2 if bar.ratio < 1 else 1
    yield text(LEFT - 10, line, escape(bar.name), 'text-anchor="end"')
    yield f'<rect x="{start:g}" y="{line * LINE + 4}" width="{end - start:.1f}" height="15" fill="{colour}"/>'
    yield text(end + 6, line, f'<tspan font-weight="bold">{bar.ratio:.{digits}f}x</tspan> {escape(bar.peer)}')


def draw_grid(scale: Scale, first_line: int, end_line: int) -> Iterator[str]:
    for tick in scale.ticks():
        path = f"M{scale.place(tick):g} {first_line * LINE}V{end_line * LINE}"
        yield f'<path d="{path}" stroke="{INK}" stroke-opacity="{1 if tick == 1 else 0.2}"/>'


def draw_chart(title: str, groups: Mapping[str, Sequence[Bar]], footnote: str) -> str:
    scale = Scale([bar.ratio for bars in groups.values() for bar in bars])
    parts, line = [text(0, 0, escape(title), 'font-size="16" font-weight="bold"')], 1
    for heading, bars in groups.items():
        parts += [text(LEFT, line, escape(heading), 'font-style="italic"')]
        line += 1
        parts += draw_grid(scale, line, line + len(bars))
        for bar in sorted(bars, key=lambda bar: -bar.ratio):
            parts += draw_bar(bar, scale, line)
            line += 1
    parts += [text(scale.place(tick), line, f"{tick:g}x", 'text-anchor="middle"') for tick in scale.ticks()]
    parts += [text(0, line + 1, escape(f"Logarithmic scale. {footnote}."), 'font-size="12"')]

    height = (line + 2) * LINE
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14" fill="{INK}">'
    return "\n".join([start, f"<title>{escape(title)}</title>", *parts, "</svg>", ""])
