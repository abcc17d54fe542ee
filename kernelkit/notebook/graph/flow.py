"""Draw a program. Each block is a small dataflow graph, in which a nested scope is one node.

Blocks are laid out one at a time, innermost first. So no arrow ever crosses a scope's border, and
a block that a pass left alone is found in the layout's cache.

A long kernel drawn so would be several screens wide. It is drawn in outline: one column, with
arrays and arrows only round each of its loop nests, and none inside them.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeGuard

from kernelkit.ir import nodes, walk
from kernelkit.ir.nodes import Array, Block, Expr, Level, Space, Stmt
from kernelkit.ir.printing import headline
from kernelkit.ir.program import Program
from kernelkit.ir.uniformity import Same, Uniformity
from kernelkit.notebook.graph import shapes, subsets
from kernelkit.notebook.graph.figures import (
    Figure,
    composed,
    stack,
)
from kernelkit.notebook.graph.wiring import Item, Traffic, wired, with_new_ovals

Draw: TypeAlias = Callable[[Block, float], Figure]  # a block, and the width that it may fill

# Nobody can read more than this, and a layout's effort grows faster than its size.
MOST_PARTS = 360  # statements and arrows
MOST_ARROWS = 8  # into one node, or out of it
OUTLINE_FROM = 24  # statements in a kernel
LABEL_COLUMNS = 26  # in an outline
_LASTING = (Space.HOST, Space.GLOBAL)


def figure_of(program: Program) -> Figure:
    uses = Counter(access.array for stmt in program.body for access in subsets.accesses(stmt))
    varying = dict(_varying(program))
    painter = _Painter(uses, varying, subsets.shapes_in(program.body))
    figure = painter.block(program.body, is_outermost=True)
    has_signs = any(spot.origin in varying for spot in figure.spots)
    return shapes.with_variation_key(figure) if has_signs else figure


def _varying(program: Program) -> Iterator[tuple[int, str]]:
    """The statements of kernels whose values, indices or conditions differ within a block."""
    for launch in walk.statements(program.body):
        if isinstance(launch, nodes.Launch):
            uniformity = Uniformity.of(launch)
            for stmt in walk.statements(launch.body):
                values = (uniformity.of_value(each, at=stmt) for each in walk.expressions(stmt))
                if (same := min(values, default=Same.GRID)) < Same.BLOCK:
                    yield stmt.origin, f"varies by {same.name.lower()}"


@dataclass
class _Painter:
    uses: Counter[Array]  # in the whole program
    varying: dict[int, str]  # by origin
    array_shapes: dict[str, tuple[Expr, ...]]  # by name
    budget: int = MOST_PARTS  # that may still be drawn

    def block(self, block: Block, room: float = 0, is_outermost: bool = False) -> Figure:
        """A barrier cuts across a block, and each phase between two is a graph of its own."""
        if not any(map(_is_barrier, block)):
            return self.phase(block, room, list(Space) if is_outermost else ())
        parts: list[Figure | Stmt] = []
        for are_barriers, group in itertools.groupby(block, _is_barrier):
            run = tuple(group)
            parts += run if are_barriers else [self.phase(run, 0, [Space.SHARED])]
        return _with_barriers(parts, room)

    def phase(self, block: Block, room: float, ovals: Collection[Space]) -> Figure:
        """A block with no barrier. Arrays in the spaces of `ovals` are always drawn as ovals."""
        items = []
        busy: list[Stmt] = []  # those that touch an array
        empty: dict[int, nodes.Alloc] = {}  # by their place among the items
        runs = _runs(block)
        room = room if _is_nest(block) else 0
        for position, run in enumerate(runs):
            if self.budget <= 0:
                items.append(Item(_left_out(tuple(itertools.chain(*runs[position:])))))
                break
            self.budget -= 1
            item = _folded(run) if len(run) > 1 else self.item(run[0], room)
            self.budget -= len(item.reads) + len(item.writes)
            if _is_empty_array(run[0]):
                empty[len(items)] = run[0]
            items.append(item)
            busy += run if item.reads or item.writes else ()
        # Arrows that would only pass through to the next scope in are left out. The outermost
        # block keeps its ovals, unless that scope has copies in it, and so has its own.
        passes_through = len(busy) == 1 and bool(walk.blocks(busy[0]))
        spaces = {array.space for item in items for array in (*item.reads, *item.writes)}
        needs_ovals = not spaces.isdisjoint(ovals) and not walk.contains(block, nodes.Transfer)
        if not busy or (passes_through and not needs_ovals):
            return stack([item.figure for item in items] or [shapes.caption(["pass"])])
        on_host = walk.contains(block, nodes.Launch, nodes.Transfer)
        return wired(with_new_ovals(items, empty), list(Space) if on_host else ovals)

    def item(self, stmt: Stmt, room: float) -> Item:
        inside = list(walk.statements((stmt,)))
        found = subsets.accesses(stmt)
        if walk.blocks(stmt):
            # What is made and used up inside a scope is not seen from outside.
            made = set(map(subsets.created, inside))
            here = Counter(access.array for access in found)
            private = {array for array in here if array in made and here[array] >= self.uses[array]}
            found = tuple(access for access in found if access.array not in private)
        if isinstance(stmt, nodes.Alloc) and stmt.array.space in (Space.SHARED, Space.LOCAL):
            found = ()  # this only sets memory aside
        labelled = not isinstance(stmt, nodes.Transfer | nodes.Alloc)
        labelled &= not any(map(_is_long_kernel, inside))  # its outline has the labels
        return Item(
            self.signed(stmt, room, self.block),
            reads=self.traffic((access for access in found if not access.writes), labelled),
            writes=self.traffic((access for access in found if access.writes), labelled),
            abreast=isinstance(stmt, nodes.Transfer),
            renames=frozenset(
                array for each in inside if isinstance(each, nodes.Bind) for array in each.targets
            ),
        )

    def traffic(self, accesses: Iterable[subsets.Access], labelled: bool = True) -> Traffic:
        regions: dict[Array, list[subsets.Region]] = {}
        for access in accesses:
            regions.setdefault(access.array, []).append(access.region)
        shown = list(regions)[:MOST_ARROWS]
        if not labelled:
            return dict.fromkeys(shown, ())
        return {
            array: subsets.label(array, regions[array], self.array_shapes.get(array.name, ()))
            for array in shown
        }

    def outline(self, block: Block, room: float) -> Figure:
        """A long kernel's body: arrows round each loop nest, and a bare `column` inside it."""

        def part(stmt: Stmt) -> Figure:
            if _is_framework(stmt):
                return self.signed(stmt, room if len(block) == 1 else 0, self.outline)
            figure = self.signed(stmt, 0, self.column)
            if not (found := _lasting(stmt)):
                return figure
            reads = _narrowed(self.traffic(each for each in found if not each.writes))
            writes = _narrowed(self.traffic(each for each in found if each.writes))
            joined = wired([Item(figure, reads, writes)], list(Space))
            return composed(joined.width, joined.height + 8, [(0, 4, joined)])

        return self.stacked(block, room, part)

    def column(self, block: Block, room: float) -> Figure:
        room = room if _is_nest(block) else 0
        return self.stacked(block, room, lambda stmt: self.signed(stmt, room, self.column))

    def stacked(self, block: Block, room: float, part: Callable[[Stmt], Figure]) -> Figure:
        parts: list[Figure | Stmt] = []
        for position, stmt in enumerate(block):
            if self.budget <= 0:
                parts.append(_left_out(block[position:]))
                break
            self.budget -= 1
            parts.append(stmt if _is_barrier(stmt) else part(stmt))
        return _with_barriers(parts or [shapes.caption(["pass"])], room)

    def signed(self, stmt: Stmt, room: float, draw: Draw) -> Figure:
        """Its figure, with a sign if it differs between the threads of a block."""
        figure, words = self.figure(stmt, room, draw), self.varying.get(stmt.origin)
        return shapes.with_variation(figure, words) if words else figure

    def figure(self, stmt: Stmt, room: float, draw: Draw) -> Figure:
        def scope(look: shapes.Scope, body: Block, title: str = "", draw: Draw = draw) -> Figure:
            contents = functools.partial(draw, body)
            return shapes.scope(look, title or headline(stmt), contents, stmt.origin, room)

        match stmt:
            case nodes.For(body=body) | nodes.While(body=body):
                return scope(shapes.SEQUENTIAL, body)
            case nodes.Map(body=body, level=nodes.Level.TEAM):
                return scope(shapes.TEAM, body)
            case nodes.Map(body=body):
                return scope(shapes.PARALLEL, body)
            case nodes.Launch(body=body):
                return scope(
                    shapes.KERNEL, body, draw=self.outline if _is_long_kernel(stmt) else draw
                )
            case nodes.If(_, then, otherwise):
                branches = [scope(shapes.CONDITION, then)]
                branches += [scope(shapes.CONDITION, otherwise, "else")] if otherwise else []
                return stack(branches, gap=4)
            case nodes.Transfer(to=to):
                return shapes.transfer("to host" if to is Space.HOST else "to device", stmt.origin)
        quiet = not isinstance(stmt, nodes.Store) and not walk.reads_memory(*walk.expressions(stmt))
        return shapes.statement(headline(stmt), stmt.origin, quiet)


