"""Along which axes of a block's outputs each value in a thread's work varies."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.nodes import Axis, Block, Expr, For, If, Load, Map, Stmt, Store, While
from kernelkit.ir.walk import (
    assigned,
    blocks,
    contains,
    expressions,
    names_in,
    statements,
    stored,
    subexpressions,
)
from kernelkit.passes.tiling.frame import Frame

Axes = frozenset[Axis]


@dataclass
class Varying:
    """`A[i, k]` varies along i's axis only, so one load serves a whole row of a patch."""

    axes: dict[str, Axes]
    written: frozenset[str]

    @staticmethod
    def of(frame: Frame, work: Block) -> Varying:
        varying = Varying(dict(frame.axes), stored(work))
        while True:
            before = dict(varying.axes)
            varying._spread(work)
            if varying.axes == before:
                return varying

    def _spread(self, block: Block) -> None:
        for stmt in block:
            if self.is_common(stmt):
                for inner in blocks(stmt):
                    self._spread(inner)
            else:
                self.axes |= dict.fromkeys(assigned((stmt,)), self.of_statement(stmt))

    def _of_names(self, names: Iterable[str]) -> Axes:
        return frozenset().union(*(self.axes.get(name, ()) for name in names))

    def of_value(self, *exprs: Expr) -> Axes:
        loads = (part for part in subexpressions(*exprs) if isinstance(part, Load))
        is_private = any(load.array.name in self.written for load in loads)
        return self.everywhere if is_private else self._of_names(names_in(*exprs))

    @property
    def everywhere(self) -> Axes:
        return self._of_names(self.axes)

    def of_statement(self, stmt: Stmt) -> Axes:
        """The axes for which it must be repeated, with all that is in it."""
        if contains((stmt,), Store):
            return self.everywhere
        exprs = (expr for each in statements((stmt,)) for expr in expressions(each))
        return self.of_value(*exprs) | self._of_names(assigned((stmt,)))

    def is_common(self, stmt: Stmt) -> bool:
        """Whether it is a loop, or an `if` around one, that all outputs go through alike."""
        return (
            isinstance(stmt, For | If)
            and contains((stmt,), For, Map, While)
            and not self.of_value(*expressions(stmt))
            and not any(jump for inner in blocks(stmt) for jump in jumps_out(inner))
        )
