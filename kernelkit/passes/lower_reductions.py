"""Let each thread reduce on its own first, and merge the threads' results only at the end.

    i = block_x * 256 + thread_x              partial = 0
    if i < n:                                 for i in range(block_x * 256 + thread_x, n, stride):
        atomic_add(total[0], a[i])     ->         partial += a[i]
                                              merge the block's partials
                                              if thread_x == 0:
                                                  atomic_add(total[0], partial)

Legal because a reduction's operator is associative and commutative, and each partial starts at its
identity. `reduce=` says how a block merges. The parts of this pass are in `merging`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from kernelkit.errors import Refusal
from kernelkit.ir.estimates import likely_sizes
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Alloc, Atomic, Block, Cast, Const, Expr, Launch, Map, Stmt, Var
from kernelkit.ir.program import Program
from kernelkit.ir.teams import hardware_maps, has_team, shared_bytes
from kernelkit.ir.walk import rewrite, statements
from kernelkit.options import Options
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.proofs import Proofs
from kernelkit.passes.common.trees import times_defined
from kernelkit.passes.merging.explaining import Merged, Scattered, reason
from kernelkit.passes.merging.grids import GridLowering
from kernelkit.passes.merging.strategies import Merger
from kernelkit.passes.merging.teams import TeamLowering
from kernelkit.passes.step import Rewrite


def lower_reductions(program: Program, options: Options) -> Rewrite:
    if not any(map(_reduces, statements(program.body))):
        raise Refusal("no kernel has a reduction that its threads share")
    names, sizes, assuming = Names.of(program), likely_sizes(program), Assuming.of(program)
    proofs, cells = Proofs(program), _cells(program.body)
    outcomes: list[Merged | Scattered] = []
    slots: dict[str, Expr] = {}

    def lowered(stmt: Stmt) -> Block:
        if not (isinstance(stmt, Launch) and _reduces(stmt)):
            return (stmt,)
        free_bytes = options.limits.max_static_shared_bytes - shared_bytes(stmt.body)
        merger = Merger(options, names.copy(), free_bytes)
        if has_team(stmt.body):
            return (TeamLowering(stmt, merger, outcomes).lowered(),)
        grid = GridLowering(merger, sizes, assuming, proofs, cells, outcomes, slots)
        return (grid.lowered(stmt),)

    body = _with_lengths(rewrite(program.body, lowered), slots)
    if not outcomes:
        raise Refusal("each block already makes just one update of each result")
    return Rewrite(replace(program, body=body).assuming(*assuming.made), reason(outcomes))


def _reduces(stmt: Stmt) -> bool:
    if not isinstance(stmt, Launch) or not hardware_maps(stmt):
        return False
    return any(
        isinstance(part, Atomic) or (isinstance(part, Map) and part.reductions)
        for part in statements(stmt.body)
    )


def _cells(block: Block) -> dict[str, str]:
    """The arrays of one element that are made from a variable, with that variable's name."""
    found = {}
    times = times_defined(block)
    for stmt in statements(block):
        match stmt:
            case Alloc(array, (Const(1),), Var(name) | Cast(Var(name))) if times[array] == 1:
                found[array.name] = name
    return found


def _with_lengths(block: Block, lengths: Mapping[str, Expr]) -> Block:
    def visit(stmt: Stmt) -> Block:
        if isinstance(stmt, Alloc) and stmt.array.name in lengths:
            return (replace(stmt, shape=(lengths[stmt.array.name],)),)
        return (stmt,)

    return rewrite(block, visit)
