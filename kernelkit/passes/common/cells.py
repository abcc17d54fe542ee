"""A variable is one thread's own. To reach another thread or the host, it goes through an array."""

from __future__ import annotations

from kernelkit.errors import Span
from kernelkit.ir.arithmetic import integer
from kernelkit.ir.nodes import Array, Expr, Load, Store, Var
from kernelkit.passes.common.trees import as_type

FIRST = (integer(0),)  # the indices of a cell that has one element


def cell_for(var: Var, name: str, ndim: int = 1) -> Array:
    return Array(name, var.type.dtype, ndim)


def written_to(cell: Array, var: Var, span: Span | None, at: tuple[Expr, ...] = FIRST) -> Store:
    return Store(cell, at, var, span=span)


def read_from(cell: Array, var: Var, at: tuple[Expr, ...] = FIRST) -> Expr:
    return as_type(Load(cell, at), var.type)
