"""What may raise if it is worked out where the program would not have reached it."""

from __future__ import annotations

from kernelkit.arch import Arch
from kernelkit.ir.nodes import Apply, Cast, Const, Expr, Pick
from kernelkit.ir.ops import MATH_FUNCTIONS, Op

_DIVISIONS = {Op.DIV, Op.FLOORDIV, Op.MOD}
_PARTIAL = MATH_FUNCTIONS | _DIVISIONS | {Op.POW, Op.LSHIFT, Op.RSHIFT}


def may_raise(expr: Expr, arch: Arch) -> bool:
    """Of this operation, and not of its operands.

    A GPU's arithmetic gives some value for any operands. Numba's simulator runs Python's.
    """
    match expr:
        case Apply(op, (_, Const(divisor))) if op in _DIVISIONS and divisor:
            return False
        case Apply(Op.POW, (_, exponent), type) if type.is_integer:  # it has no negative powers
            return arch.is_basic or not isinstance(exponent, Const)
        case Apply(op):
            return arch.is_basic and op in _PARTIAL
        case Cast(value):
            return arch.is_basic and expr.type.is_integer and value.type.is_inexact
    return isinstance(expr, Pick)


def divisor_of(expr: Expr) -> Expr | None:
    return expr.args[1] if isinstance(expr, Apply) and expr.op in _DIVISIONS else None
