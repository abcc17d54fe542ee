"""Read a function's text, and find what its global names stand for."""

from __future__ import annotations

import ast
import builtins
import inspect
import linecache
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from types import FunctionType

from kernelkit.edits import require_unedited
from kernelkit.errors import CompileError
from kernelkit.limits import parsed


def python_function(dispatcher: object) -> FunctionType | None:
    """The function under @cuda.jit or @njit. None for anything else."""
    function = getattr(dispatcher, "py_func", None)
    return function if isinstance(function, FunctionType) else None


def parse(function: FunctionType) -> ast.FunctionDef:
    """The function's definition, with the lines and columns that it has in its file."""
    code = function.__code__
    require_unedited(code)
    lines = linecache.getlines(code.co_filename, function.__globals__)[code.co_firstlineno - 1 :]
    if lines and code.co_name != "<lambda>":
        text = "".join(inspect.getblock(lines))
        # An `if` in front lets an indented definition parse without moving its columns.
        header = "if True:\n" if text[0].isspace() else "\n"
        module = parsed(header + text, code.co_filename, first_line=code.co_firstlineno - 1)
        for node in ast.walk(module):
            if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                return node
    raise CompileError(
        f"the emulator cannot find the source of {code.co_name}. "
        "Define it with `def`, in a file or a notebook cell."
    )


def outer_names(function: FunctionType) -> Mapping[str, object]:
    """The names that the function can see but does not assign, in Python's order of search."""
    closure: dict[str, object] = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the enclosing function has not assigned it yet
            closure[name] = cell.cell_contents
    return ChainMap(closure, function.__globals__, vars(builtins))