def _is_empty_array(stmt: Stmt) -> TypeGuard[nodes.Alloc]:
    return isinstance(stmt, nodes.Alloc) and stmt.fill is None and stmt.array.space in _LASTING


def _is_barrier(stmt: Stmt) -> bool:
    return isinstance(stmt, nodes.Barrier)


def _with_barriers(parts: Sequence[Figure | Stmt], room: float) -> Figure:
    room = max([room, *(part.width for part in parts if isinstance(part, Figure))])
    return stack(
        [
            each if isinstance(each, Figure) else shapes.barrier(headline(each), each.origin, room)
            for each in parts
        ]
    )


def _left_out(rest: Block) -> Figure:
    return shapes.caption([f"… and {sum(1 for _ in walk.statements(rest)):,} more, not drawn"])


def _is_long(stmt: Stmt) -> bool:
    return sum(1 for _ in walk.statements((stmt,))) > OUTLINE_FROM


def _is_long_kernel(stmt: Stmt) -> bool:
    return isinstance(stmt, nodes.Launch) and _is_long(stmt)


def _is_framework(stmt: Stmt) -> bool:
    """The hardware's maps, and what holds barriers. An outline has its arrows inside these."""
    is_hardware = isinstance(stmt, nodes.Map) and stmt.level in (Level.GRID, Level.BLOCK)
    return is_hardware or _is_long(stmt) or walk.contains((stmt,), nodes.Barrier)


