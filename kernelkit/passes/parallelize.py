"""Turn each loop whose iterations are independent into a parallel map.

    for i in range(n):                  for i in parallel(n):
        for k in range(m):      ->          for k in range(m):
            y[i] += a[i, k]                     y[i] += a[i, k]

Legal when the loop runs to its end, no variable goes from one iteration to the next, and no
iteration writes an element that another one reads or writes. `prange` promises the last of these.
The targets of a loop's reductions are exempt, though not every such loop is worth a map. The parts
of this pass are in `parallel`.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from kernelkit.analysis.accesses import Access
from kernelkit.analysis.dependences import (
    Conflict,
    Dependences,
    Independent,
    LoopDependences,
    Undecided,
)
from kernelkit.analysis.folds import NoReduction
from kernelkit.analysis.reductions import Recognised, recognised
from kernelkit.analysis.scalars import Carried, carried, reaches_memory
from kernelkit.errors import CompileError, Refusal
from kernelkit.ir.jumps import jumps_out, without_jumps
from kernelkit.ir.liveness import Liveness
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Array, Block, For, Map, Stmt, Var, While
from kernelkit.ir.printing import listed, text
from kernelkit.ir.program import Assumption, Program
from kernelkit.ir.types import BOOL
from kernelkit.ir.walk import assigned, statements, stored, subexpressions, with_blocks
from kernelkit.options import Options
from kernelkit.passes.common.nests import targets_of
from kernelkit.passes.parallel.decisions import (
    Decision,
    control_obstacle,
    described,
    explained,
    index_name,
    title,
)
from kernelkit.passes.parallel.nan_order import restart_obstacle, with_second_runs, without_restarts
from kernelkit.passes.parallel.spreading import Choice, choices
from kernelkit.passes.step import Rewrite

LOST_UPDATES = "Threads that update one element at once would undo each other's work, prange or not"


def parallelize(program: Program, options: Options) -> Rewrite:
    loops = [stmt for stmt in statements(program.body) if isinstance(stmt, For | While)]
    if not loops:
        raise Refusal("there is no loop to run in parallel")
    dependences, liveness = Dependences(program), Liveness.of(program.body)
    decisions = [_decided(loop, dependences, liveness) for loop in loops]
    if any(isinstance(loop, For) and loop.reductions for loop in loops):
        spread = choices(program, _parallel(decisions), options)
        decisions = [_weighed(each, spread.get(each.loop.origin), options) for each in decisions]
    reason = explained(decisions)
    if not (chosen := _parallel(decisions)):
        raise Refusal(reason, loops[0])
    assumptions = (
        Assumption(condition, f"the iterations of {title(decision.loop)} must be independent")
        for decision in decisions
        for condition in decision.provided
    )
    parallel = replace(program, body=_with_maps(program.body, chosen, Names.of(program)))
    return Rewrite(parallel.assuming(*assumptions), reason)


def _parallel(decisions: Sequence[Decision]) -> set[int]:
    return {decision.loop.origin for decision in decisions if decision.is_parallel}


def _with_maps(block: Block, chosen: Collection[int], names: Names) -> Block:
    def inside(stmt: Stmt) -> Stmt:
        return with_blocks(stmt, lambda inner: _with_maps(inner, chosen, names))

    def as_map(stmt: Stmt) -> Block:
        if not isinstance(stmt, For):
            return (inside(stmt),)
        if stmt.origin not in chosen:
            return (inside(without_restarts(stmt)),)
        loop, after = with_second_runs(stmt, names)
        body = _with_maps(loop.body, chosen, names)
        body = without_jumps(body, jumps_out(body), lambda: Var(names.fresh("skip"), BOOL))
        parallel = Map(loop.index, loop.range, body, reductions=loop.reductions)
        return (replace(parallel, span=loop.span, origin=loop.origin), *after)

    return tuple(new for stmt in block for new in as_map(stmt))


def _weighed(decision: Decision, choice: Choice | None, options: Options) -> Decision:
    """A reduction that may run in parallel need not."""
    loop = decision.loop
    if choice is None or not isinstance(loop, For):
        return decision
    folds = described(loop.reductions)
    if "lower-reductions" in options.skip:
        choice = Choice(False, "only lower-reductions can merge the threads' results")
    if not choice.is_spread:
        return Decision(loop, False, f"{folds}, but {choice.why}", is_by_choice=True)
    why = f"{folds}, so threads can each fold a share and merge their results"
    if stored(loop.body) - {each.target.name for each in loop.reductions} or decision.provided:
        why += f". Apart from that, {decision.why}"
    return replace(decision, why=f"{why}. That pays, as {choice.why}" if choice.why else why)


def _decided(loop: For | While, dependences: Dependences, liveness: Liveness) -> Decision:
    if isinstance(loop, While):
        return Decision(loop, False, "it learns only as it goes how many iterations it has")
    if obstacle := control_obstacle(loop):
        return Decision(loop, False, obstacle)
    decision = _Judge(loop, dependences, liveness.after[loop.origin]).decision()
    aliases = dependences.aliases.before[loop.origin]
    if decision.is_parallel and (obstacle := restart_obstacle(loop, aliases)):
        return Decision(loop, False, obstacle)
    return decision


@dataclass(frozen=True)
class _Judge:
    """Decides about one loop that runs to its end."""

    loop: For
    dependences: Dependences
    live_after: Collection[str]

    def decision(self) -> Decision:
        loop = self.loop
        folded = targets_of(loop.reductions)
        if variables := list(carried(loop, self.live_after, self.dependences.facts, folded)):
            return self._carrying(variables)
        arrays = self.dependences.of(loop).ignoring(folded)
        match arrays.verdict():
            case Independent(()) if not stored(loop.body):
                return Decision(loop, True, "it writes to no array")
            case Independent(provided):
                why = "no iteration touches an element that another one writes"
                proviso = f", provided that {listed(map(text, provided))}" if provided else ""
                return Decision(loop, True, why + proviso, provided)
            case Conflict() as conflict:
                return self._conflicting(arrays, conflict)
            case Undecided(why):
                return self._undecided(arrays, why)

    def _carrying(self, variables: Sequence[Carried]) -> Decision:
        loop, targets = self.loop, assigned(self.loop.body)
        found = [(each, self._recognised(targets[each.name])) for each in variables]
        for each, fold in found if loop.promised else ():
            is_certain = isinstance(fold, NoReduction) and fold.is_certain
            is_stored = not isinstance(fold, Recognised) and reaches_memory(loop, each.name)
            if (is_certain or is_stored) and self.dependences.of(loop).surely_repeats():
                _reject_promise(loop, _reading([each]) + _remark(each.name, fold))
        remarks = (_remark(each.name, fold) for each, fold in found)
        return Decision(loop, False, _reading(variables) + next(filter(None, remarks), ""))

    def _conflicting(self, arrays: LoopDependences, conflict: Conflict) -> Decision:
        loop, array = self.loop, conflict.witness.write.array
        fold = self._accumulating(arrays, array)
        why = conflict.witness.text(index_name(loop)) + _remark(array.name, fold)
        if not conflict.is_certain:
            return Decision(loop, False, f"for some inputs, {why}")
        if not loop.promised:
            return Decision(loop, False, why)
        if isinstance(fold, NoReduction) and fold.is_certain:
            _reject_promise(loop, why)
        # As in Numba, `out[0] /= x[i]` does not break the promise: updates may have any order.
        match arrays.verdict(others=lambda access: not access.is_update):
            case Conflict(witness, is_certain=True):
                remark = _remark(array.name, fold) * (witness.write.array == array)
                _reject_promise(loop, witness.text(index_name(loop)) + remark)
        return Decision(loop, False, f"{why}. {LOST_UPDATES}")

    def _undecided(self, arrays: LoopDependences, why: str) -> Decision:
        loop, accumulates = self.loop, arrays.body.accumulates
        match arrays.verdict(accumulates, accumulates):
            case Independent(provided) if loop.promised:
                return Decision(loop, True, f"prange is trusted, though {why}", provided)
            case Independent():
                advice = "If no two iterations share an element, say so with prange"
                return Decision(loop, False, f"{why}. {advice}")
        updated = dict.fromkeys(each.array for each in filter(accumulates, arrays.body.found))
        remarks = (_remark(array.name, self._accumulating(arrays, array)) for array in updated)
        return Decision(loop, False, f"{why}{next(filter(None, remarks), '')}. {LOST_UPDATES}")

    def _accumulating(
        self, arrays: LoopDependences, array: Array
    ) -> Recognised | NoReduction | None:
        """Only for what may be meant as an accumulator: not a stencil, nor a time loop's state."""
        body = arrays.body

        def is_candidate(write: Access) -> bool:
            indices = set(subexpressions(*write.indices))
            return bool(body.mysteries(*write.indices)) or indices.isdisjoint(body.private)

        writes = (each for each in body.found if each.is_write and each.array == array)
        return self._recognised(array) if any(map(is_candidate, writes)) else None

    def _recognised(self, target: Var | Array) -> Recognised | NoReduction | None:
        if isinstance(target, Array) and target.name in assigned(self.loop.body):
            return None
        aliases = self.dependences.aliases.before[self.loop.origin]
        return recognised(self.loop, target, self.live_after, aliases)


def _remark(name: str, fold: Recognised | NoReduction | None) -> str:
    """A further sentence, on an accumulator that the loop does not list as a reduction."""
    match fold:
        case NoReduction():
            verdict = "is no reduction" if fold.is_certain else "does not count as a reduction"
            return f". {name} {verdict}: {fold.why}"
        case Recognised(hastened=(first, *_)):
            return f". {name} is a reduction only if every iteration may read {text(first)}"
        case Recognised(reductions=reductions):
            return f". {described(reductions)}, which only find-reductions can free from its order"
    return ""


def _reject_promise(loop: For, why: str) -> NoReturn:
    raise CompileError(
        f"prange promises that the iterations are independent, but {why}. "
        "Use range to run them in order, or compute each result from the inputs alone "
        "and store it in an element of its own.",
        loop,
    )


def _reading(variables: Sequence[Carried]) -> str:
    inside = [each.name for each in variables if each.is_read_inside]
    names = inside or [each.name for each in variables]
    them = "it" if len(names) == 1 else "them"
    if inside:
        return f"an iteration reads {listed(names)} as an earlier one left {them}"
    return f"later code reads {listed(names)}, and any iteration may be the last to set {them}"
