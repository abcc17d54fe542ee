"""The value of an expression, computed by NumPy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelkit.ir.nodes import Apply, Cast, Const, Dim, Expr, Load, Pick, Select, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.types import Scalar

Lookup = Callable[[Var | Dim | Load], Any]


def convert(value: Any, type: Scalar) -> Any:
    """As a cast does: integers wrap, and floats are cut toward zero."""
    with np.errstate(all="ignore"):
        converted = np.asarray(value).astype(type.dtype)[()]
    return converted.item() if type.weak else converted


def evaluate(expr: Expr, lookup: Lookup) -> Any:
    """`lookup` gives the values of variables, shapes and elements."""

    def value(part: Expr) -> Any:
        return evaluate(part, lookup)

    match expr:
        case Const():
            return convert(expr.value, expr.type)
        case Var() | Dim() | Load():
            return lookup(expr)
        case Cast(operand, type):
            return convert(value(operand), type)
        case Select(condition, then, otherwise):
            return value(then if value(condition) else otherwise)
        case Pick(choices, position):
            return value(choices[value(position)])
        case Apply(Op.AND, (left, right), type):
            return convert(value(left) and value(right), type)
        case Apply(Op.OR, (left, right), type):
            return convert(value(left) or value(right), type)
        case Apply(op, args, type):
            with np.errstate(all="ignore"):
                return convert(op.value(*map(value, args)), type)


def value_at(expr: Expr, known: Mapping[Expr, Any]) -> Any | None:
    """The value of an expression, or None if it needs something that is not known."""
    try:
        return evaluate(expr, known.__getitem__)
    except (KeyError, IndexError):
        return None
