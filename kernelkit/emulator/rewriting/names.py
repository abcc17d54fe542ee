"""What a function's names stand for, and new names for what a rewrite adds to it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from types import FunctionType, ModuleType

import numpy as np

from kernelkit.emulator import source
from kernelkit.emulator.rewriting.syntax import nodes_in
from kernelkit.errors import Span

UNKNOWN = object()
"""The value of an expression that only a run can tell."""


class Names:
    """`values` holds the globals of the rewritten copy."""

    def __init__(self, function: FunctionType) -> None:
        code = function.__code__
        self.file = code.co_filename
        self.tree = source.parse(function)
        self.values: dict[str, object] = {}
        self._outer = source.outer_names(function)
        self._locals = {*code.co_varnames, *code.co_cellvars}
        self._taken = self._locals | _bound_in(self.tree)
        self._taken |= {name.id for name in nodes_in(self.tree, ast.Name)}

    @contextmanager
    def within(self, scope: ast.AST) -> Iterator[None]:
        """The variables of an inner function or a comprehension hide globals there alone."""
        outside = self._locals
        self._locals = outside | _bound_in(scope)
        yield
        self._locals = outside

    def fresh(self, hint: str) -> str:
        """A name that the function does not use."""
        name = next(n for i in count() if (n := f"{hint}{i or ''}") not in self._taken)
        self._taken.add(name)
        return name

    def bind(self, hint: str, value: object) -> ast.Name:
        """A global of the copy that stands for `value`."""
        name = self.fresh(f"{hint}_")
        self.values[name] = value.copy("A") if isinstance(value, np.ndarray) else value
        return ast.Name(name, ast.Load())

    def call(self, function: object, *args: ast.expr) -> ast.Call:
        return ast.Call(self.bind(getattr(function, "__name__", "f"), function), list(args), [])

    def value_of(self, node: ast.expr) -> object:
        """What a literal, a global or a member of a module stands for. Otherwise UNKNOWN."""
        match node:
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                return -value
            case ast.Name(name) if name in self.values:
                return self.values[name]
            case ast.Name(name) if name in self._outer and name not in self._locals:
                return self._outer[name]
            case ast.Attribute(owner, name):
                return self.member(self.value_of(owner), name)
        return UNKNOWN

    def member(self, owner: object, name: str) -> object:
        return getattr(owner, name, UNKNOWN) if isinstance(owner, ModuleType) else UNKNOWN

    def span(self, node: ast.expr | ast.stmt | ast.arg) -> Span:
        return Span.of(node, self.file)


def _bound_in(scope: ast.AST) -> set[str]:
    assigned = {name.id for name in nodes_in(scope, ast.Name) if isinstance(name.ctx, ast.Store)}
    functions = {function.name for function in nodes_in(scope, ast.FunctionDef)}
    return assigned | functions | {parameter.arg for parameter in nodes_in(scope, ast.arg)}
