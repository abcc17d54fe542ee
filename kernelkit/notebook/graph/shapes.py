"""The pieces that a graph is drawn from: statements, arrays, scopes and arrows.

The explorer finds statements by `data-spot`, and folds scopes by `data-height`, `data-width`,
`data-least` (the width that a title needs) and the classes `frame`, `card`, `body` and `edge`.
Saved notebooks hold these, so their meaning must not change.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kernelkit.ir.nodes import Space
from kernelkit.notebook.graph.figures import (
    BLUE,
    COLUMNS,
    GREY,
    LINE,
    PINK,
    SMALL_FONT,
    TEAL,
    VIOLET,
    Figure,
    Spot,
    composed,
    element,
    lettering,
    measured,
    stack,
    wrapped,
)
from kernelkit.notebook.graph.layout import Point

PADDING = 7
HANDLE = 7  # room before a title, where the explorer shows that a scope folds

SPACES = {
    Space.HOST: (GREY, "host"),
    Space.GLOBAL: (VIOLET, "global"),
    Space.SHARED: (PINK, "shared"),
    Space.LOCAL: (TEAL, "local"),
}


@dataclass(frozen=True)
class Scope:
    """The look of one kind of frame."""

    kind: str
    tag: str
    colour: str
    radius: int = 6
    dashes: str | None = None
    stacked: bool = False  # like a pile of cards: many at once


SEQUENTIAL = Scope("sequential", "↻ in order", GREY, radius=0)
PARALLEL = Scope("parallel", "parallel", BLUE, stacked=True)
TEAM = Scope("parallel team", "one block", PINK, stacked=True)
KERNEL = Scope("kernel", "GPU kernel", VIOLET)
CONDITION = Scope("condition", "", GREY, dashes="3 3")


def _node(kind: str, svg: str, spot: Spot) -> Figure:
    group = element("g", svg, class_=f"node {kind}", data_spot=str(spot))
    return Figure(spot.width, spot.height, group, (spot,))


def statement(text: str, origin: int, quiet: bool = False) -> Figure:
    lines = wrapped(text)
    width, height = measured(lines) + 2 * PADDING, LINE * len(lines) + (4 if quiet else 8)
    opacity = 0.3 if quiet else 0.8
    box = element(
        "rect",
        class_="paper",
        width=width,
        height=height,
        rx=3,
        fill="#fff",
        stroke="currentColor",
        stroke_opacity=opacity,
    )
    words = lettering(lines, PADDING, 2 if quiet else 4)
    return _node("statement", box + words, Spot(origin, 0, 0, width, height))


def barrier(text: str, origin: int, room: float) -> Figure:
    """A bar across the scope, which no thread passes alone."""
    width, height = max(measured([text]) + 2 * PADDING, room), LINE + 3
    band = element("rect", width=width, height=height, fill=PINK, opacity=0.17)
    rules = element("path", d=f"M0 0H{width:g}M0 {height}H{width:g}", stroke=PINK, stroke_width=2)
    words = lettering([text], width / 2, 1, text_anchor="middle")
    return _node("barrier", band + rules + words, Spot(origin, 0, 0, width, height))


def transfer(text: str, origin: int) -> Figure:
    """A fat arrow, pointing down."""
    width, height = measured([text], SMALL_FONT) + 2 * PADDING, 26
    outline = f"M0 0H{width}V18L{width / 2:g} {height}L0 18Z"
    shape = element("path", d=outline, fill=VIOLET, fill_opacity=0.3, stroke=VIOLET)
    words = lettering([text], PADDING, 2, font_size=SMALL_FONT)
    return _node("transfer", shape + words, Spot(origin, 0, 0, width, height))


def oval(name: str, space: Space, origin: int | None = None) -> Figure:
    """With an origin, it also stands for the statement that sets the array aside."""
    colour, place = SPACES[space]
    name = wrapped(name)[0]
    width, height = max(measured([name]) * 1.2, 36 if origin is None else 66) + 20, 34
    x, y = width / 2, height / 2
    shape = element(
        "ellipse", cx=x, cy=y, rx=x, ry=y, fill=colour, fill_opacity=0.18, stroke=colour
    )
    spots = () if origin is None else (Spot(origin, 0, 0, width, height),)
    words = lettering([name], x, 3, font_weight="bold")
    words += lettering([f"new, {place}" if spots else place], x, 15, font_size=9)
    spot = str(spots[0]) if spots else None
    svg = element(
        "g", shape + words, class_=f"node array {place}", text_anchor="middle", data_spot=spot
    )
    return Figure(width, height, svg, spots)


def connector(space: Space) -> Figure:
    """Where an array that is drawn outside a scope comes in, or goes out."""
    return Figure(6, 6, element("circle", cx=3, cy=3, r=3, fill=SPACES[space][0]))


def caption(lines: Sequence[str]) -> Figure:
    lines = [part for line in lines for part in wrapped(line)]
    width = measured(lines, SMALL_FONT) + 2
    words = lettering(lines, width / 2, -1, font_size=SMALL_FONT, text_anchor="middle")
    return Figure(width, LINE * len(lines) - 1, words)


def scope(
    look: Scope, title: str, contents: Callable[[float], Figure], origin: int, room: float
) -> Figure:
    """At least `room` wide. `contents` is told how much room there is inside."""
    lines = wrapped(title, COLUMNS if look is SEQUENTIAL else COLUMNS + 8)
    tag = "" if look.stacked and len(title) > COLUMNS - 8 else look.tag
    r, rim = look.radius, 4 * look.stacked
    heading = HANDLE + measured(lines) + bool(tag) * (measured([tag], 10) + 12)
    inside = max(heading, room - rim - 2 * PADDING)
    body = contents(inside)
    width = max(inside, body.width) + 2 * PADDING
    head = LINE * len(lines) + 6
    gap = 3 if look is CONDITION else 5
    height = head + gap + body.height + PADDING
    svg = element(
        "rect",
        class_="frame",
        width=width,
        height=height,
        rx=r,
        fill="none",
        stroke=look.colour,
        stroke_width=2 if look is KERNEL else None,
        stroke_dasharray=look.dashes,
    )
    if look is not CONDITION:
        band = element("rect", width=width, height=head, rx=r, fill=look.colour, opacity=0.17)
        svg += band + lettering(
            [tag] * bool(tag), width - PADDING, 3, font_size=10, text_anchor="end"
        )
    for by in range(2, rim + 1, 2):
        card = f"M{r + by} {height + by:g}H{width + by - r:g}q{r} 0 {r} -{r}V{r + by}"
        svg += element(
            "path", class_="card", d=card, fill="none", stroke=look.colour, opacity=1 - by / 7
        )
    inner = composed(width, height, [((width - body.width) / 2, head + gap, body)])
    svg += lettering(lines, PADDING + HANDLE, 3) + element("g", inner.svg, class_="body")
    spot = Spot(origin, 0, 0, width, head)
    least = heading + 2 * PADDING
    svg = element("g", svg, class_=f"cluster {look.kind}", data_spot=str(spot), data_least=least)
    return Figure(width + rim, height + rim, svg, (spot, *inner.spots))


def arrow(curve: Sequence[Point], space: Space, head: bool, dashed: bool = False) -> str:
    colour = SPACES[space][0]
    first, *rest = (f"{x:.0f} {y:.0f}" for x, y in curve)
    path = f"M{first}{'C' if len(rest) > 1 else 'L'}{' '.join(rest)}"
    dashes = "3 2" if dashed else None
    svg = element("path", d=path, fill="none", stroke=colour, stroke_dasharray=dashes)
    if head:
        x, y = curve[-1]
        before = next((point for point in curve[::-1] if math.dist(point, (x, y)) > 3), curve[0])
        turn = math.degrees(math.atan2(y - before[1], x - before[0]))
        place = f"translate({x:.0f} {y:.0f})rotate({turn:.0f})"
        svg += element("path", d="M0 0l-6 -3.5v7z", fill=colour, transform=place)
    return element("g", svg, class_="edge")


# The sign on what differs between threads


def _variation_sign(x: float, y: float, words: str) -> str:
    badge = element("rect", x=x - 6, y=y - 6, width=12, height=12, rx=3, fill=BLUE)
    badge += lettering(["≠"], x, y - 7.5, fill="#fff", text_anchor="middle")
    return element("g", element("title", words) + badge, class_="varies")


def variation_sign_of(spot: Spot) -> str:
    return _variation_sign(spot.x + spot.width + 1, spot.y + 2, spot.sign)


def with_variation(figure: Figure, words: str) -> Figure:
    """Put a sign on a statement that differs within a block."""
    spot = replace(figure.spots[0], sign=words)
    svg = figure.svg + variation_sign_of(spot)
    return replace(figure, svg=svg, spots=(spot, *figure.spots[1:]))


def with_variation_key(figure: Figure) -> Figure:
    words = caption(["differs between the threads of a block"])
    key = composed(words.width + 16, words.height, [(16, 0, words)])
    key = replace(key, svg=_variation_sign(6, 7, "varies by thread") + key.svg)
    return stack([figure, key], gap=8)
