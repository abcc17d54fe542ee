"""Refuse what numba.njit would run but a GPU would not compile, and what the emulator lacks.

The lists are those of numba-cuda 0.30. A test holds them against its compiler. What depends on
types is left to `compiling.type_refusals`.
"""

from __future__ import annotations

import ast
import builtins
import cmath
import math
import random
import re
from types import BuiltinFunctionType, FunctionType
from typing import Any, NoReturn

import numba
import numpy as np
from numba import types
from numba.core.registry import cpu_target

from kernelkit.emulator.rewriting.calls import PARAMETERS
from kernelkit.emulator.rewriting.members import Cuda
from kernelkit.emulator.rewriting.names import Names
from kernelkit.emulator.source import python_function
from kernelkit.errors import CompileError, Span

NO_HEAP = "a GPU thread cannot allocate memory"
_USE_LOCAL = "Use a tuple, or a cuda.local.array of constant size."
USE_LOOP = "Write a loop over the elements."
_NO_BASE = "a GPU's math.log takes no base. Use math.log2, or math.log(x) / math.log(base)."

_SYNTAX = {
    **dict.fromkeys(
        (ast.List, ast.ListComp, ast.Set, ast.SetComp, ast.Dict, ast.DictComp),
        f"{NO_HEAP} for a list, a set or a dict. {_USE_LOCAL}",
    ),
    ast.GeneratorExp: "a GPU has no generators. Write a loop.",
    ast.JoinedStr: f"{NO_HEAP} for a string. Give print its parts: print('x is', x).",
    ast.Try: "the emulator does not run `try`. Test for the fault with `if`.",
    ast.Yield: "the emulator does not run `yield`. Write the values to an array.",
    ast.Global: "the emulator does not run `global`. Pass an array, and write to that.",
    ast.Nonlocal: "the emulator does not run `nonlocal`. Pass an array, and write to that.",
    ast.Import: "a kernel cannot import. Move this above it.",
    ast.ImportFrom: "a kernel cannot import. Move this above it.",
}
# What a GPU has of NumPy and of the built-in functions, and what it lacks of `math`
_NUMPY = """
    arccos arccosh arcsin arcsinh arctan arctan2 arctanh cos cosh sin sinh tan tanh hypot
    deg2rad degrees rad2deg radians log log10 log2 conjugate divide isnan
    bitwise_and bitwise_or bitwise_xor invert left_shift right_shift
    equal not_equal greater greater_equal less less_equal fmax fmin maximum minimum
    logical_and logical_not logical_or logical_xor
    sum prod mean var std argmin argmax any all real imag shape size searchsorted
    ndindex ndenumerate nditer dtype finfo iinfo
"""
_BUILTINS = """
    abs bool complex divmod enumerate float int isinstance iter len max min next pow range round
    slice sum type zip
"""
_MISSING_MATH = "cbrt comb dist factorial fsum gcd isclose isqrt lcm perm prod ulp"
_ALLOCATING = "array arange copy empty empty_like full full_like ones ones_like zeros zeros_like"
_INSTEAD = {
    "absolute": "abs(x)",
    "cbrt": "cuda.cbrt(x)",
    "clip": "min(max(x, low), high)",
    "power": "x ** y",
    "rint": "round(x)",
    "round": "round(x)",
    "where": "`a if test else b`",
}


def refuse_parameters(tree: ast.FunctionDef, names: Names, is_kernel: bool) -> None:
    """numba fails on these, or even gives a keyword-only parameter another argument's value."""
    given = tree.args
    if given.kwonlyargs:
        reason = "numba cannot pass a keyword-only parameter. Make it an ordinary one."
        raise CompileError(reason, names.span(given.kwonlyargs[0]))
    if given.kwarg:
        reason = f"numba cannot pass `**{given.kwarg.arg}`. Name each parameter."
        raise CompileError(reason, names.span(given.kwarg))
    if given.vararg and is_kernel:
        reason = f"a kernel cannot take `*{given.vararg.arg}`. Name each one, or take a tuple."
        raise CompileError(reason, names.span(given.vararg))


