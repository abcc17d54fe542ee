"""Small questions about statements, and small changes to them. These build on `ir.walk`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from kernelkit.ir.nodes import (
    Apply,
    Array,
    Assign,
    Block,
    Cast,
    Expr,
    For,
    Load,
    Map,
    Select,
    Stmt,
    Store,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.types import Scalar
from kernelkit.ir.walk import (
    defined,
    expressions,
    operands,
    rewrite,
    statements,
    subexpressions,
    substituted,
    with_expressions,
    with_operands,
)

Kind = TypeVar("Kind", bound=Stmt)


def every(kind: type[Kind], block: Block) -> Iterator[Kind]:
    """The statements of one kind, at any depth."""
    return (stmt for stmt in statements(block) if isinstance(stmt, kind))


def times_defined(block: Block) -> Counter[Var | Array]:
    """How many statements give each name a value."""
    return Counter(target for stmt in statements(block) for target in defined(stmt))


def element_of(store: Store) -> Load:
    return Load(store.array, store.indices)


def own_loads(stmt: Stmt) -> list[Load]:
    """Without those in the blocks inside it."""
    return [part for part in subexpressions(*expressions(stmt)) if isinstance(part, Load)]


def own_accesses(stmt: Stmt) -> list[Load]:
    """Its own loads, and last the element that it stores to."""
    return own_loads(stmt) + ([element_of(stmt)] if isinstance(stmt, Store) else [])


def surely_evaluated(*exprs: Expr) -> Iterator[Expr]:
    """Without the parts that `and`, `or` or a conditional expression may skip."""
    for expr in exprs:
        is_logical = isinstance(expr, Apply) and expr.op in (Op.AND, Op.OR)
        is_lazy = is_logical or isinstance(expr, Select)
        yield from surely_evaluated(*operands(expr)[: 1 if is_lazy else None])
        yield expr


def as_type(value: Expr, type: Scalar) -> Expr:
    """An array may hold a Python number as it is, but a variable has exactly one type."""
    return value if value.type == type else Cast(value, type)


def as_loaded(store: Store) -> Expr:
    """The value that a load would find after this store."""
    return as_type(store.value, element_of(store).type)


def replaced(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Like `substitute`, for whole expressions. The outermost match wins."""
    return values.get(expr) or with_operands(expr, lambda part: replaced(part, values))


def with_variables(block: Block, values: Mapping[Expr, Expr]) -> Block:
    """Substitute, also where a variable is assigned or is a loop's index."""

    def target(stmt: Stmt) -> Block:
        match stmt:
            case Assign(var) if isinstance(new := values.get(var), Var):
                return (replace(stmt, var=new),)
            case For(index) if isinstance(new := values.get(index), Var):
                return (replace(stmt, index=new),)
        return (stmt,)

    return rewrite(substituted(block, values), target)


def with_elements(stmt: Stmt, change: Callable[[Load], Load]) -> Stmt:
    """Send each of a statement's own accesses to another element, be it a load or a store."""

    def visit(expr: Expr) -> Expr:
        expr = with_operands(expr, visit)
        return change(expr) if isinstance(expr, Load) else expr

    if not isinstance(stmt := with_expressions(stmt, visit), Store):
        return stmt
    target = change(element_of(stmt))
    return replace(stmt, array=target.array, indices=target.indices)


def nested(loops: Sequence[For | Map], body: Block) -> Block:
    """These loops, outermost first, around another body."""
    for loop in reversed(loops):
        body = (replace(loop, body=body),)
    return body


def located(block: Block, at: Stmt) -> Block:
    """Tie new statements to the line of the one that they serve."""
    return rewrite(block, lambda stmt: (replace(stmt, span=stmt.span or at.span),))


def noted(block: Block, note: str) -> Block:
    """With a comment on its first statement."""
    return (replace(block[0], note=note), *block[1:]) if block else block
