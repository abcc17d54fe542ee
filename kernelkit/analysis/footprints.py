"""Which box of an array a block of threads reads, while a loop goes through one tile.

    A[i0 + thread_y, k0 + dk]        corner (i0, k0), shape (16, 16)

Each index is a sum. Its *moving* terms are the threads' indices and those of short loops, whose
ranges are constant. Its other terms must be the same for the whole block, and give the corner.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kernelkit.ir.arithmetic import Linear, constant, negated
from kernelkit.ir.inlining import inlined
from kernelkit.ir.nodes import (
    Apply,
    Array,
    Block,
    Const,
    Expr,
    For,
    Load,
    Map,
    Range,
    Select,
    Stmt,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.walk import (
    blocks,
    expressions,
    names_in,
    operands,
    reads_memory,
    subexpressions,
)

SPARSEST_UNION = 1.5  # two boxes share a tile unless it is this much larger than both together

Spans = Mapping[Expr, range]  # the values that each moving variable takes


@dataclass(frozen=True, eq=False)
class Read:
    """A load. Everything but `spelled` has integer variables replaced by their values."""

    spelled: Load
    indices: tuple[Expr, ...]
    stmt: Stmt
    path: tuple[Stmt, ...]  # the statements around it, outermost first
    when: tuple[Expr, ...]  # what must hold within its statement for it to be made

    @property
    def array(self) -> Array:
        return self.spelled.array

    @property
    def loops(self) -> list[For | Map]:
        return [stmt for stmt in self.path if isinstance(stmt, For | Map)]

    def follows(self, index: Var) -> bool:
        return index.name in names_in(*self.indices)


def reads_in(block: Block) -> list[Read]:
    def visit(block: Block, seen_through: Block, path: tuple[Stmt, ...]) -> Iterator[Read]:
        for stmt, twin in zip(block, seen_through, strict=True):
            for (spelled, _), (load, when) in zip(loads_of(stmt), loads_of(twin), strict=True):
                yield Read(spelled, load.indices, twin, path, when)
            for inner, inner_twin in zip(blocks(stmt), blocks(twin), strict=True):
                yield from visit(inner, inner_twin, (*path, twin))

    return list(visit(block, inlined(block), ()))


def loads_of(stmt: Stmt) -> list[tuple[Load, tuple[Expr, ...]]]:
    """A statement's own loads, each with what must hold for it to be made."""
    return [found for expr in expressions(stmt) for found in loads_in(expr)]


def loads_in(expr: Expr, when: tuple[Expr, ...] = ()) -> Iterator[tuple[Load, tuple[Expr, ...]]]:
    match expr:
        case Select(test, _, _):
            conditions = [(), (test,), (negated(test),)]
        case Apply(Op.AND | Op.OR as op, (left, _)):
            conditions = [(), (left if op is Op.AND else negated(left),)]
        case _:
            conditions = [()] * len(operands(expr))
    for operand, condition in zip(operands(expr), conditions, strict=True):
        yield from loads_in(operand, (*when, *condition))
    if isinstance(expr, Load):
        yield expr, when


def constant_range(bounds: Range) -> range | None:
    start, stop, step = map(constant, (bounds.start, bounds.stop, bounds.step))
    return None if start is None or stop is None or not step else range(start, stop, step)


@dataclass(frozen=True)
class Member:
    """One read of a footprint."""

    read: Read
    moving: tuple[Linear, ...]  # each index, less the terms of the corner
    each_thread: int  # how many elements one thread reads through it


