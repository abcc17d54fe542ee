"""Find and parse the text of the user's functions."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import CodeType, FunctionType, MethodType
from typing import Any

from kernelkit.edits import require_unedited
from kernelkit.errors import CompileError
from kernelkit.limits import parsed, require_few_lines, require_walkable

Function = ast.FunctionDef | ast.Lambda


def parse_block(text: str, file: str, first_line: int) -> list[ast.stmt]:
    """Parse statements at any indentation, keeping the lines and columns that they have."""
    code = (line for line in text.splitlines() if line.strip() and line.strip()[0] != "#")
    if not next(code, "")[:1].isspace():
        return parsed("\n" * (first_line - 1) + text, file).body
    # Dedenting would move the columns and change multi-line strings.
    [wrapper, *rest] = parsed("if True:" + "\n" * max(1, first_line - 1) + text, file).body
    assert isinstance(wrapper, ast.If)
    return wrapper.body + rest


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Like `ast.walk`, but not into the functions that are defined on the way."""
    for node in nodes:
        yield node
        if not isinstance(node, Function):
            yield from own_nodes(ast.iter_child_nodes(node))


def bound_names(body: Iterable[ast.AST]) -> list[str]:
    return list(dict.fromkeys(name for node in body for name in _bound_by(node)))


def _bound_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(name, ast.Store()) | ast.FunctionDef(name):
            yield name
        case ast.alias(name, alias):
            yield alias or name.partition(".")[0]
        case _ if not isinstance(node, ast.Lambda):
            own = node.target if isinstance(node, ast.comprehension) else None  # it stays inside
            for part in ast.iter_child_nodes(node):
                yield from () if part is own else _bound_by(part)


@dataclass(frozen=True, eq=False)
class Definition:
    """The body of a function or a cell, and where its other names are found."""

    name: str
    body: list[ast.stmt]
    file: str
    globals: Mapping[str, Any]
    closure: Mapping[str, Any]  # the cell object that holds each variable of an outer function

    @cached_property
    def assigned(self) -> list[str]:
        return bound_names(self.body)

    @cached_property
    def has_inner_functions(self) -> bool:
        return any(isinstance(node, Function) for node in own_nodes(self.body))

    def outer(self, name: str) -> Any:
        """The value now of a name that is not local. Raises LookupError if it has none."""
        if name in self.closure:
            try:
                return self.closure[name].cell_contents
            except ValueError:
                raise KeyError(name) from None
        return self.globals[name] if name in self.globals else vars(builtins)[name]


def body_of(node: Function) -> list[ast.stmt]:
    if isinstance(node, ast.Lambda):
        return [ast.copy_location(ast.Return(node.body), node.body)]
    return node.body


def plain_function(value: Any) -> FunctionType | None:
    """The Python function behind a kernel or a `numba.njit` function, or the function itself."""
    function = getattr(value, "py_func", value)
    return function if isinstance(function, FunctionType) else None


def plain_method(value: Any) -> MethodType | None:
    """The bound method behind a kernel that was looked up on an object, or the method itself."""
    method = value if isinstance(value, MethodType) else getattr(value, "py_func", None)
    return method if isinstance(method, MethodType) else None


def syntax_of(function: FunctionType) -> Function:
    code = function.__code__
    require_few_lines(code)
    node = _found(code)
    require_walkable(body_of(node), code.co_filename)
    return node


def _found(code: CodeType) -> Function:
    require_unedited(code)
    try:
        lines, first = inspect.getsourcelines(code)
        body = parse_block("".join(lines), code.co_filename, first)
    except (OSError, SyntaxError):
        raise CompileError(
            f"cannot read the source of `{code.co_name}`. "
            "Define it with `def`, in a file or a notebook cell."
        ) from None
    if code.co_name != "<lambda>":
        found = [n for n in body[:1] if isinstance(n, ast.FunctionDef) and n.name == code.co_name]
        if not found:
            raise CompileError(
                f"the source of `{code.co_name}` is not a plain `def`, or has changed since it "
                "was defined. Run its definition again."
            )
        return found[0]
    lambdas = [node for stmt in body for node in ast.walk(stmt) if isinstance(node, ast.Lambda)]
    if len(lambdas) != 1:
        raise CompileError("cannot tell which lambda on its line this is. Define it with `def`.")
    return lambdas[0]


def definition_of(function: FunctionType) -> Definition:
    code = function.__code__
    closure = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    name = code.co_name if code.co_name.isidentifier() else "function"
    body = body_of(syntax_of(function))
    return Definition(name, body, code.co_filename, function.__globals__, closure)
