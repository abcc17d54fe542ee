"""Guess the work of a loop or a launch from this call's sizes. A guess proves nothing."""

from __future__ import annotations

import math

from kernelkit.ir.arithmetic import integer, nth
from kernelkit.ir.estimates import Sizes, likely_count, likely_sizes
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Assign, Block, Dim, Expr, For, Launch, Level, Map, Space, While
from kernelkit.ir.program import Program
from kernelkit.ir.walk import blocks

MANY_LAUNCHES = 1000  # so many that each must have work enough to pay for itself
UNKNOWN_TRIPS = 16  # what a loop counts as when data decides its length


def sizes_on_device(program: Program) -> Sizes:
    """`likely_sizes`, with the shapes of the arrays' twins too."""
    sizes = likely_sizes(program)
    dims = {size: at for size, at in sizes.items() if isinstance(size, Dim)}
    return {**sizes, **{Dim(d.array.at(Space.GLOBAL), d.axis): at for d, at in dims.items()}}


def halfway(loop: For | Map, sizes: Sizes) -> Sizes:
    """With the index in the middle of its range, which stands for all of its values."""
    count = likely_count(loop.range, sizes)
    middle = None if count is None else value_at(nth(loop.range, integer(count // 2)), sizes)
    return sizes if middle is None else {**sizes, loop.index: int(middle)}


def likely_threads(launch: Launch, sizes: Sizes) -> int:
    counts = (value_at(count, sizes) or 1 for count in launch.grid)
    return math.prod(counts) * math.prod(launch.block)


def likely_iterations(launch: Launch, sizes: Sizes) -> int:
    """How often the innermost statements run, if the thread in the middle is typical."""
    return _iterations(launch.body, dict(sizes), math.prod(launch.block))


def _iterations(block: Block, known: dict[Expr, int], team: int) -> int:
    """`team` is how many threads would share out a TEAM map here."""
    most = 1
    for stmt in block:
        trips, sharing = UNKNOWN_TRIPS if isinstance(stmt, While) else 1, 1
        if isinstance(stmt, Assign) and stmt.var.type.is_integer:
            _learn(known, stmt.var, value_at(stmt.value, known))
        elif isinstance(stmt, For | Map):
            trips = _enter(stmt, known)
            sharing = team if isinstance(stmt, Map) and stmt.level is Level.TEAM else 1
        inner = (_iterations(each, known, team // sharing) for each in blocks(stmt))
        most = max(most, trips * max(inner, default=1) // sharing)
    return most


def _enter(loop: For | Map, known: dict[Expr, int]) -> int:
    """The loop's length. Its index is set to the middle of its range."""
    trips = likely_count(loop.range, known)
    known.pop(loop.index, None)
    known.update(halfway(loop, known))
    return UNKNOWN_TRIPS if trips is None else trips


def _learn(known: dict[Expr, int], var: Expr, value: int | None) -> None:
    if value is None:
        known.pop(var, None)
    else:
        known[var] = int(value)
