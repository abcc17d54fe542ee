"""Turn each loop whose iterations are independent into a parallel map.

    for i in range(n):                  for i in parallel(n):
        for k in range(m):      ->          for k in range(m):
            y[i] += a[i, k]                     y[i] += a[i, k]

Legal when the loop runs to its end, no variable goes from one iteration to the next, and no
iteration writes an element that another one reads or writes. `prange` promises the last of these.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from kernelkit.analysis.dependences import (
    Conflict,
    Dependences,
    Independent,
    LoopDependences,
    Undecided,
)
from kernelkit.analysis.scalars import Carried, carried, reaches_memory
from kernelkit.errors import CompileError, Refusal
from kernelkit.ir.jumps import jumps_out, without_jumps
from kernelkit.ir.liveness import Liveness
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Bind,
    Block,
    Break,
    For,
    Map,
    Return,
    Stmt,
    Var,
    While,
)
from kernelkit.ir.printing import headline, listed, text
from kernelkit.ir.program import Assumption, Program
from kernelkit.ir.types import BOOL
from kernelkit.ir.walk import rewrite, statements, stored
from kernelkit.options import Options
from kernelkit.passes.decisions import Decision, explained, index_name, title
from kernelkit.passes.step import Rewrite

LOST_UPDATES = "Threads that update one element at once would undo each other's work, prange or not"


def parallelize(program: Program, options: Options) -> Rewrite:
    loops = [stmt for stmt in statements(program.body) if isinstance(stmt, For | While)]
    if not loops:
        raise Refusal("there is no loop to run in parallel")
    dependences, liveness = Dependences(program), Liveness.of(program.body)
    decisions = [_decided(loop, dependences, liveness) for loop in loops]
    reason = explained(decisions)
    chosen = {decision.loop.origin for decision in decisions if decision.is_parallel}
    if not chosen:
        raise Refusal(reason, loops[0])
    names = Names.of(program)

    def as_map(stmt: Stmt) -> Block:
        if stmt.origin not in chosen or not isinstance(stmt, For):
            return (stmt,)
        continues = jumps_out(stmt.body)
        body = without_jumps(stmt.body, continues, lambda: Var(names.fresh("skip"), BOOL))
        return (Map(stmt.index, stmt.range, body, span=stmt.span, origin=stmt.origin),)

    assumptions = (
        Assumption(condition, f"the iterations of {title(decision.loop)} must be independent")
        for decision in decisions
        for condition in decision.provided
    )
    parallel = replace(program, body=rewrite(program.body, as_map))
    return Rewrite(parallel.assuming(*assumptions), reason)


def _decided(loop: For | While, dependences: Dependences, liveness: Liveness) -> Decision:
    if isinstance(loop, While):
        return Decision(loop, False, "it learns only as it goes how many iterations it has")
    if obstacle := _control_obstacle(loop):
        return Decision(loop, False, obstacle)
    if variables := list(carried(loop, liveness.after[loop.origin], dependences.facts)):
        certain = [each for each in variables if reaches_memory(loop, each.name)]
        if loop.promised and certain and dependences.of(loop).surely_repeats():
            _reject_promise(loop, _carrying(certain[:1]))
        return Decision(loop, False, _carrying(variables))
    arrays = dependences.of(loop)
    match arrays.verdict():
        case Independent(()) if not stored(loop.body):
            return Decision(loop, True, "it writes to no array")
        case Independent(provided):
            why = "no iteration touches an element that another one writes"
            proviso = f", provided that {listed(map(text, provided))}" if provided else ""
            return Decision(loop, True, why + proviso, provided)
        case Conflict() as conflict:
            return _conflicting(loop, arrays, conflict)
        case Undecided(why):
            return _undecided(loop, arrays, why)


def _control_obstacle(loop: For) -> str | None:
    for jump in jumps_out(loop.body):
        if isinstance(jump, Break | Return):
            word = "break" if isinstance(jump, Break) else "return"
            where = f" on line {jump.span.line}" if jump.span else ""
            return f"the `{word}`{where} decides whether later iterations run at all"
    for stmt in statements(loop.body):
        if isinstance(stmt, Bind):
            return f"`{headline(stmt)}` changes which array a name stands for"
    return None


def _conflicting(loop: For, arrays: LoopDependences, conflict: Conflict) -> Decision:
    why = conflict.witness.text(index_name(loop))
    if not conflict.is_certain:
        return Decision(loop, False, f"for some inputs, {why}")
    if not loop.promised:
        return Decision(loop, False, why)
    # As in Numba, `out[0] += x[i]` does not break the promise: a sum can be reordered.
    match arrays.verdict(others=lambda access: not access.is_update):
        case Conflict(witness, is_certain=True):
            _reject_promise(loop, witness.text(index_name(loop)))
    return Decision(loop, False, f"{why}. {LOST_UPDATES}")


def _undecided(loop: For, arrays: LoopDependences, why: str) -> Decision:
    accumulates = arrays.body.accumulates
    match arrays.verdict(accumulates, accumulates):
        case Independent(provided) if loop.promised:
            return Decision(loop, True, f"prange is trusted, though {why}", provided)
        case Independent():
            advice = "If no two iterations share an element, say so with prange"
            return Decision(loop, False, f"{why}. {advice}")
    return Decision(loop, False, f"{why}. {LOST_UPDATES}")


def _reject_promise(loop: For, why: str) -> NoReturn:
    raise CompileError(
        f"prange promises that the iterations are independent, but {why}. "
        "Use range to run them in order, or compute each result from the inputs alone "
        "and store it in an element of its own.",
        loop,
    )


def _carrying(variables: Sequence[Carried]) -> str:
    inside = [each.name for each in variables if each.is_read_inside]
    names = inside or [each.name for each in variables]
    them = "it" if len(names) == 1 else "them"
    if inside:
        return f"an iteration reads {listed(names)} as an earlier one left {them}"
    return f"later code reads {listed(names)}, and any iteration may be the last to set {them}"
