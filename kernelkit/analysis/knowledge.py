"""A set of conditions that are known to hold, and what follows from them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelkit.analysis.solver import is_impossible
from kernelkit.ir.arithmetic import FALSE, TRUE, compare, constant, mod, negated, precedes_stop, sub
from kernelkit.ir.nodes import Apply, Dim, Expr, Load, Range, Select, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.remembering import remembered
from kernelkit.ir.types import BOOL
from kernelkit.ir.walk import operands


class Place(NamedTuple):
    """What can change under a fact: a variable, an array's contents, or one of its lengths."""

    name: str
    axis: int | None = None


def place_of(expr: Var | Dim | Load) -> Place:
    if isinstance(expr, Var):
        return Place(expr.name)
    return Place(expr.array.name, expr.axis if isinstance(expr, Dim) else None)


def places_in(*exprs: Expr) -> frozenset[Place]:
    return frozenset[Place]().union(*map(_places_in, exprs))


@remembered
def _places_in(expr: Expr) -> frozenset[Place]:
    inner = places_in(*operands(expr))
    return inner | {place_of(expr)} if isinstance(expr, Var | Dim | Load) else inner


def conjuncts(condition: Expr) -> Iterator[Expr]:
    match condition:
        case Apply(Op.AND, args):
            for arg in args:
                yield from conjuncts(arg)
        case Apply(Op.NOT, (Apply(Op.OR, args),)):
            for arg in args:
                yield from conjuncts(negated(arg))
        case _ if condition != TRUE:
            yield condition


def in_range(index: Expr, bounds: Range) -> tuple[Expr, ...]:
    """The conditions for `index in range(...)`."""
    above, below = compare(index, Op.GE, bounds.start), compare(index, Op.LE, bounds.start)
    if (step := constant(bounds.step)) is None:
        started: Expr = Select(compare(bounds.step, Op.GT, 0), above, below, BOOL)
    else:
        started = above if step > 0 else below
    if step in (1, -1):
        return (started, precedes_stop(index, bounds))
    on_a_step = compare(mod(sub(index, bounds.start), bounds.step), Op.EQ, 0)
    return (started, precedes_stop(index, bounds), on_a_step)


@dataclass(frozen=True, eq=False)
class Fact:
    condition: Expr
    places: frozenset[Place]
    # The place whose values this fact gives exactly: by an assignment, or as a loop's index.
    settles: Place | None = None
    is_definition: bool = False  # it says nothing about any other place

    @staticmethod
    def of(condition: Expr, settles: Place | None = None, is_definition: bool = False) -> Fact:
        return Fact(condition, places_in(condition), settles, is_definition)


@dataclass(frozen=True)
class Facts:
    """What is known at one point of a program, about the values that names have there."""

    known: tuple[Fact, ...] = ()
    _proved: dict[Expr, bool] = field(default_factory=dict, init=False, compare=False, repr=False)

    def also(self, *conditions: Expr) -> Facts:
        return self.plus(Fact.of(part) for each in conditions for part in conjuncts(each))

    def plus(self, facts: Iterable[Fact]) -> Facts:
        return Facts((*self.known, *facts))

    def without(self, changed: Collection[Place]) -> Facts:
        kept = tuple(fact for fact in self.known if fact.places.isdisjoint(changed))
        return self if len(kept) == len(self.known) else Facts(kept)

    def proves(self, condition: Expr) -> bool:
        """False when unsure."""
        if condition not in self._proved:
            self._proved[condition] = self._proves(condition)
        return self._proved[condition]

    def _proves(self, condition: Expr) -> bool:
        if condition in (TRUE, FALSE):
            return condition == TRUE
        relevant = self.about(condition)
        if {part for each in relevant for part in conjuncts(each)}.issuperset(conjuncts(condition)):
            return True
        return is_impossible([*relevant, negated(condition)])

    def about(self, *exprs: Expr) -> tuple[Expr, ...]:
        """The conditions that bear on these expressions. A long program has many that do not."""
        wanted = places_in(*exprs)
        mentioned, useful = set(wanted), []
        for fact in reversed(self.known):
            if not fact.is_definition or fact.settles in mentioned:
                useful.append(fact)
                mentioned |= fact.places
        linked = _linked(wanted, useful)
        return tuple(fact.condition for fact in reversed(useful) if fact in linked)

    def settled(self, given: Iterable[Place]) -> frozenset[Place]:
        """The places of which nothing is unknown, once the given ones are known."""
        found = set(given)
        for fact in self.known:
            if fact.settles and fact.places - {fact.settles} <= found:
                found.add(fact.settles)
        return frozenset(found)


def _linked(start: Iterable[Place], facts: Iterable[Fact]) -> set[Fact]:
    """The facts that mention these places, those that share a place with them, and so on."""
    mentioning = defaultdict(list)
    for fact in facts:
        for place in fact.places:
            mentioning[place].append(fact)
    found, waiting = set(), list(start)
    while waiting:
        for fact in mentioning.pop(waiting.pop(), ()):
            if fact not in found:
                found.add(fact)
                waiting += fact.places
    return found
