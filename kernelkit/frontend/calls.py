"""Calls. The user's helpers are inlined, so that analysis sees every index they compute."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend import library
from kernelkit.frontend.arrays import ARRAY_FUNCTIONS, copy
from kernelkit.frontend.expand import numerics, recipes, table
from kernelkit.frontend.frame import Frame
from kernelkit.frontend.functions import SCALAR_FUNCTIONS, Calling, Rule, conversion
from kernelkit.frontend.mirrors import is_on_device
from kernelkit.frontend.outside import constant_value
from kernelkit.frontend.promotion import cast, ufunc
from kernelkit.frontend.source import Definition, definition_of, plain_function, plain_method
from kernelkit.frontend.values import (
    ELEMENTWISE,
    NONE,
    Method,
    Static,
    Value,
    as_dtype,
    describe,
    is_array,
    names_of,
    scalar,
)
from kernelkit.frontend.webs import Assignment, merged
from kernelkit.ir.jumps import placeholders, without_jumps
from kernelkit.ir.liveness import NOTHING, Live, live_in
from kernelkit.ir.nodes import Block, Const, Dim, Return, Var, View
from kernelkit.ir.ops import Op
from kernelkit.ir.types import BOOL, Scalar
from kernelkit.ir.walk import assigned
from kernelkit.limits import CALLS

FUNCTIONS = SCALAR_FUNCTIONS | ARRAY_FUNCTIONS
_OUR_FILES = (library.__file__, recipes.__file__, numerics.__file__)
Arguments = Sequence[Value]
Keywords = Mapping[str, Value]


@dataclass(frozen=True)
class Closure:
    """A function that is defined inside compiled code. Its defaults are values already."""

    definition: Definition
    signature: inspect.Signature = field(compare=False)
    enclosing: Frame = field(compare=False)


def call(frame: Frame, node: ast.Call, callee: Value, args: Arguments, named: Keywords) -> Value:
    name = ast.unparse(node.func)
    calling = calling_from(frame, node)
    target = callee.value if isinstance(callee, Static) else None
    if rule := _whole_array_rule(callee, [*args, *named.values()]):
        owner = [callee.owner] if isinstance(callee, Method) else []
        checked = partial(_checked, rule, name)
        return table.called(calling, target, checked, [*owner, *args], named)
    if rule := _rule(callee):
        _bind(inspect.signature(rule), name, [calling, *args], named)
        return rule(calling, *args, **named)
    if isinstance(target, Closure):
        bound = _bind(target.signature, name, args, named)
        bound.apply_defaults()
        return _inline(frame, node, target.definition, bound.arguments, target.enclosing)
    if (method := plain_method(target)) and (function := _users(method.__func__)):
        return _call_function(frame, node, function, [Static(method.__self__), *args], named)
    if function := _users(target):
        return _call_function(frame, node, function, args, named)
    raise CompileError(_unsupported(name, callee, args))


def calling_from(frame: Frame, node: ast.expr) -> Calling:
    return Calling(frame.builder, lambda f, *a, **k: _call_function(frame, node, f, a, k))


def _checked(rule: Rule, name: str, calling: Calling, /, *args: Value, **named: Value) -> Value:
    _bind(_signature_of(rule), name, args, named)
    return rule(calling, *args, **named)


def _whole_array_rule(callee: Value, values: Arguments) -> Rule | None:
    takes_lists = isinstance(callee, Static) and isinstance(callee.value, np.ufunc)
    has_arrays = any(
        takes_lists or any(map(is_array, v)) if isinstance(v, tuple) else is_array(v)
        for v in values
    )
    match callee:
        case Method(owner, name) if is_array(owner):
            return table.METHODS.get(name)
        case Static(type() as kind) if issubclass(kind, np.generic) and has_arrays:
            return lambda calling, x: table.METHODS["astype"](calling, x, callee)
        case Static(function) if isinstance(function, Hashable):
            return table.FUNCTIONS.get(function) if has_arrays or not _rule(callee) else None
    return None


def _signature_of(rule: Rule) -> inspect.Signature:
    """Without the first parameter, which the user does not pass."""
    signature = inspect.signature(rule)
    return signature.replace(parameters=list(signature.parameters.values())[1:])


def _users(target: Any) -> FunctionType | None:
    function = plain_function(target)
    package = function.__module__.partition(".")[0] if function and function.__module__ else ""
    return None if package in ("numpy", "numba", "scipy", "random") else function


def _rule(callee: Value) -> Rule | None:
    match callee:
        case Method(owner, "copy"):
            return lambda calling, order=NONE: copy(calling, owner, order)
        case Method(owner, "astype"):
            return lambda _, dtype: cast(scalar(owner), Scalar(as_dtype(dtype)))
        case Method(owner, "item"):
            return lambda _: cast(scalar(owner), Scalar.of(scalar(owner).type.python(0)))
        case Method(owner, _):
            return lambda _: cast(ufunc(Op.CONJUGATE, scalar(owner)), scalar(owner).type)
        case Static(type() as kind) if issubclass(kind, np.generic):
            return partial(conversion, Scalar(as_dtype(callee)))
        case Static(function) if isinstance(function, Hashable):
            return FUNCTIONS.get(function)
    return None


def _unsupported(name: str, callee: Value, args: Arguments) -> str:
    if not isinstance(callee, Static) or not callable(callee.value):
        return f"`{name}` is {describe(callee)}, which cannot be called. Check the name."
    if callee.value is print:
        return "`print` is not supported in compiled code. Store the values, and print afterwards."
    if "random" in name or "random" in str(getattr(callee.value, "__module__", "")):
        return f"`{name}` is not supported. Draw the random numbers into an array beforehand."
    if callee.value in (range, enumerate, zip, reversed):
        return f"`{name}` is supported only in a `for` statement. Loop over it there."
    if callee.value in (list, dict, set):
        return f"`{name}` is not supported. Make an array with np.zeros, and fill it in a loop."
    if any(map(is_array, args)):
        return f"`{name}` is not supported. {ELEMENTWISE}"
    return f"`{name}` is not supported. Call it outside the compiled code, and pass its result in."


def _bind(signature: inspect.Signature, name: str, args: Any, named: Any) -> inspect.BoundArguments:
    try:
        return signature.bind(*args, **named)
    except TypeError as error:
        raise CompileError(f"cannot call `{name}` like this: {error}. Check the call.") from None


def _call_function(
    frame: Frame, node: ast.expr, function: FunctionType, args: Arguments, named: Keywords
) -> Value:
    builder = frame.builder
    if function not in builder.definitions:
        builder.definitions[function] = definition_of(function)
    signature = inspect.signature(function, follow_wrapped=False)
    given = _bind(signature, function.__name__, args, named).arguments
    values = {
        name: given[name] if name in given else _default(frame, function, parameter)
        for name, parameter in signature.parameters.items()
    }
    return _inline(frame, node, builder.definitions[function], values, enclosing=None)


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


def _inline(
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
    frame = Frame(
        builder,
        definition,
        caller.translate,
        list(given),
        (*caller.path, node),
        caller,
        enclosing,
        blame,
    )
    with caller.inside(CALLS, node), builder.nested() as body:
        for name, value in given.items():
            frame.assign(name, value, None, borrow=_is_plain(value))
        result = _run(frame)
    jumps = [jump for jump, _ in frame.returns]
    block = without_jumps(tuple(body), jumps, lambda: Var(builder.names.fresh("done"), BOOL))
    builder.emit(*opening(block, read_later=names_of(result)), *block)
    builder.unnamed = result.array if frame.is_tail_new and isinstance(result, View) else None
    return result


def _is_plain(value: Value) -> bool:
    """The caller's variables cannot change during a call, so the helper can borrow them."""
    return isinstance(value, Const | Var | Dim) or (isinstance(value, View) and not value.indices)


def result_name(frame: Frame) -> str:
    return f"{frame.definition.name}_result"


def leave(frame: Frame, value: Value, node: ast.AST | None) -> None:
    """A `return` in a helper: keep the value, and jump to the end of the inlined body."""
    frame.assign(result_name(frame), value, node)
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
    results: list[Assignment] = [each for each in ends[result_name(frame)] if each]
    frame.builder.webs.join(results)
    return frame.slot(results[0])


def opening(block: Block, given: Collection[str] = (), read_later: Live = NOTHING) -> Block:
    """Zeros for the names that may be read unset. For a marker, zero says just that."""
    exposed = live_in(block, read_later).difference(given)
    return placeholders(target for name, target in assigned(block).items() if name in exposed)
