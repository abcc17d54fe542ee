"""Nests of maps, and what passes ask of them.

The maps of a nest can share one grid: each is directly inside the last, and all are of fixed size.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from kernelkit.analysis.accesses import arrays_used
from kernelkit.ir.aliases import Aliases, partners
from kernelkit.ir.arithmetic import all_of, compare, last
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Assign,
    Axis,
    Block,
    Expr,
    For,
    Load,
    Map,
    Range,
    Reduction,
    Stmt,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT
from kernelkit.ir.walk import (
    assigned,
    blocks,
    expressions,
    names_in,
    reads_memory,
    rewrite,
    stored,
    subexpressions,
    with_blocks,
)


@dataclass(frozen=True)
class Nest:
    maps: tuple[Map, ...]  # outermost first. With none, one thread runs the body
    body: Block  # what each thread does

    @property
    def accumulated(self) -> frozenset[str]:
        """The names that its reductions change."""
        return targets_of(reductions_of(self.maps))


def nest_of(outer: Map) -> Nest:
    """Arithmetic between two maps, such as `y = i / n`, is repeated by every thread."""
    maps, between = [outer], list[Stmt]()
    varying = {outer.index.name, *assigned(outer.body)}
    while True:
        match maps[-1].body:
            case (*before, Map() as inner) if _joins(inner, before, varying, maps):
                maps.append(inner)
                between += before
                varying.add(inner.index.name)
            case body:
                return Nest(tuple(maps), (*between, *body))


def _joins(inner: Map, before: list[Stmt], varying: set[str], around: list[Map]) -> bool:
    # An update such as `total += i` must happen once, and not in every thread.
    changed = assigned(inner.body).keys() | targets_of(reductions_of(around))
    bounds = expressions(inner)
    is_box = not reads_memory(*bounds) and not names_in(*bounds) & varying
    return (
        inner.level is None
        and is_box
        and all(
            isinstance(stmt, Assign)
            and not reads_memory(stmt.value)
            and stmt.var.name not in changed
            for stmt in before
        )
    )


def outermost_maps(block: Block) -> Iterator[Map]:
    for stmt in block:
        if isinstance(stmt, Map):
            yield stmt
        else:
            for inner in blocks(stmt):
                yield from outermost_maps(inner)


def with_outermost_maps(block: Block, change: Callable[[Map], Block]) -> Block:
    def visit(stmt: Stmt) -> Block:
        if isinstance(stmt, Map):
            return change(stmt)
        return (with_blocks(stmt, lambda inner: with_outermost_maps(inner, change)),)

    return tuple(new for stmt in block for new in visit(stmt))


def with_axes(block: Block, orders: Iterable[Sequence[Map]]) -> Block:
    """In each order the first map takes x, the next y, and the rest share z."""
    axes = {
        loop.origin: Axis(min(rank, Axis.Z)) for order in orders for rank, loop in enumerate(order)
    }

    def with_axis(stmt: Stmt) -> Block:
        return (replace(stmt, axis=axes.get(stmt.origin)) if isinstance(stmt, Map) else stmt,)

    return rewrite(block, with_axis)


def with_steady_range(loop: Map, names: Names) -> tuple[Block, Map]:
    """Python works out a range once. We need it in several places, so it must not change."""
    before: list[Stmt] = []

    def steady(bound: Expr) -> Expr:
        if not reads_memory(bound) and names_in(bound).isdisjoint(assigned(loop.body)):
            return bound
        var = Var(names.fresh(f"{loop.index.name}_bound"), INT)
        before.append(Assign(var, bound, span=loop.span))
        return var

    bounds = Range(*map(steady, expressions(loop)))
    return tuple(before), replace(loop, range=bounds)


def changes_its_range(loop: Map) -> bool:
    """Whether working out its range again, in its body or after it, might give another."""
    bounds = expressions(loop)
    read = {part.array.name for part in subexpressions(*bounds) if isinstance(part, Load)}
    return bool(read & stored(loop.body) or names_in(*bounds) & assigned(loop.body).keys())


def in_order(loop: Map) -> For:
    plain = For(loop.index, loop.range, loop.body, reductions=loop.reductions)
    return replace(plain, span=loop.span, origin=loop.origin, note=loop.note)


def reductions_of(maps: Iterable[Map]) -> tuple[Reduction, ...]:
    return tuple(dict.fromkeys(each for loop in maps for each in loop.reductions))


def targets_of(reductions: Iterable[Reduction]) -> frozenset[str]:
    """The names that these reductions change."""
    return frozenset(name.name for each in reductions for name in (each.target, *each.along))


def is_last_iteration(maps: Iterable[Map]) -> Expr:
    return all_of(compare(loop.index, Op.EQ, last(loop.range)) for loop in maps)


def aliased(loop: For | Map, aliases: Aliases) -> Iterator[tuple[str, str]]:
    """Each array that the loop writes, with another of the loop's that may be the same one."""
    pairs, used = aliases.before[loop.origin], arrays_used(loop.body)
    for name in sorted(stored(loop.body)):
        yield from ((name, other) for other in sorted((partners(name, pairs) - {name}) & used))
