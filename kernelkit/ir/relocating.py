"""Put other arrays in the place of some: under another name, or in another memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Block,
    Dim,
    Expr,
    For,
    Load,
    Map,
    Reduction,
    Space,
    Stmt,
    Store,
)
from kernelkit.ir.walk import rewrite, with_expressions, with_operands


def renamed(block: Block, old: Array, new: Array) -> Block:
    """With another array in place of one that the block allocates, loads and stores."""
    return _with_arrays(block, lambda array: new if array == old else array)


def moved(block: Block, spaces: Mapping[str, Space]) -> Block:
    """The same statements, with the named arrays in other memory."""
    return _with_arrays(block, lambda array: array.at(spaces.get(array.name, array.space)))


def relocated(expr: Expr, spaces: Mapping[str, Space]) -> Expr:
    """The same for one expression."""
    return _reading_from(expr, lambda array: array.at(spaces.get(array.name, array.space)))


def _reading_from(expr: Expr, change: Callable[[Array], Array]) -> Expr:
    expr = with_operands(expr, lambda part: _reading_from(part, change))
    return replace(expr, array=change(expr.array)) if isinstance(expr, Load | Dim) else expr


def _with_arrays(block: Block, change: Callable[[Array], Array]) -> Block:
    def reduction(each: Reduction) -> Reduction:
        return replace(each, target=change(each.target)) if isinstance(each.target, Array) else each

    def statement(stmt: Stmt) -> Block:
        if isinstance(stmt, Store | Alloc):
            stmt = replace(stmt, array=change(stmt.array))
        if isinstance(stmt, For | Map):
            stmt = replace(stmt, reductions=tuple(map(reduction, stmt.reductions)))
        return (with_expressions(stmt, lambda expr: _reading_from(expr, change)),)

    return rewrite(block, statement)
