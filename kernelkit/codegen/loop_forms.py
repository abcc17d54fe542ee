"""Write a kernel's loops in the forms that streamline chose for them.

for k in counted(0, n, 8):          k = 0
    s += a[k]                ->     while k < n:
                                        s += a[k]
                                        k += 8

for k in unrolled(2):        ->     s += a[0]
    s += a[k]                       s += a[1]
"""

from __future__ import annotations

from dataclasses import replace

from kernelkit.ir.arithmetic import integer, simplified
from kernelkit.ir.nodes import Apply, Assign, Block, Const, Expr, For, Form, Range, Stmt, While
from kernelkit.ir.ops import Op
from kernelkit.ir.types import BOOL, INT
from kernelkit.ir.walk import copied, names_in, rewrite_expressions, substitute, with_operands


def in_its_form(stmt: Stmt) -> Block:
    match stmt:
        case For(form=Form.WHILE):
            return _as_while(stmt)
        case For(
            _, Range(Const(int(start)), Const(int(stop)), Const(int(step))), form=Form.UNROLLED
        ):
            return tuple(new for at in range(start, stop, step) for new in _iteration(stmt, at))
    return (stmt,)


def _as_while(loop: For) -> Block:
    index, bounds, span = loop.index, loop.range, loop.span
    advance = Assign(index, Apply(Op.ADD, (index, bounds.step), INT), span=span)
    return (
        Assign(index, bounds.start, span=span, note=loop.note),
        While(Apply(Op.LT, (index, bounds.stop), BOOL), (*loop.body, advance), span=span),
    )


def _iteration(loop: For, value: int) -> Block:
    def at_value(expr: Expr) -> Expr:
        if loop.index.name not in names_in(expr):
            return expr
        if expr.type == INT:
            return simplified(substitute(expr, {loop.index: integer(value)}))
        return with_operands(expr, at_value)

    first, *rest = rewrite_expressions(copied(loop.body), at_value)
    return (replace(first, note=f"{loop.index.name} = {value}"), *rest)
