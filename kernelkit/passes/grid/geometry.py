"""Lay the iterations of a nest out as a grid of blocks of threads."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

from kernelkit.arch import Arch, Dim3
from kernelkit.ir.arithmetic import (
    TRUE,
    all_of,
    ceildiv,
    compare,
    constant,
    integer,
    mul,
    nth,
    precedes_stop,
    smaller,
    trip_count,
    upto,
)
from kernelkit.ir.estimates import Sizes, likely_count
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Apply, Assign, Axis, Block, Expr, If, Level, Map, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT
from kernelkit.ir.walk import substituted
from kernelkit.options import Options

BLOCK_THREADS = 256  # enough warps to hide latency, and it divides what a multiprocessor holds


@dataclass(frozen=True)
class Dimension:
    """One axis of the grid. It has only three, so z takes all the loops that are left."""

    axis: Axis
    maps: tuple[Map, ...]
    threads: int
    most_blocks: int | None  # if the iterations may need more blocks than a grid has

    @property
    def count(self) -> Expr:
        return _product(self.maps)

    @property
    def blocks(self) -> Expr:
        return ceildiv(self.count, self.threads)


@dataclass(frozen=True)
class Geometry:
    dimensions: tuple[Dimension, ...]

    @staticmethod
    def of(
        maps: Sequence[Map], sizes: Sizes, options: Options, is_at_most: Callable[[Expr, int], bool]
    ) -> Geometry:
        if constant(_product(maps)) == 1:
            return Geometry(())
        # With no axes chosen, they go to the loops as they are written: x to the outermost.
        order = sorted(maps, key=lambda loop: loop.axis or 0)
        groups = [group for group in (order[:1], order[1:2], order[2:]) if group]
        counts = [[likely_count(loop.range, sizes) for loop in group] for group in groups]
        extents = [None if None in each else math.prod(filter(None, each)) for each in counts]
        arch = options.limits
        block = _fitted(options.block, len(groups)) if options.block else _block(extents, arch)
        dimensions = []
        for axis, group, extent, threads in zip(Axis, groups, extents, block, strict=False):
            room = arch.max_grid[axis] * threads
            # Along x there is room for billions. That is not worth a line in every program.
            is_vast = room >= 2**32 and (extent or 0) <= room
            fits = is_vast or is_at_most(_product(group), room)
            most_blocks = None if fits else arch.max_grid[axis]
            dimensions.append(Dimension(axis, tuple(group), threads, most_blocks))
        return Geometry(tuple(dimensions))

    @property
    def block(self) -> Dim3:
        x, y, z, *_ = [dimension.threads for dimension in self.dimensions] + [1, 1, 1]
        return x, y, z

    @property
    def grid(self) -> tuple[Expr, Expr, Expr]:
        sizes = [
            smaller(each.blocks, each.most_blocks) if each.most_blocks else each.blocks
            for each in self.dimensions
        ]
        x, y, z, *_ = sizes + [integer(1)] * 3
        return x, y, z

    def around(self, maps: Sequence[Map], body: Block, names: Names) -> Block:
        """The kernel: each thread finds its iteration, and runs it unless it lies past the end."""
        if not self.dimensions:
            return substituted(body, {loop.index: loop.range.start for loop in maps})
        levels: list[tuple[Level, Dimension, Var]] = []
        found: dict[int, Block] = {}  # by the origin of the map
        guards: dict[int, Expr] = {}
        for dimension in self.dimensions:
            axis, first = dimension.axis.name.lower(), dimension.maps[0].origin
            block, thread = (
                Var(names.fresh(f"{part}_{axis}"), INT) for part in ("block", "thread")
            )
            levels += [(Level.GRID, dimension, block), (Level.BLOCK, dimension, thread)]
            start = Apply(Op.MUL, (block, integer(dimension.threads)), INT)
            position = Apply(Op.ADD, (start, thread), INT)
            found[first], guard = _indices(dimension, position, names)
            count = constant(dimension.count)
            is_exact = count is not None and count % dimension.threads == 0
            guards[first] = TRUE if is_exact or dimension.threads == 1 else guard
        origins = [loop.origin for loop in maps if loop.origin in found]
        if (guard := all_of(guards[origin] for origin in origins)) != TRUE:
            note = "the last block may reach past the end"
            body = (If(guard, body, span=maps[0].span, note=note),)
        body = (*(stmt for origin in origins for stmt in found[origin]), *body)
        for level, dimension, index in sorted(levels, key=lambda each: each[0] is Level.GRID):
            body = (_level(level, dimension, index, body),)
        return body


def _level(level: Level, dimension: Dimension, index: Var, body: Block) -> Map:
    loop, axis = dimension.maps[0], dimension.axis
    if level is Level.BLOCK:  # these threads are what the loop has become
        bounds = upto(dimension.threads)
        return Map(index, bounds, body, axis, level, span=loop.span, origin=loop.origin)
    is_strided = dimension.most_blocks is not None
    note = "a grid may be too short for this axis, so a block may take several turns" * is_strided
    return Map(
        index, upto(dimension.blocks), body, axis, level, is_strided, span=loop.span, note=note
    )


def _indices(dimension: Dimension, position: Expr, names: Names) -> tuple[Block, Expr]:
    """The loop indices of the thread at `position`, and whether it has an iteration at all."""
    maps, span = dimension.maps, dimension.maps[0].span
    if len(maps) == 1:
        index, bounds = maps[0].index, maps[0].range
        return (Assign(index, nth(bounds, position), span=span),), precedes_stop(index, bounds)
    flat = Var(names.fresh("_".join(loop.index.name for loop in maps)), INT)
    found = [Assign(flat, position, span=span, note=f"{len(maps)} loops share this axis")]
    for at, loop in enumerate(maps):
        digit: Expr = flat
        if maps[at + 1 :]:
            digit = Apply(Op.FLOORDIV, (digit, _product(maps[at + 1 :])), INT)
        if at:
            digit = Apply(Op.MOD, (digit, trip_count(loop.range)), INT)
        found.append(Assign(loop.index, nth(loop.range, digit), span=loop.span))
    return tuple(found), compare(flat, Op.LT, dimension.count)


def _product(maps: Sequence[Map]) -> Expr:
    return reduce(mul, (trip_count(loop.range) for loop in maps))


def _fitted(block: Dim3, rank: int) -> list[int]:
    """Threads along an axis that has no loop would repeat work, so they join those along x."""
    return [block[0] * math.prod(block[rank:]), *block[1:rank]]


def _block(extents: Sequence[int | None], arch: Arch) -> list[int]:
    """A warp along x, then the other axes, with no more threads along any than it can use."""
    total = min(BLOCK_THREADS, arch.max_block_threads)
    useful = [total if not extent else 1 << (extent - 1).bit_length() for extent in extents]
    block: list[int] = []
    for wanted, limit in zip(useful, (arch.warp_size, *arch.max_block[1:]), strict=False):
        block.append(min(wanted, limit, total // math.prod(block)))
    spare = total // math.prod(block[1:])
    return [spare if len(block) == 1 else min(useful[0], spare), *block[1:]]
