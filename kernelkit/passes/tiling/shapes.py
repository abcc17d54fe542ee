"""The sizes of tile, block and patch that are worth trying."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from kernelkit.arch import Arch
from kernelkit.errors import OptionError
from kernelkit.options import Options
from kernelkit.passes.grid.geometry import BLOCK_THREADS
from kernelkit.passes.tiling.layout import Side

PATCH_EDGES = (8, 4, 2, 1)
LEAST_DEPTH = 8


@dataclass(frozen=True)
class Shape:
    sides: tuple[Side, ...]  # x first
    depth: int  # iterations of a split loop in one tile

    @property
    def threads(self) -> int:
        return math.prod(side.threads for side in self.sides)

    @property
    def patch(self) -> int:
        return math.prod(side.patch for side in self.sides)

    @property
    def edges(self) -> list[int]:
        return [side.edge for side in self.sides]

    @property
    def options(self) -> dict[str, tuple[int, ...]]:
        """What asks for this shape."""
        x, y, *_ = *self.edges, 1
        return {"tile": (x, y, self.depth), "block": tuple(side.threads for side in self.sides)}


def asked(block: Sequence[int], options: Options, has_tiles: bool) -> Shape:
    """The shape that the option `tile` asks for. `block` has a size for each axis."""
    assert options.tile_sizes
    *sizes, depth = options.tile_sizes
    edges = sizes[: len(block)]
    if not options.block:
        block = [*_block_for(edges, options, has_tiles), 1][: len(block)]
    if any(edge % threads for edge, threads in zip(edges, block, strict=False)):
        raise OptionError(
            f"tile={options.tile} does not divide among {block[0]} threads. This kernel has one "
            f"parallel loop, so all the threads of block={options.block} lie along x."
        )
    patches = [edge // threads for edge, threads in zip(edges, block, strict=False)]
    return _shape(block, patches, depth)


def _block_for(edges: Sequence[int], options: Options, has_tiles: bool) -> Sequence[int]:
    """The divisors of the edges that come nearest to a good block."""
    arch, outputs = options.limits, math.prod(edges)
    wanted = BLOCK_THREADS
    if has_tiles and "register-tile" in options.skip:  # then a patch would gain nothing
        wanted = outputs
    elif has_tiles and edges[1:] and outputs >= 8 * arch.warp_size:
        wanted = min(wanted, outputs // 4)

    def distance(block: Sequence[int]) -> tuple[float, float, int]:
        square = math.sqrt(math.prod(block) * edges[0] / edges[-1])
        along_x = abs(math.log(block[0] / (square if has_tiles else arch.warp_size)))
        return abs(math.log(math.prod(block) / wanted)), along_x, -block[0]

    divisors = [
        [count for count in range(1, min(edge, most) + 1) if edge % count == 0]
        for edge, most in zip(edges, arch.max_block, strict=False)
    ]
    blocks = itertools.product(*divisors)
    return min((each for each in blocks if math.prod(each) <= arch.max_block_threads), key=distance)


def offered(
    block: Sequence[int], extents: Sequence[int], options: Options, has_tiles: bool
) -> list[Shape]:
    """The shapes to choose from when none is asked for, the most ambitious first."""
    arch, rank = options.limits, len(block)
    total = min(BLOCK_THREADS, arch.max_block_threads)
    if rank == 1:
        counts = block if options.block else [total, total // 2, total // 4]
        return [
            _shape([count], [1], depth)
            for count in counts
            for depth in ([count, arch.warp_size, LEAST_DEPTH] if has_tiles else [count])
            if depth > 1
        ]
    if not options.block:
        across = math.isqrt(total) if has_tiles else min(total, arch.warp_size)
        block = [across, total // across, 1][:rank]

    def useful(*patch: int) -> list[int]:
        """No larger than it takes for one block to cover an axis."""
        turns = (
            math.ceil(extent / threads) for extent, threads in zip(extents, block, strict=False)
        )
        return [
            min(edge, 1 << (turn - 1).bit_length())
            for edge, turn in zip(patch, turns, strict=False)
        ]

    if not has_tiles:  # tall patches make the tile square, and its halo small
        return [_shape(block, useful(1, rows), LEAST_DEPTH) for rows in (4, 2, 1)]
    return [
        _shape(block, useful(edge, edge), depth)
        for edge in ([1] if "register-tile" in options.skip else PATCH_EDGES)
        for depth in ([LEAST_DEPTH] if edge == max(PATCH_EDGES) else [2 * LEAST_DEPTH, LEAST_DEPTH])
    ]


def _shape(block: Sequence[int], patches: Sequence[int], depth: int) -> Shape:
    pairs = itertools.zip_longest(block, patches, fillvalue=1)
    return Shape(tuple(Side(threads, patch) for threads, patch in pairs), depth)


def with_runs(shape: Shape, itemsize: int, arch: Arch) -> Shape:
    """Give each thread its outputs in runs, whose operands one wide load can fetch."""
    run = max(1, arch.widest_access_bytes // itemsize)
    sides = (Side(side.threads, side.patch, 1 if side.patch % run else run) for side in shape.sides)
    return Shape(tuple(sides), shape.depth)
