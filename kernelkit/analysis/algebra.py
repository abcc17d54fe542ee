"""Count the iterations of loops under guards, as a polynomial in the sizes. Only this uses sympy.

A size is taken to be large, and a multiple of whatever divides it, so `(n + 15) // 16` is n / 16.
Any other `//`, `%` or `min` stays an opaque function: sympy's own get some of them wrong.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import sympy

Term: TypeAlias = Any
Loops: TypeAlias = Mapping[Term, Term | None]  # outermost first: each index from 0, and its count
Guards: TypeAlias = tuple[Term, ...]  # each is at least 0

_QUOTIENT, _REMAINDER, _LEAST = map(sympy.Function, ("quotient", "remainder", "least"))
_LARGE = 1 << 20
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: int) -> Term:
    return sympy.Integer(value)


def size(name: str) -> Term:
    return sympy.Symbol(name)


def index() -> Term:
    return sympy.Dummy()


def varies(*terms: Term) -> bool:
    """Whether an index is in them."""
    return any(term.has(sympy.Dummy) for term in terms)


def quotient(dividend: Term, divisor: Term) -> Term:
    whole, rest = _divided(dividend, divisor)
    if varies(rest, divisor):
        return whole + _QUOTIENT(rest, divisor)
    return whole + (rest // divisor if divisor.is_number else -int(bool(rest < 0)))


def remainder(dividend: Term, divisor: Term) -> Term:
    _, rest = _divided(dividend, divisor)
    if varies(rest, divisor):
        return _REMAINDER(rest, divisor)
    return sympy.expand(dividend - divisor * quotient(dividend, divisor))


def _divided(dividend: Term, divisor: Term) -> tuple[Term, Term]:
    """The terms that divide exactly, divided, and the rest."""
    whole = rest = number(0)
    for term in sympy.Add.make_args(sympy.expand(dividend)):
        part = term / divisor
        is_multiple = sympy.denom(part) == 1 if varies(term) else not term.is_number
        if is_multiple and not varies(divisor):
            whole += part
        else:
            rest += term
    return whole, rest


class Unbounded(Exception):
    """A loop's count has no formula."""


@dataclass
class Counting:
    """Where a formula has cases, this call's sizes choose one."""

    sizes: dict[Term, int] = field(default_factory=dict)
    has_dropped: bool = False  # a guard was left out, so counts are upper bounds

    def value(self, term: Term, scale: int = 1) -> Term:
        return term.xreplace({name: number(at * scale) for name, at in self.sizes.items()})

    def least(self, first: Term, second: Term) -> Term:
        if varies(sympy.expand(first - second)):
            return _LEAST(first, second)
        return first if self.value(sympy.expand(first - second)) <= 0 else second

    def needed(self, loops: Loops, guards: Iterable[Term]) -> Guards | None:
        """Without the guards that always hold. None if one of them never does."""
        kept = []
        for guard in dict.fromkeys(map(sympy.expand, guards)):
            if self._always(-guard - 1, loops):
                return None
            if not self._always(guard, loops):
                kept.append(guard)
        return tuple(kept)

    def _always(self, guard: Term, loops: Loops) -> bool:
        lowest = self._lowest(guard, loops)
        return lowest is not None and bool(self.value(lowest, _LARGE) > -1)

    def _lowest(self, term: Term, loops: Loops) -> Term | None:
        total = number(0)
        for part in sympy.Add.make_args(sympy.expand(term)):
            factor, atom = part.as_independent(sympy.Dummy, as_Add=False)
            ends = self._ends(atom, loops)
            if (end := ends[bool(self.value(factor, _LARGE) < 0)]) is None:
                return None
            total += factor * end
        return total

    def _ends(self, atom: Term, loops: Loops) -> tuple[Term | None, Term | None]:
        if not varies(atom):
            return atom, atom
        if atom in loops:
            return number(0), None if (count := loops[atom]) is None else count - 1
        if atom.func not in (_QUOTIENT, _REMAINDER):
            return None, None
        dividend, divisor = atom.args
        if varies(divisor) or self.value(divisor) <= 0:
            return None, None
        if atom.func is _REMAINDER:
            return number(0), divisor - 1
        low, high = self._lowest(dividend, loops), self._lowest(-dividend, loops)
        return (
            None if low is None else quotient(low, divisor),
            None if high is None else quotient(-high, divisor),
        )

    def count(self, loops: Loops, guards: Guards) -> Term:
        """How many iterations of these loops pass all the guards."""
        if (needed := self.needed(loops, guards)) is None:
            return number(0)
        for least in sorted(sympy.Tuple(*needed).atoms(_LEAST), key=str)[:1]:
            first, second = least.args
            return sum(
                self.count(loops, (*(each.xreplace({least: side}) for each in needed), case))
                for side, case in ((first, second - first), (second, first - second - 1))
            )
        linear = [guard for guard in map(_multiplied_out, needed) if _is_linear(guard)]
        self.has_dropped |= len(linear) < len(needed)
        for guard in tuple(linear):  # one that another implies would keep loops from being joined
            others = linear.copy()
            others.remove(guard)
            if any(self._always(guard - other, loops) for other in others):
                linear = others
        return self._sum(number(1), *_joined(loops, tuple(linear)))

    def _sum(self, term: Term, loops: Loops, guards: Guards) -> Term:
        """Sum over the innermost index, once for each pair of limits that may be the tightest."""
        if (needed := self.needed(loops, guards)) is None:
            return number(0)
        if not loops:
            return term
        *outer, (inner, count) = loops.items()
        lows, highs = [number(0)], [] if count is None else [count - 1]
        for guard in (guard for guard in needed if guard.has(inner)):
            slope = guard.coeff(inner)
            is_low = bool(self.value(slope, _LARGE) > 0)
            limit = quotient(guard - slope * inner, slope if is_low else -slope)
            if _is_linear(limit):
                (lows if is_low else highs).append(-limit if is_low else limit)
            else:
                self.has_dropped = True
        if not highs:
            raise Unbounded
        others = [guard for guard in needed if not guard.has(inner)]
        total = number(0)
        for (i, low), (j, high) in itertools.product(enumerate(lows), enumerate(highs)):
            case = [low - each - int(at < i) for at, each in enumerate(lows)]
            case += [each - high - int(at < j) for at, each in enumerate(highs)]
            if (left := self.needed(dict(outer), (*others, *case, high - low + 1))) is not None:
                total += self._sum(_summed(term, inner, low, high), dict(outer), left)
        return total


