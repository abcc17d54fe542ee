"""Estimate launches and bytes at this call's sizes. A launch moves each element it uses once."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from kernelkit.ir.arithmetic import shape_of
from kernelkit.ir.estimates import Sizes, likely_count
from kernelkit.ir.nodes import Array, Block, Expr, For, Load, Stmt
from kernelkit.ir.walk import blocks, names_in
from kernelkit.passes.common.sizes import halfway
from kernelkit.passes.fusing.survey import Order, Survey
from kernelkit.passes.fusing.sweeps import sites

GUESS = 1000  # iterations, for a loop whose length the sizes do not decide


@dataclass(frozen=True)
class Traffic:
    launches: int = 0
    bytes: int = 0
    is_guess: bool = False

    def plus(self, other: Traffic, times: int = 1) -> Traffic:
        launches, size = self.launches + times * other.launches, self.bytes + times * other.bytes
        return Traffic(launches, size, self.is_guess or other.is_guess)


def _counts(loops: Iterable[For], sizes: Sizes) -> dict[str, int | None]:
    counts = {}
    for loop in loops:
        counts[loop.index.name] = likely_count(loop.range, sizes)
        sizes = halfway(loop, sizes)
    return counts


def _product(counts: Iterable[int | None]) -> int:
    return math.prod(GUESS if count is None else count for count in counts)


def iterations(loops: Iterable[For], sizes: Sizes) -> int:
    return _product(_counts(loops, sizes).values())


def moved(nest: Stmt, sizes: Sizes) -> Traffic:
    reach: dict[tuple[Array, bool], dict[Load, int]] = defaultdict(dict)
    is_guess = False
    for site in sites((nest,)):
        counts, used = _counts(site.loops, sizes), names_in(*site.element.indices)
        is_guess |= None in counts.values()
        own = (count for name, count in counts.items() if name in used)
        reach[site.element.array, site.is_write][site.element] = _product(own)
    size = sum(
        array.dtype.itemsize * _at_most(sum(each.values()), shape_of(array), sizes)
        for (array, _), each in reach.items()
    )
    return Traffic(1, size, is_guess)


def _at_most(count: int, shape: tuple[Expr, ...], sizes: Sizes) -> int:
    is_known = all(length in sizes for length in shape)
    return min(count, math.prod(sizes[length] for length in shape)) if is_known else count


def is_launch(stmt: Stmt, survey: Survey) -> bool:
    """Whether a loop would be one kernel, rather than run on the host. A time loop may fold."""
    if not isinstance(stmt, For):
        return False
    if stmt.promised or survey.order(stmt) is Order.FREE:
        return True
    indices = (index for site in sites(stmt.body) for index in site.element.indices)
    return survey.order(stmt) is Order.FOLDS and stmt.index.name in names_in(*indices)


def traffic(block: Block, launches: set[int], sizes: Sizes) -> Traffic:
    """Of the loops with these origins. A `while` counts as one turn, and an `if` as both sides."""
    total = Traffic()
    for stmt in block:
        if stmt.origin in launches:
            total = total.plus(moved(stmt, sizes))
        elif isinstance(stmt, For):
            turns = likely_count(stmt.range, sizes)
            each = traffic(stmt.body, launches, halfway(stmt, sizes))
            total = total.plus(each, 1 if turns is None else turns)
        else:
            for inner in blocks(stmt):
                total = total.plus(traffic(inner, launches, sizes))
    return total
