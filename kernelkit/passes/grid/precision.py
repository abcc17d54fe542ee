"""A Python float that a thread only ever reads as a float32 may as well be one.

    gain = 1.0 if x[i] > 0 else slope      ->      gain = 1.0 if x[i] > 0 else float32(slope)
    y[i] = float32(gain) * x[i]                    y[i] = gain * x[i]

The value is rounded when it is assigned, not when it is read, and so comes out the same.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from kernelkit.frontend.promotion import FLOAT32, cast
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import Assign, Block, Cast, Expr, Stmt, Var
from kernelkit.ir.types import FLOAT
from kernelkit.ir.walk import all_subexpressions, assigned, rewrite, with_expressions, with_operands


def narrowed(kernel: Block) -> Block:
    """Narrowing one variable casts its value, which may let those in that value follow."""
    while variables := _read_only_as_float32(kernel):
        kernel = _as_float32(kernel, variables)
    return kernel


def _read_only_as_float32(kernel: Block) -> set[Var]:
    uses, given = Counter(all_subexpressions(kernel)), live_in(kernel)
    own = (var for var in assigned(kernel).values() if var.name not in given)
    floats = (var for var in own if isinstance(var, Var) and var.type == FLOAT)
    return {var for var in floats if 0 < uses[var] == uses[Cast(var, FLOAT32)]}


def _as_float32(kernel: Block, variables: set[Var]) -> Block:
    def read(expr: Expr) -> Expr:
        if isinstance(expr, Cast) and isinstance(expr.value, Var) and expr.value in variables:
            return Var(expr.value.name, FLOAT32)
        return with_operands(expr, read)

    def statement(stmt: Stmt) -> Block:
        stmt = with_expressions(stmt, read)
        if isinstance(stmt, Assign) and stmt.var in variables:
            stmt = replace(stmt, var=Var(stmt.var.name, FLOAT32), value=cast(stmt.value, FLOAT32))
        return (stmt,)

    return rewrite(kernel, statement)
