"""Lay the iterations of a nest out as a grid of blocks of threads."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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
from kernelkit.ir.nodes import Assign, Axis, Block, Expr, If, Level, Map, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.teams import indices_at, is_team_map, team_chain
from kernelkit.ir.types import INT
from kernelkit.ir.walk import statements, substituted
from kernelkit.options import Options
from kernelkit.passes.common.launches import EDGE_NOTE, grid_position
from kernelkit.passes.common.nests import Nest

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
    team: int | None = None  # if each iteration has a whole block, how many threads that is

    @staticmethod
    def of_teams(nest: Nest, sizes: Sizes, options: Options) -> Geometry:
        """A block for each iteration. They all lie along x, which has room for billions."""
        arch, extent = options.limits, _likely_extent(nest.maps, sizes)
        most_blocks = arch.max_grid[Axis.X] if (extent or 0) > arch.max_grid[Axis.X] else None
        chains = (team_chain(stmt) for stmt in statements(nest.body) if is_team_map(stmt))
        longest = max(_likely_extent(chain, sizes) or BLOCK_THREADS for chain in chains)
        whole_warps = math.ceil(longest / arch.warp_size) * arch.warp_size
        threads = math.prod(options.block) if options.block else min(BLOCK_THREADS, whole_warps)
        return Geometry((Dimension(Axis.X, nest.maps, 1, most_blocks),), threads)

    @staticmethod
    def of(
        maps: Sequence[Map], sizes: Sizes, options: Options, is_at_most: Callable[[Expr, int], bool]
    ) -> Geometry:
        if constant(_product(maps)) == 1:
            return Geometry(())
        # With no axes chosen, they go to the loops as they are written: x to the outermost.
        order = sorted(maps, key=lambda loop: loop.axis or 0)
        groups = [group for group in (order[:1], order[1:2], order[2:]) if group]
        extents = [_likely_extent(group, sizes) for group in groups]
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
        return self.team or x, y, z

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
        if self.team:
            return _around_team(self.dimensions[0], self.team, body, names)
        levels: list[tuple[Level, Dimension, Var]] = []
        found: dict[int, Block] = {}  # by the origin of the map
        guards: dict[int, Expr] = {}
        for dimension in self.dimensions:
            axis, first = dimension.axis.name.lower(), dimension.maps[0].origin
            block, thread = (
                Var(names.fresh(f"{part}_{axis}"), INT) for part in ("block", "thread")
            )
            levels += [(Level.GRID, dimension, block), (Level.BLOCK, dimension, thread)]
            position = grid_position(block, dimension.threads, thread)
            found[first], guard = _indices(dimension, position, names)
            count = constant(dimension.count)
            is_exact = count is not None and count % dimension.threads == 0
            guards[first] = TRUE if is_exact or dimension.threads == 1 else guard
        origins = [loop.origin for loop in maps if loop.origin in found]
        if (guard := all_of(guards[origin] for origin in origins)) != TRUE:
            body = (If(guard, body, is_edge=True, span=maps[0].span, note=EDGE_NOTE),)
        body = (*(stmt for origin in origins for stmt in found[origin]), *body)
        for level, dimension, index in sorted(levels, key=lambda each: each[0] is Level.GRID):
            body = (_level(level, dimension, index, body),)
        return body


def _around_team(dimension: Dimension, threads: int, body: Block, names: Names) -> Block:
    block, thread = (Var(names.fresh(f"{part}_x"), INT) for part in ("block", "thread"))
    body = (*_indices(dimension, block, names)[0], *body)
    team = _level(Level.BLOCK, replace(dimension, threads=threads), thread, body)
    return (_level(Level.GRID, dimension, block, (team,)),)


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
    numbered = Assign(flat, position, span=span, note=f"{len(maps)} loops share this axis")
    return (numbered, *indices_at(maps, flat)), compare(flat, Op.LT, dimension.count)


def _product(maps: Sequence[Map]) -> Expr:
    return reduce(mul, (trip_count(loop.range) for loop in maps))


def _likely_extent(maps: Sequence[Map], sizes: Sizes) -> int | None:
    counts = [likely_count(loop.range, sizes) for loop in maps]
    return None if None in counts else math.prod(filter(None, counts))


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
