"""Join the statements of one block to the arrays that they read and write."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from kernelkit.ir.nodes import Alloc, Array, Space
from kernelkit.notebook.graph import shapes
from kernelkit.notebook.graph.figures import (
    Figure,
    composed,
    stack,
)
from kernelkit.notebook.graph.layout import Edge, Layout, Node, Point, lay_out

Traffic: TypeAlias = Mapping[Array, tuple[str, ...]]  # each array's label, in lines

# In rows of statements. An array that is needed further down is drawn again: long arrows are hard
# to follow, and it is they that make a layout slow.
LONGEST_ARROW = 4
MOST_ABREAST = 5
TALLEST_PASSED, WIDEST_PASSED = 60, 150  # in pixels


@dataclass(frozen=True)
class Item:
    """A statement or a scope, already drawn."""

    figure: Figure
    reads: Traffic = field(default_factory=dict)
    writes: Traffic = field(default_factory=dict)
    abreast: bool = False  # stands beside neighbours of its kind, as copies do
    renames: frozenset[Array] = frozenset()  # these names now stand for other arrays
    new: Mapping[Array, int] = field(default_factory=dict)  # the origins of what set these aside


def wired(items: Sequence[Item], ovals: Collection[Space]) -> Figure:
    """In other spaces than these, an array that merely enters or leaves is drawn as a dot."""
    sketch = _Sketch(ovals)
    stages = list(_stages(items))
    for position, stage in enumerate(stages):
        rest = stages[position + 1 :]
        reach = next((at + 1 for at, each in enumerate(rest) if _is_obstacle(each)), None)
        sketch.add_stage(stage, _reads(rest), _reads(rest[:reach]))
        sketch.forget_before(position - LONGEST_ARROW)
        if _is_obstacle(stage):
            sketch.forget_all_but({array for item in stage for array in item.writes})
    return sketch.drawn()


def with_new_ovals(items: Sequence[Item], empty: Mapping[int, Alloc]) -> list[Item]:
    """An `empty` moves no data, so it needs no box: the array's first oval stands for it."""
    kept = dict(enumerate(items))
    for at, alloc in empty.items():
        named = ((n, {*each.reads, *each.writes, *each.renames}) for n, each in kept.items())
        first = next((n for n, arrays in named if n > at and alloc.array in arrays), None)
        if first and first not in empty and alloc.array not in kept[first].renames:
            kept[first] = replace(kept[first], new={**kept[first].new, alloc.array: alloc.origin})
            del kept[at]
    return list(kept.values())


def _reads(stages: Sequence[list[Item]]) -> set[Array]:
    return {array for stage in stages for item in stage for array in item.reads}


def _is_obstacle(stage: list[Item]) -> bool:
    """No arrow goes round it, since that would push it out of the column."""
    return any(
        item.figure.height > TALLEST_PASSED
        or (item.figure.width > WIDEST_PASSED and not item.reads)
        for item in stage
    )


def _stages(items: Sequence[Item]) -> Iterator[list[Item]]:
    """The rows of the picture. A run of statements that touch no array is packed into one node."""

    def kind(item: Item) -> tuple[bool, bool]:
        return bool(item.reads or item.writes), item.abreast

    for (is_busy, abreast), run in itertools.groupby(items, kind):
        if not is_busy:
            idle = list(run)
            renames = frozenset(array for item in idle for array in item.renames)
            yield [Item(stack([item.figure for item in idle]), renames=renames)]
            continue
        row: list[Item] = []
        for item in run:
            clashes = any(other.writes.keys() & {*item.reads, *item.writes} for other in row)
            if row and (not abreast or clashes or len(row) == MOST_ABREAST):
                yield row
                row = []
            row.append(item)
        yield row