def _lasting(stmt: Stmt) -> tuple[subsets.Access, ...]:
    """Its accesses, but for a thread's scratch space. A thread's running sums are shown once."""
    made = set(map(subsets.created, walk.statements((stmt,))))
    found = [each for each in subsets.accesses(stmt) if each.array not in made]
    first = {each.array: each for each in reversed(found)}
    read, written = ({each.array for each in found if each.writes is way} for way in (False, True))
    return tuple(
        each
        for each in found
        if each.array.space is not Space.LOCAL
        or each.array not in read & written
        or (each.writes and not first[each.array].writes)
    )


def _narrowed(traffic: Traffic) -> Traffic:
    def lines(label: str) -> list[str]:
        return label.replace(", ", ",\n").split("\n") if len(label) > LABEL_COLUMNS else [label]

    return {
        array: tuple(line for label in labels for line in lines(label))
        for array, labels in traffic.items()
    }


def _is_nest(block: Block) -> bool:
    """With one scope and no store beside it, that scope may fill the width of its parent."""
    return sum(bool(walk.blocks(stmt)) or isinstance(stmt, nodes.Store) for stmt in block) == 1


def _runs(block: Block) -> list[Block]:
    """Each statement alone, but checks of sizes together: one for each axis would bury the rest."""

    def is_size_check(stmt: Stmt) -> bool:
        return isinstance(stmt, nodes.Check) and not walk.reads_memory(*walk.expressions(stmt))

    runs: list[Block] = []
    for are_checks, group in itertools.groupby(block, is_size_check):
        run = tuple(group)
        runs += [run] if are_checks else [(stmt,) for stmt in run]
    return runs


def _folded(checks: Block) -> Item:
    errors = dict.fromkeys(each.error.__name__ for each in checks if isinstance(each, nodes.Check))
    title = f"{len(checks)} checks, else {' or '.join(errors)}"
    return Item(shapes.statement(title, checks[0].origin, quiet=True))
