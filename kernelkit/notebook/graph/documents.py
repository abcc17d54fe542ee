"""A figure as a whole SVG document, with a step's changes marked over it."""

from __future__ import annotations

import base64
import html
import math
import re

from kernelkit.notebook.graph.changes import Change, Marks
from kernelkit.notebook.graph.figures import (
    FONT,
    Figure,
    Spot,
    element,
    lettering,
)
from kernelkit.notebook.graph.shapes import variation_sign_of

MARGIN = 12
MARKS = {
    Change.ADDED: ("#1f9d4d", "+"),
    Change.REMOVED: ("#e5484d", "−"),
    Change.CHANGED: ("#d98200", "~"),
}


def size_of(figure: Figure) -> tuple[int, int]:
    """As a document, with its margins."""
    return math.ceil(figure.width) + 2 * MARGIN, math.ceil(figure.height) + 2 * MARGIN


def document(figure: Figure, marks: Marks) -> str:
    """A picture and no more. Origins would make two drawings of one program differ."""
    return re.sub(r" data-[a-z]+='[^']*'", "", explorable(figure, marks))


def explorable(figure: Figure, marks: Marks) -> str:
    """With the `data-` attributes that the explorer reads."""
    width, height = size_of(figure)
    marked = (_mark(spot, marks[spot.origin]) for spot in figure.spots if spot.origin in marks)
    picture = element("g", figure.svg + "".join(marked), transform=f"translate({MARGIN} {MARGIN})")
    return element(
        "svg",
        element("rect", class_="paper", width=width, height=height, rx=4, fill="#fff") + picture,
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
        font_family="Menlo,Consolas,DejaVu Sans Mono,monospace",
        font_size=FONT,
        color="#1f2328",
        fill="currentColor",
    )


def image(svg: str, description: str) -> str:
    """An <img>, since JupyterLab strips an inline <svg> from a notebook that it does not trust."""
    plain = re.sub(r" class='[^']*'", "", svg)  # no style reaches into an image
    data = base64.b64encode(plain.encode()).decode()
    alt = html.escape(description)
    return f'<img alt="{alt}" style="max-width:100%" src="data:image/svg+xml;base64,{data}">'


def _mark(spot: Spot, change: Change) -> str:
    """An outline and a sign, so that colour is not the only clue."""
    colour, sign = MARKS[change]
    outline = element(
        "rect",
        x=spot.x,
        y=spot.y,
        width=spot.width,
        height=spot.height,
        rx=3,
        fill="none",
        stroke=colour,
        stroke_width=2,
        stroke_dasharray="5 3" if change is Change.REMOVED else None,
    )
    x, y = spot.x - 1, spot.y + 1
    badge = element("circle", cx=x, cy=y, r=6.5, fill=colour)
    badge += lettering([sign], x, y - 7.5, fill="#fff", font_weight="bold", text_anchor="middle")
    badge += variation_sign_of(spot) if spot.sign else ""  # again, or the outline would cross it
    return element("g", element("title", change.value) + outline + badge, class_=change.value)
