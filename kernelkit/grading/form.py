"""What can be said of an answer before it runs."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from kernelkit.emulator.source import parse
from kernelkit.errors import CompileError, Span
from kernelkit.grading.verdict import Rejected

UNFINISHED = "This part is still to be written."


def is_cuda_kernel(answer: Any) -> bool:
    return hasattr(answer, "forall") and hasattr(answer, "py_func")


def function_of(answer: Any, wanted: str) -> FunctionType:
    """The `def` under any decorator. `wanted` says in words what the exercise asks for."""
    function = getattr(answer, "py_func", answer)
    if answer is None or answer is ...:
        raise Rejected("unfinished", f"There is no answer yet. Give {wanted}.")
    if not isinstance(function, FunctionType):
        raise Rejected(
            "wrong-form",
            f"The answer must be {wanted}, and this is of type {type(answer).__name__}.",
            repair="Give the function itself, by its name, with no brackets after it.",
        )
    require_finished(function)
    return function


def heading_of(function: FunctionType) -> Span | None:
    """The line of its `def`."""
    definition = _definition(function)
    return Span.of_line(function.__code__.co_filename, definition.lineno) if definition else None


def require_parameters(function: FunctionType, names: Sequence[str]) -> None:
    """They go by position. So other names will do, but not these names in another order."""
    signature = inspect.signature(function)
    own = list(signature.parameters)
    try:
        signature.bind(*names)
        fits = own == list(names) or sorted(own) != sorted(names)
    except TypeError:
        fits = False
    if not fits:
        raise Rejected(
            "wrong-form",
            f"`{function.__name__}` takes ({', '.join(own)}), but it is called with "
            f"({', '.join(names)}).",
            heading_of(function),
            "Keep the parameters of the starter, in their order.",
        )


def require_finished(function: FunctionType) -> None:
    if (definition := _definition(function)) and (blank := _first_blank(definition)):
        raise Rejected("unfinished", UNFINISHED, Span.of(blank, function.__code__.co_filename))


def _definition(function: FunctionType) -> ast.FunctionDef | None:
    try:
        return parse(function)
    except CompileError:  # a lambda, or it was typed where no source is kept
        return None


def _first_blank(definition: ast.FunctionDef) -> ast.stmt | ast.expr | None:
    """A `...` for a statement or a value, or a body that only passes or gives up."""
    for node in ast.walk(definition):
        match node:
            case ast.Expr(value) | ast.Assign(_, value) | ast.AugAssign(_, _, value):
                parts = [value]
            case ast.Return(ast.expr() as value) | ast.If(value) | ast.While(value):
                parts = [value]
            case ast.Call(_, args):
                parts = args
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
                parts = [left, right]
            case _:
                parts = []
        for part in parts:
            if isinstance(part, ast.Constant) and part.value is ...:
                return part
    match definition.body[bool(ast.get_docstring(definition)) :]:
        case [ast.Pass() as only]:
            return only
        case [*_, ast.Raise(ast.expr() as error) as last] if "NotImplemented" in ast.dump(error):
            return last
    return None