@dataclass(frozen=True)
class Footprint:
    array: Array
    scope: For | None  # the loop through one tile. None stands for the whole kernel.
    base: tuple[Linear, ...]
    box: tuple[range, ...]  # from the base
    members: tuple[Member, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.box))

    @property
    def volume(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.volume * self.array.dtype.itemsize

    @property
    def corner(self) -> tuple[Expr, ...]:
        pairs = zip(self.base, self.box, strict=True)
        return tuple(replace(base, offset=side.start).expr() for base, side in pairs)

    def place(self, member: Member) -> tuple[Expr, ...]:
        """Where in the box a read's element is."""
        pairs = zip(member.moving, self.box, strict=True)
        return tuple(replace(at, offset=at.offset - side.start).expr() for at, side in pairs)

    def sharing(self, threads: int) -> float:
        """How many threads read an element of the box, on average."""
        distinct = {self.place(member): member.each_thread for member in self.members}
        return sum(distinct.values()) * threads / self.volume


def footprints(
    reads: Sequence[Read], threads: Spans, tiles: Mapping[int, range], private: Collection[str]
) -> list[Footprint]:
    """The boxes of those reads that have one. Reads whose boxes overlap share theirs.

    `tiles` has, by origin, each loop through a tile, and how far its index moves in one.
    `private` names the variables in which the threads may differ.
    """
    alike: dict[object, list[Footprint]] = defaultdict(list)
    for read in reads:
        if (found := _footprint(read, threads, tiles, private)) is None:
            continue
        scope, moving = found.scope, found.members[0].moving
        drift = scope and (scope.origin, *(index.terms.get(scope.index) for index in moving))
        corner = tuple(frozenset(base.terms.items()) for base in found.base)
        alike[read.array, drift, corner].append(found)
    return [each for group in alike.values() for each in _merged(group)]


def _footprint(
    read: Read, threads: Spans, tiles: Mapping[int, range], private: Collection[str]
) -> Footprint | None:
    loops = read.loops
    tiled = [at for at, loop in enumerate(loops) if loop.origin in tiles]
    start = max((at for at in tiled if read.follows(loops[at].index)), default=None)
    inner: dict[Expr, range] = {}
    for loop in loops[start:]:
        if read.follows(loop.index):
            if not (span := tiles.get(loop.origin) or constant_range(loop.range)):
                return None
            inner[loop.index] = span
    spans = {**threads, **inner}
    unsteady = {*private, *names_in(*spans)}
    base, moving, box = [], [], []
    for index in map(Linear.of, read.indices):
        fixed = {term: by for term, by in index.terms.items() if not names_in(term) & unsteady}
        rest = Linear({t: by for t, by in index.terms.items() if t not in fixed}, index.offset)
        if reads_memory(*fixed) or (side := _reach(rest, spans)) is None:
            return None
        base.append(Linear(fixed, 0))
        moving.append(rest)
        box.append(side)
    member = Member(read, tuple(moving), math.prod(map(len, inner.values())))
    scope = None if start is None else loops[start]
    assert not isinstance(scope, Map)
    return Footprint(read.array, scope, tuple(base), tuple(box), (member,))


def _reach(index: Linear, spans: Spans) -> range | None:
    """From the least value to the greatest."""
    low = high = index.offset
    for term, by in index.terms.items():
        if (values := _values(term, spans)) is None:
            return None
        least, most = sorted((by * values[0], by * values[-1]))
        low, high = low + least, high + most
    return range(low, high + 1)


def _values(term: Expr, spans: Spans) -> range | None:
    match term:
        case Apply(Op.FLOORDIV | Op.MOD as op, (dividend, Const(int(by)))) if by > 0:
            if (inner := _reach(Linear.of(dividend), spans)) is None:
                return None
            return range(by) if op is Op.MOD else range(inner[0] // by, inner[-1] // by + 1)
    return spans.get(term)


def _merged(alike: Sequence[Footprint]) -> list[Footprint]:
    merged: list[Footprint] = []
    for new in sorted(alike, key=lambda each: [side.start for side in each.box]):
        if merged:
            last = merged[-1]
            sides = zip(last.box, new.box, strict=True)
            box = tuple(range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in sides)
            both = replace(last, box=box, members=last.members + new.members)
            if both.volume <= SPARSEST_UNION * (last.volume + new.volume):
                merged[-1] = both
                continue
        merged.append(new)
    return merged


def moves_with(index: Linear, var: Expr) -> bool:
    return var in subexpressions(*index.terms)