@dataclass
class _Sketch:
    """The nodes and edges of a picture, added row by row from the top."""

    ovals: Collection[Space]
    figures: list[Figure] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    inks: list[tuple[Space, bool]] = field(default_factory=list)  # of each arrow, and if dashed
    latest: dict[Array, int] = field(default_factory=dict)  # the oval with an array's contents
    floor: list[int] = field(default_factory=list)  # what the next stage must stay below
    starts: list[int] = field(default_factory=list)  # the first node of each stage
    unread: set[Array] = field(default_factory=set)  # written, and not yet used
    writers: dict[int, int] = field(default_factory=dict)  # of the ovals
    new: dict[Array, int] = field(default_factory=dict)  # as in `Item`, until they are drawn

    def add_stage(self, stage: list[Item], read_later: set[Array], read_soon: set[Array]) -> None:
        """What is read soon is read before any obstacle, and so at the end of an arrow."""
        floor, self.floor = self.floor, []
        self.starts.append(len(self.nodes))
        for item in stage:
            self.new |= item.new
            box = self.node(item.figure, is_box=not item.abreast)
            # A write to part of an array carries on from the oval that was waiting for it.
            waiting = [] if item.abreast else [each for each in item.writes if each in self.unread]
            is_held_down = False
            for array, label in {**dict.fromkeys(waiting, ()), **item.reads}.items():
                source = self.latest.get(array)
                if source is None:
                    source = self.array(array, array.space in self.ovals)
                    self.keep_below(floor, source)
                    is_held_down = True
                is_held_down |= self.writers.get(source) in floor
                self.unread.discard(array)
                self.arrow(source, box, label, array.space, array in item.reads)
            if not is_held_down:
                self.keep_below(floor, box)
            for array in item.renames:
                self.forget(array)
            targets = self.outputs(item, box, read_later)
            leads_on = not targets or item.writes.keys() & read_soon or item.abreast
            self.floor += [box] if leads_on else targets

    def outputs(self, item: Item, box: int, read_later: set[Array]) -> list[int]:
        targets = []
        for array, label in item.writes.items():
            as_oval = array.space in self.ovals or array in read_later
            targets.append(self.array(array, as_oval))
            self.arrow(box, targets[-1], label, array.space)
            if as_oval:
                self.unread.add(array)
                self.writers[targets[-1]] = box
        return targets

    def node(self, figure: Figure, is_oval: bool = False, is_box: bool = False) -> int:
        self.figures.append(figure)
        self.nodes.append(Node(figure.width, figure.height, is_oval, is_box))
        return len(self.nodes) - 1

    def array(self, array: Array, as_oval: bool) -> int:
        origin = self.new.pop(array, None)
        if not as_oval and origin is None:
            self.forget(array)
            return self.node(shapes.connector(array.space), is_oval=True)
        self.latest[array] = self.node(shapes.oval(array.name, array.space, origin), is_oval=True)
        return self.latest[array]

    def forget(self, array: Array) -> None:
        self.latest.pop(array, None)
        self.unread.discard(array)

    def forget_before(self, stage: int) -> None:
        for array, oval in list(self.latest.items()):
            if oval < self.starts[max(stage, 0)]:
                self.forget(array)

    def forget_all_but(self, arrays: set[Array]) -> None:
        for array in self.latest.keys() - arrays:
            self.forget(array)

    def keep_below(self, above: list[int], node: int) -> None:
        self.edges += [Edge(each, node, visible=False) for each in above]

    def arrow(
        self, tail: int, head: int, label: tuple[str, ...], space: Space, solid: bool = True
    ) -> None:
        """A label is a node half way along, so that Graphviz makes room for it."""
        stops = [tail, self.node(shapes.caption(label)), head] if label else [tail, head]
        for start, end in itertools.pairwise(stops):
            self.edges.append(Edge(start, end, arrow=end == head, length=1 if solid else 2))
            self.inks.append((space, not solid))

    def drawn(self) -> Figure:
        layout = lay_out(self.nodes, self.edges)
        visible = [edge for edge in self.edges if edge.visible]
        arrows = "".join(
            shapes.arrow(self.straight(edge, layout) or curve, space, edge.arrow, dashed)
            for edge, curve, (space, dashed) in zip(visible, layout.curves, self.inks, strict=True)
        )
        corners = [
            (x - figure.width / 2, y - figure.height / 2, figure)
            for (x, y), figure in zip(layout.centres, self.figures, strict=True)
        ]
        return composed(layout.width, layout.height, [(0, 0, Figure(0, 0, arrows)), *corners])

    def straight(self, edge: Edge, layout: Layout) -> tuple[Point, Point] | None:
        """Graphviz aims at the middle of a box. From just above or below, go straight to it."""
        tail, head = self.nodes[edge.tail], self.nodes[edge.head]
        (tail_x, tail_y), (head_x, head_y) = layout.centres[edge.tail], layout.centres[edge.head]
        top, bottom = tail_y + tail.height / 2, head_y - head.height / 2
        box, x = (head, tail_x) if head.is_box else (tail, head_x)
        reach = box.width / 2 - 6 if box.is_box else 4
        if bottom - top < 30 and abs(tail_x - head_x) < reach:
            return (x, top), (x, bottom)
        return None
