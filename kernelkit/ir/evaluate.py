"""The value of an expression, computed by NumPy."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelkit.ir.nodes import Apply, Cast, Const, Dim, Expr, Load, Pick, Select, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT, Scalar

Lookup = Callable[[Var | Dim | Load], Any]

# Most of what we evaluate is index arithmetic, where Python is many times faster than NumPy.
_INT64 = INT.limits
_ON_INTS: dict[Op, Callable[[int, int], int]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.GT: operator.gt,
    Op.GE: operator.ge,
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
}


def convert(value: Any, type: Scalar) -> Any:
    """As a cast does: integers wrap, and floats are cut toward zero."""
    if value.__class__ is (type.python if type.weak else type.dtype.type) and (
        value.__class__ is not int or value in _INT64
    ):
        return value
    with np.errstate(all="ignore"):
        converted = np.asarray(value).astype(type.dtype)[()]
    return converted.item() if type.weak else converted


def evaluate(expr: Expr, lookup: Lookup) -> Any:
    """`lookup` gives the values of variables, shapes and elements."""
    match expr:
        case Var() | Dim() | Load():
            return lookup(expr)
        case Const():
            return convert(expr.value, expr.type)
        case Apply(op=Op.AND, args=(left, right)):
            return convert(evaluate(left, lookup) and evaluate(right, lookup), expr.type)
        case Apply(op=Op.OR, args=(left, right)):
            return convert(evaluate(left, lookup) or evaluate(right, lookup), expr.type)
        case Apply():
            return convert(_applied(expr.op, [evaluate(a, lookup) for a in expr.args]), expr.type)
        case Cast(operand, type):
            return convert(evaluate(operand, lookup), type)
        case Select(condition, then, otherwise):
            return evaluate(then if evaluate(condition, lookup) else otherwise, lookup)
        case Pick(choices, position):
            return evaluate(choices[evaluate(position, lookup)], lookup)


def _applied(op: Op, args: list[Any]) -> Any:
    is_plain = op in _ON_INTS and type(args[0]) is type(args[1]) is int
    if is_plain and (result := _ON_INTS[op](*args)) in _INT64:
        return result
    with np.errstate(all="ignore"):
        return op.value(*args)


def value_at(expr: Expr, known: Mapping[Expr, Any]) -> Any | None:
    """The value of an expression, or None if it needs something that is not known."""
    try:
        return evaluate(expr, known.__getitem__)
    except (KeyError, IndexError):
        return None
