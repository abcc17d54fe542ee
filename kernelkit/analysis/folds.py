"""Take one new value of an accumulator apart, into the terms that are folded into it.

x + s - y                   ->      add x, then subtract y
-(x - s)                    ->      subtract x
int16(int64(s) + x)         ->      add int16(x), since integers wrap alike at any width
2 * s + x                   ->      none: the operators are mixed
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kernelkit.ir.nodes import Apply, Cast, Const, Expr, Load
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import as_written
from kernelkit.ir.types import Scalar
from kernelkit.ir.walk import subexpressions

NOUNS = {
    Op.ADD: "sum",
    Op.MUL: "product",
    Op.MIN: "minimum",
    Op.MAX: "maximum",
    Op.MINIMUM: "minimum",
    Op.MAXIMUM: "maximum",
    Op.BITAND: "running `and`",
    Op.BITOR: "running `or`",
    Op.BITXOR: "running `xor`",
}
EXTREMES = frozenset({Op.MIN, Op.MAX, Op.MINIMUM, Op.MAXIMUM})
PASSING_NAN = {Op.MIN: Op.MINIMUM, Op.MAX: Op.MAXIMUM}
_SKIPPING_NAN = {passing: skipping for skipping, passing in PASSING_NAN.items()}
_STRICT = {Op.AND: Op.BITAND, Op.OR: Op.BITOR}
_OF_BOOLS = {Op.MIN: Op.BITAND, Op.MAX: Op.BITOR, Op.NE: Op.BITXOR}
# `s /= x`, `(s + x) % m` and `hypot(s, x)` are not among these: they do allow any order.
_ORDERED = frozenset({Op.SUB, Op.NEG, Op.FLOORDIV, Op.POW, Op.LSHIFT, Op.RSHIFT})
_NOT_ASSOCIATIVE = (
    "the operator of its update is not associative, so the order of the steps matters"
)
_UNKNOWN = "its update is none of sum, product, min, max, `and`, `or` and `xor`"


class NoReduction(Exception):
    """`is_certain` says that order does matter, not only that we cannot show otherwise."""

    def __init__(self, why: str, is_certain: bool = False) -> None:
        super().__init__(why)
        self.why, self.is_certain = why, is_certain


def mixed(one: Op, other: Op, is_certain: bool) -> NoReduction:
    why = f"it mixes the operators of a {NOUNS[one]} and a {NOUNS[other]}"
    return NoReduction(why, is_certain)


def _other_operator(order_matters: bool) -> NoReduction:
    return NoReduction(_NOT_ASSOCIATIVE if order_matters else _UNKNOWN, order_matters)


@dataclass(frozen=True)
class Term:
    op: Op
    value: Expr
    restarts: bool = False  # `max(x, s)` takes a NaN, and drops it again at the next term
    is_lazy: bool = False  # `s or x` may not look at x
    is_rounded: bool = False  # after it is compared, so an equal term may win again

    @property
    def family(self) -> Op:
        """The operator that merges partial results."""
        if self.restarts:
            return PASSING_NAN[self.op]
        return Op.ADD if self.op is Op.SUB else self.op

    def folded_into(self, held: Expr) -> Expr:
        args = (self.value, held) if self.restarts else (held, self.value)
        return Apply(self.op, args, held.type)


@dataclass(frozen=True)
class Accumulator:
    held: Expr  # a variable or an element
    is_read_in: Callable[[Expr], bool]
    are_same: Callable[[Expr, Expr], bool]

    def __str__(self) -> str:
        return as_written(self.held)

    def is_itself(self, expr: Expr) -> bool:
        return self.are_same(bare(expr), self.held)

    def terms(self, value: Expr) -> list[Term]:
        """`value` reads the accumulator."""
        match value:
            case _ if self.is_itself(value):
                return []
            case Cast(inner):
                terms = self.terms(inner)
                if not terms and not self.is_itself(inner):  # as in `s = int(s) + x`
                    raise NoReduction(f"each step converts {self} to {inner.type.dtype} and back")
                for term in terms:
                    self._require_room(term.op, value.type)
                return terms
            case Apply(_, (left, right)) if self.is_read_in(left) and self.is_read_in(right):
                raise self._also_an_input(value)
            case Apply(Op.NEG, (inner,)):
                return self.terms(self._negative(inner))
            case Apply(Op.SUB, (left, right), type) if self.is_read_in(right):
                return self.terms(Apply(Op.ADD, (self._negative(right), left), type))
            case Apply(op, (left, right)):
                is_first = self.is_read_in(left)
                inner, operand = (left, right) if is_first else (right, left)
                earlier = self.terms(inner)
                if len({each.family for each in earlier} & {Op.ADD, Op.MUL}) > 1:
                    raise mixed(Op.MUL, Op.ADD, is_certain=True)  # whatever is then done with it
                return [*earlier, self._term(op, operand, is_first)]
            case Apply(op):
                raise _other_operator(op in _ORDERED)
            case Load():
                why = f"{self} is made from {as_written(value)}, so the indices are inconsistent"
                raise NoReduction(why)
        raise NoReduction("its update depends on a test of its running value")

    def _negative(self, value: Expr) -> Expr:
        """`-value`, with the sign moved off the accumulator and onto its terms."""
        match value:
            case Apply(Op.NEG, (inner,)):
                return inner
            case Apply(Op.SUB, (left, right), type):
                if self.is_read_in(right):
                    return Apply(Op.SUB, (right, left), type)
                return Apply(Op.ADD, (self._negative(left), right), type)
            case Apply(Op.ADD | Op.MUL as op, (left, right), type):
                inner, operand = (left, right) if self.is_read_in(left) else (right, left)
                if op is Op.ADD:
                    return Apply(Op.SUB, (self._negative(inner), operand), type)
                return Apply(Op.MUL, (inner, Apply(Op.NEG, (operand,), type)), type)
        # Only the accumulator itself is sure to change its sign at every step.
        raise _other_operator(self.is_itself(value))

    def _term(self, op: Op, value: Expr, is_first: bool) -> Term:
        type, is_lazy = self.held.type, is_first and op in _STRICT
        op = _STRICT.get(op, op)
        op = op if type.is_inexact else _SKIPPING_NAN.get(op, op)
        op = _OF_BOOLS.get(op, op) if value.type.kind == "b" else op
        if op not in NOUNS and op is not Op.SUB:
            raise _other_operator(op in _ORDERED)
        self._require_room(op, bare(value).type if op in EXTREMES else value.type, value.type)
        restarts = op in PASSING_NAN and type.is_inexact and not is_first
        return Term(op, converted(value, type), restarts, is_lazy)

    def _also_an_input(self, value: Expr) -> NoReduction:
        for part in subexpressions(value):
            if isinstance(part, Load) and self.is_read_in(part) and not self.is_itself(part):
                why = f"{as_written(part)} is read, so the accumulator is also an input"
                return NoReduction(why)
        why = f"its update uses {self} twice, so the accumulator is also an input"
        return NoReduction(why, _is_plain_arithmetic(value, self.is_read_in))

    def _require_room(self, op: Op, step: Scalar, worked_in: Scalar | None = None) -> None:
        """A step that works in another type must give what it would in the accumulator's own."""
        own, worked_in = self.held.type, worked_in or step
        if op in EXTREMES:  # rounding keeps floats in their order, but wrapping does not integers
            fits = own.kind == worked_in.kind == "f" or is_lossless(step, own)
            fits = fits and is_lossless(own, worked_in)
        else:
            wraps = own.is_integer and step.is_integer and step.dtype.itemsize >= own.dtype.itemsize
            fits = wraps or step.dtype == own.dtype
        if not fits:
            wide, narrow = (own, step) if is_lossless(step, own) else (step, own)
            why = (
                f"each step narrows the value from {wide.dtype} to {narrow.dtype}. "
                f"Give {self} and its terms one type"
            )
            is_cut = op not in EXTREMES and wide.is_inexact != narrow.is_inexact
            raise NoReduction(why, is_cut)


def _is_plain_arithmetic(value: Expr, is_on_path: Callable[[Expr], bool]) -> bool:
    path = (part for part in subexpressions(value) if is_on_path(part))
    return all(part.op in {*NOUNS, *_ORDERED, Op.DIV} for part in path if isinstance(part, Apply))


def is_lossless(source: Scalar, target: Scalar) -> bool:
    rounds = source.is_integer and source.dtype.itemsize == 8 and target.is_inexact
    return bool(np.can_cast(source.dtype, target.dtype)) and not rounds


def bare(expr: Expr) -> Expr:
    """Without the casts that change no value."""
    while isinstance(expr, Cast) and is_lossless(expr.value.type, expr.type):
        expr = expr.value
    return expr


def converted(expr: Expr, type: Scalar) -> Expr:
    if expr.type.dtype == type.dtype:
        return expr
    if isinstance(expr, Const) and type.is_integer and expr.value in type.limits:
        return Const(expr.value, type)
    return bare(expr) if bare(expr).type.dtype == type.dtype else Cast(bare(expr), type)
