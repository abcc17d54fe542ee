"""The copy of a footprint to shared memory, and guards that keep clear of barriers."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import replace

from kernelkit.analysis.facts import Facts
from kernelkit.analysis.footprints import Footprint
from kernelkit.ir.arithmetic import TRUE, all_of, compare, integer, sub, upto, zero
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Barrier,
    Block,
    Const,
    Dim,
    If,
    Level,
    Load,
    Map,
    Stmt,
    Store,
    Var,
    new_origin,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.teams import is_team_map
from kernelkit.ir.types import INT, Scalar
from kernelkit.ir.walk import contains, size_of, subexpressions, with_blocks
from kernelkit.passes.common.trees import nested
from kernelkit.passes.tiling.hoisting import divisor_of


def kept_axes(footprint: Footprint) -> list[int]:
    """A tile has no axis of length one."""
    return [axis for axis, length in enumerate(footprint.shape) if length > 1]


def cooperative_copy(
    footprint: Footprint,
    tile: Array,
    is_filled: bool,
    before: Facts,
    facts: Mapping[int, Facts],
    names: Names,
) -> Stmt:
    """Elements that the source lacks are left out, or given a filler if idle outputs read them.

    `before` is what every thread knows at the copy, and `facts` is what is known at each read.
    """
    source, span = footprint.array, footprint.members[0].read.stmt.span
    axes = kept_axes(footprint)
    hints = ["place"] if len(axes) == 1 else [*["plane"] * (len(axes) - 2), "row", "column"]
    places = {axis: Var(names.fresh(hint), INT) for axis, hint in zip(axes, hints, strict=True)}
    element = footprint.element(
        [places.get(axis, integer(0)) for axis in range(len(footprint.box))]
    )
    for axis, place in places.items():
        before = before.also(compare(place, Op.GE, 0), compare(place, Op.LT, footprint.shape[axis]))
    divisors = filter(None, map(divisor_of, subexpressions(*element)))
    tests = (compare(each, Op.NE, zero(each.type)) for each in sorted(divisors, key=size_of))
    limits = [test for test in dict.fromkeys(tests) if not before.proves(test)]
    for axis, index in enumerate(element):
        length = Dim(source, axis)
        if not before.proves(compare(index, Op.GE, 0)):
            # A negative index counts from the end, in the copy as it does in the read.
            least = sub(0, length) if _may_be_negative(footprint, axis, facts) else integer(0)
            limits.append(compare(index, Op.GE, least))
        if not before.proves(is_below := compare(index, Op.LT, length)):
            limits.append(is_below)
    target = tuple(places.values())
    body: Stmt = Store(tile, target, Load(source, element), span=span)
    if (in_bounds := all_of(limits)) != TRUE:
        note = "only outputs past the edge read this, and they are not stored"
        filler = Store(tile, target, zero(Scalar(tile.dtype)), span=span, note=note)
        body = If(in_bounds, (body,), (filler,) if is_filled else (), span=span)
    loops = [
        Map(place, upto(footprint.shape[axis]), (), level=Level.TEAM, span=span)
        for axis, place in places.items()
    ]
    [copy] = nested(loops, (body,))
    return replace(copy, note=f"the threads copy a tile of {source.name} together")


def _may_be_negative(footprint: Footprint, axis: int, facts: Mapping[int, Facts]) -> bool:
    reads = (member.read for member in footprint.members)
    return not all(
        facts[read.stmt.origin].also(*read.when).proves(compare(read.indices[axis], Op.GE, 0))
        for read in reads
    )


def with_sunk_guards(block: Block) -> Block:
    """Threads past the edge have no output, but they help to copy and must meet each barrier."""
    new: list[Stmt] = []
    for stmt in block:
        if isinstance(stmt, If) and stmt.is_edge and contains(stmt.then, Barrier):
            new += _guarded(stmt.then, stmt)
        else:
            new.append(with_blocks(stmt, with_sunk_guards))
    return tuple(new)


def _guarded(block: Block, guard: If) -> Block:
    def is_for_all(stmt: Stmt) -> bool:
        return isinstance(stmt, Alloc) or is_team_map(stmt) or contains((stmt,), Barrier)

    def is_harmless(stmt: Stmt) -> bool:
        return isinstance(stmt, Assign) and isinstance(stmt.value, Const)

    def inside(stmt: Stmt) -> Stmt:
        return stmt if is_team_map(stmt) else with_blocks(stmt, lambda each: _guarded(each, guard))

    new: list[Stmt] = []
    for for_all, group in itertools.groupby(block, is_for_all):
        run = tuple(group)
        if for_all:
            new += map(inside, run)
        elif all(map(is_harmless, run)):
            new += run
        else:
            new.append(replace(guard, then=run, origin=new_origin(), note=""))
    return tuple(new)
