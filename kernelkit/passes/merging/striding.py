"""Cap a grid along one axis, and let each thread walk along it in strides of the whole grid.

    i = block_x * 256 + thread_x            stride = blocks * 256
    if i < n:                        ->     for i in range(block_x * 256 + thread_x, n, stride):
        ...                                     ...

Neighbouring threads still take neighbouring iterations, and each takes its own in Python's order.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace

from kernelkit.analysis.knowledge import conjuncts
from kernelkit.arch import Arch
from kernelkit.ir.arithmetic import (
    TRUE,
    Linear,
    all_of,
    ceildiv,
    constant,
    integer,
    mul,
    smaller,
    trip_count,
    upto,
)
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.jumps import jumps_out, without_jumps
from kernelkit.ir.liveness import live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Apply,
    Assign,
    Axis,
    Block,
    Expr,
    For,
    If,
    Launch,
    Level,
    Map,
    Range,
    Space,
    Stmt,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.relocating import relocated
from kernelkit.ir.types import BOOL, INT
from kernelkit.ir.walk import assigned, names_in, reads_memory, rewrite, rewrite_expressions
from kernelkit.passes.common.launches import fewer_blocks, grid_position, maps_by_axis
from kernelkit.passes.common.trees import replaced, times_defined

MANY_BLOCKS = 2**16  # stands for a count that only the run will tell


@dataclass(frozen=True)
class Thread:
    """A thread's work: first it finds its iteration by arithmetic, and then it runs it."""

    launch: Launch
    finding: tuple[Assign, ...]
    work: Block
    axes: dict[str, frozenset[Axis]]  # along which each variable of `finding` differs

    @staticmethod
    def of(launch: Launch, body: Block) -> Thread:
        times = times_defined(body)
        maps = (maps_by_axis(launch, level).items() for level in (Level.GRID, Level.BLOCK))
        axes = {loop.index.name: frozenset([axis]) for axis, loop in itertools.chain(*maps)}
        thread, given = Thread(launch, (), body, axes), live_in(body)
        changed = assigned(body).keys()
        for stmt in body:
            if not isinstance(stmt, Assign) or times[stmt.var] > 1 or stmt.var.name in given:
                break
            if reads_memory(stmt.value) or names_in(stmt.value) & (changed - axes.keys()):
                break
            axes[stmt.var.name] = thread.axes_of(stmt.value)
            thread = replace(thread, finding=(*thread.finding, stmt), work=thread.work[1:])
        return thread

    def axes_of(self, *exprs: Expr) -> frozenset[Axis]:
        return frozenset(axis for name in names_in(*exprs) for axis in self.axes.get(name, ()))


def on_host(size: Expr) -> Expr:
    """A kernel reads lengths from the arrays on the device, and the host from its own."""
    return relocated(size, dict.fromkeys(names_in(size), Space.HOST))


def likely_blocks(launch: Launch, sizes: Sizes) -> dict[Axis, int]:
    """Along each axis."""
    maps = maps_by_axis(launch, Level.GRID)
    counts = {axis: value_at(on_host(loop.range.stop), sizes) for axis, loop in maps.items()}
    return {axis: MANY_BLOCKS if count is None else max(1, count) for axis, count in counts.items()}


def capped(launch: Launch, axis: Axis, turns: int, sizes: Sizes, arch: Arch) -> Launch:
    """Few enough blocks that each thread has `turns` iterations, and no more than a card holds."""
    loop, threads = maps_by_axis(launch, Level.GRID)[axis], math.prod(launch.block)
    resident = arch.multiprocessors * min(arch.max_sm_blocks, arch.max_sm_threads // threads)
    others = math.prod(n for other, n in likely_blocks(launch, sizes).items() if other != axis)
    wanted = fewer_blocks(loop.range.stop, turns)
    count = smaller(wanted, max(1, min(resident // others, arch.max_grid[axis])))

    def visit(stmt: Stmt) -> Block:
        if isinstance(stmt, Map) and stmt.origin == loop.origin:
            return (replace(stmt, range=upto(count), strided=False, note=""),)
        return (stmt,)

    x, y, z = (on_host(count) if each is axis else launch.grid[each] for each in Axis)
    return replace(launch, grid=(x, y, z), body=rewrite(launch.body, visit))


def strided(thread: Thread, axis: Axis, blocks: Expr, names: Names) -> tuple[Block, Block]:
    """What a thread works out once, and the loop over its iterations if there are `blocks`."""
    grid, block = (maps_by_axis(thread.launch, level)[axis] for level in (Level.GRID, Level.BLOCK))
    threads, work = thread.launch.block[axis], thread.work
    once = tuple(each for each in thread.finding if axis not in thread.axes[each.var.name])
    found = tuple(each for each in thread.finding if axis in thread.axes[each.var.name])
    tests: list[Expr] = []
    match work:
        case (If(condition, then, ()),) if not reads_memory(condition):
            tests, work = list(conjuncts(condition)), then
    # A thread that fails a bounds check only ends that iteration: the others will wait for it.
    work = without_jumps(work, jumps_out(work), lambda: Var(names.fresh("failed"), BOOL))
    stride = Var(names.fresh("stride"), INT)
    inside = [test for test in tests if axis in thread.axes_of(test)]
    if own := _own_range(found[0], inside, grid, threads):
        index, inside = found[0].var, inside[1:]
        each_turn: Block = found[1:]
        bounds = replace(own, step=mul(stride, own.step))
    else:
        index = Var(names.fresh("position"), INT)
        position = grid_position(grid.index, threads, block.index)
        bounds = Range(position, mul(grid.range.stop, threads), stride)
        each_turn = rewrite_expressions(found, lambda expr: replaced(expr, {position: index}))
    loop = For(index, bounds, (*each_turn, *_under(inside, work)), span=grid.span)
    note = "each thread takes many iterations, a whole grid apart"
    setting = Assign(stride, mul(blocks, threads), note=note)
    outside = [test for test in tests if axis not in thread.axes_of(test)]
    return once, (setting, *_under(outside, (loop,)))


def _own_range(found: Assign, tests: list[Expr], grid: Map, threads: int) -> Range | None:
    """From a thread's first index to the end of the user's range, if the guard shows that."""
    step = integer(Linear.of(found.value).terms.get(grid.index, 0) // threads)
    match tests:
        case [Apply(Op.LT | Op.GT as op, (index, stop)), *_] if index == found.var:
            if constant(step) == 0 or (op is Op.LT) != ((constant(step) or 0) > 0):
                return None
            # With no idle threads there is no guard, and this test would be the user's own.
            start = integer(Linear.of(found.value).offset)
            spans_grid = ceildiv(trip_count(Range(start, stop, step)), threads) == grid.range.stop
            is_guard = threads > 1 and constant(grid.range.stop) is None
            is_plain = len(Linear.of(found.value).terms) == 2 and constant(stop) is not None
            return Range(found.value, stop, step) if is_guard or (is_plain and spans_grid) else None
    return None


def _under(tests: list[Expr], block: Block) -> Block:
    return block if all_of(tests) == TRUE else (If(all_of(tests), block),)
