"""Turn a kernel into a function that runs one thread, with nothing of numba.cuda left in it.

    def add(a):                                 def add(context, a):
        tile = cuda.shared.array(32, int32)         tile = declare_array(context, 32, int32, None)
        tile[cuda.threadIdx.x] = 1          ->      tile[context.threadIdx.x] = 1
        cuda.syncthreads()                          wait(0)
                                                    return FINISHED

To support another part of numba.cuda, add a case to `visit_Call` or `replace_global`.
"""

from __future__ import annotations

import ast
import importlib
import inspect
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

from numba import types

from kernelkit.emulator.arithmetic import device_version
from kernelkit.emulator.guard import split_off_guards
from kernelkit.emulator.memory import Declaration
from kernelkit.emulator.rewrite import UNKNOWN, Function, Rewriter
from kernelkit.emulator.source import python_function
from kernelkit.emulator.thread import FINISHED, wait
from kernelkit.errors import CompileError, Span

_INDICES = ("threadIdx", "blockIdx", "blockDim", "gridDim")
_CALLS = ("grid", "gridsize", "syncthreads", "shared.array", "local.array")
_ARRAY_PARAMETERS = inspect.signature(lambda shape, dtype, alignment=None: None)
_UNSUPPORTED = {
    ast.FunctionDef: "an inner function. Move it out, under @cuda.jit(device=True)",
    ast.Lambda: "a lambda. Write a function under @cuda.jit(device=True)",
    ast.Try: "`try`. Test for the fault with `if`",
    ast.Yield: "`yield`. Write the values to an array",
    ast.Global: "`global`. Pass an array, and write to that",
    ast.Nonlocal: "`nonlocal`. Pass an array, and write to that",
}


@dataclass(frozen=True)
class Translation:
    """`sites` tells where the barriers and arrays are. Compiled code knows them by number."""

    function: Function
    sites: tuple[Span, ...]


@dataclass(frozen=True)
class _Cuda:
    """A member of numba.cuda, by its path. Under Numba's simulator many have no value to go by."""

    path: str


@dataclass
class _Found:
    """What a kernel and its device functions have in common."""

    sites: list[Span] = field(default_factory=list)
    callees: dict[FunctionType, Function] = field(default_factory=dict)


def translate(kernel: FunctionType) -> Translation:
    found = _Found()
    function = _KernelRewriter(kernel, (), found).translated()
    return Translation(function, tuple(found.sites))


def waits(function: Function) -> bool:
    """Whether it holds a barrier, or calls a function that does."""
    return any(
        value is wait or (isinstance(value, Function) and waits(value))
        for value in function.values.values()
    )


