"""The smallest and largest values that an index takes over a box of iterations."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

from kernelkit.analysis.facts import Facts
from kernelkit.ir.arithmetic import compare, last, simplified
from kernelkit.ir.nodes import Apply, Expr, Range, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT
from kernelkit.ir.walk import names_in, substitute

# The directions in which a value may move as a variable grows. It keeps to one all the way.
Trend = frozenset[int]
FLAT, RISING, FALLING = Trend(), Trend([1]), Trend([-1])
EITHER = RISING | FALLING


def extremes(index: Expr, box: Mapping[Var, Range], sign: int, facts: Facts) -> list[Expr] | None:
    """The index at each corner where `sign * index` may be largest. None if it may peak inside."""
    ends, used = [], names_in(index)
    box = {var: bounds for var, bounds in box.items() if var.name in used}
    for var, bounds in box.items():
        if (trend := _trend(index, var, facts)) is None:
            return None
        along = _times(trend, _sign(bounds.step, facts)) or RISING
        ends.append([last(bounds) if way == sign else bounds.start for way in sorted(along)])
    corners = (dict[Expr, Expr](zip(box, end, strict=True)) for end in itertools.product(*ends))
    return list(dict.fromkeys(simplified(substitute(index, corner)) for corner in corners))


def _trend(expr: Expr, var: Var, facts: Facts) -> Trend | None:
    def scaled(part: Expr, by: Trend) -> Trend | None:
        trend = _trend(part, var, facts)
        return None if trend is None else _times(trend, by)

    if var.name not in names_in(expr):
        return FLAT
    match expr if expr.type == INT else None:
        case Var():
            return RISING
        case Apply(Op.NEG, (operand,)):
            return scaled(operand, FALLING)
        case Apply(Op.ADD | Op.SUB | Op.MIN | Op.MAX as op, (left, right)):
            one, other = scaled(left, RISING), scaled(right, FALLING if op is Op.SUB else RISING)
            if one is not None and other is not None:
                return one | other if not (one and other) or one | other != EITHER else None
        case Apply(Op.MUL | Op.FLOORDIV, (part, by)) if var.name not in names_in(by):
            return scaled(part, _sign(by, facts))
        case Apply(Op.MUL, (by, part)) if var.name not in names_in(by):
            return scaled(part, _sign(by, facts))
    return None


def _sign(expr: Expr, facts: Facts) -> Trend:
    if facts.proves(compare(expr, Op.GE, 0)):
        return RISING
    return FALLING if facts.proves(compare(expr, Op.LE, 0)) else EITHER


def _times(one: Trend, other: Trend) -> Trend:
    return frozenset(a * b for a in one for b in other)
