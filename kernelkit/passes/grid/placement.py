"""Decide what runs on the device. Afterwards each outermost map is to become a kernel."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from kernelkit.analysis.facts import Facts, facts_before
from kernelkit.arch import Arch
from kernelkit.errors import Refusal
from kernelkit.ir.aliases import Aliases, family
from kernelkit.ir.arithmetic import constant, trip_count, upto
from kernelkit.ir.estimates import Sizes, likely_count
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Alloc, Assign, Block, Check, For, If, Map, Stmt, Store, Var, While
from kernelkit.ir.program import Program
from kernelkit.ir.teams import disbanded
from kernelkit.ir.types import INT
from kernelkit.ir.walk import contains, rewrite, statements, touched, with_blocks
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.nests import (
    aliased,
    in_order,
    nest_of,
    outermost_maps,
    with_axes,
    with_steady_range,
)
from kernelkit.passes.common.sizes import MANY_LAUNCHES
from kernelkit.passes.grid.accumulators import unmergeable
from kernelkit.passes.grid.local_arrays import filled_by_loops, with_fixed_shapes
from kernelkit.passes.step import where

FEW_TURNS = 4  # of a loop that one thread may run, as for `b[[i, j]] = b[[j, i]]`


@dataclass
class Placement:
    program: Program
    sizes: Sizes
    arch: Arch
    assuming: Assuming
    names: Names
    declined: list[str] = field(default_factory=list)

    @cached_property
    def facts(self) -> Mapping[int, Facts]:
        return facts_before(self.program)

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases.of(self.program.body)

    def placed(self) -> Block:
        return self._with_strays_moved(self._chosen(self.program.body, repeats=1))

    def _chosen(self, block: Block, repeats: int) -> Block:
        return tuple(new for stmt in block for new in self._choose(stmt, repeats))

    def _choose(self, stmt: Stmt, repeats: int) -> Block:
        if isinstance(stmt, Map):
            assumed = len(self.assuming.made)
            try:
                self._require_worthwhile(stmt, repeats)
                for name, other in aliased(stmt, self.aliases):
                    raise Refusal(f"{name} and {other} may be one array. Give each its own copy")
                loop = self._with_local_arrays(_mergeable(stmt))
                before, loop = with_steady_range(loop, self.names)
                return (*before, loop)
            except Refusal as refusal:
                del self.assuming.made[assumed:]
                why = f"{where(stmt)}{stmt.index.name} stays on the CPU: {refusal.reason}."
                self.declined.append(why)
                stmt = in_order(replace(stmt, body=disbanded(stmt.body)))
        if isinstance(stmt, For):
            repeats *= likely_count(stmt.range, self.sizes) or 1
        return (with_blocks(stmt, lambda inner: self._chosen(inner, repeats)),)

    def _require_worthwhile(self, loop: Map, repeats: int) -> None:
        """A launch takes microseconds, and a few iterations on the CPU take nanoseconds."""
        loops = [stmt for stmt in statements((loop,)) if isinstance(stmt, Map | For)]
        counts = [likely_count(each.range, self.sizes) for each in loops]
        work = math.prod(math.inf if count is None else count for count in counts)
        if repeats >= MANY_LAUNCHES and work < self.arch.warp_size:
            raise Refusal("it would be launched very often, and never fill one warp")

    def _with_local_arrays(self, loop: Map) -> Map:
        if not contains(loop.body, Alloc):
            return loop
        return with_fixed_shapes(loop, self.facts, self.sizes, self.assuming, self.names, self.arch)

    def _with_strays_moved(self, block: Block) -> Block:
        """In a loop around kernels, a store on the host would drag its array back each time."""

        def visit(stmt: Stmt) -> Stmt:
            if not isinstance(stmt, For | While):
                return stmt if isinstance(stmt, Map) else with_blocks(stmt, self._with_strays_moved)
            used = [name for loop in outermost_maps(stmt.body) for name in touched(loop.body)]
            return replace(stmt, body=self._on_device(stmt.body, family(used, stmt.body)))

        return tuple(map(visit, block))

    def _on_device(self, block: Block, resident: frozenset[str]) -> Block:
        """Make kernels of the short runs of statements, and the fills, that use these arrays."""
        new: list[Stmt] = []
        for is_simple, group in itertools.groupby(block, key=_is_simple):
            run = tuple(group)
            if is_simple and contains(run, Store) and touched(run).keys() & resident:
                once = Var(self.names.fresh("once"), INT)
                new += self._one_thread(Map(once, upto(1), run, span=run[0].span))
                continue
            for stmt in run:
                if isinstance(stmt, Alloc) and stmt.array.name in resident:
                    new += self._filled_by_kernel(stmt)
                elif isinstance(stmt, If) or _is_loop_of_launches(stmt):
                    new.append(with_blocks(stmt, lambda inner: self._on_device(inner, resident)))
                else:
                    new.append(stmt)
        return tuple(new)

    def _one_thread(self, loop: Map) -> Block:
        pairs = self.aliases.before.get(loop.body[0].origin, frozenset())
        return loop.body if any(pair <= touched(loop.body).keys() for pair in pairs) else (loop,)

    def _filled_by_kernel(self, alloc: Alloc) -> Block:
        blank, *fill = filled_by_loops(alloc, Map, self.names)
        maps = [loop for stmt in outermost_maps(tuple(fill)) for loop in nest_of(stmt).maps]
        if alloc.array.name not in self.program.column_major:
            maps.reverse()
        return with_axes((blank, *fill), [maps])


def _mergeable(loop: Map) -> Map:
    """An inner map whose threads could not merge their results runs within one thread."""
    if array := unmergeable(loop):
        raise Refusal(f"the device has no atomic that can merge into {array.name}")

    def visit(stmt: Stmt) -> Block:
        if isinstance(stmt, Map) and stmt.level is None and unmergeable(stmt):
            return (in_order(stmt),)
        return (stmt,)

    return replace(loop, body=rewrite(loop.body, visit))


def _is_loop_of_launches(stmt: Stmt) -> bool:
    return isinstance(stmt, For | While) and contains(stmt.body, Map)


def _is_simple(stmt: Stmt) -> bool:
    parts = statements((stmt,))
    return all(isinstance(part, Assign | Store | If | Check) or _is_brief(part) for part in parts)


def _is_brief(stmt: Stmt) -> bool:
    if not isinstance(stmt, For) or stmt.reductions or contains(stmt.body, For):
        return False
    count = constant(trip_count(stmt.range))
    return count is not None and count <= FEW_TURNS
