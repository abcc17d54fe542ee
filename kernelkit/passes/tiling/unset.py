"""A tile is a whole box, so its copy may take in elements of `np.empty` that were never set.

No thread uses those, but the checker cannot know that. So such an array starts as zeros, unless
one kernel sets all of it. The result is the same either way, so a guess will do for that.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace

from kernelkit.ir.aliases import family
from kernelkit.ir.arithmetic import zero
from kernelkit.ir.estimates import likely_sizes
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Alloc, Block, Expr, If, Launch, Stmt, Store
from kernelkit.ir.program import Program
from kernelkit.ir.types import Scalar
from kernelkit.ir.walk import blocks, rewrite
from kernelkit.passes.common.trees import every


def with_sources_set(program: Program, sources: Collection[str]) -> Program:
    names, sizes = family(sources, program.body), likely_sizes(program)
    launches = list(every(Launch, program.body))

    def volume(lengths: tuple[Expr, ...]) -> int:
        return math.prod(value_at(length, sizes) or 0 for length in lengths)

    def visit(stmt: Stmt) -> Block:
        if not isinstance(stmt, Alloc) or stmt.fill or stmt.array.name not in names:
            return (stmt,)
        writers = (each for each in launches if _always_stores(each.body, stmt.array.name))
        if any(volume(each.counts) >= volume(stmt.shape) > 0 for each in writers):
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
