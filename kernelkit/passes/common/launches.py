"""The maps over a kernel's blocks and threads, as map-to-grid spells them.

Later passes find a thread's place in the grid again by building the same expression.
"""

from __future__ import annotations

from kernelkit.ir.arithmetic import add, ceildiv, floordiv, integer
from kernelkit.ir.nodes import Apply, Axis, Const, Expr, Launch, Level, Map, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.teams import hardware_maps
from kernelkit.ir.types import INT

EDGE_NOTE = "the last block may reach past the end"


def maps_by_axis(launch: Launch, level: Level) -> dict[Axis, Map]:
    """With x first."""
    maps = {loop.axis or Axis.X: loop for loop in hardware_maps(launch) if loop.level is level}
    return dict(sorted(maps.items()))


def grid_position(block: Var, threads: int, thread: Var) -> Expr:
    """`block_x * 256 + thread_x`, never simplified."""
    return Apply(Op.ADD, (Apply(Op.MUL, (block, integer(threads)), INT), thread), INT)


def fewer_blocks(blocks: Expr, factor: int) -> Expr:
    """Rounded up: by a factor of 4, `(n + 255) // 256` becomes `(n + 1023) // 1024`."""
    match blocks:
        case Apply(Op.FLOORDIV, (dividend, Const(int(divisor)))) if divisor > 0:
            return floordiv(add(dividend, divisor * (factor - 1)), divisor * factor)
    return ceildiv(blocks, factor)
