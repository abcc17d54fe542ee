"""How an integer changes from one iteration of a loop to the next.

With t for the iteration's number, `i = 256 * t + thread` has the slope 256. `i < n` is then the
same in all the iterations up to an edge, where some threads pass and some do not.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from kernelkit.ir.ops import COMPARISONS, Op


@dataclass(frozen=True)
class Trend:
    """Always `slope * t` plus something between `low` and `high` that repeats with the period."""

    slope: int | Fraction
    low: Any
    high: Any

    @property
    def constant(self) -> int | None:
        return int(self.low) if not self.slope and self.low == self.high else None

    def __add__(self, other: Trend) -> Trend:
        return Trend(self.slope + other.slope, self.low + other.low, self.high + other.high)

    def __sub__(self, other: Trend) -> Trend:
        return Trend(self.slope - other.slope, self.low - other.high, self.high - other.low)

    def __mul__(self, factor: int) -> Trend:
        if not factor:
            return fixed(0)
        return Trend(self.slope * factor, *sorted((self.low * factor, self.high * factor)))


@dataclass(frozen=True)
class Uneven:
    """A value that follows no one trend. It may follow one from each edge up to the next."""

    edges: frozenset[tuple[int, int]]  # each from its first iteration up to the next regular one


Course: TypeAlias = Trend | Uneven | None  # None where data decides

ANY = Trend(0, -math.inf, math.inf)
EITHER = Trend(0, 0, 1)
ONE = Trend(0, 1, 1)


def fixed(value: int) -> Trend:
    return Trend(0, value, value)


def uneven(courses: Sequence[Course]) -> Uneven | None:
    """What is made of values that are not all trends."""
    if None in courses:
        return None
    return Uneven(frozenset().union(*(each.edges for each in courses if isinstance(each, Uneven))))


@dataclass
class Stretch:
    """Arithmetic on trends, for the iterations from `start` up to `stop`."""

    start: int
    stop: int
    period: int = 1

    @property
    def irregular(self) -> Uneven:
        return Uneven(frozenset([(self.start, self.stop)]))

    def repeat_when(self, slope: int | Fraction, unit: int) -> None:
        """Lengthen the period until this slope moves a value by whole units in it."""
        if slope % unit:
            self.period = math.lcm(self.period, Fraction(slope, unit).denominator)

    def extremes(self, x: Trend) -> tuple[Any, Any]:
        least, most = sorted((x.slope * self.start, x.slope * (self.stop - 1)))
        return least + x.low, most + x.high

    def is_negative(self, x: Trend) -> Trend | Uneven:
        least, most = self.extremes(x)
        if most < 0 or least >= 0:
            return fixed(int(most < 0))
        if not x.slope:
            return EITHER
        if math.isinf(least) or math.isinf(most):
            return self.irregular
        rising = x if x.slope > 0 else x * -1 - ONE
        edge = -(rising.high // rising.slope), -(rising.low // rising.slope)
        return Uneven(frozenset([(max(edge[0], self.start), min(edge[1], self.stop))]))

    def either(self, test: Course, then: Course, otherwise: Course) -> Course:
        if isinstance(test, Trend) and test.constant is not None:
            return then if test.constant else otherwise
        if test is None or (then is None and otherwise is None):
            return None
        # The side that data decides may turn out never to be taken.
        then, otherwise = then or ANY, otherwise or ANY
        if isinstance(test, Uneven) or isinstance(then, Uneven) or isinstance(otherwise, Uneven):
            return uneven((test, then, otherwise))
        if test.slope or then.slope != otherwise.slope:
            return self.irregular
        return Trend(then.slope, min(then.low, otherwise.low), max(then.high, otherwise.high))

    def apply(self, op: Op, *operands: Course) -> Course:
        trends = [each for each in operands if isinstance(each, Trend)]
        if len(trends) < len(operands):
            return uneven(operands)
        x, y, by = trends[0], trends[-1], trends[-1].constant
        match op:
            case Op.ADD:
                return x + y
            case Op.SUB:
                return x - y
            case Op.NEG:
                return x * -1
            case Op.NOT:
                return ONE - x
            case Op.MUL if by is not None:
                return x * by
            case Op.MUL if x.constant is not None:
                return y * x.constant
            case Op.FLOORDIV if by and by > 0:
                return self._quotient(x, by)
            case Op.MOD if by and by > 0:
                return self._remainder(x, by)
            case Op.LSHIFT if by is not None and by in range(32):
                return x * (1 << by)
            case Op.RSHIFT if by is not None and by in range(32):
                return self._quotient(x, 1 << by)
            case Op.BITAND if by and by > 0 and not by & (by + 1):
                return self._remainder(x, by + 1)
            case Op.MIN | Op.MINIMUM:
                return self.either(self.is_negative(x - y), x, y)
            case Op.MAX | Op.MAXIMUM:
                return self.either(self.is_negative(x - y), y, x)
            case Op.ABS:
                return self.either(self.is_negative(x), x * -1, x)
            case _ if op in COMPARISONS:
                return self._compared(op, x - y)
        if x.slope or y.slope:
            return self.irregular
        is_natural = min(x.low, y.low) >= 0
        if op in (Op.BITAND, Op.BITOR, Op.BITXOR) and is_natural:
            return Trend(0, 0, x.high + y.high)
        if op is Op.MUL and is_natural:
            return Trend(0, x.low * y.low, x.high * y.high)
        return ANY

    def _compared(self, op: Op, difference: Trend) -> Course:
        match op:
            case Op.LT:
                return self.is_negative(difference)
            case Op.LE:
                return self.is_negative(difference - ONE)
            case Op.GT:
                return self._compared(Op.LT, difference * -1)
            case Op.GE:
                return self._compared(Op.LE, difference * -1)
        sides = self._compared(Op.LE, difference), self._compared(Op.GE, difference)
        equal = self.apply(Op.MUL, *sides)
        return equal if op is Op.EQ else self.apply(Op.NOT, equal)

    def _quotient(self, x: Trend, by: int) -> Course:
        least, most = self.extremes(x)
        if math.isinf(least) or math.isinf(most):
            self.repeat_when(x.slope, by)
            return Trend(Fraction(x.slope, by), ANY.low, ANY.high)
        least, most = least // by, most // by
        if not x.slope or least == most:
            return Trend(0, least, most)
        if most - least == 1:  # as where `(i + 1) % n` wraps
            return self.either(self.is_negative(x - fixed(most * by)), fixed(least), fixed(most))
        self.repeat_when(x.slope, by)
        return Trend(Fraction(x.slope, by), Fraction(x.low - by + 1, by), Fraction(x.high, by))

    def _remainder(self, x: Trend, by: int) -> Course:
        quotient = self._quotient(x, by)
        if not isinstance(quotient, Trend):
            return quotient
        return Trend(0, 0, by - 1) if quotient.constant is None else x - quotient * by
