"""The loop nests that `fuse` works on: those that would each become one launch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernelkit.ir.nodes import Assign, Block, For, If, Load, Stmt, Store, Var
from kernelkit.ir.walk import (
    assigned,
    blocks,
    contains,
    expressions,
    names_in,
    reads_memory,
    statements,
)
from kernelkit.passes.common.trees import own_accesses
from kernelkit.passes.fusing.survey import Order, Survey


@dataclass(frozen=True)
class Sweep:
    """Loops over a box, each directly inside the last, that are all free or all fold."""

    loops: tuple[For, ...]
    order: Order

    @staticmethod
    def of(stmt: Stmt, survey: Survey) -> Sweep | None:
        if not isinstance(stmt, For) or not is_plain(stmt):
            return None
        order, varying, loops = survey.order(stmt), set(assigned(stmt.body)), list[For]()
        body: Block = (stmt,)
        while len(body) == 1 and isinstance(loop := body[0], For):
            bounds = expressions(loop)
            if survey.order(loop) is not order or reads_memory(*bounds):
                break
            if names_in(*bounds) & varying:
                break
            loops.append(loop)
            varying.add(loop.index.name)
            body = loop.body
        return Sweep(tuple(loops), order) if loops and order is not Order.FIXED else None

    @property
    def outer(self) -> For:
        return self.loops[0]

    @property
    def body(self) -> Block:
        return self.loops[-1].body

    @property
    def indices(self) -> tuple[Var, ...]:
        return tuple(loop.index for loop in self.loops)

    @property
    def has_inner_loops(self) -> bool:
        return contains(self.body, For)

    @property
    def has_reuse(self) -> bool:
        """Whether neighbours read the same elements in an inner loop, as a matmul's do."""
        own = {index.name for index in self.indices}
        for site in sites(self.body):
            used = names_in(*site.element.indices)
            if not own <= used and any(loop.index.name in used for loop in site.loops):
                return True
        return False


def is_plain(loop: For) -> bool:
    return all(isinstance(stmt, Assign | Store | If | For) for stmt in statements(loop.body))


@dataclass(frozen=True)
class Site:
    """One load or store, and where it stands."""

    element: Load
    is_write: bool
    loops: tuple[For, ...]
    is_conditional: bool  # under an `if`
    block: int  # equal for the sites of one run of statements


def sites(block: Block, loops: tuple[For, ...] = (), is_under_if: bool = False) -> Iterator[Site]:
    for stmt in block:
        found = own_accesses(stmt)
        for count, element in enumerate(found, start=1):
            is_write = isinstance(stmt, Store) and count == len(found)
            yield Site(element, is_write, loops, is_under_if, id(block))
        around = (*loops, stmt) if isinstance(stmt, For) else loops
        for inner in blocks(stmt):
            yield from sites(inner, around, is_under_if or isinstance(stmt, If))
