"""Build index arithmetic and conditions, simplified as a person would write them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Apply, Array, Const, Dim, Expr, Range, Select, Var
from kernelkit.ir.ops import COMPARISONS, Op
from kernelkit.ir.remembering import remembered
from kernelkit.ir.types import BOOL, INT, Scalar
from kernelkit.ir.walk import with_operands

TRUE, FALSE = Const(True, BOOL), Const(False, BOOL)


def integer(value: Expr | int) -> Expr:
    return Const(value, INT) if isinstance(value, int) else value


def zero(type: Scalar) -> Const:
    return Const(type.python(0), type)


def constant(expr: Expr) -> int | None:
    """The value of an integer constant."""
    return expr.value if isinstance(expr, Const) and isinstance(expr.value, int) else None


def shape_of(array: Array) -> tuple[Expr, ...]:
    return tuple(Dim(array, axis) for axis in range(array.ndim))


@dataclass(frozen=True)
class Linear:
    """A sum of multiples, plus a constant. Whatever is not linear counts as one term."""

    terms: dict[Expr, int]
    offset: int

    @staticmethod
    def of(expr: Expr) -> Linear:
        terms: Counter[Expr | None] = Counter()

        def gather(part: Expr, factor: int) -> None:
            match part if part.type == INT else None:  # narrower integers wrap around
                case Const(int(value)):
                    terms[None] += factor * value
                case Apply(Op.ADD | Op.SUB as op, (left, right)):
                    gather(left, factor)
                    gather(right, factor if op is Op.ADD else -factor)
                case Apply(Op.NEG, (operand,)):
                    gather(operand, -factor)
                case Apply(Op.MUL, (Const(int(by)), operand) | (operand, Const(int(by)))):
                    gather(operand, factor * by)
                case _:
                    terms[part] += factor

        gather(expr, 1)
        return Linear({term: by for term, by in terms.items() if term and by}, terms[None])

    def expr(self) -> Expr:
        parts = [
            (by, term if abs(by) == 1 else Apply(Op.MUL, (term, integer(abs(by))), INT))
            for term, by in self.terms.items()
        ]
        if not parts:
            return integer(self.offset)
        if self.offset:
            parts.append((self.offset, integer(abs(self.offset))))
        (sign, total), *rest = sorted(parts, key=lambda part: part[0] < 0)
        if sign < 0:
            total = Apply(Op.NEG, (total,), INT)
        for sign, part in rest:
            total = Apply(Op.ADD if sign > 0 else Op.SUB, (total, part), INT)
        return total


def _integers(op: Op, left: Expr | int, right: Expr | int, type: Scalar = INT) -> Expr:
    return _tidied(Apply(op, (integer(left), integer(right)), type))


def _tidied(expr: Expr) -> Expr:
    """Simplify the outermost operation."""
    if not isinstance(expr, Apply) or expr.type not in (INT, BOOL):
        return expr
    if not _needs_a_name(expr) and (value := value_at(expr, {})) is not None:
        return Const(value, expr.type)
    match expr:
        case Apply(Op.ADD | Op.SUB | Op.MUL | Op.NEG):
            return Linear.of(expr).expr()
        case Apply(Op.FLOORDIV, (dividend, Const(1))):
            return dividend
        case Apply(op, (left, right)) if op in COMPARISONS and left.type == INT:
            return _balanced(op, Linear.of(Apply(Op.SUB, (left, right), INT)))
        case Apply(Op.AND, args):
            return all_of(args)
    return expr


def _needs_a_name(expr: Expr) -> bool:
    """False when unsure. Asking this is far quicker than an evaluation that fails."""
    if isinstance(expr, Apply) and expr.op not in (Op.AND, Op.OR):
        return any(map(_needs_a_name, expr.args))
    return isinstance(expr, Var | Dim)


def _balanced(op: Op, difference: Linear) -> Expr:
    """`difference op 0`, with no minus signs and no needless ones: `n - 1 < m` is `n <= m`."""
    offset = difference.offset
    looser = {(Op.LT, -1): Op.LE, (Op.LE, 1): Op.LT, (Op.GT, 1): Op.GE, (Op.GE, -1): Op.GT}
    if (op, sign := (offset > 0) - (offset < 0)) in looser:
        op, offset = looser[op, sign], offset - sign
    left = {term: by for term, by in difference.terms.items() if by > 0}
    right = {term: -by for term, by in difference.terms.items() if by < 0}
    if not left and not right:
        return Const(bool(op.value(offset, 0)), BOOL)
    if not left:
        mirrored = {Op.LT: Op.GT, Op.LE: Op.GE, Op.GT: Op.LT, Op.GE: Op.LE}.get(op, op)
        return Apply(mirrored, (Linear(right, 0).expr(), integer(offset)), BOOL)
    return Apply(op, (Linear(left, 0).expr(), Linear(right, -offset).expr()), BOOL)


def simplified(expr: Expr) -> Expr:
    return _tidied(with_operands(expr, simplified))


def add(left: Expr | int, right: Expr | int) -> Expr:
    return _integers(Op.ADD, left, right)


def sub(left: Expr | int, right: Expr | int) -> Expr:
    return _integers(Op.SUB, left, right)


def mul(left: Expr | int, right: Expr | int) -> Expr:
    return _integers(Op.MUL, left, right)


def floordiv(left: Expr | int, right: Expr | int) -> Expr:
    return _integers(Op.FLOORDIV, left, right)


def mod(left: Expr | int, right: Expr | int) -> Expr:
    return _integers(Op.MOD, left, right)


def smaller(left: Expr | int, right: Expr | int) -> Expr:
    return _integers(Op.MIN, left, right)


def larger(left: Expr | int, right: Expr | int) -> Expr:
    return _integers(Op.MAX, left, right)


def ceildiv(left: Expr, right: Expr | int) -> Expr:
    return floordiv(add(left, sub(right, 1)), right)


def compare(left: Expr | int, op: Op, right: Expr | int) -> Expr:
    """A comparison of integers, left as it is written unless its answer is known."""
    known = _integers(op, left, right, BOOL)
    return known if isinstance(known, Const) else Apply(op, (integer(left), integer(right)), BOOL)


def negated(condition: Expr) -> Expr:
    opposites = {Op.LT: Op.GE, Op.GE: Op.LT, Op.GT: Op.LE, Op.LE: Op.GT, Op.EQ: Op.NE, Op.NE: Op.EQ}
    match condition:
        case Const(value):
            return Const(not value, BOOL)
        case Apply(Op.NOT, (operand,)):
            return operand
        # With a NaN, `not x < y` is not `x >= y`.
        case Apply(op, args, type) if op in opposites and not args[0].type.is_inexact:
            return Apply(opposites[op], args, type)
    return Apply(Op.NOT, (condition,), BOOL)


def _joined(op: Op, conditions: Iterable[Expr], neutral: Const) -> Expr:
    kept = [condition for condition in dict.fromkeys(conditions) if condition != neutral]
    if (decisive := negated(neutral)) in kept:
        return decisive
    return reduce(lambda left, right: Apply(op, (left, right), BOOL), kept) if kept else neutral


def all_of(conditions: Iterable[Expr]) -> Expr:
    return _joined(Op.AND, conditions, TRUE)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _joined(Op.OR, conditions, FALSE)


def opposite(condition: Expr) -> Expr:
    """`not (a <= 0 or a <= b)` reads better as `a > 0 and a > b`."""
    if isinstance(condition, Apply) and condition.op is Op.OR:
        return all_of(map(opposite, condition.args))
    return negated(condition)


def within(index: Expr, length: Expr) -> Expr:
    """Whether Python accepts this index for an axis of this length."""
    return all_of([compare(sub(0, length), Op.LE, index), compare(index, Op.LT, length)])


# Ranges


def upto(stop: Expr | int) -> Range:
    return Range(integer(0), integer(stop), integer(1))


def _by_direction(bounds: Range, rising: Expr, falling: Expr) -> Expr:
    match compare(bounds.step, Op.GT, 0):
        case Const(is_rising):
            return rising if is_rising else falling
        case condition:
            return Select(condition, rising, falling, rising.type)


def precedes_stop(index: Expr, bounds: Range) -> Expr:
    """Whether a loop over this range would go on to this index."""
    rising, falling = compare(index, Op.LT, bounds.stop), compare(index, Op.GT, bounds.stop)
    return _by_direction(bounds, rising, falling)


@remembered
def is_entered(bounds: Range) -> Expr:
    return simplified(precedes_stop(bounds.start, bounds))


@remembered
def trip_count(bounds: Range) -> Expr:
    """How many iterations a range has. For an empty range this may be negative."""
    rising = ceildiv(sub(bounds.stop, bounds.start), bounds.step)
    falling = ceildiv(sub(bounds.start, bounds.stop), sub(0, bounds.step))
    return _by_direction(bounds, rising, falling)


def nth(bounds: Range, position: Expr) -> Expr:
    """The index at a position of a range. The position stays in one piece, to be read."""
    match bounds.step:
        case Const(1) if bounds.start == integer(0):
            return position
        case Const(1 | -1 as step):
            return Apply(Op.ADD if step == 1 else Op.SUB, (bounds.start, position), INT)
        case Const(int(step)) if step < 0:
            distance = Apply(Op.MUL, (position, integer(-step)), INT)
            return Apply(Op.SUB, (bounds.start, distance), INT)
    stride = Apply(Op.MUL, (position, bounds.step), INT)
    return stride if bounds.start == integer(0) else Apply(Op.ADD, (bounds.start, stride), INT)


def last(bounds: Range) -> Expr:
    """The last index of a range that is not empty."""
    return simplified(nth(bounds, sub(trip_count(bounds), 1)))