def _multiplied_out(guard: Term) -> Term:
    """`x // 16 >= y` is `x >= 16 * y`."""
    for atom in guard.atoms(_QUOTIENT):
        (dividend, divisor), sign = atom.args, guard.coeff(atom)
        if sign in (1, -1) and divisor.is_number and divisor > 0:
            rest = divisor * (guard - sign * atom)
            return sympy.expand(rest + (dividend if sign == 1 else divisor - 1 - dividend))
    return guard


def _is_linear(term: Term) -> bool:
    parts = sympy.Add.make_args(sympy.expand(term))
    atoms = (part.as_independent(sympy.Dummy, as_Add=False)[1] for part in parts)
    return all(atom.is_Dummy or not varies(atom) for atom in atoms)


def _summed(term: Term, inner: Term, low: Term, high: Term) -> Term:
    if not term.has(inner):
        return term * (high - low + 1)
    powers = sympy.Poly(term, inner).terms()  # by Faulhaber's formula
    return sum(
        factor
        * (sympy.bernoulli(power + 1, high + 1) - sympy.bernoulli(power + 1, low))
        / (power + 1)
        for (power,), factor in powers
    )


def _joined(loops: Loops, guards: Guards) -> tuple[Loops, Guards]:
    """Where only `256 * block + thread` matters, make one loop of the two."""
    guarded = [each for each in loops if any(guard.has(each) for guard in guards)]
    for fine, coarse in itertools.permutations(guarded, 2):
        if (count := loops[fine]) is not None and all(
            sympy.expand(guard.coeff(coarse) - count * guard.coeff(fine)) == 0 for guard in guards
        ):
            rest = {each: times for each, times in loops.items() if each != fine}
            rest[coarse] = None if (times := loops[coarse]) is None else times * count
            return _joined(rest, tuple(each.xreplace({coarse: 0, fine: coarse}) for each in guards))
    return loops, guards


def tidied(term: Term) -> Term:
    """Two terms tell more apart, as what is read and what is written. More read better factored."""
    expanded = sympy.expand(term)
    is_short = len(sympy.Add.make_args(expanded)) <= 2 and expanded.is_polynomial()
    return expanded if is_short else sympy.factor(term)


def sizes_in(*terms: Term) -> set[str]:
    return {each.name for term in terms for each in term.free_symbols}


def renamed(term: Term, names: Mapping[str, str]) -> Term:
    return term.xreplace({size(old): size(new) for old, new in names.items()})


def text(term: Term) -> str:
    """`n²·(n + 1)/2`"""
    powers = re.sub(r"\*\*(\d+)", lambda power: power[1].translate(_RAISED), str(term))
    return powers.replace("*", "·")


def latex(term: Term) -> str:
    # Left to itself, sympy would make a Greek letter or an accent of a name such as `vbar`.
    names = {
        each: each.name if len(each.name) == 1 else rf"\mathit{{{each.name}}}".replace("_", r"\_")
        for each in term.free_symbols
    }
    return str(sympy.latex(term, symbol_names=names))