def refuse_syntax(tree: ast.FunctionDef, names: Names) -> None:
    def is_local_array(node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and names.value_of(node.func) == Cuda("local.array")

    nodes = [inner for statement in tree.body for inner in ast.walk(statement)]
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    local_arrays = {ast.unparse(a.targets[0]) for a in assignments if is_local_array(a.value)}
    for node in nodes:
        is_target = isinstance(getattr(node, "ctx", None), ast.Store)  # [x, y] = cuda.grid(2)
        if isinstance(node, ast.stmt | ast.expr) and type(node) in _SYNTAX and not is_target:
            raise CompileError(_SYNTAX[type(node)], names.span(node))
        if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.MatMult):
            raise CompileError(f"a GPU has no `@`. {USE_LOOP}", names.span(node))
        if isinstance(node, ast.Call) and names.value_of(node.func) is math.log and node.args[1:]:
            raise CompileError(_NO_BASE, names.span(node))
        if isinstance(node, ast.Return) and node.value:
            parts = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
            if any(is_local_array(part) or ast.unparse(part) in local_arrays for part in parts):
                raise CompileError(
                    "a local array ends with its function. Let the caller pass one in.",
                    names.span(node),
                )


def refuse_member(path: str, at: Span) -> NoReturn:
    if path in PARAMETERS:
        reason = f"cuda.{path} is a function. Call it here, with brackets: cuda.{path}(...)."
        raise CompileError(reason, at)
    if "Array" in path:
        raise CompileError(
            "the emulator cannot capture a device array. Pass it as an argument.", at
        )
    if re.fullmatch(r"u?(int|float)\d+x\d|u?(char|short|int|long|longlong|float|double)\d", path):
        way_out = "Use a tuple, or a variable for each part"
    elif path.startswith("libdevice"):
        way_out = "Use the function in math"
    elif path.startswith("cg"):
        way_out = "To wait for the whole grid, end the kernel and launch another"
    elif path in ("ldca", "ldcg", "ldcs", "ldlu", "ldcv", "stcg", "stcs", "stwb", "stwt"):
        way_out = "Index the array, with no hint for the cache"
    else:
        way_out = "Check the spelling, or see what it covers in docs/emulator.md"
    name = f"cuda.{path}".rstrip(".")
    raise CompileError(f"the emulator does not run {name} in a kernel. {way_out}.", at)


def refuse_global(value: Any, name: str, at: Span) -> None:
    if reason := _fault_of_global(value, name):
        raise CompileError(reason, at)


def _fault_of_global(value: Any, name: str) -> str | None:
    if isinstance(value, list | dict | set):
        return f"a kernel cannot read the {type(value).__name__} `{name}`. Use a tuple or an array."
    is_class = isinstance(value, type) and issubclass(value, np.generic | BaseException)
    if not callable(value) or is_class or isinstance(value, types.Type) or python_function(value):
        return None
    own_name, missing = getattr(value, "__name__", name), f"a GPU has no {name}"
    home = str(getattr(value, "__module__", None))
    if isinstance(getattr(value, "__self__", None), random.Random | np.random.RandomState):
        return f"{missing}. Use the generators in numba.cuda.random."
    if isinstance(value, np.ufunc) or home.split(".")[0] == "numpy":
        if any(value is getattr(np, each) for each in _NUMPY.split()):
            return None
        if own_name in _ALLOCATING.split():
            return f"{NO_HEAP}, as {name} would. {_USE_LOCAL}"
        if instead := _INSTEAD.get(own_name, hasattr(math, own_name) and f"math.{own_name}(x)"):
            return f"{missing}. Use {instead}."
        return f"{missing}. Use operators and math on single elements."
    if (home == "math" and own_name in _MISSING_MATH.split()) or value is cmath.isclose:
        instead = _INSTEAD.get(own_name, "a function of your own, under @cuda.jit(device=True)")
        return f"{missing}. Use {instead}."
    if value is numba.prange:
        return f"{missing}: its threads are the parallel loop. Use range."
    if value is numba.literal_unroll:
        return f"{missing}. Loop over a tuple whose items have one type."
    if value is getattr(builtins, own_name, None) and own_name not in _BUILTINS.split():
        return f"{missing}. Write out what it does, with numbers and loops over a range."
    if isinstance(value, FunctionType | BuiltinFunctionType) and not _has_overload(value):
        return f"a kernel cannot call plain Python. Put @cuda.jit(device=True) above `{name}`."
    return None


def _has_overload(function: object) -> bool:
    typing = cpu_target.typing_context
    typing.refresh()
    try:
        typing.resolve_value_type(function)
    except (ValueError, numba.TypingError):
        return getattr(function, "__module__", None) == "math"  # `arithmetic` has the rest
    return True
