"""Give the stop button to an ordinary @njit function, such as a loop that must run in order."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType
from typing import Any

import numba

from kernelkit.emulator.arguments import argument_types, kinds
from kernelkit.emulator.cache import Cache
from kernelkit.emulator.locating import compile_errors
from kernelkit.emulator.native import declared_signatures, entry_point
from kernelkit.emulator.rewriting.bounds import bounded_access, bounded_at_line
from kernelkit.emulator.rewriting.rewrite import Function, Rewriter
from kernelkit.emulator.source import python_function
from kernelkit.emulator.stopping import run_stoppably
from kernelkit.errors import CompileError

_DISPATCHERS: Cache[Any] = Cache()


class Interruptible:
    """Call it as you would call the @njit function, with every argument given by position."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._compiled: dict[Hashable, Callable[..., Any]] = {}

    def compile(self, args: Sequence[object]) -> None:
        """Compile for arguments like these, so that a call spends no time on it."""
        self._compiled_for(args)

    def __call__(self, *args: object) -> Any:
        return run_stoppably(self._compiled_for(args), *args)

    def _compiled_for(self, args: Sequence[object]) -> Callable[..., Any]:
        key = kinds(args)
        if key not in self._compiled:
            function = self._function
            function.check_argument_count(len(args))
            types = (numba.int64, *argument_types(args))  # the flag's address comes first
            with compile_errors(function.tree.name, function.files):
                self._compiled[key] = entry_point(_link(function), types)
        return self._compiled[key]


def interruptible(dispatcher: object) -> Interruptible:
    """The same function with the same options, but the stop button can end it."""
    if not (function := python_function(dispatcher)):
        raise CompileError(f"{dispatcher!r} is not compiled. Put @numba.njit above it.")
    return Interruptible(_rewrite(dispatcher, function, callers=()))


class _HostRewriter(Rewriter):
    locates_bounds = False

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:  # noqa: N802
        self.generic_visit(node)
        if self.locates_bounds and isinstance(array := node.value, ast.Name):
            line = node.lineno - self.tree.lineno
            node.value, node.slice = bounded_access(
                array, node.slice, array.id, self, bounded_at_line, line
            )
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:  # noqa: N802
        dispatcher = self.value_of(node.func)
        if (function := python_function(dispatcher)) and declared_signatures(dispatcher):
            raise CompileError(
                f"the emulator does not apply signatures. Take the one off `{function.__name__}`.",
                self.span(node),
            )
        return super().visit_Call(node)

    def callee(self, dispatcher: object, function: FunctionType) -> Function:
        return _rewrite(dispatcher, function, self.call_chain)


def _rewrite(
    dispatcher: Any, function: FunctionType, callers: tuple[FunctionType, ...]
) -> Function:
    options = {**dispatcher.targetoptions, "locals": dict(dispatcher.locals), "nogil": True}
    rewriter = _HostRewriter(function, callers)
    rewriter.locates_bounds = bool(options.get("boundscheck")) and not callers
    return rewriter.rewritten({**options, "no_cfunc_wrapper": True})


def _link(value: object) -> Any:
    if not isinstance(value, Function):
        return value
    return _DISPATCHERS.get(value.key, lambda: numba.jit(value.define(_link), **value.options))
