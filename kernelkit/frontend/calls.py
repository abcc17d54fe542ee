"""Find what a call calls: a whole-array function, a function of numbers, or the user's helper."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Hashable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend.arrays import ARRAY_FUNCTIONS, copy
from kernelkit.frontend.calling import Calling, Rule, call_rule
from kernelkit.frontend.expand import table
from kernelkit.frontend.foreign import is_from_library
from kernelkit.frontend.frame import Closure, Frame
from kernelkit.frontend.functions import SCALAR_FUNCTIONS, conversion
from kernelkit.frontend.helpers import Arguments, Keywords, call_closure, call_function
from kernelkit.frontend.promotion import as_python, cast, ufunc
from kernelkit.frontend.source import plain_function, plain_method
from kernelkit.frontend.values import (
    ELEMENTWISE,
    NONE,
    Method,
    Static,
    Value,
    as_dtype,
    as_tuple,
    describe,
    is_array,
    scalar,
)
from kernelkit.frontend.zeros import require_arrays
from kernelkit.ir.ops import Op
from kernelkit.ir.types import Scalar

FUNCTIONS = SCALAR_FUNCTIONS | ARRAY_FUNCTIONS


def call(frame: Frame, node: ast.Call, callee: Value, args: Arguments, named: Keywords) -> Value:
    name = ast.unparse(node.func)
    calling = calling_from(frame, node)
    target = callee.value if isinstance(callee, Static) else None
    given = [*args, *named.values()]
    if rule := _whole_array_rule(callee, given):
        if not (isinstance(target, Hashable) and target in SCALAR_FUNCTIONS):
            require_arrays(frame.builder, [callee, *given])
        owner = [callee.owner] if isinstance(callee, Method) else []
        checked = partial(call_rule, name, rule)
        meant = getattr(np, callee.name, None) if isinstance(callee, Method) else target
        return table.called(calling, meant, checked, [*owner, *args], named)
    if rule := _plain_rule(callee):
        require_arrays(frame.builder, [callee, *given])
        return call_rule(name, rule, calling, *args, **named)
    if isinstance(target, Closure):
        return call_closure(frame, node, target, args, named)
    if (method := plain_method(target)) and (function := _users_own(method.__func__)):
        return call_function(frame, node, function, [Static(method.__self__), *args], named)
    if function := _users_own(target):
        return call_function(frame, node, function, args, named)
    raise CompileError(_unsupported(name, callee, args))


def calling_from(frame: Frame, node: ast.expr) -> Calling:
    return Calling(frame.builder, lambda f, *a, **k: call_function(frame, node, f, a, k))


def _whole_array_rule(callee: Value, values: Arguments) -> Rule | None:
    has_arrays = any(is_array(item) for value in values for item in as_tuple(value))
    if isinstance(callee, Static) and isinstance(callee.value, np.ufunc):  # takes a list for one
        has_arrays |= any(isinstance(value, tuple) for value in values)
    match callee:
        case Method(owner, name) if is_array(owner):
            return table.METHODS.get(name)
        case Static(type() as kind) if issubclass(kind, np.generic) and has_arrays:
            return lambda calling, x: table.METHODS["astype"](calling, x, callee)
        case Static(function) if isinstance(function, Hashable):
            return table.FUNCTIONS.get(function) if has_arrays or not _plain_rule(callee) else None
    return None


def _users_own(target: Any) -> FunctionType | None:
    """A function to inline. Some libraries' are Python too, but not of a kind that we compile."""
    function = plain_function(target)
    package = function.__module__.partition(".")[0] if function and function.__module__ else ""
    return None if package in ("numpy", "numba", "scipy", "random") else function


def getter_of(owner: object, name: str) -> FunctionType | None:
    """The function behind a property of the user's. It may read what the loops write."""
    found = inspect.getattr_static(type(owner), name, None)
    getter = _users_own(found.fget) if isinstance(found, property) else None
    return None if getter and is_from_library(getter) else getter


def _plain_rule(callee: Value) -> Rule | None:
    match callee:
        case Method(owner, "copy"):
            return lambda calling, order=NONE: copy(calling, owner, order)
        case Method(owner, "astype"):
            return lambda _, dtype: cast(scalar(owner), Scalar(as_dtype(dtype)))
        case Method(owner, "item"):
            return lambda _: as_python(scalar(owner))
        case Method(owner, "conj" | "conjugate"):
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
