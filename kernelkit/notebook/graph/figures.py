"""Pieces of SVG that know their size. That comes from the length of their text, never from a font.

Ink is `currentColor` and tints are translucent, so one drawing suits a light and a dark page.
"""

from __future__ import annotations

import html
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import wcwidth

FONT, SMALL_FONT = 12, 11
LINE = 15
COLUMNS, MOST_LINES = 48, 4  # longer text is wrapped, and then cut
INDENT = "\N{NO-BREAK SPACE}" * 2
GREY, BLUE, VIOLET, TEAL, PINK = "#7d8590", "#2f81f7", "#9a63e8", "#12a5a0", "#d6409f"


@dataclass(frozen=True)
class Spot:
    """Where a statement was drawn, so that it can be marked without a new layout."""

    origin: int
    x: float
    y: float
    width: float
    height: float
    sign: str = ""  # its words, if it has the sign of `shapes.with_variation`

    def __str__(self) -> str:
        """As `data-spot` holds it."""
        return f"{self.origin} {self.width:.0f} {self.height:.0f}"


@dataclass(frozen=True)
class Figure:
    width: float
    height: float
    svg: str
    spots: tuple[Spot, ...] = ()


def element(name: str, content: str = "", **attributes: float | str | None) -> str:
    """`content` is markup. Attributes are ours, never the user's. `font_size` is `font-size`."""
    pairs = "".join(
        f" {key.strip('_').replace('_', '-')}="
        f"'{value if isinstance(value, str) else format(round(value, 1), 'g')}'"
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{pairs}>{content}</{name}>" if content else f"<{name}{pairs}/>"


def composed(width: float, height: float, parts: Iterable[tuple[float, float, Figure]]) -> Figure:
    """Each part comes with the x and y of its top left corner."""
    svg, spots = [], list[Spot]()
    for x, y, part in parts:
        place = f"translate({x:.0f} {y:.0f})"
        moved = element(
            "g", part.svg, transform=place, data_height=part.height, data_width=part.width
        )
        svg.append(moved if part.width else part.svg)
        spots += (replace(spot, x=spot.x + round(x), y=spot.y + round(y)) for spot in part.spots)
    return Figure(width, height, "".join(svg), tuple(spots))


def stack(figures: Sequence[Figure], gap: float = 5, centred: bool = True) -> Figure:
    if len(figures) == 1:
        return figures[0]
    width, y, parts = max((each.width for each in figures), default=0), 0.0, []
    for figure in figures:
        parts.append(((width - figure.width) / 2 if centred else 0, y, figure))
        y += figure.height + gap
    return composed(width, max(y - gap, 0), parts)


# Text


def wrapped(text: str, columns: int = COLUMNS) -> list[str]:
    printable = "".join(char if char.isprintable() else "�" for char in text[:1000])
    lines = textwrap.wrap(printable, columns, subsequent_indent=INDENT, break_on_hyphens=False)
    return lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 1], INDENT + "…"]


def measured(lines: Iterable[str], size: int = FONT) -> int:
    """Monospace fonts are 0.6 em wide, to within a few percent."""
    return math.ceil(0.61 * size * max(map(wcwidth.wcswidth, lines), default=0))


def lettering(lines: Iterable[str], x: float, top: float, **attributes: float | str) -> str:
    return "".join(
        element("text", html.escape(line), x=x, y=top + LINE * n + 11.5, **attributes)
        for n, line in enumerate(lines)
    )
