"""Spread a min or max that starts afresh at every NaN, as Python's `max(x, best)` does.

    for i in range(n):                  for i in parallel(n, maximum=best):
        best = max(a[i], best)  ->          best = maximum(best, a[i])
                                        if best != best:
                                            for i in range(n):
                                                best = max(a[i], best)

With no NaN, order does not matter. With one it does, and NumPy's `maximum` ends as a NaN too, so
the loop is run again in order. Starting that from the NaN is right: either it was the first
value, or a later NaN wipes out whatever came before it.
"""

from __future__ import annotations

from dataclasses import replace

from kernelkit.analysis.definitions import are_apart
from kernelkit.analysis.folds import PASSING_NAN
from kernelkit.ir.aliases import Pairs, partners
from kernelkit.ir.arithmetic import all_of, is_entered, shape_of, within
from kernelkit.ir.inlining import set_in
from kernelkit.ir.liveness import live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Apply,
    Array,
    Assign,
    Block,
    Expr,
    For,
    If,
    Load,
    Stmt,
    Store,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import as_written
from kernelkit.ir.slicing import sliced
from kernelkit.ir.types import BOOL
from kernelkit.ir.walk import (
    assigned,
    contains,
    copied,
    names_in,
    rewrite,
    statements,
    stored,
    touched,
)
from kernelkit.passes.common.trees import own_accesses, own_loads


def restart_obstacle(loop: For, aliases: Pairs) -> str | None:
    """Why the loop could not be run again for one of its accumulators alone."""
    accumulators = _restarting(loop)
    changed = set_in((loop,)) | stored(loop.body)
    aliased = {other for name in stored(loop.body) for other in partners(name, aliases) - {name}}
    elements = [held for held in accumulators if isinstance(held, Load)]
    for held in accumulators:
        stand_in = Var("#held", held.type)  # no Python name has a #
        again = _alone(loop, held, stand_in)
        lost = (name for name in touched(again).keys() & changed if not _is_final(name, loop))
        inputs = (live_in(again) & assigned(loop.body).keys()).union(lost)
        inputs |= touched(again).keys() & aliased
        if inputs or (isinstance(held, Load) and not _is_fixed(held, elements, changed)):
            name = as_written(held)
            return (
                f"{name} starts afresh at each NaN, which makes the order matter. "
                f"Put it first, as in max({name}, x), or use np.maximum or np.minimum"
            )
    return None


def _is_final(array: str, loop: For) -> bool:
    """Whether the loop reads only what it leaves there: `new[i] = ...`, and then `new[i]`."""
    inside = list(statements(loop.body))
    stores = [at for at, s in enumerate(inside) if isinstance(s, Store) and s.array.name == array]
    early = inside[: max(stores, default=0) + 1]
    is_read_early = any(load.array.name == array for stmt in early for load in own_loads(stmt))
    if is_read_early or array in assigned(loop.body) or contains(loop.body, While):
        return False
    # An inner loop must not come back to an element: all use one, which has that loop's index.
    accesses = (each for stmt in inside for each in own_accesses(stmt))
    elements = {each.indices for each in accesses if each.array.name == array}
    inner = {s.index for s in inside if isinstance(s, For)}
    return not inner or (len(elements) == 1 and inner.issubset(*elements))


def _is_fixed(element: Load, elements: list[Load], changed: set[str]) -> bool:
    siblings = (each for each in elements if each.array == element.array and each != element)
    is_apart = all(are_apart(element.indices, each.indices) for each in siblings)
    return is_apart and names_in(*element.indices).isdisjoint(changed)


def with_second_runs(loop: For, names: Names) -> tuple[For, Block]:
    """A loop that may run in any order, and what must follow it."""
    accumulators = _restarting(loop)

    def passing_nan(stmt: Stmt) -> Block:
        match stmt:
            case Assign(value=Apply(op, (term, held))) | Store(value=Apply(op, (term, held))) if (
                held in accumulators and _restarted(stmt)
            ):
                return (replace(stmt, value=Apply(PASSING_NAN[op], (held, term), held.type)),)
        return (stmt,)

    runs = tuple(stmt for held in accumulators for stmt in _second_run(loop, held, names))
    return replace(loop, body=rewrite(loop.body, passing_nan)) if accumulators else loop, runs


def without_restarts(loop: For) -> For:
    """For a loop that stays in order, whose updates stay as the user wrote them."""
    targets = {_target(held) for held in _restarting(loop)}
    return replace(loop, reductions=tuple(r for r in loop.reductions if r.target not in targets))


def _second_run(loop: For, held: Var | Load, names: Names) -> Block:
    span = loop.span
    tests: list[Expr] = []
    if isinstance(held, Var):
        again = _alone(loop, held, held)
    else:
        # If the element does not exist, no iteration came to it: that would have raised.
        tests = [is_entered(loop.range), *map(within, held.indices, shape_of(held.array))]
        var = Var(names.fresh(f"{held.array.name}_again"), held.type)
        store = Store(held.array, held.indices, var, span=span)
        again = (Assign(var, held, span=span), *_alone(loop, held, var), store)
    condition = all_of([*tests, Apply(Op.NE, (held, held), BOOL)])
    note = "after a NaN the order matters, so go through the values again, one by one"
    return (If(condition, copied(again), span=span, note=note),)


def _alone(loop: For, held: Var | Load, var: Var) -> Block:
    """The part of the loop that one accumulator needs, with `var` in its place."""

    def redirected(stmt: Stmt) -> Block:
        match stmt:
            case For():
                return (replace(stmt, promised=False, reductions=()),)
            case Assign(value=Apply(op, (term, _))) | Store(value=Apply(op, (term, _))) if (
                _restarted(stmt) == held
            ):
                return (Assign(var, Apply(op, (term, var), var.type), span=stmt.span),)
        return (stmt,)

    return sliced(rewrite((loop,), redirected), [var.name])


def _restarting(loop: For) -> list[Var | Load]:
    """The accumulators that come second in their updates."""
    targets = {each.target for each in loop.reductions if each.op in PASSING_NAN.values()}
    accumulators = filter(None, map(_restarted, statements(loop.body))) if targets else ()
    return list(dict.fromkeys(held for held in accumulators if _target(held) in targets))


def _restarted(stmt: Stmt) -> Var | Load | None:
    match stmt:
        case Assign(var, Apply(Op.MIN | Op.MAX, (_, second))) if second == var:
            return var
        case Store(array, at, Apply(Op.MIN | Op.MAX, (_, second))) if second == Load(array, at):
            return Load(array, at)
    return None


def _target(held: Var | Load) -> Var | Array:
    return held.array if isinstance(held, Load) else held
