"""Give each thread of a plain kernel several neighbouring elements, and launch fewer blocks.

    (n + 255) // 256 blocks                     (n + 1023) // 1024 blocks
    i = block_x * 256 + thread_x        ->      i = (block_x * 256 + thread_x) * 4

The body itself is widened by `runs`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from kernelkit.analysis.facts import Facts
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import compare, constant, integer, mul, upto
from kernelkit.ir.liveness import live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Apply, Axis, Block, Expr, Launch, Level, Map, Stmt, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.teams import hardware_maps, thread_body, with_thread_body
from kernelkit.ir.types import INT
from kernelkit.ir.walk import assigned, mentioned, rewrite, rewrite_expressions, substituted
from kernelkit.passes.common.launches import fewer_blocks, grid_position
from kernelkit.passes.common.trees import replaced
from kernelkit.passes.vectors.iteration import Iteration, is_straight


@dataclass(frozen=True)
class Elementwise:
    """A kernel with no loop, as the iterations of one loop over all the threads along x."""

    launch: Launch
    blocks: Map
    position: Expr  # a thread's, in the grid
    iteration: Iteration

    @staticmethod
    def of(launch: Launch, names: Names) -> Elementwise | None:
        along_x = {loop.level: loop for loop in hardware_maps(launch) if loop.axis is Axis.X}
        if len(along_x) < 2 or along_x[Level.GRID].strided or not is_straight(thread_body(launch)):
            return None
        blocks, threads = along_x[Level.GRID], along_x[Level.BLOCK]
        position = grid_position(blocks.index, launch.block[Axis.X], threads.index)
        index = Var(names.copy().fresh("position"), INT)
        body = rewrite_expressions(thread_body(launch), partial(replaced, values={position: index}))
        if not mentioned(body).keys().isdisjoint([blocks.index.name, threads.index.name]):
            return None
        if not live_in(body).isdisjoint(assigned(body)):  # each thread changes its own copy
            return None
        return Elementwise(launch, blocks, position, Iteration.of(index, body, frozenset()))

    def facts(self, outside: Facts) -> Facts:
        return outside.also(compare(self.iteration.index, Op.GE, 0))

    def require_guard(self, facts: Facts, count: int) -> None:
        """Fewer blocks of longer runs may reach further than the grid did."""
        iteration, blocks = self.iteration, self.blocks.range.stop
        inside = compare(iteration.index, Op.LT, mul(blocks, self.launch.block[Axis.X]))
        is_guarded = facts.also(iteration.inlined(iteration.branch.condition)).proves(inside)
        if not is_guarded and (constant(blocks) or 1) % count:
            raise Refusal(f"the blocks along x do not come in groups of {count}")

    def with_runs(self, body: Block, count: int) -> Launch:
        first = Apply(Op.MUL, (self.position, integer(count)), INT)
        launch = with_thread_body(self.launch, substituted(body, {self.iteration.index: first}))
        fewer = fewer_blocks(self.blocks.range.stop, count)

        def shortened(stmt: Stmt) -> Block:
            if isinstance(stmt, Map) and stmt.origin == self.blocks.origin:
                stmt = replace(stmt, range=upto(fewer))
            return (stmt,)

        x, y, z = launch.grid
        grid = (fewer_blocks(x, count), y, z)
        return replace(launch, grid=grid, body=rewrite(launch.body, shortened))
