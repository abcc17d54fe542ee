"""What a `def` in a `%%kernelkit` cell becomes."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import replace
from types import FunctionType
from typing import Any

from kernelkit.errors import CompileError
from kernelkit.frontend.source import body_of, syntax_of
from kernelkit.notebook.drivers import Loop, Scope, loops_in
from kernelkit.runtime.kernel import Kernel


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
