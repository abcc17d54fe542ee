"""Drop the guards and the ragged last tile, where the sizes are multiples of the tiles.

    if i0 + row < A.shape[0]:                   # assuming that A.shape[0] % 128 == 0
        tile[row, c] = A[i0 + row, c]    ->     tile[row, c] = A[i0 + row, c]
    else: ...

What a guard tests stays in registers all through the hot loop, and a large patch leaves few spare.
"""

from __future__ import annotations

from dataclasses import replace

from kernelkit.ir.arithmetic import compare, constant, mod, negated
from kernelkit.ir.inlining import without_unread
from kernelkit.ir.nodes import Barrier, Block, Expr, For, If, Launch, Stmt
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT
from kernelkit.ir.walk import reads_memory, with_blocks
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.proofs import Proofs
from kernelkit.passes.common.trees import every
from kernelkit.passes.pipelining.tile_copies import without_unused_arrays

_WHY = "every tile is whole"


def with_whole_tiles(launch: Launch, proofs: Proofs, assuming: Assuming) -> Launch:
    loops = every(For, launch.body)
    depths = (constant(loop.range.step) or 1 for loop in loops if Barrier() in loop.body)
    multiples = [
        compare(mod(size, edge), Op.EQ, 0)
        for edge in sorted({*launch.tile, *depths})
        for size, at in assuming.sizes.items()
        if edge > 1 and size.type == INT and at % edge == 0
    ]

    def holds(condition: Expr, at: If) -> bool:
        return assuming.proves(proofs.before(at), condition, multiples, _WHY)

    def visit(block: Block) -> Block:
        return tuple(new for stmt in block for new in settled(stmt))

    def settled(stmt: Stmt) -> Block:
        if isinstance(stmt, If) and not reads_memory(stmt.condition):
            if holds(stmt.condition, stmt):
                return visit(stmt.then)
            if holds(negated(stmt.condition), stmt):
                return visit(stmt.otherwise)
        return (with_blocks(stmt, visit),)

    if not multiples or (body := visit(launch.body)) == launch.body:
        return launch
    return replace(launch, body=without_unread(without_unused_arrays(body)))
