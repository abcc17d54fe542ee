"""Give each block a tile of a kernel's outputs, and each thread a patch of that tile.

    i = block_x * 256 + thread_x              i0 = block_x * 512
    if i < n:                          ->     for pi in parallel(2):
        ...                                       i = i0 + pi * 256 + thread_x
                                                  if i < n:
                                                      ...

With a patch of one output, there is no loop over it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kernelkit.arch import Arch
from kernelkit.ir.arithmetic import (
    TRUE,
    add,
    all_of,
    ceildiv,
    compare,
    constant,
    floordiv,
    integer,
    mod,
    mul,
    smaller,
    upto,
)
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Assign, Axis, Expr, Launch, Level, Map, Stmt, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.relocating import relocated
from kernelkit.ir.teams import hardware_maps, thread_body
from kernelkit.ir.types import INT
from kernelkit.ir.walk import expressions, rewrite_expressions, substituted, touched
from kernelkit.passes.common.launches import grid_position, maps_by_axis
from kernelkit.passes.common.trees import nested, replaced
from kernelkit.passes.tiling.frame import Frame


@dataclass(frozen=True)
class Side:
    """How a block's outputs are shared out along one axis."""

    threads: int
    patch: int = 1  # outputs for each thread
    run: int = 1  # so many of them are neighbours

    @property
    def edge(self) -> int:
        return self.threads * self.patch

    def offset(self, thread: Expr, turn: Expr) -> Expr:
        """Threads take runs in turn, so neighbouring threads touch neighbouring memory."""
        if self.patch == 1:
            return thread if self.threads > 1 else integer(0)
        if self.threads == 1:
            return turn
        if self.run == self.patch:
            return add(mul(thread, self.run), turn)
        runs = add(mul(floordiv(turn, self.run), self.run * self.threads), mul(thread, self.run))
        return runs if self.run == 1 else add(runs, mod(turn, self.run))


def laid_out(
    frame: Frame,
    sides: Sequence[Side],
    arch: Arch,
    is_at_most: Callable[[Expr, int], bool],
    names: Names,
) -> Launch:
    """The same iterations, with a tile for each block and a patch for each thread."""
    launch = frame.launch
    spaces = {name: array.space for name, array in touched(launch.body).items()}
    blocks, threads = maps_by_axis(launch, Level.GRID), maps_by_axis(launch, Level.BLOCK)
    grid, corners, patch, guards = list(launch.grid), list[Stmt](), list[Map](), list[Expr]()
    positions: dict[Expr, Expr] = {}
    for axis, side, count in reversed(list(zip(Axis, sides, launch.counts, strict=False))):
        block, thread, name = blocks[axis], threads[axis], frame.index_along(axis)
        position: Expr = block.index
        if side.edge > 1:
            corner, turn = (Var(names.fresh(hint), INT) for hint in (f"{name}0", f"p{name}"))
            corners.append(Assign(corner, mul(block.index, side.edge), span=thread.span))
            position = add(corner, side.offset(thread.index, turn))
            if side.patch > 1:
                patch.append(Map(turn, upto(side.patch), (), axis, span=thread.span))
        positions[grid_position(block.index, launch.block[axis], thread.index)] = position
        known, inside = constant(count), relocated(count, spaces)
        if side.edge > 1 and (known is None or known % side.edge):
            old = frame.guard_along(frozenset([axis]))
            guards.append(compare(position, Op.LT, inside) if old == TRUE else old)
        most = arch.max_grid[axis]
        fits = not block.strided and (axis is Axis.X or is_at_most(count, most * side.edge))
        grid[axis] = ceildiv(count, side.edge) if fits else smaller(ceildiv(count, side.edge), most)
        blocks[axis] = replace(block, range=upto(ceildiv(inside, side.edge)), strided=not fits)
        threads[axis] = replace(thread, range=upto(side.threads))

    spread = {axis for axis, side in zip(Axis, sides, strict=False) if side.edge > 1}
    steady = tuple(stmt for stmt in frame.located if not frame.axes_of(*expressions(stmt)) & spread)
    located = tuple(stmt for stmt in frame.located if stmt not in steady)
    frame = Frame(
        launch, (*corners, *frame.head, *steady), tuple(patch), located, all_of(guards), frame.work
    )
    body = rewrite_expressions(frame.thread_body(), lambda expr: replaced(expr, positions))
    body = nested([*reversed(blocks.values()), *reversed(threads.values())], body)
    x, y, z, *_ = [side.threads for side in sides] + [1, 1]
    tile = tuple(side.edge for side in sides)
    return replace(launch, grid=(grid[0], grid[1], grid[2]), block=(x, y, z), body=body, tile=tile)


def with_x_and_y_swapped(launch: Launch) -> Launch:
    """The same kernel, in which the loops that had x and y have traded them."""
    maps, other = hardware_maps(launch), {Axis.X: Axis.Y, Axis.Y: Axis.X}
    indices = {(loop.level, loop.axis): loop.index for loop in maps}

    def traded(loop: Map) -> Map:
        axis = other.get(loop.axis or Axis.X, Axis.Z)
        return replace(loop, index=indices[loop.level, axis], axis=axis)

    body = substituted(thread_body(launch), {loop.index: traded(loop).index for loop in maps})
    (x, y, z), (wide, tall, deep) = launch.grid, launch.block
    return replace(
        launch,
        grid=(y, x, z),
        block=(tall, wide, deep),
        counts=(*launch.counts[1::-1], *launch.counts[2:]),
        body=nested([traded(loop) for loop in maps], body),
    )
