"""Where a partial result starts, and how two of them become one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from kernelkit.frontend.promotion import cast
from kernelkit.ir.arithmetic import add, all_of, any_of, floordiv, integer, mul, sub, trip_count
from kernelkit.ir.nodes import Apply, Assign, Block, Const, Expr, If, Load, Map, Stmt, Store, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.types import BOOL, Scalar
from kernelkit.ir.walk import rewrite

Place = Var | Load
LOWEST_WINS = (Op.MIN, Op.MINIMUM)
HIGHEST_WINS = (Op.MAX, Op.MAXIMUM)
FIRST_RANK = integer(0)  # of the value that an argmin starts from


def identity(op: Op, type: Scalar) -> Const:
    """The value that changes nothing when it is folded in: 0 for a sum, and 1 for a product."""
    if type.kind == "b":
        return Const(op in (Op.MUL, Op.AND, Op.BITAND, *LOWEST_WINS), type)
    if op in LOWEST_WINS:
        return Const(type.limits[-1] if type.is_integer else math.inf, type)
    if op in HIGHEST_WINS:
        return Const(type.limits[0] if type.is_integer else -math.inf, type)
    if op is Op.BITAND:
        return Const(-1 if type.kind == "i" else type.limits[-1], type)
    return Const(type.python(op is Op.MUL), type)


def merging_op(update: Op) -> Op:
    """A partial of `total -= x` is negative already, so it is added."""
    return Op.ADD if update is Op.SUB else update


def has_atomic(op: Op, type: Scalar) -> bool:
    """Atomics work on words of 4 or 8 bytes, and a complex sum is two sums of floats."""
    return type.dtype.itemsize >= 4 and (type.kind != "c" or merging_op(op) is Op.ADD)


def put(place: Place, value: Expr) -> Stmt:
    if isinstance(place, Var):
        return Assign(place, cast(value, place.type))
    return Store(place.array, place.indices, value)


def folded(op: Op, place: Place, value: Expr) -> Stmt:
    return put(place, Apply(op, (place, cast(value, place.type)), place.type))


@dataclass(frozen=True)
class Partial:
    """One thread's share of a result.

    An argmin has several variables: the value, what goes along with it, and last its rank.
    """

    name: str  # of the result
    op: Op
    variables: tuple[Var, ...]

    @property
    def value(self) -> Var:
        return self.variables[0]

    @property
    def is_ranked(self) -> bool:
        return len(self.variables) > 1

    @property
    def has_atomic(self) -> bool:
        return not self.is_ranked and has_atomic(self.op, self.value.type)

    def merged(self, mine: Sequence[Place], other: Sequence[Expr]) -> Block:
        if not self.is_ranked:
            return (folded(self.op, mine[0], other[0]),)

        def test(op: Op, at: int) -> Expr:
            return Apply(op, (other[at], mine[at]), BOOL)

        is_better = test(Op.LT if self.op in LOWEST_WINS else Op.GT, 0)
        wins = any_of([is_better, all_of([test(Op.EQ, 0), test(Op.LT, -1)])])
        return (
            If(wins, tuple(map(put, mine, other)), note="of equal values, the lower rank wins"),
        )


def iteration_number(maps: Sequence[Map]) -> Expr:
    """How many iterations of a nest Python runs before this one."""

    def deeper(number: Expr, loop: Map) -> Expr:
        position = floordiv(sub(loop.index, loop.range.start), loop.range.step)
        return add(mul(number, trip_count(loop.range)) if number != integer(0) else 0, position)

    return reduce(deeper, maps, integer(0))


def with_ranks(body: Block, target: Var, rank: Var, number: Expr) -> Block:
    """Whenever an argmin improves, note a rank that settles ties as Python's order does.

    `<` keeps the first of equal values, so its ranks rise. `<=` takes the last, so they fall.
    """

    def visit(stmt: Stmt) -> Block:
        match stmt:
            case If(Apply(comparison, (_, held)), then) if held == target:
                value = sub(-1, number) if comparison in (Op.LE, Op.GE) else add(number, 1)
                return (replace(stmt, then=(*then, Assign(rank, value, span=stmt.span))),)
        return (stmt,)

    return rewrite(body, visit)
