"""A nest whose body holds further maps, and all that is known about it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property

from kernelkit.analysis.accesses import Accesses
from kernelkit.analysis.dependences import LoopDependences
from kernelkit.analysis.facts import Facts, facts_and_fixed_inputs
from kernelkit.analysis.knowledge import Fact, Place, in_range
from kernelkit.analysis.signs import signs
from kernelkit.arch import Arch
from kernelkit.ir.aliases import Aliases
from kernelkit.ir.arithmetic import all_of, compare
from kernelkit.ir.estimates import Sizes, likely_count, likely_sizes
from kernelkit.ir.inlining import set_in
from kernelkit.ir.liveness import Live, Liveness
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Assign, Block, Expr, For, Map, Range, Reduction, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Assumption, Program
from kernelkit.ir.walk import assigned, names_in
from kernelkit.passes.common.nests import aliased, reductions_of
from kernelkit.passes.common.trees import every, nested
from kernelkit.passes.common.wording import indices_named
from kernelkit.passes.flatten.picture import Box
from kernelkit.passes.flatten.scopes import Scope, scopes_in


@dataclass
class Context:
    """The analyses of the whole program. Each is made only when a nest needs it."""

    program: Program
    arch: Arch

    @cached_property
    def names(self) -> Names:
        return Names.of(self.program)

    @cached_property
    def sizes(self) -> dict[Expr, int]:
        return dict(likely_sizes(self.program))

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness.of(self.program.body)

    @cached_property
    def _facts_and_fixed(self) -> tuple[dict[int, Facts], frozenset[Expr]]:
        facts, fixed = facts_and_fixed_inputs(self.program)
        return dict(facts), fixed

    @cached_property
    def fixed_sizes(self) -> Sizes:
        """This call's sizes, as far as an assumption may speak of them."""
        fixed = self._facts_and_fixed[1]
        return {size: int(at) for size, at in self.program.sizes.items() if size in fixed}

    @cached_property
    def _signs(self) -> list[Expr]:
        """The index of a map may come to cover its siblings' ranges too, so its sign is void."""
        maps = {each.index.name for each in every(Map, self.program.body)}
        return [sign for sign in signs(self.program) if names_in(sign).isdisjoint(maps)]

    @cached_property
    def _aliases(self) -> Aliases:
        return Aliases.of(self.program.body)

    def facts_throughout(self, loop: For | Map) -> Facts:
        """What is known before a loop, and stays true while it runs."""
        inside = set(self._facts_and_fixed[0][loop.body[0].origin].known)
        before = self._facts_and_fixed[0][loop.origin].known
        return Facts(tuple(fact for fact in before if fact in inside))

    def shares_memory(self, loop: For | Map) -> bool:
        return any(aliased(loop, self._aliases))

    def dependences(self, accesses: Accesses, facts: Facts) -> LoopDependences:
        known_signs = Facts().also(*self._signs)
        return LoopDependences(accesses, facts, known_signs, frozenset(), self.fixed_sizes)


@dataclass(frozen=True)
class Setting:
    context: Context
    maps: tuple[Map, ...]  # the nest so far, outermost first. Their own bodies are out of date
    body: Block
    on_host: Facts  # what holds before the nest, and throughout
    live: Live  # what is read after the nest

    @cached_property
    def facts(self) -> Facts:
        """What holds at the top of the body."""
        return self.on_host.plus(index_fact(loop.index, loop.range) for loop in self.maps)

    @cached_property
    def scopes(self) -> dict[int, Scope]:
        """By the origin of each statement that is in no inner map."""
        return scopes_in(self.body, self.maps)

    @cached_property
    def liveness(self) -> Liveness:
        """Within one iteration."""
        return Liveness.of(self.body)

    @cached_property
    def private(self) -> frozenset[str]:
        """The names that an iteration defines."""
        return frozenset(assigned(self.body))

    @cached_property
    def varying(self) -> frozenset[str]:
        """The names that mean nothing to the host."""
        return frozenset(set_in(self.around(self.body)))

    @cached_property
    def reductions(self) -> tuple[Reduction, ...]:
        return reductions_of(self.maps)

    @cached_property
    def iterations(self) -> int | None:
        counts = [likely_count(loop.range, self.context.sizes) for loop in self.maps]
        return None if None in counts else math.prod(count or 0 for count in counts)

    @property
    def indices(self) -> str:
        return indices_named(self.maps)

    def around(self, body: Block) -> Block:
        return nested(self.maps, body)


@dataclass(frozen=True)
class Outcome:
    """What one level of a nest becomes."""

    body: Block
    summary: str
    why: str
    on_host: Block = ()  # to be run before the nest
    provided: tuple[Assumption, ...] = ()
    box: Box | None = field(default=None, repr=False)


def index_fact(index: Var, bounds: Range) -> Fact:
    return Fact.of(all_of(in_range(index, bounds)), settles=Place(index.name))


def definitions(on_host: Block) -> list[Fact]:
    assigns = (stmt for stmt in on_host if isinstance(stmt, Assign))
    return [Fact.of(compare(s.var, Op.EQ, s.value), Place(s.var.name), True) for s in assigns]
