"""Lower a loop that the threads of one block reduce together.

    for j in together(m, sum=total):          partial = 0
        total += a[i, j]               ->     for j in together(m):
                                                  partial += a[i, j]
                                              merge the partials; the first thread shares the result
                                              total += result

Every thread then has the finished value, as the rest of the iteration expects.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from kernelkit.ir.arithmetic import constant, trip_count
from kernelkit.ir.liveness import Liveness
from kernelkit.ir.nodes import (
    Apply,
    Array,
    Assign,
    Atomic,
    Axis,
    Barrier,
    Block,
    Expr,
    For,
    Launch,
    Load,
    Map,
    Reduction,
    Stmt,
    Store,
    Var,
    While,
)
from kernelkit.ir.teams import by_one_thread, is_team_map, team_chain, thread_body, with_thread_body
from kernelkit.ir.types import INT, Scalar
from kernelkit.ir.walk import contains, rewrite, substituted, with_blocks
from kernelkit.passes.common.cells import FIRST
from kernelkit.passes.common.nests import in_order
from kernelkit.passes.common.trees import element_of, every, located, noted
from kernelkit.passes.merging.explaining import Merged, Scattered
from kernelkit.passes.merging.groups import Groups
from kernelkit.passes.merging.operators import (
    FIRST_RANK,
    Partial,
    folded,
    has_atomic,
    iteration_number,
    put,
    with_ranks,
)
from kernelkit.passes.merging.strategies import BEST_FIRST, Merger
from kernelkit.passes.merging.updates import OWN_SHARE, at_identity, into_partials, steady_elements


@dataclass(frozen=True)
class _Result:
    partial: Partial
    start: Block
    commit: Block  # for the first thread, which holds the finished partial
    receive: Block = ()  # for every thread, after a barrier


@dataclass
class TeamLowering:
    launch: Launch
    merger: Merger
    outcomes: list[Merged | Scattered] = field(default_factory=list)

    def lowered(self) -> Launch:
        groups = Groups.of(self.launch, list(Axis), self.merger.names)
        liveness = Liveness.of(self.launch.body)

        def visit(block: Block, is_repeated: bool) -> Block:
            new: list[Stmt] = []
            for stmt in block:
                if is_team_map(stmt):
                    live = liveness.after[stmt.origin]
                    new += located(self._loop(stmt, groups, live, is_repeated), stmt)
                else:
                    repeats = is_repeated or isinstance(stmt, For | While)
                    new.append(with_blocks(stmt, functools.partial(visit, is_repeated=repeats)))
            return tuple(new)

        body = visit(thread_body(self.launch), is_repeated=False)
        opening = located((*self.merger.allocations, *groups.opening), self.launch)
        return with_thread_body(self.launch, opening + body)

    def _loop(self, loop: Map, groups: Groups, live: Collection[str], is_repeated: bool) -> Block:
        chain = team_chain(loop)
        reductions = dict.fromkeys(each for link in chain for each in link.reductions)
        is_alone = all(constant(trip_count(link.range)) == 1 for link in chain)
        if not reductions and (is_alone or not contains(loop.body, Atomic)):
            return (loop,)
        work, results = self._elements(chain, [each.target for each in reductions], loop)
        for each in reductions:
            if isinstance(target := each.target, Var):
                work, result = self._variable(each, target, work, iteration_number(chain), live)
                results.append(result)
        starts = tuple(stmt for each in results for stmt in each.start)
        merging = self._merged(results, groups, loop, is_repeated) if results else ()
        starts = noted(starts, OWN_SHARE)
        return (*starts, self._rebuilt(chain, work), *merging)

    def _elements(
        self, chain: Sequence[Map], targets: Collection[Var | Array], at: Stmt
    ) -> tuple[Block, list[_Result]]:
        """An array that no other block updates needs atomics only if it is scattered into."""
        work = rewrite(chain[-1].body, lambda stmt: (_as_atomic(stmt, targets),))
        elements = steady_elements(work, [link.index for link in chain])
        scattered = {
            each.array: None for each in every(Atomic, work) if each.origin not in elements
        }
        elements = {o: each for o, each in elements.items() if each.place.array not in scattered}
        partials, results = {}, []
        for each in dict.fromkeys(elements.values()):
            place = each.place
            partials[each] = own = each.partial(place.array.name, self.merger.names)
            if place.array in targets:
                commit = folded(each.op, place, own.value)
            else:
                commit = Atomic(place.array, place.indices, own.value, each.op)
            results.append(_Result(own, at_identity([own]), (each.if_updated(own, commit),)))
        why = "a block that runs one iteration makes no copy of it"
        self.outcomes += (Scattered(array.name, why, at) for array in scattered)
        return into_partials(work, {o: partials[each] for o, each in elements.items()}), results

    def _variable(
        self, reduction: Reduction, target: Var, work: Block, number: Expr, live: Collection[str]
    ) -> tuple[Block, _Result]:
        names = self.merger.names
        wanted = [target, *(var for var in reduction.along if var.name in live)]
        own = {var: Var(names.fresh(f"partial_{var.name}"), var.type) for var in wanted}
        cells = [Load(array, FIRST) for array in self.merger.shared(wanted, "result", 1)]
        share = tuple(map(put, cells, own.values()))
        if not reduction.along:
            partial = Partial(target.name, reduction.op, (own[target],))
            receive = (folded(reduction.op, target, cells[0]),)
            return _renamed(work, own), _Result(partial, at_identity([partial]), share, receive)
        rank = Var(names.fresh(f"{target.name}_rank"), INT)
        partial = Partial(target.name, reduction.op, (*own.values(), rank))
        start = tuple(map(put, partial.variables, (*wanted, FIRST_RANK)))
        work = _renamed(with_ranks(work, target, rank, number), own)
        return work, _Result(partial, start, share, tuple(map(put, wanted, cells)))

    def _rebuilt(self, chain: Sequence[Map], work: Block) -> Stmt:
        """If the device lacks an atomic that the work needs, one thread does all of it."""
        is_possible = all(has_atomic(a.op, Scalar(a.array.dtype)) for a in every(Atomic, work))
        if not is_possible:
            work = rewrite(work, lambda stmt: (_as_store(stmt),))
        for link in reversed(chain):
            loop = replace(link, body=work, reductions=())
            work = (loop if is_possible else in_order(loop),)
        return work[0] if is_possible else by_one_thread(work, self.merger.names)

    def _merged(self, results: list[_Result], groups: Groups, at: Stmt, is_repeated: bool) -> Block:
        choices = {each.partial: self.merger.choose(each.partial, groups, at) for each in results}
        self.outcomes += (Merged(p, c, groups, at, in_team=True) for p, c in choices.items())
        gathered: Block = ()
        for strategy in BEST_FIRST:
            chosen = [each for each, choice in choices.items() if choice.strategy == strategy]
            gathered += self.merger.gathered(strategy, chosen, groups)
        block = groups.then_leader(gathered, tuple(s for each in results for s in each.commit))
        if receive := tuple(stmt for each in results for stmt in each.receive):
            block += (Barrier(note="every thread needs the finished result"), *receive)
        # Two barriers already keep one round's reads apart from the next round's stores.
        if is_repeated and not (receive and contains(gathered, Barrier)):
            block += (Barrier(note="the next round reuses the shared memory"),)
        return block


def _as_atomic(stmt: Stmt, targets: Collection[Var | Array]) -> Stmt:
    match stmt:
        case Store(array, indices, Apply(op, (Load(read), value))) if read == array in targets:
            return Atomic(array, indices, value, op, span=stmt.span, origin=stmt.origin)
    return stmt


def _as_store(stmt: Stmt) -> Stmt:
    if not isinstance(stmt, Atomic) or has_atomic(stmt.op, Scalar(stmt.array.dtype)):
        return stmt
    update = folded(stmt.op, element_of(stmt), stmt.value)
    return replace(update, span=stmt.span, origin=stmt.origin)


def _renamed(block: Block, own: dict[Var, Var]) -> Block:
    def visit(stmt: Stmt) -> Block:
        if isinstance(stmt, For | Map):
            others = tuple(each for each in stmt.reductions if each.target not in own)
            return (replace(stmt, reductions=others),)
        if isinstance(stmt, Assign):
            return (replace(stmt, var=own.get(stmt.var, stmt.var)),)
        return (stmt,)

    values: dict[Expr, Expr] = {var: own[var] for var in own}
    return rewrite(substituted(block, values), visit)