class _DeviceRewriter(Rewriter):
    def __init__(
        self, function: FunctionType, callers: tuple[FunctionType, ...], found: _Found
    ) -> None:
        super().__init__(function, callers)
        self.found = found

    def translated(self) -> Function:
        for node in (inner for statement in self.tree.body for inner in ast.walk(statement)):
            if isinstance(node, ast.stmt | ast.expr) and (what := _UNSUPPORTED.get(type(node))):
                raise CompileError(f"the emulator does not run {what}.", self.span(node))
        self._refuse_returning_local_arrays()
        return self.rewritten(options={})

    def _refuse_returning_local_arrays(self) -> None:
        def is_local_array(node: ast.AST) -> bool:
            return isinstance(node, ast.Call) and self.value_of(node.func) == _Cuda("local.array")

        assignments = (node for node in ast.walk(self.tree) if isinstance(node, ast.Assign))
        names = {ast.unparse(a.targets[0]) for a in assignments if is_local_array(a.value)}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Return) and node.value:
                parts = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
                if any(is_local_array(part) or ast.unparse(part) in names for part in parts):
                    raise CompileError(
                        "a local array ends with its function. Let the caller pass one in.",
                        self.span(node),
                    )

    def flag(self) -> ast.expr:
        return self._own("flag")

    def callee(self, dispatcher: object, function: FunctionType) -> Function:
        callees = self.found.callees
        if function not in callees:  # only once, so that all callers see the same shared arrays
            callees[function] = _DeviceRewriter(function, self.call_chain, self.found).translated()
        return callees[function]

    def value_of(self, node: ast.expr) -> object:
        value = super().value_of(node)
        return _as_part_of_cuda(value) or value

    def member(self, owner: object, name: str) -> object:
        if not isinstance(owner, _Cuda):
            return super().member(owner, name)
        if owner.path in _INDICES:
            return UNKNOWN  # .x, .y and .z are read at run time
        if not owner.path and isinstance(cast := getattr(_cuda(), name, None), types.Number):
            return cast
        return _Cuda(f"{owner.path}.{name}".lstrip("."))

    def replace_global(self, node: ast.Name | ast.Attribute, value: object) -> ast.expr:
        match value:
            case _Cuda(path) if path in _INDICES:
                return self._own(path)
            case _Cuda(path) if path in _CALLS:
                raise CompileError(f"call cuda.{path}(...) where you name it", self.span(node))
            case _Cuda(path):
                supported = ", ".join(_INDICES + _CALLS)
                raise CompileError(
                    f"the emulator does not run {f'cuda.{path}'.rstrip('.')}. "
                    f"Run this kernel on a GPU, or keep to cuda's {supported}.",
                    self.span(node),
                )
            case ModuleType():
                raise CompileError(
                    f"the emulator finds nothing to use in `{ast.unparse(node)}` here. "
                    "Name a member that the module has, as in math.sqrt.",
                    self.span(node),
                )
        return super().replace_global(node, device_version(value) or value)

    def visit_Call(self, node: ast.Call) -> ast.AST:  # noqa: N802
        match function := self.value_of(node.func):
            case _Cuda("grid"):
                return self._per_axis(
                    node, "{0}.blockIdx.{1} * {0}.blockDim.{1} + {0}.threadIdx.{1}"
                )
            case _Cuda("gridsize"):
                return self._per_axis(node, "{0}.gridDim.{1} * {0}.blockDim.{1}")
            case _Cuda("syncthreads"):
                if node.args or node.keywords:
                    raise CompileError("cuda.syncthreads() takes no arguments", self.span(node))
                return self.call(wait, ast.Constant(self._new_site(node)))
            case _Cuda("shared.array" | "local.array" as path):
                return self._declaration(node, shared=path == "shared.array")
        by_position = not node.keywords and not any(isinstance(a, ast.Starred) for a in node.args)
        if by_position and (replacement := device_version(function, len(node.args))):
            return self.call(replacement, *map(self.visit, node.args))
        return super().visit_Call(node)

    def _own(self, name: str) -> ast.expr:
        return ast.Attribute(ast.Name(self.context, ast.Load()), name, ast.Load())

    def _new_site(self, node: ast.expr) -> int:
        self.found.sites.append(self.span(node))
        return len(self.found.sites) - 1

    def _per_axis(self, node: ast.Call, formula: str) -> ast.expr:
        match [self.value_of(arg) for arg in (*node.args, *(k.value for k in node.keywords))]:
            case [int(axes)] if 1 <= axes <= 3:
                text = ", ".join(formula.format(self.context, axis) for axis in "xyz"[:axes])
                expression = ast.parse(text, mode="eval").body
                for part in ast.walk(expression):
                    ast.copy_location(part, node)
                return expression
        raise CompileError("the number of axes must be a constant: 1, 2 or 3", self.span(node))

    def _declaration(self, node: ast.Call, shared: bool) -> ast.expr:
        try:
            given = _ARRAY_PARAMETERS.bind(
                *node.args, **{str(k.arg): k.value for k in node.keywords}
            )
        except TypeError as error:
            raise CompileError(
                f"an array takes a shape, a dtype and perhaps an alignment: {error}",
                self.span(node),
            ) from None
        args = (given.arguments.get(p, ast.Constant(None)) for p in _ARRAY_PARAMETERS.parameters)
        declaration = Declaration(shared, self._new_site(node))
        return self.call(declaration, ast.Name(self.context, ast.Load()), *map(self.visit, args))


class _KernelRewriter(_DeviceRewriter):
    """A kernel is a device function that also tells its block why it stopped."""

    def translated(self) -> Function:
        function = super().translated()
        body = function.tree.body
        body.append(ast.copy_location(ast.Return(ast.Constant(FINISHED)), body[-1]))
        if waits(function):
            # Never taken. Without it, numba types an endless kernel as one that answers nothing.
            finished = ast.Compare(self._own("resume"), [ast.Eq()], [ast.Constant(FINISHED)])
            body.insert(0, ast.If(finished, [ast.Return(ast.Constant(FINISHED))], []))
        else:
            body[:] = split_off_guards(function, self.context)
        ast.fix_missing_locations(function.tree)
        return function

    def visit_Return(self, node: ast.Return) -> ast.stmt:  # noqa: N802
        if node.value is not None and self.value_of(node.value) is not None:
            raise CompileError(
                "a kernel cannot return a value. Write it to an array.", self.span(node)
            )
        return ast.Return(ast.Constant(FINISHED))


def _cuda() -> ModuleType:
    # Loaded on demand: it takes a second, and brings NVIDIA's bindings with it.
    return importlib.import_module("numba.cuda")


def _as_part_of_cuda(value: Any) -> _Cuda | None:
    """Knows numba.cuda, its modules and its members, under whatever name they were imported."""
    if isinstance(value, types.Type | _Cuda) or python_function(value):
        return None
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if not f"{home}.".startswith("numba.cuda."):
        return None
    if isinstance(value, ModuleType):
        return _Cuda(value.__name__.removeprefix("numba.cuda").lstrip("."))
    return _Cuda(getattr(value, "__qualname__", type(value).__name__))
