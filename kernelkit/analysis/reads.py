"""The loads in a block, each with the loops and conditions around it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernelkit.ir.arithmetic import negated
from kernelkit.ir.inlining import inlined
from kernelkit.ir.nodes import Apply, Array, Block, Expr, For, Load, Map, Select, Stmt, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.walk import blocks, expressions, names_in, operands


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
    return [found for expr in expressions(stmt) for found in _loads(expr)]


def _loads(expr: Expr, when: tuple[Expr, ...] = ()) -> Iterator[tuple[Load, tuple[Expr, ...]]]:
    match expr:
        case Select(test, _, _):
            conditions = [(), (test,), (negated(test),)]
        case Apply(Op.AND | Op.OR as op, (left, _)):
            conditions = [(), (left if op is Op.AND else negated(left),)]
        case _:
            conditions = [()] * len(operands(expr))
    for operand, condition in zip(operands(expr), conditions, strict=True):
        yield from _loads(operand, (*when, *condition))
    if isinstance(expr, Load):
        yield expr, when
