"""Run a user's function as a pass.

It takes a program. It returns one, alone or with a reason, or it raises `Refusal`.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import FunctionType
from typing import Any

from kernelkit.arch import Arch
from kernelkit.errors import CompileError, Refusal
from kernelkit.ir.admit import admitted
from kernelkit.ir.coercion import described
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.program import Program
from kernelkit.ir.verify import InvalidProgram
from kernelkit.ir.walk import statements
from kernelkit.passes.step import Step

_RAISED_IN = "Raised in your pass"


def own_step(name: str, function: Callable[..., Any], program: Program, arch: Arch) -> Step:
    after, reason = _outcome(name, function, program, arch)
    if _is_superseded(function):
        summary, newline, details = reason.partition("\n")
        reason = f"(an earlier definition) {summary}{newline}{details}\n"
        reason += f"`{name}` has been defined again. To use the new one, give it to `passes` again."
    return Step(name, after is not program, reason, program, after, function=function)


def would_repeat(step: Step, sizes: Sizes, arch: Arch) -> bool:
    """Whether a user's pass still does what it did. It may read anything, so only a run tells."""
    if step.function is None:
        return True
    before = replace(step.before, sizes={**step.before.sizes, **sizes})
    again = own_step(step.name, step.function, before, arch)
    return again.reason == step.reason and _is_same(again.after, step.after)


def applied_own(steps: Iterable[Step]) -> list[Step]:
    return [step for step in steps if step.applied and step.function is not None]


@contextmanager
def building_on(steps: Iterable[Step], name: str) -> Iterator[None]:
    """A user's pass may leave a program that is valid, but not in a form that `name` expects."""
    try:
        yield
    except Exception as error:
        if not (own := applied_own(steps)):
            raise
        if isinstance(error, CompileError):
            error.add_note(f"{name} says this of the program as `{own[-1].name}` left it.")
            raise
        raise InvalidProgram(
            f"{name} cannot work on the program as {own[-1].name} left it "
            f"({type(error).__name__}: {getattr(error, 'reason', error)}). Give your pass another "
            "place in the pipeline, or have it leave such statements alone."
        ) from error


def is_from_a_pass(error: BaseException) -> bool:
    return any(note.startswith(_RAISED_IN) for note in getattr(error, "__notes__", ()))


def _outcome(
    name: str, function: Callable[..., Any], program: Program, arch: Arch
) -> tuple[Program, str]:
    try:
        returned = function(replace(program, sizes=dict(program.sizes)))
    except Refusal as refusal:
        return program, str(refusal.reason)
    except Exception as error:
        error.add_note(f"{_RAISED_IN} `{name}`, while it worked on {program.name}.")
        raise
    match returned:
        case Program():
            after, reason = returned, ""
        case (Program() as after, str(reason)):
            pass
        case _:
            raise InvalidProgram(_not_a_program(name, returned))
    after = admitted(after, program, name, arch)
    if _is_same(after, program):
        return program, reason.strip() or "it changed nothing"
    docstring = inspect.getdoc(_unwrapped(function))
    return after, reason.strip() or docstring or "your own pass; a docstring would show here"


def _not_a_program(name: str, returned: Any) -> str:
    way_out = "A pass returns a program, or a program and its reason, or raises ir.Refusal."
    if returned is None:
        way_out += " A program never changes in place: end with `return ir.rewrite(program, rule)`."
    elif isinstance(returned, list | tuple) and not any(isinstance(p, Program) for p in returned):
        way_out += " For new statements, return dataclasses.replace(program, body=statements)."
    return f"the pass {name} returned {described(returned)}. {way_out}"


def _is_same(one: Program, other: Program) -> bool:
    """Equality leaves out the notes, which the emitted source shows."""
    first, second = ([stmt.note for stmt in statements(each.body)] for each in (one, other))
    return one == other and first == second


def _unwrapped(function: Any) -> Any:
    return _unwrapped(function.func) if isinstance(function, functools.partial) else function


def name_of(function: Callable[..., Any]) -> str:
    """One word, as `skip` and the magic's line need it."""
    inner = _unwrapped(function)
    name = str(getattr(inner, "__name__", type(inner).__name__))
    return "-".join(name.strip("<>").replace(",", " ").split()) or "pass"


def _is_superseded(function: Callable[..., Any]) -> bool:
    """In a notebook, a list or an option may still hold the `def` of a cell's earlier run."""
    inner = _unwrapped(function)
    if not isinstance(inner, FunctionType):
        return False
    now = inner.__globals__.get(inner.__qualname__)
    return isinstance(now, FunctionType) and inspect.unwrap(now) is not inspect.unwrap(inner)
