"""Read a kernel back as the nest that it came from, and give each block a tile of its outputs.

i = block_x * 256 + thread_x              i0 = block_x * 512
if i < n:                          ->     for pi in parallel(2):
    ...                                       i = i0 + pi * 256 + thread_x
                                              if i < n:
                                                  ...
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from kernelkit.analysis.knowledge import conjuncts
from kernelkit.arch import Arch
from kernelkit.errors import Refusal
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
from kernelkit.ir.inlining import is_index_arithmetic
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Apply,
    Assign,
    Atomic,
    Axis,
    Barrier,
    Block,
    Expr,
    If,
    Launch,
    Level,
    Map,
    Return,
    Shuffle,
    Stmt,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.teams import hardware_maps, has_team, thread_body
from kernelkit.ir.types import INT
from kernelkit.ir.walk import (
    assigned,
    contains,
    expressions,
    names_in,
    relocated,
    rewrite_expressions,
    statements,
    touched,
    with_operands,
)

EDGE_NOTE = "the last block may reach past the end"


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
        if self.threads == 1 or self.patch == 1:
            return turn if self.patch > 1 else thread if self.threads > 1 else integer(0)
        if self.run == self.patch:
            return add(mul(thread, self.run), turn)
        runs = add(mul(floordiv(turn, self.run), self.run * self.threads), mul(thread, self.run))
        return runs if self.run == 1 else add(runs, mod(turn, self.run))


@dataclass(frozen=True)
class Frame:
    """A thread's body, in its parts."""

    launch: Launch
    head: Block  # what is the same for all of a thread's outputs
    patch: tuple[Map, ...]  # the loops over them
    located: Block  # the loop indices of one output
    guard: Expr  # whether there is such an output
    work: Block

    @staticmethod
    def of(launch: Launch) -> Frame:
        body = thread_body(launch)
        if not launch.counts or has_team(body) or contains(body, Barrier, Shuffle, Atomic):
            raise Refusal("its threads do not each own an output, so there is no reuse to tile for")
        head = head_of(launch)
        body, patch = body[len(head) :], list[Map]()
        while len(body) == 1 and isinstance(loop := body[0], Map):
            patch.append(loop)
            body = loop.body
        if body and isinstance(last := body[-1], If) and last.is_edge:
            return Frame(launch, head, tuple(patch), body[:-1], last.condition, last.then)
        located = _leading(body, lambda stmt: True)
        return Frame(launch, head, tuple(patch), located, TRUE, body[len(located) :])

    def thread_body(self) -> Block:
        """The parts, put together again."""
        body = self.work
        if self.guard != TRUE:
            body = (If(self.guard, body, is_edge=True, span=self.launch.span, note=EDGE_NOTE),)
        return (*self.head, *nested(self.patch, (*self.located, *body)))

    @cached_property
    def threads(self) -> list[Var]:
        """Their indices, x first."""
        return [loop.index for loop in _by_axis(self.launch, Level.BLOCK)]

    @property
    def may_end_early(self) -> bool:
        return contains(self.work, Return)

    def axes_of(self, expr: Expr) -> frozenset[Axis]:
        """The axes along which the block's outputs may differ in this value."""
        return frozenset().union(*(self.axes.get(name, ()) for name in names_in(expr)))

    @cached_property
    def axes(self) -> dict[str, frozenset[Axis]]:
        """For the names that locate an output."""
        loops = (*_by_axis(self.launch, Level.BLOCK), *self.patch)
        axes = {loop.index.name: frozenset([Axis(loop.axis or 0)]) for loop in loops}
        for stmt in self.located:
            assert isinstance(stmt, Assign)
            sources = (axes.get(name, ()) for name in names_in(stmt.value))
            axes[stmt.var.name] = frozenset().union(*sources)
        return axes

    def guard_along(self, axes: frozenset[Axis]) -> Expr:
        return all_of(each for each in conjuncts(self.guard) if self.axes_of(each) <= axes)

    def index_along(self, axis: Axis) -> str:
        """The name of the user's loop, for hints and reasons."""
        found = (name for name in assigned(self.located) if self.axes[name] == {axis})
        return next(found, axis.name.lower())


def head_of(launch: Launch) -> Block:
    """The first assignments of a thread, as long as they are the same for the whole block."""
    threads = {loop.index.name for loop in _by_axis(launch, Level.BLOCK)}
    return _leading(thread_body(launch), lambda stmt: threads.isdisjoint(names_in(stmt.value)))


def _leading(body: Block, is_wanted: Callable[[Assign], bool]) -> Block:
    """The index arithmetic with which a block opens, up to a variable that changes later."""
    targets = [stmt.var for stmt in statements(body) if isinstance(stmt, Assign)]

    def belongs(stmt: Stmt) -> bool:
        is_once = isinstance(stmt, Assign) and targets.count(stmt.var) == 1 and is_wanted(stmt)
        return is_once and is_index_arithmetic(stmt)

    return tuple(itertools.takewhile(belongs, body))


def _by_axis(launch: Launch, level: Level) -> list[Map]:
    maps = (loop for loop in hardware_maps(launch) if loop.level is level)
    return sorted(maps, key=lambda loop: loop.axis or 0)


def thread_spans(launch: Launch, counts: Sequence[int]) -> dict[Expr, range]:
    """The values of the threads' indices, if a block had so many threads along each axis."""
    pairs = zip(_by_axis(launch, Level.BLOCK), counts, strict=False)
    return {loop.index: range(count) for loop, count in pairs}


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
    blocks, threads = _by_axis(launch, Level.GRID), _by_axis(launch, Level.BLOCK)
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
        start = Apply(Op.MUL, (block.index, integer(launch.block[axis])), INT)
        positions[Apply(Op.ADD, (start, thread.index), INT)] = position
        known, inside = constant(count), relocated(count, spaces)
        if side.edge > 1 and (known is None or known % side.edge):
            old = frame.guard_along(frozenset([axis]))
            guards.append(compare(position, Op.LT, inside) if old == TRUE else old)
        most, is_roomier = arch.max_grid[axis], side.edge >= launch.block[axis] or axis is Axis.X
        fits = not block.strided and (is_roomier or is_at_most(count, most * side.edge))
        grid[axis] = ceildiv(count, side.edge) if fits else smaller(ceildiv(count, side.edge), most)
        blocks[axis] = replace(block, range=upto(ceildiv(inside, side.edge)), strided=not fits)
        threads[axis] = replace(thread, range=upto(side.threads))

    def moved(expr: Expr) -> Expr:
        return positions.get(expr) or with_operands(expr, moved)

    spread = {axis for axis, side in zip(Axis, sides, strict=False) if side.edge > 1}
    steady = tuple(stmt for stmt in frame.located if not frame.axes_of(*expressions(stmt)) & spread)
    located = tuple(stmt for stmt in frame.located if stmt not in steady)
    frame = Frame(
        launch, (*corners, *frame.head, *steady), tuple(patch), located, all_of(guards), frame.work
    )
    body = rewrite_expressions(frame.thread_body(), moved)
    body = nested([*reversed(blocks), *reversed(threads)], body)
    x, y, z, *_ = [side.threads for side in sides] + [1, 1]
    tile = tuple(side.edge for side in sides)
    return replace(launch, grid=(grid[0], grid[1], grid[2]), block=(x, y, z), body=body, tile=tile)


def nested(loops: Sequence[Map], body: Block) -> Block:
    return reduce(lambda inner, loop: (replace(loop, body=inner),), reversed(loops), body)
