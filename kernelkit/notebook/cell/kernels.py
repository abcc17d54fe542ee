"""What a `def` in a `%%kernelkit` cell becomes."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend.cell.exposure import reads
from kernelkit.frontend.source import body_of, own_nodes, syntax_of
from kernelkit.notebook.cell.drivers import Loop, Scope, loops_in
from kernelkit.passes import expand_arrays
from kernelkit.runtime.kernel import Kernel, prepared


class CellKernel(Kernel):
    """A function whose loops are all drivers may run as Python, as those loops would in a cell."""

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        try:
            return super().__call__(*args, **named)
        except CompileError:  # nothing has run yet
            scope = Scope.of(self._function)
            scope = replace(scope, own=scope.own | {self.__name__})  # recursion drives nothing
            if not all(map(scope.is_driver, _loops_of(self._function))):
                raise
        return self.py_func(*args, **named)


class ArrayKernel(Kernel):
    """A function with no loop. A call is compiled if it is whole-array code that we cover."""

    is_helper_in_loops = True
    on_refusal: Callable[[CompileError], None]

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        if any(isinstance(value, np.ndarray) for value in (*args, *named.values())):
            try:
                if prepared(self, args, named).lowering.steps[0].name == expand_arrays.NAME:
                    return super().__call__(*args, **named)
            except CompileError as error:  # nothing has run yet
                self.on_refusal(error)
        return self.py_func(*args, **named)


def as_array_kernel(
    function: FunctionType,
    cell: list[ast.stmt],
    options: Mapping[str, Any],
    on_refusal: Callable[[CompileError], None],
) -> Kernel | None:
    """None for a helper of the cell's loops and functions, and for what is plainly Python."""
    scope, body = Scope.of(function), body_of(syntax_of(function))
    users = (node for node in own_nodes(cell) if isinstance(node, Loop | ast.FunctionDef))
    is_helper = any(name.id == function.__name__ for name in reads(users))
    iterates = any(
        isinstance(node, Loop | ast.comprehension | ast.Yield) for node in own_nodes(body)
    )
    if is_helper or iterates or any(scope.shows(s) or scope.runs_kernels(s) for s in body):
        return None
    if not function.__code__.co_argcount:
        return None
    kernel = ArrayKernel(function, **options)
    kernel.on_refusal = on_refusal
    return kernel


def as_kernel(function: FunctionType, options: Mapping[str, Any]) -> Kernel | None:
    """None for a function with nothing to compile. Compiled code can still use it as a helper."""
    if inspect.isgeneratorfunction(function):
        return None
    scope, body = Scope.of(function), body_of(syntax_of(function))
    if all(scope.only_shows(loop) or scope.only_validates(loop) for loop in loops_in(body)):
        return None
    if any(map(scope.is_host_code, body)):
        return None
    return CellKernel(function, **options)


def _loops_of(function: FunctionType) -> list[Loop]:
    return list(loops_in(body_of(syntax_of(function))))
