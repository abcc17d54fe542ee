"""Ask z3 whether conditions can hold together. No other module imports it.

An answer depends on the question alone: each gets a new context, and a budget that counts z3's
steps rather than seconds. So a lesson prints the same text on a slow machine as on a fast one.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

import z3

from kernelkit.analysis import products
from kernelkit.analysis.smtlib import Script
from kernelkit.ir.nodes import Dim, Expr, Var

# z3's `rlimit` for each check. Merely reading a long question uses some of it.
EFFORT, EFFORT_PER_LINE = 80_000, 200

Example = Mapping[Expr, int]  # a value for each variable and shape


class NoExample(Enum):
    IMPOSSIBLE = "there is none"
    GAVE_UP = "none was found within the budget"


def solve(conditions: Iterable[Expr], smallest: Iterable[Expr] = ()) -> Example | NoExample:
    """Values that meet the conditions, and bring each of `smallest` in turn closest to zero."""
    script = Script()
    for condition in conditions:
        script.assume(condition)
    goals = []
    for goal in smallest:
        goals.append(script.declare())
        script.require(f"(= {goals[-1]} (abs {script.term(goal)}))")
    wanted = {atom: name for atom, name in script.atoms.items() if isinstance(atom, Var | Dim)}
    if script.products:
        loosely = "\n".join([*script.lines, *products.ordered(script.products)])
        if _solved(loosely, ()) is NoExample.IMPOSSIBLE:
            return NoExample.IMPOSSIBLE
    found = _solved("\n".join([*script.lines, *products.defined(script.products)]), tuple(goals))
    if isinstance(found, NoExample):
        return found
    return {atom: found.get(name, 0) for atom, name in wanted.items()}


def is_impossible(conditions: Iterable[Expr]) -> bool:
    """False when unsure."""
    return solve(conditions) is NoExample.IMPOSSIBLE


@functools.lru_cache(maxsize=4096)
def _solved(text: str, goals: tuple[str, ...]) -> Mapping[str, int] | NoExample:
    context = z3.Context()
    solver = z3.SimpleSolver(ctx=context)
    # Left to itself, z3 would swallow the stop button and answer "unknown".
    solver.set(rlimit=EFFORT + EFFORT_PER_LINE * text.count("\n"), ctrl_c=False)
    solver.from_string(text)
    answer = solver.check()
    if answer != z3.sat:
        return NoExample.IMPOSSIBLE if answer == z3.unsat else NoExample.GAVE_UP
    model = solver.model()
    for goal in goals:
        model = _minimised(solver, model, z3.Int(goal, context))
    return {each.name(): _number(model[each]) for each in model.decls() if each.arity() == 0}


def _minimised(solver: Any, model: Any, goal: Any) -> Any:
    """Search from below, since most answers are tiny, and then hold the goal where it is."""
    low, best = 0, _number(model.eval(goal, model_completion=True))
    while low < best:
        bound = min(2 * low, (low + best) // 2)
        solver.push()
        solver.add(goal <= bound)
        answer = solver.check()
        if answer == z3.sat:
            model = solver.model()
            best = _number(model.eval(goal, model_completion=True))
        else:
            low = bound + 1 if answer == z3.unsat else best
        solver.pop()
    solver.add(goal == best)
    return model


def _number(value: Any) -> int:
    return int(value.as_long()) if z3.is_int_value(value) else z3.is_true(value)
