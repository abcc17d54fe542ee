"""Which thread runs what, at this call's sizes, as plain data for a view to draw.

A `Box` shows one new axis. Its rows are a few iterations of the loops around that axis, and each
piece of the body occupies some cells of each row. A thread idles in a cell that nothing occupies.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

MOST_ROWS = 8
MOST_PIECES = 12


class Join(Enum):
    """What stands between a piece and the one before it."""

    NOTHING = "nothing"
    BARRIER = "barrier"
    LAUNCH = "launch"


@dataclass(frozen=True)
class BoxAxis:
    name: str
    low: int
    high: int  # one past the last


@dataclass(frozen=True)
class Piece:
    """An inner loop, or statements beside one."""

    label: str
    line: int | None
    guard: str  # empty if every thread runs it
    cells: tuple[range, ...]  # for each row, rising values of the last axis. They may be millions
    join: Join = Join.NOTHING
    is_loop: bool = True


@dataclass(frozen=True)
class Box:
    axes: tuple[BoxAxis, ...]  # outermost first. The last is the new one
    rows: tuple[tuple[int, ...], ...]  # each has a value for every axis but the last
    pieces: tuple[Piece, ...]
    is_team: bool = False  # a row is one block, whose threads take the cells in turns
    more_pieces: int = 0  # left out, to keep the picture small
