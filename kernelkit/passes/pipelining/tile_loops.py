"""A loop that copies one tile after another, and its accesses once each tile has two buffers."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

from kernelkit.ir.arithmetic import integer, simplified
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Barrier,
    Block,
    Dim,
    Expr,
    For,
    If,
    Launch,
    Load,
    Map,
    Stmt,
    Store,
)
from kernelkit.ir.walk import (
    assigned,
    mentioned,
    rewrite_expressions,
    statements,
    substitute,
    with_expressions,
    with_operands,
)
from kernelkit.passes.common.trees import every
from kernelkit.passes.pipelining.tile_copies import is_tile_copy, tile_of


@dataclass(frozen=True)
class TileLoop:
    loop: For
    lets: tuple[Assign, ...]  # the assignments that its body opens with
    copies: tuple[Map, ...]
    use: Block  # between the barrier after the copies, and the one that ends the body

    @staticmethod
    def of(stmt: Stmt) -> TileLoop | None:
        if not isinstance(stmt, For):
            return None
        opening = itertools.takewhile(lambda each: isinstance(each, Assign), stmt.body)
        lets = tuple(each for each in opening if isinstance(each, Assign))
        rest = stmt.body[len(lets) :]
        copies = tuple(filter(is_tile_copy, itertools.takewhile(is_tile_copy, rest)))
        match rest[len(copies) :]:
            case (Barrier(), *use, Barrier()) if copies:
                return TileLoop(stmt, lets, copies, tuple(use))
        return None

    @property
    def tiles(self) -> list[Array]:
        return list(dict.fromkeys(map(tile_of, self.copies)))

    @property
    def steady_edges(self) -> dict[int, Block]:
        """What the copies do past the edge, by the guard's origin, if no step differs in that."""
        moving, edges = {self.loop.index.name, *assigned(self.lets)}, dict[int, Block]()
        for copy in self.copies:
            guards = list(every(If, copy.body))
            lets = every(Assign, copy.body)
            if moving.isdisjoint(mentioned((*lets, *(replace(g, then=()) for g in guards)))):
                edges |= {guard.origin: guard.otherwise for guard in guards}
        return edges

    def copies_at(self, position: Expr) -> Block:
        """The copies of the iteration whose index has this value."""
        values: dict[Expr, Expr] = {self.loop.index: position}
        for let in self.lets:
            values[let.var] = substitute(let.value, values)

        def moved(expr: Expr) -> Expr:
            new = substitute(expr, values)
            return simplified(new) if new != expr and position == integer(0) else new

        return rewrite_expressions(self.copies, moved)


def tile_loops(stmt: Stmt) -> list[TileLoop]:
    """Only in a tiled kernel is it sure that no step reads what an earlier one copied."""
    if not isinstance(stmt, Launch) or not stmt.tile:
        return []
    return list(filter(None, map(TileLoop.of, statements(stmt.body))))


def with_buffer(stmt: Stmt, tiles: list[Array], buffer: Expr) -> Stmt:
    """Give the tiles a first axis, which picks the buffer."""

    def doubled(tile: Array) -> Array:
        return replace(tile, ndim=tile.ndim + 1)

    def expression(expr: Expr) -> Expr:
        match expr := with_operands(expr, expression):
            case Load(array, indices) if array in tiles:
                return Load(doubled(array), (buffer, *indices))
            case Dim(array, axis) if array in tiles:
                return Dim(doubled(array), axis + 1)
        return expr

    match stmt := with_expressions(stmt, expression):
        case Store(array, indices) if array in tiles:
            return replace(stmt, array=doubled(array), indices=(buffer, *indices))
        case Alloc(array, shape) if array in tiles:
            return replace(stmt, array=doubled(array), shape=(integer(2), *shape))
    return stmt
