"""Find the loops that fold many values into few, and spell each update one way.

    for i in range(n):                  for i in range(n, sum=total, max=best):
        total = a[i] + total                total += a[i]
        if a[i] > best:         ->          best = max(best, a[i])
            best = a[i]

The loop still runs in order, and means what it did. The note on it says that each iteration
touches the accumulator only to fold a value in with one associative operator, so `parallelize` may
take the iterations in any order.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from kernelkit.analysis.accesses import Access
from kernelkit.analysis.assumptions import relations_of
from kernelkit.analysis.dependences import Conflict, Dependences, Independent
from kernelkit.analysis.reductions import Recognised, candidates, recognised
from kernelkit.errors import Refusal
from kernelkit.ir.aliases import Aliases
from kernelkit.ir.arithmetic import TRUE
from kernelkit.ir.liveness import Live, Liveness
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Array, Block, Dim, For, Stmt, Store, Var
from kernelkit.ir.program import Assumption, Program
from kernelkit.ir.walk import subexpressions, with_blocks
from kernelkit.options import Options
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.proofs import Proofs
from kernelkit.passes.common.trees import every
from kernelkit.passes.common.wording import LONGEST_SUMMARY
from kernelkit.passes.parallel.decisions import control_obstacle, described, title
from kernelkit.passes.parallel.hidden_accumulators import Offer, offers
from kernelkit.passes.step import Rewrite, where

LEGALITY = (
    "Each is touched only to fold values in with one associative operator, "
    "so the values may come in any order."
)
ROUNDING = " Another order rounds floats differently, so their last digits may change."


def find_reductions(program: Program, options: Options) -> Rewrite:
    finder = _Finder(program)
    body = finder.block(program.body)
    loops = [loop for loop in every(For, body) if loop.reductions]
    if not loops:
        raise Refusal("no loop folds many values into few")
    found = replace(program, body=body).assuming(*finder.assumptions)
    return Rewrite(found, "\n".join(_explained(loops)))


def _explained(loops: list[For]) -> Iterator[str]:
    reductions = list(dict.fromkeys(each for loop in loops for each in loop.reductions))
    summary = described(reductions)
    yield summary if len(summary) < LONGEST_SUMMARY else f"{len(reductions)} reductions"
    yield from (f"{where(loop)}in {title(loop)}, {described(loop.reductions)}." for loop in loops)
    yield LEGALITY + ROUNDING * any(each.rounds for each in reductions)


Folded = frozenset[Var | Array]


def _folded(loop: For) -> Folded:
    return frozenset(name for each in loop.reductions for name in (each.target, *each.along))


@dataclass
class _Finder:
    program: Program
    assumptions: list[Assumption] = field(default_factory=list)
    # The new accumulators, each of which is read after its loop.
    added: frozenset[str] = frozenset()

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness.of(self.program.body)

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases.of(self.program.body)

    @cached_property
    def dependences(self) -> Dependences:
        return Dependences(self.program)

    @cached_property
    def proofs(self) -> Proofs:
        return Proofs(self.program)

    @cached_property
    def names(self) -> Names:
        return Names.of(self.program)

    def block(self, block: Block, around: Folded = frozenset()) -> Block:
        """`around` has what the loops around the block fold into."""
        return tuple(new for stmt in block for new in self._statement(stmt, around))

    def _statement(self, stmt: Stmt, around: Folded) -> Block:
        if not isinstance(stmt, For) or control_obstacle(stmt):
            return (with_blocks(stmt, partial(self.block, around=around)),)
        live = self._live_after(stmt, around)
        loop = self._annotated(stmt, list(candidates(stmt, live)), live)
        return self._with_new_accumulators(loop, around)

    def _live_after(self, loop: For, around: Folded) -> Live:
        """An outer loop's accumulator may have taken the place of a copy since `liveness`."""
        variables = (each.name for each in around if isinstance(each, Var))
        return self.liveness.after[loop.origin].union(self.added, variables)

    def _with_new_accumulators(self, loop: For, around: Folded) -> Block:
        """Take an offer of `hidden_accumulators` if all its variables are reductions."""
        pairs = self.aliases.before[loop.origin]
        folded = around | _folded(loop)
        has_more = not _folded(loop).issuperset(candidates(loop, self._live_after(loop, around)))
        for offer in offers(loop, pairs, self.names) if has_more else ():
            # The updates of a reduction must stay as they are, to become atomics.
            arrays = [store.array for store in every(Store, offer.after)]
            if not all(each not in folded and self._is_shared(loop, each) for each in arrays):
                continue
            self.added |= {var.name for var in offer.variables}
            live = self._live_after(loop, around)
            targets = [each for each in candidates(offer.loop, live) if isinstance(each, Var)]
            found = self._annotated(offer.loop, targets, live)
            if set(offer.variables) <= _folded(found) and self._can_start(offer):
                return offer.around(self._with_new_accumulators(found, around))
        return (with_blocks(loop, partial(self.block, around=folded)),)

    def _can_start(self, offer: Offer) -> bool:
        """`if ok[i] and a[i] < a[where]` may rely on never reading `a[where]` at all."""
        if offer.needs == TRUE:
            return True
        assuming = Assuming.of(self.program)
        facts = self.proofs.before(offer.loop)
        lengths = (part for part in subexpressions(offer.needs) if isinstance(part, Dim))
        floors = (floor for length in lengths for floor in assuming.floors(length))
        why = f"{title(offer.loop)} must be able to read the element that it starts from"
        is_safe = assuming.proves(facts, offer.needs, [*relations_of(assuming.sizes), *floors], why)
        self.assumptions += assuming.made
        return is_safe

    def _annotated(self, loop: For, targets: Sequence[Var | Array], live: Live) -> For:
        pairs = self.aliases.before[loop.origin]
        for target in targets:
            found = None if target in _folded(loop) else recognised(loop, target, live, pairs)
            if isinstance(found, Recognised) and self._is_shared(loop, target):
                reductions = loop.reductions + found.reductions
                folded = replace(loop, body=found.body, reductions=reductions)
                # Before, too: a read that the new form skips must not be one that would raise.
                is_safe = self._is_safe(folded, found) and self._is_safe(loop, found)
                loop = folded if is_safe else loop
        return loop

    def _is_shared(self, loop: For, target: Var | Array) -> bool:
        """Whether iterations meet in the target. `y[2 * i] += x[i]` is no reduction."""
        if isinstance(target, Var):
            return True
        arrays = self.dependences.of(loop)

        def is_own(access: Access) -> bool:
            return access.array == target

        def may_meet(access: Access) -> bool:
            is_fixed = set(arrays.body.private).isdisjoint(subexpressions(*access.indices))
            return is_fixed or arrays.body.accumulates(access)

        if any(map(arrays.body.is_common, filter(is_own, arrays.body.found))):
            return True
        match arrays.verdict(is_own, is_own):
            case Independent():
                return False
            case Conflict():
                return True
        return any(map(may_meet, filter(is_own, arrays.body.found)))

    def _is_safe(self, loop: For, found: Recognised) -> bool:
        """`same = same and a[i] == b[i]` may rely on never reaching the end of b."""
        provided = self.dependences.of(loop).in_bounds(found.hastened) if found.hastened else ()
        why = f"every iteration of {title(loop)} must be able to read its term"
        self.assumptions += (Assumption(condition, why) for condition in provided or ())
        return provided is not None
