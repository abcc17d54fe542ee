"""Which integer variables are never negative, or always positive, however often they change.

    stride = 1
    while stride < n:           1 is positive, and so is twice a positive number:
        stride *= 2             stride >= 1 throughout

Facts forget a variable that a loop assigns. Its sign alone often rules out a negative index.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from kernelkit.ir.arithmetic import compare, constant
from kernelkit.ir.nodes import Apply, Assign, Const, Dim, Expr, For, Map, Select, Shuffle, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Program
from kernelkit.ir.types import INT
from kernelkit.ir.walk import statements

ANY, NOT_NEGATIVE, POSITIVE = -1, 0, 1


def signs(program: Program) -> list[Expr]:
    least = least_values(program)
    return [compare(var, Op.GE, sign) for var, sign in least.items() if sign != ANY]


def least_values(program: Program) -> Mapping[Var, int]:
    """Suppose that all are positive, and give up what an assignment contradicts."""
    given = {input.name for input in program.inputs}
    sources = [(var, value) for var, value in _sources(program) if var.name not in given]
    least = {var: POSITIVE for var, _ in sources if var.type == INT}
    is_settled = False
    while not is_settled:
        is_settled = True
        for var, value in sources:
            if (sign := sign_of(value, least)) < least.get(var, ANY):
                least[var], is_settled = sign, False
    return least


def _sources(program: Program) -> Iterator[tuple[Var, Expr]]:
    """What variables are given. An index lies between the ends of its range."""
    for stmt in statements(program.body):
        match stmt:
            case Assign(var, value) | Shuffle(var, value):
                yield var, value
            case For(index, bounds) | Map(index, bounds):
                yield index, bounds.start
                if (constant(bounds.step) or 0) <= 0:
                    yield index, bounds.stop


def sign_of(expr: Expr, least: Mapping[Var, int]) -> int:
    match expr if expr.type == INT else None:  # narrower integers wrap around
        case Const(int(value)):
            return max(ANY, min(value, POSITIVE))
        case Dim():
            return NOT_NEGATIVE
        case Var() as var:
            return least.get(var, ANY)
        case Select(_, one, other):
            return min(sign_of(one, least), sign_of(other, least))
        case Apply(op, (left, right)):
            low, high = sorted((sign_of(left, least), sign_of(right, least)))
            match op:
                case Op.MAX:
                    return high
                case _ if low == ANY:
                    return ANY
                case Op.ADD:
                    return high
                case Op.MUL | Op.MIN:
                    return low
                case Op.LSHIFT | Op.POW:
                    return sign_of(left, least)
                case Op.FLOORDIV | Op.MOD | Op.RSHIFT:
                    return NOT_NEGATIVE
    return ANY
