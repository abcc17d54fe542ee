"""Tell the loops to compile from *drivers*, which run kernels or only show things."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

from kernelkit.cuda.emulating import emulate
from kernelkit.errors import CompileError
from kernelkit.frontend.cell.exposure import exposed_reads, reads
from kernelkit.frontend.source import body_of, bound_names, own_nodes, plain_function, syntax_of
from kernelkit.runtime.kernel import Kernel, kernel

Loop = ast.For | ast.While
Namespace = Mapping[str, Any]

_SHOWING_PACKAGES = {
    *("IPython", "ipykernel", "ipywidgets", "logging", "pprint", "rich", "tqdm", "warnings"),
    *("PIL", "altair", "bokeh", "matplotlib", "mpl_toolkits", "plotly", "pylab", "seaborn"),
}
# What a loop calls on `ax` cannot be looked up beforehand, so these go by name.
_SHOWING_NAMES = {
    *("print", "display", "get_ipython", "write", "show", "savefig", "legend", "axis", "grid"),
    *("plot", "scatter", "bar", "barh", "hist", "step", "stem", "errorbar", "fill_between"),
    *("loglog", "semilogx", "semilogy", "imshow", "matshow", "pcolormesh", "contour", "contourf"),
    *("axhline", "axvline", "annotate", "text", "quiver", "add_patch", "add_trace", "label_outer"),
}
_CHANGING_METHODS = {"append", "extend", "insert", "add", "pop", "remove", "fill", "sort"}


def loops_in(body: Iterable[ast.AST]) -> Iterator[Loop]:
    """The outermost loops."""
    for node in body:
        if isinstance(node, Loop):
            yield node
        elif not isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            yield from loops_in(ast.iter_child_nodes(node))


@dataclass(frozen=True)
class Scope:
    """Judges code by what its names stand for now. Nothing is evaluated to find that out."""

    namespace: Namespace
    own: frozenset[str] = frozenset()  # a function's variables, which hide those of the notebook
    function: FunctionType | None = None  # whose scope it is

    @staticmethod
    def of(function: FunctionType) -> Scope:
        code = function.__code__
        own = frozenset((*code.co_varnames, *code.co_cellvars, *code.co_freevars))
        return Scope(function.__globals__, own, function)

    def value(self, node: ast.AST) -> Any:
        match node:
            case ast.Name(name, ast.Load()) if name not in self.own:
                return self.namespace.get(name, vars(builtins).get(name))
            case ast.Attribute(owner, name) if (known := self.value(owner)) is not None:
                return inspect.getattr_static(known, name, None)
        return None

    def runs_kernels(self, code: ast.AST) -> bool:
        return self._reaches(code, Scope._is_kernel) or self.is_host_code(code)

    def is_host_code(self, code: ast.AST) -> bool:
        """Whether it launches a hand-written kernel, or otherwise uses numba.cuda."""
        return self._reaches(code, Scope._is_cuda)

    def uses_device_arrays(self, code: ast.AST) -> bool:
        return self._reaches(code, Scope._is_device_array)

    def only_validates(self, loop: Loop) -> bool:
        """A loop over `**arrays` that checks them, as those in a generated module do."""
        match loop:
            case ast.For(iter=ast.Call(ast.Attribute(_, "items" | "values"))):
                return not _computes(loop)
        return False

    def only_shows(self, loop: Loop) -> bool:
        if _computes(loop) or not self.shows(loop):
            return False
        return not self._reaches(loop, Scope._is_storing_helper)

    def shows(self, code: ast.AST) -> bool:
        return self._reaches(code, Scope._is_output)

    def is_driver(self, loop: Loop) -> bool:
        return self.runs_kernels(loop) or self.only_shows(loop) or self.uses_device_arrays(loop)

    def _reaches(self, code: ast.AST, test: Callable[[Scope, ast.AST], bool]) -> bool:
        """Whether the code holds such a node, or names a function of the user's that does."""
        waiting = [(self, code)]
        seen: set[object] = {self.function}
        while waiting:
            scope, part = waiting.pop()
            for node in ast.walk(part):
                if test(scope, node):
                    return True
                function = scope.value(node)
                if isinstance(function, FunctionType) and function not in seen:
                    seen.add(function)
                    inner = Scope.of(function)
                    waiting += ((inner, stmt) for stmt in _users_body(function))
        return False

    def _is_kernel(self, node: ast.AST) -> bool:
        return _holds_kernel(self.value(node))

    def _is_cuda(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(ast.Subscript(_, ast.Tuple()) | ast.Attribute(_, "forall")):
                return True  # kernel[blocks, threads](...)
            case ast.Call(ast.Subscript(launched)):
                return hasattr(type(self.value(launched)), "forall")
            case ast.Call(ast.Attribute(_, "copy_to_host" | "copy_to_device")):
                return True
        value = self.value(node)
        if isinstance(value, ModuleType):
            return value.__name__ in ("numba.cuda", "kernelkit.cuda")
        return value is emulate

    def _is_device_array(self, node: ast.AST) -> bool:
        """numba.cuda's, which has no arithmetic. CuPy's and PyTorch's are data like any other."""
        return hasattr(type(self.value(node)), "copy_to_host")

    def _is_storing_helper(self, node: ast.AST) -> bool:
        """A function that stores into an array which it has not made itself."""
        function = self.value(node)
        body = _users_body(function) if isinstance(function, FunctionType) else []
        for part in own_nodes(body):
            match part:
                case ast.Subscript(ast.Name(name), _, ast.Store()) if name not in bound_names(body):
                    return True
        return False

    def _is_output(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(_, name) as callee):
                if _package(value := self.value(callee)) in _SHOWING_PACKAGES:
                    return not inspect.isclass(value)  # `for i in tqdm(...)` shows nothing itself
                is_own = isinstance(callee, ast.Name) and plain_function(value)
                return not is_own and (name in _SHOWING_NAMES or name.startswith("set_"))
        return False


def _holds_kernel(value: Any, depth: int = 2) -> bool:
    if depth and isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return any(_holds_kernel(item, depth - 1) for item in items)
    is_kernel = isinstance(value, Kernel) and not getattr(value, "is_helper_in_loops", False)
    return value is kernel or is_kernel


def _package(value: Any) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _users_body(function: FunctionType) -> list[ast.stmt]:
    """Installed libraries are not looked into."""
    if "-packages" in function.__code__.co_filename or _package(function) == "kernelkit":
        return []
    try:
        return body_of(syntax_of(function))
    except CompileError:
        return []


def _computes(loop: Loop) -> bool:
    """Whether a loop stores elements, or carries more than a count from one round to the next."""
    counters = set()
    for node in own_nodes([loop]):
        match node:
            case ast.Subscript(ctx=ast.Store()):
                return True
            case ast.Expr(ast.Call(ast.Attribute(_, method))) if method in _CHANGING_METHODS:
                return True
            case ast.AugAssign(ast.Name(name), _, ast.Constant()):
                counters.add(name)
    carried = exposed_reads([loop]).keys() & bound_names([loop])
    return bool(carried - counters)


def calls_per_element(loop: Loop, scope: Scope) -> bool:
    """Whether kernels are used as helpers, as in `image[i, j] = escape_time(x[j], y[i])`."""
    nodes = list(own_nodes([loop]))
    is_nest = sum(isinstance(node, Loop) for node in nodes) > 1
    has_own_work = any(isinstance(node, ast.AugAssign) or _is_store(node) for node in nodes)
    indexed = _from_indices(nodes)
    calls = [node for node in nodes if isinstance(node, ast.Call) and scope.runs_kernels(node.func)]
    return (is_nest or has_own_work) and any(name.id in indexed for name in reads(calls))


def _is_store(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)


def _from_indices(nodes: list[ast.AST]) -> set[str]:
    """The targets of the `for` loops, and the variables that are worked out from them."""
    names: set[str] = set()
    for node in nodes:
        match node:
            case ast.For(target):
                names.update(bound_names([target]))
            case ast.Assign(targets, value) if any(name.id in names for name in reads([value])):
                names.update(bound_names(targets))
    return names
