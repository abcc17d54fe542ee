"""Copy each tile to shared memory once, and have the threads read it there.

    if i < n:                             for k0 in range(0, n - 7, 8):
        for k0 in range(0, n - 7, 8):         together: x_tile[0:8] = x[k0 : k0 + 8]
            for dk in range(8):         ->    barrier
                total += x[k0 + dk]           if i < n:
                                                  for dk in range(8):
                                                      total += x_tile[dk]
                                              barrier

Legal because the kernel never writes the source, and the copy keeps within it. The first barrier
makes the tile whole before anyone reads it, and the second keeps it until all have. `tile` has
made sure that the threads of a block go through the loops around the barriers together.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from kernelkit.analysis.facts import Facts, facts_before
from kernelkit.analysis.footprints import Footprint
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import TRUE, integer
from kernelkit.ir.inlining import without_unread
from kernelkit.ir.jumps import placeholders
from kernelkit.ir.liveness import live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Barrier,
    Block,
    Expr,
    Filler,
    For,
    If,
    Launch,
    Load,
    Map,
    Select,
    Space,
    Stmt,
)
from kernelkit.ir.printing import listed
from kernelkit.ir.program import Program
from kernelkit.ir.teams import hardware_maps, thread_body, with_thread_body
from kernelkit.ir.walk import (
    assigned,
    expressions,
    rewrite,
    subexpressions,
    with_expressions,
    with_operands,
)
from kernelkit.options import Options
from kernelkit.passes.common.nests import in_order
from kernelkit.passes.common.trees import every
from kernelkit.passes.step import Rewrite
from kernelkit.passes.tiling.copies import cooperative_copy, kept_axes, with_sunk_guards
from kernelkit.passes.tiling.frame import head_of, thread_spans
from kernelkit.passes.tiling.kernels import Changed, each_kernel
from kernelkit.passes.tiling.reuse import Reuse, described
from kernelkit.passes.tiling.unset import with_sources_set


def stage_shared(program: Program, options: Options) -> Rewrite:
    legal = (
        "The kernel does not write what it copies. A barrier parts each copy from its use, and "
        "every thread reaches it, since guards go round loads and stores only."
    )
    stager = _Stager(program, options)
    staged = each_kernel(program, stager.staged, legal)
    return replace(staged, program=with_sources_set(staged.program, stager.sources))


@dataclass
class _Stager:
    program: Program
    options: Options
    sources: set[str] = field(default_factory=set)

    @cached_property
    def facts(self) -> Mapping[int, Facts]:
        return facts_before(self.program)

    @cached_property
    def common_facts(self) -> Mapping[int, Facts]:
        """Threads past the edge copy too, so a copy cannot count on the guard that it leaves."""
        body = rewrite(self.program.body, lambda stmt: (_for_all_threads(stmt),))
        return facts_before(replace(self.program, body=body))

    def staged(self, launch: Launch) -> Changed:
        if not launch.tile:
            raise Refusal("no kernel is tiled, so there is no reuse to stage\nSee the step `tile`.")
        arch, head = self.options.limits, head_of(launch)
        body = thread_body(launch)[len(head) :]
        reuse, threads = Reuse.of(body, self.program, arch), thread_spans(launch, launch.block)
        depths = {loop.origin: loop.depth for loop in every(For, body) if loop.depth}
        schedule = (
            arch.classify(loop.level, loop.axis, launch.block[loop.axis or 0])
            for loop in hardware_maps(launch)
            if loop.level
        )
        if not arch.can_stage(schedule) or not (found := reuse.worthwhile(threads, depths)):
            raise Refusal(
                "there is no reuse between threads to stage\nWith this block and patch, each "
                "thread reads elements of its own."
            )
        tiles = _Tiles(self.facts, self.common_facts, Names.of(self.program))
        copies = {
            origin: tiles.copies([each for each in found if _scope(each) == origin], body)
            for origin in dict.fromkeys(map(_scope, found))
        }
        if tiles.bytes > arch.max_static_shared_bytes:
            raise Refusal(
                f"tiles for {'×'.join(map(str, launch.tile))} outputs do not fit\nThey would take "
                f"{tiles.bytes:,} bytes, and a block has {arch.max_static_shared_bytes:,}."
            )
        is_repeated = any(loop.strided for loop in hardware_maps(launch))
        body = _with_copies(rewrite(body, tiles.reading), copies, is_repeated)
        body = without_unread((*head, *tiles.allocs, *body))
        self.sources |= {each.array.name for each in found}
        sources = listed(dict.fromkeys(each.array.name for each in found))
        whys = {tiles.of[id(each)]: described(each, threads) for each in reversed(found)}
        details = "; ".join(
            f"{alloc.array.name} holds {'×'.join(map(str, tiles.shapes[alloc.array]))} elements, "
            f"as {whys[alloc.array]}"
            for alloc in tiles.allocs
        )
        summary = f"tiles of {sources} go through shared memory"
        details += f". That is {tiles.bytes:,} bytes for each block."
        return Changed(with_thread_body(launch, body), summary, details)


def _for_all_threads(stmt: Stmt) -> Stmt:
    return replace(stmt, condition=TRUE) if isinstance(stmt, If) and stmt.is_edge else stmt


def _scope(footprint: Footprint) -> int | None:
    return footprint.scope.origin if footprint.scope else None


@dataclass
class _Tiles:
    """The shared arrays of one kernel, and the reads that they serve."""

    facts: Mapping[int, Facts]
    common_facts: Mapping[int, Facts]
    names: Names
    shapes: dict[Array, tuple[int, ...]] = field(default_factory=dict)
    of: dict[int, Array] = field(default_factory=dict)  # by the id of a footprint
    _made: dict[object, Array] = field(default_factory=dict)
    _loads: dict[tuple[int, Expr], Load] = field(default_factory=dict)  # by origin and spelling

    @cached_property
    def allocs(self) -> tuple[Alloc, ...]:
        note = "one copy for the whole block"
        return tuple(
            Alloc(tile, tuple(map(integer, shape)), note=note if at == 0 else "")
            for at, (tile, shape) in enumerate(self.shapes.items())
        )

    @property
    def bytes(self) -> int:
        return sum(math.prod(shape) * tile.dtype.itemsize for tile, shape in self.shapes.items())

    def copies(self, found: Sequence[Footprint], body: Block) -> Block:
        """For the footprints of one scope."""
        copies, taken = [], list[object]()
        for footprint in found:
            source, scope = footprint.array, footprint.scope
            axes = kept_axes(footprint)
            # One loop's tiles are free again after it, so the ragged tile takes them over.
            taken.append(kind := (source, footprint.shape, scope is None))
            if (key := (kind, taken.count(kind))) not in self._made:
                name = self.names.fresh(f"{source.name}_tile")
                self._made[key] = Array(name, source.dtype, len(axes), Space.SHARED)
            tile = self.of[id(footprint)] = self._made[key]
            self.shapes[tile] = tuple(footprint.shape[axis] for axis in axes)
            is_filled = False
            for member in footprint.members:
                place, read = footprint.place(member), member.read
                indices = tuple(place[axis] for axis in axes)
                self._loads[read.stmt.origin, read.spelled] = Load(tile, indices)
                is_filled |= _has_fillers(read.stmt)
            before = self.common_facts[(scope or body[0]).origin]
            names = self.names.copy()
            copies.append(cooperative_copy(footprint, tile, is_filled, before, self.facts, names))
        return tuple(copies)

    def reading(self, stmt: Stmt) -> Block:
        def changed(expr: Expr) -> Expr:
            match expr:  # a tile has its own fillers, so the load needs no guard
                case Select(_, load, Filler()) | load if (stmt.origin, load) in self._loads:
                    return self._loads[stmt.origin, load]
            return with_operands(expr, changed)

        stmt = with_expressions(stmt, changed)
        # Threads that share a tile must go through their patches in the same order.
        return (in_order(stmt) if isinstance(stmt, Map) else stmt,)


def _has_fillers(stmt: Stmt) -> bool:
    return any(isinstance(part, Filler) for part in subexpressions(*expressions(stmt)))


def _with_copies(body: Block, copies: dict[int | None, Block], is_repeated: bool) -> Block:
    def staged(copies: Block, use: Block, is_refilled: bool) -> Block:
        span = use[0].span
        filled = Barrier(span=span, note="wait until the tiles are whole")
        used = Barrier(span=span, note="wait until all have read them, before they are refilled")
        return (*copies, filled, *use, *([used] if is_refilled else []))

    def around(stmt: Stmt) -> Block:
        return staged(copies[stmt.origin], (stmt,), True) if stmt.origin in copies else (stmt,)

    given, body = live_in(body), with_sunk_guards(rewrite(body, around))
    # A guard that is tested twice hides that what the first part sets, the second may read.
    unset = live_in(body) - given
    body = (*placeholders(each for name, each in assigned(body).items() if name in unset), *body)
    return staged(copies[None], body, is_repeated) if None in copies else body
