"""See through integer variables, and drop the assignments that nothing reads.

row = i + 1        ->        row = i + 1        ->
x = a[row]                   x = a[i + 1]                 x = a[i + 1]
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from kernelkit.ir.liveness import Liveness
from kernelkit.ir.nodes import Assign, Block, Expr, For, If, Map, Stmt, While
from kernelkit.ir.types import INT
from kernelkit.ir.walk import (
    assigned,
    names_in,
    reads_memory,
    rewrite,
    size_of,
    statements,
    substitute,
    with_blocks,
    with_expressions,
)

LONGEST_VALUE = 100  # in nodes. Each use of a variable may double the size.


def inlined(block: Block, known: Mapping[Expr, Expr] | None = None) -> Block:
    """The same statements, with the arithmetic that an integer variable holds in its place."""
    values, new = dict(known or {}), []
    for stmt in block:
        changed = set_in((stmt,))
        steady = {var: v for var, v in values.items() if changed.isdisjoint(names_in(var, v))}
        own = steady if isinstance(stmt, While) else values
        stmt = with_expressions(stmt, partial(substitute, values=own))
        stmt = with_blocks(stmt, partial(inlined, known=values if isinstance(stmt, If) else steady))
        new.append(stmt)
        values = steady
        if isinstance(stmt, Assign) and is_index_arithmetic(stmt):
            values[stmt.var] = stmt.value
    return tuple(new)


def is_index_arithmetic(stmt: Stmt) -> bool:
    return (
        isinstance(stmt, Assign)
        and stmt.var.type == INT
        and not reads_memory(stmt.value)
        and stmt.var.name not in names_in(stmt.value)
        and size_of(stmt.value) < LONGEST_VALUE
    )


def set_in(block: Block) -> set[str]:
    """The variables, arrays and loop indices that get a value here."""
    indices = (stmt.index.name for stmt in statements(block) if isinstance(stmt, For | Map))
    return {*indices, *assigned(block)}


def without_unread(block: Block) -> Block:
    """Leave out the assignments that nothing reads. No variable may outlive the block."""
    after = Liveness.of(block).after
    assignments = (stmt for stmt in statements(block) if isinstance(stmt, Assign))
    unread = {stmt.origin for stmt in assignments if stmt.var.name not in after[stmt.origin]}
    if not unread:
        return block
    return without_unread(rewrite(block, lambda stmt: () if stmt.origin in unread else (stmt,)))
