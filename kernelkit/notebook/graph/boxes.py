"""Draw the box that flatten-nested launches, once for each piece of the body.

A column is a value of the new index, and a row an iteration of the loops around it. A filled cell
is a thread that runs the piece, and a pale one is a thread that its guard turns away.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelkit.notebook.graph import shapes
from kernelkit.notebook.graph.figures import (
    BLUE,
    GREY,
    LINE,
    SMALL_FONT,
    TEAL,
    VIOLET,
    Figure,
    element,
    lettering,
    measured,
    stack,
    wrapped,
)
from kernelkit.passes.flatten.picture import Box, BoxAxis, Join, Piece

WIDTH = 600  # of the cells, side by side
WIDEST_CELL, NARROWEST_CELL = 18, 4  # narrower ones run together into a band
ROW = 13
COLUMNS = 90  # of text
INKS = (BLUE, TEAL, VIOLET)
JOINS = {Join.BARRIER: "barrier: the block waits here", Join.LAUNCH: "a new launch starts here"}


def figure_of_box(box: Box) -> Figure:
    axis = box.axes[-1]
    cell = min(WIDEST_CELL, WIDTH / max(1, axis.high - axis.low))
    labelled = [_rows(box, piece) for piece in box.pieces]
    margin = measured((label for rows in labelled for label in rows), SMALL_FONT) + 8
    parts = [_ruler(axis, cell, margin)]
    for number, (piece, rows) in enumerate(zip(box.pieces, labelled, strict=True)):
        if piece.join in JOINS:
            parts.append(shapes.barrier(JOINS[piece.join], origin=-1, room=parts[0].width))
        strips = [
            _strip(label, cells, axis, cell, margin, INKS[number % len(INKS)])
            for label, cells in rows.items()
        ]
        parts.append(stack([_words(_heading(piece, box)), *strips], gap=1, centred=False))
    return stack([*parts, _words(_footnotes(box))], gap=8, centred=False)


def _rows(box: Box, piece: Piece) -> dict[str, range]:
    """The piece's cells, under the name of each row. Rows that are all alike are drawn once."""
    names = ", ".join(axis.name for axis in box.axes[:-1])
    if len(set(piece.cells)) == 1 and len(box.rows) > 1:
        return {f"each {names}": piece.cells[0]}
    values = (", ".join(map(str, row)) for row in box.rows)
    return {f"{names} = {row}": cells for row, cells in zip(values, piece.cells, strict=True)}


def _heading(piece: Piece, box: Box) -> list[str]:
    line = f"line {piece.line}: " if piece.line else ""
    unguarded = [] if box.is_team else ["no guard: every thread runs it"]
    return [line + piece.label, *([f"guard: {piece.guard}"] if piece.guard else unguarded)]


def _footnotes(box: Box) -> list[str]:
    more = [f"… and {box.more_pieces} more, not drawn"] if box.more_pieces else []
    if box.is_team:
        return [*more, "A row is one block. Its threads share out the filled cells."]
    return [*more, "A cell is one thread. It works where the cell is filled, and idles elsewhere."]


def _words(lines: Sequence[str]) -> Figure:
    lines = [part for line in lines for part in wrapped(line, COLUMNS)]
    text = lettering(lines, 0, 0, font_size=SMALL_FONT)
    return Figure(measured(lines, SMALL_FONT), LINE * len(lines) + 2, text)


def _ruler(axis: BoxAxis, cell: float, margin: float) -> Figure:
    width = cell * (axis.high - axis.low)
    title = f"{axis.name} from {axis.low:,} to {axis.high - 1:,}" if width else "an empty box"
    line = element("path", d=f"M{margin} 22v-4h{width:.0f}v4", fill="none", stroke="currentColor")
    words = lettering(wrapped(title, COLUMNS), margin, 0, font_weight="bold")
    return Figure(margin + max(width, measured([title])), 20, words + line)


def _strip(label: str, cells: range, axis: BoxAxis, cell: float, margin: float, ink: str) -> Figure:
    def dashes(taken: range, colour: str, opacity: float | None) -> str:
        """A dashed line draws a whole range of cells, however many it has."""
        if not taken:
            return ""
        dash = cell - 1 if cell >= NARROWEST_CELL else max(cell, 1.5)
        gap = max(cell * taken.step - dash, dash if taken.step > 1 else 0)
        start, length = margin + (taken[0] - axis.low) * cell, (taken[-1] - taken[0]) * cell + dash
        return element(
            "path",
            d=f"M{start:.1f} {ROW / 2}h{length:.1f}",
            stroke=colour,
            stroke_width=ROW,
            stroke_opacity=opacity,
            stroke_dasharray=f"{dash:.3f} {gap:.3f}" if gap else None,
        )

    whole = range(axis.low, axis.high)
    tip = element("title", f"{len(cells):,} of {len(whole):,} cells")
    name = lettering([label], margin - 6, -1.5, font_size=SMALL_FONT, text_anchor="end")
    svg = element("g", tip + name + dashes(whole, GREY, 0.2) + dashes(cells, ink, None))
    return Figure(margin + cell * len(whole), ROW, svg)
