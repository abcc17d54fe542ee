"""Arrays from `np.empty`, of which a copy or an early load may take in elements that nothing set.

No thread uses such a value, but the checker cannot know that, and would report the read. The
result is the same either way, so a guess will do for whether a kernel sets a whole array.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace

from kernelkit.ir.aliases import family
from kernelkit.ir.arithmetic import zero
from kernelkit.ir.estimates import likely_sizes
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Alloc, Array, Block, Expr, If, Launch, Stmt, Store
from kernelkit.ir.program import Program
from kernelkit.ir.types import Scalar
from kernelkit.ir.walk import blocks, rewrite, stored
from kernelkit.passes.common.trees import every


def filling_kernels(program: Program) -> dict[Array, set[int]]:
    """For each array that starts with no fill, the origins of the launches that set all of it."""
    sizes = likely_sizes(program)

    def volume(lengths: tuple[Expr, ...]) -> int:
        return math.prod(value_at(length, sizes) or 0 for length in lengths)

    blank = [alloc for alloc in every(Alloc, program.body) if alloc.fill is None]
    launches = [(launch, stored(launch.body)) for launch in every(Launch, program.body)]
    return {
        alloc.array: {
            launch.origin
            for launch, written in launches
            if alloc.array.name in written
            and _always_stores(launch.body, alloc.array.name)
            and volume(launch.counts) >= volume(alloc.shape) > 0
        }
        for alloc in blank
    }


def with_sources_set(program: Program, sources: Collection[str]) -> Program:
    """A tile is a whole box, so the arrays that tiles are copied from start as zeros."""
    names = family(sources, program.body)
    unset = {array.name for array, kernels in filling_kernels(program).items() if not kernels}

    def visit(stmt: Stmt) -> Block:
        if not isinstance(stmt, Alloc) or stmt.fill or stmt.array.name not in names & unset:
            return (stmt,)
        note = "zeros, since a tile's copy may take in elements that nothing sets"
        return (replace(stmt, fill=zero(Scalar(stmt.array.dtype)), note=note),)

    return replace(program, body=rewrite(program.body, visit))


def _always_stores(block: Block, name: str) -> bool:
    def stores(stmt: Stmt) -> bool:
        if isinstance(stmt, Store):
            return stmt.array.name == name
        each = all if isinstance(stmt, If) and not stmt.is_edge else any
        return each(_always_stores(inner, name) for inner in blocks(stmt))

    return any(map(stores, block))
