"""Ask z3 whether conditions can hold together. No other module imports it.

A budget counts z3's steps rather than seconds, so a lesson prints the same text on a slow machine
as on a fast one. What z3 did earlier in a context steers its search, so examples and hard questions
get a new one. That takes far longer than an easy question does, so those share a solver.
"""

from __future__ import annotations

import functools
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from typing import Any

import z3

from kernelkit.analysis import products
from kernelkit.analysis.smtlib import Script
from kernelkit.ir.nodes import Dim, Expr, Var

# z3's `rlimit` for each check. Merely reading a long question uses some of it.
EFFORT, EFFORT_PER_LINE = 80_000, 200
QUICK_SHARE = 0.1  # of that. A question that needs no more is far from being given up.

Example = Mapping[Expr, int]  # a value for each variable and shape


class NoExample(Enum):
    IMPOSSIBLE = "there is none"
    GAVE_UP = "none was found within the budget"


def solve(conditions: Iterable[Expr], smallest: Iterable[Expr] = ()) -> Example | NoExample:
    """Values that meet the conditions, and bring each of `smallest` in turn closest to zero."""
    script = _script_of(conditions)
    goals = []
    for goal in smallest:
        goals.append(script.declare())
        script.require(f"(= {goals[-1]} (abs {script.term(goal)}))")
    if _linear_answer(_linear_text(script)) == z3.unsat:
        return NoExample.IMPOSSIBLE
    found = _solved(_exact_text(script), tuple(goals))
    if isinstance(found, NoExample):
        return found
    wanted = {atom: name for atom, name in script.atoms.items() if isinstance(atom, Var | Dim)}
    return {atom: found.get(name, 0) for atom, name in wanted.items()}


def obstacle(conditions: Iterable[Expr]) -> NoExample | None:
    """Why `solve` would find no example. This is faster where the example is not needed."""
    return _obstacle(tuple(conditions))


@functools.lru_cache(maxsize=4096)
def _obstacle(conditions: tuple[Expr, ...]) -> NoExample | None:
    script = _script_of(conditions)
    answer = _linear_answer(_linear_text(script))
    if answer == z3.unsat:
        return NoExample.IMPOSSIBLE
    if answer == z3.sat and not script.products:
        return None
    found = _solved(_exact_text(script), ())
    return found if isinstance(found, NoExample) else None


def is_impossible(conditions: Iterable[Expr]) -> bool:
    """False when unsure."""
    return obstacle(conditions) is NoExample.IMPOSSIBLE


def _script_of(conditions: Iterable[Expr]) -> Script:
    script = Script()
    for condition in conditions:
        script.assume(condition)
    return script


def _linear_text(script: Script) -> str:
    """What is impossible here is impossible with exact products too."""
    return "\n".join([*script.lines, *products.ordered(script.products)])


def _exact_text(script: Script) -> str:
    return "\n".join([*script.lines, *products.defined(script.products)])


@contextmanager
def _stop_button_deferred() -> Iterator[None]:
    """z3 frees its objects in `__del__`, where Python would drop a KeyboardInterrupt."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    presses = []
    signal.signal(signal.SIGINT, lambda *press: presses.append(press))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if presses:
            handler(*presses[0])


_idle: list[Any] = []  # solvers that hold no question. There is one, unless threads ask at once.


@functools.lru_cache(maxsize=4096)
@_stop_button_deferred()
def _linear_answer(text: str) -> Any:
    answer = _quick_answer(text)
    return _new_solver(text).check() if answer == z3.unknown else answer


def _quick_answer(text: str) -> Any:
    try:
        solver = _idle.pop()
    except IndexError:
        solver = z3.SimpleSolver(ctx=z3.Context())
    solver.push()
    _pose(solver, f"(push){text}", QUICK_SHARE)  # its parser has scopes of its own, for the names
    answer = solver.check()
    solver.from_string("(pop)")
    solver.pop()
    _idle.append(solver)  # not after an error, which would leave this question in it
    return answer


def _new_solver(text: str) -> Any:
    solver = z3.SimpleSolver(ctx=z3.Context())
    _pose(solver, text)
    return solver


def _pose(solver: Any, text: str, share: float = 1) -> None:
    budget = int(share * (EFFORT + EFFORT_PER_LINE * text.count("\n")))
    # Left to itself, z3 would swallow the stop button and answer "unknown".
    solver.set(rlimit=budget, ctrl_c=False)
    solver.from_string(text)


@functools.lru_cache(maxsize=4096)
@_stop_button_deferred()
def _solved(text: str, goals: tuple[str, ...]) -> Mapping[str, int] | NoExample:
    solver = _new_solver(text)
    if (answer := solver.check()) != z3.sat:
        return NoExample.IMPOSSIBLE if answer == z3.unsat else NoExample.GAVE_UP
    model = solver.model()
    for goal in goals:
        model = _minimised(solver, model, z3.Int(goal, solver.ctx))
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
