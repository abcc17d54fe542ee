"""Which part of each array a statement reads and writes, counting everything nested in it.

    for k in range(n):
        total += A[i, k]        reads A[i, 0:n]

A subset is a bounding box, there to be read: it may hold elements that are never touched, and
no pass relies on it.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from kernelkit.ir import nodes, walk
from kernelkit.ir.arithmetic import Linear, add, constant, integer, mul, sub
from kernelkit.ir.nodes import Apply, Array, Block, Dim, Expr, Load, Range, Stmt, Var, View
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import text

MOST_REGIONS = 3  # in one label; more become the whole array
LONGEST_AXIS = 26  # characters; a longer range becomes `:`


@dataclass(frozen=True)
class Interval:
    low: Expr
    high: Expr  # included
    step: int = 0  # 0 for a single index


Region: TypeAlias = tuple[Interval | None, ...]  # None stands for anywhere along an axis
Varying: TypeAlias = Mapping[str, Interval | None]  # names whose value changes inside a statement


@dataclass(frozen=True)
class Access:
    array: Array
    region: Region
    writes: bool


@functools.lru_cache(maxsize=1024)
def accesses(stmt: Stmt) -> tuple[Access, ...]:
    """In the order of the text. What the statement creates before it reads it is not read."""
    inside = tuple(inner for block in walk.blocks(stmt) for inner in block)
    assigned = Counter(name.name for each in walk.statements(inside) for name in walk.defined(each))
    varying = dict.fromkeys([*assigned, *walk.stored(inside)])
    once = frozenset(name for name, count in assigned.items() if count == 1)
    found = list(_in_block((stmt,), varying, once))
    # Where two arrays trade names, what is done to one is done to the other the next time round.
    for bind in (each for each in walk.statements(inside) if isinstance(each, nodes.Bind)):
        if {*bind.targets} == {*bind.sources}:
            traded = [access for access in found if access.array in bind.targets]
            found += (replace(access, array=array) for access in traded for array in bind.targets)
            found = list(dict.fromkeys(found))
    return tuple(found)


def created(stmt: Stmt) -> Array | None:
    match stmt:
        case nodes.Alloc(array):
            return array
        case nodes.Transfer(array, nodes.Space.GLOBAL, in_place=False):
            return array.at(nodes.Space.GLOBAL)
    return None


def _in_block(block: Block, varying: Varying, once: frozenset[str]) -> Iterator[Access]:
    fresh = set()
    for stmt in block:
        found = list(_own(stmt, varying))
        match stmt:
            case nodes.Assign(var, value) if var.name in once:
                varying = {**varying, var.name: _interval(value, varying)}
            case nodes.For(index, bounds, body) | nodes.Map(index, bounds, body):
                found += _in_block(body, {**varying, index.name: _swept(bounds, varying)}, once)
            case nodes.If(condition, then, otherwise):
                found += _in_block(then, _guarded(condition, varying), once)
                found += _in_block(otherwise, varying, once)
            case nodes.While(body=body) | nodes.Launch(body=body):
                found += _in_block(body, varying, once)
        yield from (access for access in found if access.writes or access.array not in fresh)
        fresh.add(created(stmt))


def _own(stmt: Stmt, varying: Varying) -> Iterator[Access]:
    def access(array: Array, indices: tuple[Expr, ...] = (), writes: bool = False) -> Access:
        region = tuple(_interval(index, varying) for index in indices)
        if isinstance(stmt, nodes.Copy) and stmt.count > 1 and region and (last := region[-1]):
            region = (*region[:-1], Interval(last.low, add(last.high, stmt.count - 1), 1))
        return Access(array, region + (None,) * (array.ndim - len(indices)), writes)

    for part in walk.subexpressions(*walk.expressions(stmt)):
        if isinstance(part, Load):
            yield access(part.array, part.indices)
    match stmt:
        case nodes.Store(array, indices):
            yield access(array, indices, writes=True)
        case nodes.Alloc(array, _, fill):
            if isinstance(fill, View):
                yield access(fill.array, fill.indices)
            yield access(array, writes=True)
        case nodes.Return(value):
            views = (leaf for leaf in walk.leaves(value) if isinstance(leaf, View))
            yield from (access(view.array, view.indices) for view in views)
        case nodes.Transfer(array, to):
            yield access(
                array.at(nodes.Space.GLOBAL if to is nodes.Space.HOST else nodes.Space.HOST)
            )
            yield access(array.at(to), writes=True)


def _interval(index: Expr, varying: Varying) -> Interval | None:
    if not walk.names_in(index) & varying.keys():
        return Interval(index, index)
    linear = Linear.of(index)
    low = high = integer(linear.offset)
    step = 0
    for term, factor in linear.terms.items():
        if isinstance(term, Var) and term.name in varying:
            part = varying[term.name]
        else:
            changes = not isinstance(term, Dim) and walk.names_in(term) & varying.keys()
            part = None if changes else Interval(term, term)
        if part is None:
            return None
        least, most = (part.low, part.high) if factor > 0 else (part.high, part.low)
        low, high = add(low, mul(least, factor)), add(high, mul(most, factor))
        # Steps count from `low`, and only a rising term is sure to start there.
        step = math.gcd(step, part.step * factor if factor > 0 else min(part.step, 1))
    return Interval(low, high, step)


def _swept(bounds: Range, varying: Varying) -> Interval | None:
    step = constant(bounds.step)
    start, stop = _interval(bounds.start, varying), _interval(bounds.stop, varying)
    if not (step and start and stop):
        return None
    if step < 0:
        return Interval(add(stop.low, 1), start.high, 1)
    first, end = constant(bounds.start), constant(bounds.stop)
    short = 1 if first is None or end is None else (end - 1 - first) % step + 1
    return Interval(start.low, sub(stop.high, short), math.gcd(step, start.step))


def _guarded(condition: Expr, varying: Varying) -> Varying:
    """Under `if i < n`, `n` bounds `i` better than the size of the grid does."""
    match condition:
        case Apply(Op.AND, parts):
            for part in parts:
                varying = _guarded(part, varying)
        case Apply(Op.LT | Op.LE | Op.GT | Op.GE as op, (Var(name), limit)) if (
            limit.type.is_integer and not walk.reads_memory(limit)
        ):
            known, bound = varying.get(name), _interval(limit, varying)
            if known and known.step and bound:
                if op in (Op.LT, Op.LE):
                    known = replace(known, high=sub(bound.high, int(op is Op.LT)))
                else:
                    known = Interval(add(bound.low, int(op is Op.GT)), known.high, 1)
                return {**varying, name: known}
    return varying


# Labels


def shapes_in(block: Block) -> dict[str, tuple[Expr, ...]]:
    """Of the arrays that the host makes just once, and never trades for others."""
    inside = list(walk.statements(block))
    made = [s for s in inside if isinstance(s, nodes.Alloc) and s.array.space is nodes.Space.HOST]
    times = Counter(stmt.array.name for stmt in made)
    times.update(array.name for s in inside if isinstance(s, nodes.Bind) for array in s.targets)
    return {stmt.array.name: stmt.shape for stmt in made if times[stmt.array.name] == 1}


def label(array: Array, regions: list[Region], shape: tuple[Expr, ...] = ()) -> tuple[str, ...]:
    """A line for each region, once those that lie a fixed distance apart are joined."""
    regions = list(dict.fromkeys(regions))
    if len(regions) > 2 or any(axis is None or axis.step for each in regions for axis in each):
        regions = _joined(regions)
    whole = (None,) * array.ndim
    if len(regions) > MOST_REGIONS or whole in regions:
        regions = [whole]
    lengths = [(Dim(array, n), *shape[n : n + 1]) for n in range(array.ndim)]
    axes = (map(_axis, lengths, region) for region in regions)
    return tuple(dict.fromkeys(f"{array.name}[{', '.join(parts)}]" for parts in axes))


def _joined(regions: list[Region]) -> list[Region]:
    joined: list[Region] = []
    for region in regions:
        for position, other in enumerate(joined):
            pairs = list(zip(region, other, strict=True))
            hulls = tuple(_hull(a, b) if a and b else None for a, b in pairs)
            if all(hull or None in pair for hull, pair in zip(hulls, pairs, strict=True)):
                joined[position] = hulls
                break
        else:
            joined.append(region)
        if len(joined) > MOST_REGIONS:
            break
    return joined


def _hull(a: Interval, b: Interval) -> Interval | None:
    if a == b:
        return a
    below, above = constant(sub(a.low, b.low)), constant(sub(a.high, b.high))
    if below is None or above is None:
        return None
    low, high = a.low if below < 0 else b.low, a.high if above > 0 else b.high
    return Interval(low, high, math.gcd(a.step, b.step, below))


def _axis(lengths: tuple[Expr, ...], interval: Interval | None) -> str:
    """`lengths` are the ways to write the length of this axis."""

    def tight(expr: Expr) -> str:
        words = text(expr).split(" ")
        return " ".join(words) if {"if", "and", "or", "not"} & {*words} else "".join(words)

    if interval is None:
        return ":"
    if not interval.step:
        spelled = tight(interval.low)
    elif (constant(interval.low) or 0) < 0:  # it wraps round, which no slice can say
        spelled = ":"
    else:
        stop = add(interval.high, 1)
        spelled = f"{tight(interval.low)}:{'' if stop in lengths else tight(stop)}"
        spelled += f":{interval.step}" if interval.step > 1 else ""
    return ":" if spelled == "0:" or len(spelled) > LONGEST_AXIS else spelled
