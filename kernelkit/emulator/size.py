"""Hold a hand-written kernel to the limits, with its device functions as if they were inlined."""

from __future__ import annotations

import ast
from types import FunctionType
from typing import Any
from weakref import WeakSet

from kernelkit.emulator.source import outer_names, parse, python_function
from kernelkit.limits import (
    CALLS,
    STATEMENTS,
    TERMS,
    require_few_lines,
    require_walkable,
)

_WITHIN_LIMITS: WeakSet[FunctionType] = WeakSet()


def require_within_limits(kernel: FunctionType) -> None:
    if kernel not in _WITHIN_LIMITS:
        _Count().add(kernel, callers=())
        _WITHIN_LIMITS.add(kernel)


class _Count:
    def __init__(self) -> None:
        self._statements = self._terms = 0
        self._bodies: dict[FunctionType, list[ast.stmt]] = {}

    def add(self, function: FunctionType, callers: tuple[FunctionType, ...]) -> None:
        file, chain = function.__code__.co_filename, (*callers, function)
        for node in (node for stmt in self._body(function) for node in ast.walk(stmt)):
            if isinstance(node, ast.stmt):
                self._statements += 1
                STATEMENTS.require(self._statements, node, file)
            elif isinstance(node, ast.expr):
                self._terms += 1
                TERMS.require(self._terms, node, file)
            if isinstance(node, ast.Call):
                callee = python_function(_named(node.func, function))
                if callee and callee not in chain:  # recursion has a refusal of its own
                    CALLS.require(len(chain), node, file)
                    self.add(callee, chain)

    def _body(self, function: FunctionType) -> list[ast.stmt]:
        if function not in self._bodies:
            require_few_lines(function.__code__)
            self._bodies[function] = parse(function).body
            require_walkable(self._bodies[function], function.__code__.co_filename)
        return self._bodies[function]


def _named(node: ast.expr, function: FunctionType) -> Any:
    """What a global, or a member of a module, stands for."""
    match node:
        case ast.Name(name) if name not in function.__code__.co_varnames:
            return outer_names(function).get(name)
        case ast.Attribute(owner, name):
            return getattr(_named(owner, function), "__dict__", {}).get(name)
    return None
