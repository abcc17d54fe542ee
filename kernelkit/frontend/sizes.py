"""What the front end knows of lengths and indices, so that a slice need not be clipped.

    for i in range(n):              `:i` stops at min(i, len(x)). Since i is at most n - 1, it
        x[:i] *= 2                  stops at i, provided that n <= len(x) + 1.

A question is reduced to one about the inputs. If this call meets that, it becomes an assumption
of the program. Otherwise the answer is "not sure", and the caller writes code for every case.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from kernelkit.ir.arithmetic import Linear, compare, integer, last, mul, simplified, sub
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Apply, Const, Dim, Expr, Range, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Assumption
from kernelkit.ir.types import INT
from kernelkit.ir.walk import subexpressions, substitute

_FITS = "slices and indices stay within their arrays"
_MATCH = "the shapes in whole-array statements must match"


@dataclass
class Sizes:
    given: Mapping[Expr, int]  # this call's integer inputs and shapes
    known: dict[Expr, Expr] = field(default_factory=dict)  # in terms of what never changes
    _ends: dict[Expr, tuple[Expr, Expr]] = field(default_factory=dict)  # of the open loops
    _floors: dict[frozenset[tuple[Expr, int]], Linear] = field(default_factory=dict)  # each >= 0
    _equal: list[Expr] = field(default_factory=list)

    @property
    def assumptions(self) -> list[Assumption]:
        floors = (simplified(compare(each.expr(), Op.GE, 0)) for each in self._floors.values())
        fitting = [Assumption(each, _FITS) for each in floors]
        return [Assumption(each, _MATCH) for each in self._equal] + fitting

    @contextmanager
    def looping(self, index: Var, bounds: Range | None) -> Iterator[None]:
        """Know for a while that an index lies between the ends of its range."""
        if bounds and (step := self.now(bounds.step)) and self._keeps_its_sign(bounds.step, step):
            end = last(bounds)
            if self.now(end) is None:
                end = sub(bounds.stop, 1 if step > 0 else -1)
            self._ends[index] = (bounds.start, end) if step > 0 else (end, bounds.start)
        try:
            yield
        finally:
            self._ends.pop(index, None)

    def _keeps_its_sign(self, step: Expr, now: int) -> bool:
        return self.is_at_most(1, step) if now > 0 else self.is_at_most(step, -1)

    def now(self, size: Expr) -> int | None:
        """The value in this call, if the inputs decide it."""
        value = value_at(size, self.given)
        return None if value is None else int(value)

    def pinned(self, size: Expr) -> int | None:
        """The same, for code that is right only with that value."""
        value = self.now(size)
        return value if value is not None and self.are_equal(size, integer(value)) else None

    def is_at_most(self, low: Expr | int, high: Expr | int) -> bool:
        """True if `low <= high` is sure, once what that needs is assumed. False is "not sure"."""
        needs = self._needs(Linear.of(Apply(Op.SUB, (integer(high), integer(low)), INT)))
        for need in needs or ():
            key = frozenset(need.terms.items())
            self._floors[key] = min(need, self._floors.get(key, need), key=lambda it: it.offset)
        return needs is not None

    def _needs(self, gap: Linear) -> list[Linear] | None:
        """What the inputs must meet for `gap >= 0`. None if nothing would do in this call."""
        if gap.offset >= 0 and all(by > 0 and _is_a_count(t) for t, by in gap.terms.items()):
            return []
        for term, by in gap.terms.items():
            if isinstance(term, Apply) and term.op in (Op.MIN, Op.MAX):
                cases = [self._needs(_replaced(gap, term, arg)) for arg in term.args]
                met = [needs for needs in cases if needs is not None]
                if (term.op is Op.MAX) == (by > 0):  # either operand will do
                    return min(met, key=len, default=None)
                return [need for needs in met for need in needs] if met == cases else None
        for index, (lowest, highest) in reversed(self._ends.items()):
            if by := gap.terms.get(index, 0):
                return self._needs(_replaced(gap, index, lowest if by > 0 else highest))
        value = self.now(gap.expr())
        return [gap] if value is not None and value >= 0 else None

    def are_equal(self, one: Expr, other: Expr) -> bool:
        """Like `is_at_most`, this may add an assumption."""
        if one == other or (gap := sub(one, other)) == integer(0):
            return True
        if self.now(gap) == 0:
            self._assume_equal(gap, integer(0))
            return True
        # min(i + 8, len(x)) and min(i + 8, len(y)) are equal if the two lengths are.
        mine, theirs = self._inputs_in(one), self._inputs_in(other)
        alike = {self.given[size]: size for size in mine if size not in theirs}
        twins = {
            s: alike[self.given[s]] for s in theirs if s not in mine and self.given[s] in alike
        }
        if not twins or sub(one, substitute(other, twins)) != integer(0):
            return False
        for size, twin in twins.items():
            self._assume_equal(twin, size)
        return True

    def _inputs_in(self, size: Expr) -> list[Expr]:
        return [part for part in subexpressions(size) if part in self.given and part.type == INT]

    def _assume_equal(self, one: Expr, other: Expr) -> None:
        forms = [simplified(compare(a, Op.EQ, b)) for a, b in ((one, other), (other, one))]
        if not any(form in self._equal for form in forms):
            self._equal.append(forms[0])


def _is_a_count(size: Expr) -> bool:
    """Whether its form alone shows that it is never negative."""
    match size:
        case Const(int(value)):
            return value >= 0
        case Apply(Op.ADD | Op.MUL | Op.FLOORDIV, args, type) if type == INT:
            return all(map(_is_a_count, args))
    return isinstance(size, Dim)


def _replaced(line: Linear, term: Expr, value: Expr) -> Linear:
    rest = Linear({each: by for each, by in line.terms.items() if each != term}, line.offset)
    return Linear.of(Apply(Op.ADD, (rest.expr(), mul(value, line.terms[term])), INT))
