"""The value of an expression, computed by NumPy."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from kernelkit.ir.nodes import Apply, Cast, Const, Dim, Expr, Load, Pick, Select, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.remembering import remembered
from kernelkit.ir.types import INT, Scalar
from kernelkit.ir.walk import operands

Lookup = Callable[[Var | Dim | Load], Any]

# Most of what we evaluate is index arithmetic, where Python is many times faster than NumPy.
_ON_INTS: dict[Op, Callable[[int, int], int]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.FLOORDIV: operator.floordiv,
    Op.MOD: operator.mod,
    Op.MIN: min,
    Op.MAX: max,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.GT: operator.gt,
    Op.GE: operator.ge,
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
}
_DIVISIONS = (Op.FLOORDIV, Op.MOD)


def convert(value: Any, type: Scalar) -> Any:
    """As a cast does: integers wrap, and floats are cut toward zero."""
    kind = type.python if type.weak else type.dtype.type
    if value.__class__ is kind and (kind is not int or value in type.limits):
        return value
    with np.errstate(all="ignore"):
        converted = np.asarray(value).astype(type.dtype)[()]
    return converted.item() if type.weak else converted


def evaluate(expr: Expr, lookup: Lookup) -> Any:
    """`lookup` gives the values of variables, shapes and elements."""
    return _evaluator(expr)(lookup)


@remembered
def _evaluator(expr: Expr) -> Callable[[Lookup], Any]:
    """A loop evaluates one expression many times, so the tree is taken apart only once."""
    type, parts = expr.type, [_evaluator(part) for part in operands(expr)]
    match expr:
        case Var() | Dim() | Load():
            return lambda lookup: lookup(expr)
        case Const(value):
            converted = convert(value, type)
            return lambda _: converted
        case Cast():
            return lambda lookup: convert(parts[0](lookup), type)
        case Select():
            return lambda lookup: parts[1 if parts[0](lookup) else 2](lookup)
        case Pick():
            return lambda lookup: parts[:-1][parts[-1](lookup)](lookup)
        case Apply(Op.AND):
            return lambda lookup: convert(parts[0](lookup) and parts[1](lookup), type)
        case Apply(Op.OR):
            return lambda lookup: convert(parts[0](lookup) or parts[1](lookup), type)
        case Apply(op, args) if op in _ON_INTS and type.weak and args[0].type == INT:
            return partial(_on_ints, op, type, parts[0], parts[1])
        case Apply(op):
            return lambda lookup: _in_numpy(op, type, [part(lookup) for part in parts])


def _on_ints(op: Op, type: Scalar, left: Any, right: Any, lookup: Lookup) -> Any:
    a, b = left(lookup), right(lookup)
    if a.__class__ is b.__class__ is int and (b or op not in _DIVISIONS):
        result = _ON_INTS[op](a, b)
        if -(2**63) <= result < 2**63:
            return result
    return _in_numpy(op, type, [a, b])


def _in_numpy(op: Op, type: Scalar, args: list[Any]) -> Any:
    with np.errstate(all="ignore"):
        return convert(op.value(*args), type)


def value_at(expr: Expr, known: Mapping[Expr, Any]) -> Any | None:
    """The value of an expression, or None if it has none or needs something that is not known."""
    try:
        return evaluate(expr, known.__getitem__)
    except (KeyError, IndexError, ValueError):  # as of `2 ** -1`, in a branch that is not taken
        return None
