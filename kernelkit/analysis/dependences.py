"""Do the iterations of a loop depend on one another through an array?

They do if one writes an element that another reads or writes. The answer is a proof that they do
not, an example in which they do, or what stands in the way of either.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from kernelkit.analysis.accesses import Access, Accesses
from kernelkit.analysis.assumptions import exactly, ruling_out, sizes_in
from kernelkit.analysis.collisions import Collision, Witness, two_iterations
from kernelkit.analysis.facts import facts_and_fixed_inputs
from kernelkit.analysis.knowledge import Facts, Place, in_range, place_of, places_in
from kernelkit.analysis.signs import signs
from kernelkit.analysis.solver import NoExample, is_impossible, solve
from kernelkit.analysis.tracing import accesses
from kernelkit.ir.aliases import Aliases, Pairs, partners
from kernelkit.ir.arithmetic import Linear, all_of, constant, negated, shape_of, within
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.nodes import Dim, Expr, For, Load, Map, Var
from kernelkit.ir.printing import listed, text
from kernelkit.ir.program import Program
from kernelkit.ir.walk import expressions, stored, subexpressions


@dataclass(frozen=True)
class Independent:
    provided: tuple[Expr, ...] = ()  # conditions on the inputs, which this call meets


@dataclass(frozen=True)
class Conflict:
    witness: Witness
    is_certain: bool  # the loop has these two iterations in this very call


@dataclass(frozen=True)
class Undecided:
    why: str


Verdict: TypeAlias = Independent | Conflict | Undecided
Filter = Callable[[Access], bool]


class Dependences:
    """One analysis of a program, to ask about each of its loops."""

    def __init__(self, program: Program) -> None:
        self.facts, fixed = facts_and_fixed_inputs(program)
        self._signs = Facts().also(*signs(program))
        self.aliases = Aliases.of(program.body)
        self._sizes = {size: int(value) for size, value in program.sizes.items() if size in fixed}

    def of(self, loop: For | Map) -> LoopDependences:
        """The loop must be one that `accesses` can follow."""
        pairs = self.aliases.before[loop.origin]
        written = {alias for name in stored(loop.body) for alias in partners(name, pairs)}
        body = accesses(loop, written)
        return LoopDependences(body, self.facts[loop.origin], self._signs, pairs, self._sizes)


@dataclass(frozen=True)
class LoopDependences:
    body: Accesses
    facts: Facts
    signs: Facts
    aliases: Pairs
    sizes: Sizes

    def verdict(self, writes: Filter = lambda _: True, others: Filter = lambda _: True) -> Verdict:
        """Whether any of these writes collides with any of these other accesses."""
        undecided, size_dependent = [], []
        for collision in self._collisions(writes, others):
            question = self._question(collision.conditions)
            if is_impossible(question):
                continue
            now = self._present_sizes(question)
            is_safe_now = is_impossible([*now, *question])
            if is_safe_now and self._repeats:
                size_dependent.append(question)
                continue
            # With one iteration anything is safe, but would be of use to no other call.
            now = [] if is_safe_now else now
            if witness := self._witness(collision, now):
                return Conflict(witness, not is_safe_now and self._is_known(*self._bounds))
            undecided.append(Undecided(self._obstacle(collision, now)))
        if undecided:
            return undecided[0]
        needs = (ruling_out(each, sizes_in(each, self.sizes)) for each in size_dependent)
        return Independent(tuple(dict.fromkeys(fact for facts in needs for fact in facts)))

    def ignoring(self, arrays: Collection[str]) -> LoopDependences:
        found = tuple(access for access in self.body.found if access.array.name not in arrays)
        return replace(self, body=replace(self.body, found=found))

    def in_bounds(self, loads: Collection[Load]) -> tuple[Expr, ...] | None:
        """What to assume for these loads to stay in their arrays. None if nothing will do."""
        provided: list[Expr] = []
        shaped = [(each, shape_of(each.array)) for each in self.body.found]
        for access, shape in (*shaped, *self.body.local_reads):
            if access.spelled not in loads:
                continue
            loop, inside = self.body.loop, map(within, access.indices, shape)
            when = (*in_range(loop.index, loop.range), *access.conditions)
            question = self._question((*when, negated(all_of(inside))))
            if not is_impossible(question):
                if not is_impossible([*self._present_sizes(question), *question]):
                    return None
                provided += ruling_out(question, sizes_in(question, self.sizes))
        return tuple(provided)

    def surely_repeats(self) -> bool:
        """Whether this call reaches a second iteration, if it reaches the loop."""
        return self._is_known(*self._bounds) and self._repeats

    def contested(
        self, writes: Filter = lambda _: True, others: Filter = lambda _: True
    ) -> frozenset[str]:
        """The arrays in which they may collide, at some sizes. This looks for no example."""
        collisions = self._collisions(writes, others)
        possible = (c for c in collisions if not is_impossible(self._question(c.conditions)))
        return frozenset(collision.writes[0].array.name for collision in possible)

    def _collisions(self, writes: Filter, others: Filter) -> Iterator[Collision]:
        by_array: dict[str, list[Access]] = {}
        for access in self.body.found:
            by_array.setdefault(access.array.name, []).append(access)
        for name, own in by_array.items():
            stores = tuple(access for access in own if access.is_write and writes(access))
            aliases = sorted(partners(name, self.aliases) - {name})
            touching = [*own, *(access for alias in aliases for access in by_array.get(alias, ()))]
            rest = tuple(sorted(filter(others, touching), key=lambda access: access.is_write))
            if stores and rest and not _keep_to_their_own(self.body.loop, stores + rest):
                yield Collision(self.body, stores, rest)

    def _question(self, conditions: Sequence[Expr]) -> list[Expr]:
        return [*self._facts_with_signs.about(*conditions), *conditions]

    def _present_sizes(self, question: Sequence[Expr]) -> list[Expr]:
        """`n == 1000`, for each size in the question that this call gives."""
        return exactly(sizes_in(question, self.sizes))

    @cached_property
    def _facts_with_signs(self) -> Facts:
        return self.signs.plus(self.facts.known)

    @property
    def _bounds(self) -> tuple[Expr, ...]:
        return expressions(self.body.loop)

    @cached_property
    def _repeats(self) -> bool:
        question = self._question(two_iterations(self.body.loop))
        return not is_impossible([*self._present_sizes(question), *question])

    @cached_property
    def _settled(self) -> frozenset[Place]:
        """What this call's sizes and the indices of loops decide."""
        given = places_in(*self.sizes)
        return self.facts.settled(given) | places_in(self.body.loop.index, *self.body.inner)

    def _is_known(self, *exprs: Expr) -> bool:
        return places_in(*exprs) <= self._settled

    def _witness(self, collision: Collision, now: Sequence[Expr]) -> Witness | None:
        """The smallest collision that needs no particular data."""
        name = collision.writes[0].array.name

        def plain(some: Sequence[Access]) -> tuple[Access, ...]:
            mine = (access for access in some if access.array.name == name)
            return tuple(each for each in mine if self._is_known(*each.indices, *each.conditions))

        writes, others = plain(collision.writes), plain(collision.others)
        if not writes or not others:
            return None
        # A range that data decides could always be made to straddle zero, which shows nothing.
        wraps = self._is_known(*self._bounds)
        sure = Collision(self.body, writes, others, is_sure=True, wraps=wraps)
        question = [*now, *self._question(sure.conditions)]
        example = solve(question, smallest=sure.goals)
        return None if isinstance(example, NoExample) else sure.witness(example, question)

    def _obstacle(self, collision: Collision, now: Sequence[Expr]) -> str:
        """Why there is neither a proof nor an example, in a learner's words."""
        example = solve([*now, *self._question(collision.conditions)], smallest=collision.goals)
        if isinstance(example, NoExample):
            spelled = listed(dict.fromkeys(f"`{access}`" for access in collision.others))
            return f"the indices in {spelled} are too intricate to compare"
        write, other = collision.pair(example)
        for access in (write, other):
            if culprits := self._culprits(access.indices):
                return f"`{access}` depends on {culprits}"
        if write.array.name != other.array.name:
            return f"{write.array.name} and {other.array.name} may be the same array"
        both = listed(dict.fromkeys(f"`{access}`" for access in (write, other)))
        if culprits := self._culprits((*write.conditions, *other.conditions, *self._bounds)):
            return f"whether two iterations meet at {both} depends on {culprits}"
        return f"the indices in {both} are too intricate to compare"

    def _culprits(self, exprs: Sequence[Expr]) -> str:
        outside = (
            f"the value of {text(part)}"
            for part in subexpressions(*exprs)
            if isinstance(part, Var | Dim)
            and place_of(part) not in self._settled
            and part not in self.body.unknowns
        )
        culprits = self.body.mysteries(*exprs) or list(dict.fromkeys(outside))
        return listed(culprits) if culprits else ""


def _keep_to_their_own(loop: For | Map, touching: Sequence[Access]) -> bool:
    """The common case needs no solver: along some axis, all use `i`, or `2 * i` and `2 * i + 1`.

    No such index may be negative, since `a[-1]` and `a[n - 1]` are one element.
    """
    match list(map(constant, expressions(loop))):
        case [int(start), _, int(step)] if step > 0:
            lowest = start
        case [_, int(stop), int(step)] if step < 0:
            lowest = stop + 1
        case _:
            return False
    for indices in zip(*(access.indices for access in touching), strict=True):
        lines = list(map(Linear.of, set(indices)))
        factor, offsets = lines[0].terms.get(loop.index, 0), {line.offset for line in lines}
        if (
            factor > 0
            and all(line.terms == {loop.index: factor} for line in lines)
            and len({offset % factor for offset in offsets}) == len(offsets)
            and factor * lowest + min(offsets) >= 0
        ):
            return True
    return False
