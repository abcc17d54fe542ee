"""Inline a call of the user's own function, so that analysis sees every index it computes.

The helper's body is translated in a frame of its own. Each `return` keeps its value and jumps to
the end of that body, and the jumps are then turned into branches.
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend import library
from kernelkit.frontend.calling import bound_arguments
from kernelkit.frontend.expand import numerics, recipes
from kernelkit.frontend.frame import Closure, Frame
from kernelkit.frontend.mirrors import is_on_device
from kernelkit.frontend.outside import constant_value
from kernelkit.frontend.source import Definition, definition_of
from kernelkit.frontend.values import (
    NONE,
    Value,
    names_of,
)
from kernelkit.frontend.webs import merged
from kernelkit.ir.jumps import placeholders_for, without_jumps
from kernelkit.ir.nodes import Const, Dim, Return, Var, View
from kernelkit.ir.types import BOOL
from kernelkit.limits import CALLS

_OUR_FILES = (library.__file__, recipes.__file__, numerics.__file__)
Arguments = Sequence[Value]
Keywords = Mapping[str, Value]


def call_closure(
    frame: Frame, node: ast.expr, closure: Closure, args: Arguments, named: Keywords
) -> Value:
    bound = bound_arguments(closure.signature, closure.definition.name, args, named)
    bound.apply_defaults()
    return inline(frame, node, closure.definition, bound.arguments, closure.enclosing)


def call_function(
    frame: Frame, node: ast.expr, function: FunctionType, args: Arguments, named: Keywords
) -> Value:
    builder = frame.builder
    if function not in builder.definitions:
        builder.definitions[function] = definition_of(function)
    signature = inspect.signature(function, follow_wrapped=False)
    given = bound_arguments(signature, function.__name__, args, named).arguments
    values = {
        name: given[name] if name in given else _default(frame, function, parameter)
        for name, parameter in signature.parameters.items()
    }
    return inline(frame, node, builder.definitions[function], values, enclosing=None)


def _default(frame: Frame, function: FunctionType, parameter: inspect.Parameter) -> Any:
    if isinstance(parameter.default, np.ndarray) or is_on_device(parameter.default):
        name = partial(frame.builder.names.fresh, parameter.name)
        key = (function, parameter.name)
        return frame.builder.outside.captured(
            key, partial(_default_of, function, parameter.name), name
        )
    absent: dict[object, object] = {parameter.VAR_POSITIONAL: (), parameter.VAR_KEYWORD: {}}
    return absent[parameter.kind] if parameter.kind in absent else constant_value(parameter.default)


def _default_of(function: FunctionType, name: str) -> Any:
    return inspect.signature(function, follow_wrapped=False).parameters[name].default


def inline(
    caller: Frame, node: ast.expr, definition: Definition, given: Keywords, enclosing: Frame | None
) -> Value:
    if any(isinstance(value, dict) for value in given.values()):
        raise CompileError(f"`{definition.name}` takes `**` arguments. Name each one instead.")
    if node in caller.path:
        raise CompileError(
            f"`{definition.name}` is recursive, and a kernel has no call stack. Write it as a loop."
        )
    builder = caller.builder
    blame = caller.span(node) if definition.file in _OUR_FILES else None
    path = (*caller.path, node)
    frame = Frame(
        builder, definition, caller.translate, list(given), path, caller, enclosing, blame
    )
    with caller.inside(CALLS, node), builder.nested() as body:
        for name, value in given.items():
            frame.assign(name, value, None, borrow=_may_borrow(definition, value))
        result = _run(frame)
    jumps = [jump for jump, _ in frame.returns]
    block = without_jumps(tuple(body), jumps, lambda: Var(builder.names.fresh("done"), BOOL))
    builder.emit(*placeholders_for(block, read_later=names_of(result)), *block)
    builder.unnamed = result.array if frame.is_tail_new and isinstance(result, View) else None
    return result


def _may_borrow(definition: Definition, value: Value) -> bool:
    """The caller's variables cannot change during a call, but an inner function may outlast it."""
    if definition.has_inner_functions:
        return False
    return isinstance(value, Const | Var | Dim) or (isinstance(value, View) and not value.indices)


def _result_name(frame: Frame) -> str:
    return f"{frame.definition.name}_result"


def leave(frame: Frame, value: Value, node: ast.AST | None) -> None:
    """A `return` in a helper: keep the value, and jump to the end of the inlined body."""
    frame.assign(_result_name(frame), value, node)
    jump = Return(span=frame.builder.span)
    frame.builder.emit(jump)
    frame.returns.append((jump, frame.reaching))
    frame.reaching = None


def _run(frame: Frame) -> Value:
    """Translate a helper's body, and give what it returns."""
    frame.translate(frame, frame.definition.body)
    if frame.tail is not None:
        return frame.tail
    if frame.reaching is not None:
        leave(frame, NONE, frame.path[-1])
    ends = merged(*(reaching for _, reaching in frame.returns))
    if ends is None:  # it always raises
        return NONE
    frame.reaching = ends  # for an inner function that it returns
    results = [each for each in ends[_result_name(frame)] if each]
    frame.builder.webs.join(results)
    return frame.as_read(_result_name(frame), frame.slot(results[0]))
