"""Every NumPy function that compiled code may call on whole arrays. The manual's list is this one.

To add a function, write it in `recipes` in terms of the others and enter it with `_recipe`. If it
needs loops of its own, write a rule that takes a Builder and enter it with `_rule`. A function that
NumPy also has as a method works as one. `out=` works for all, and is no part of any rule.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend.arguments import as_dtype
from kernelkit.frontend.expand import folds, indexing, joining, layout, making, products, recipes
from kernelkit.frontend.expand.nests import elementwise, operand
from kernelkit.frontend.expand.windows import ONE, ZERO, axes_of, fixed_integer, window
from kernelkit.frontend.expand.writing import write, write_result
from kernelkit.frontend.functions import SCALAR_FUNCTIONS, Calling, Rule, part
from kernelkit.frontend.promotion import cast
from kernelkit.frontend.values import NONE, Static, Value, is_array, scalar
from kernelkit.frontend.window import own_indices
from kernelkit.ir.arithmetic import FALSE, integer
from kernelkit.ir.nodes import Const, Expr
from kernelkit.ir.ops import Op
from kernelkit.ir.types import Scalar


def _rule(expand: Callable[..., Value], *first: Any, **preset: Value) -> Rule:
    bound = partial(expand, *first)

    @functools.wraps(bound)
    def rule(calling: Calling, *args: Value, **named: Value) -> Value:
        defaults = preset if len(args) == 1 else {}
        return bound(calling.builder, *args, **(defaults | named))

    return rule


def _recipe(function: Callable[..., Any]) -> Rule:
    return lambda calling, *args, **named: calling.inline(function, *args, **named)


def _each(function: Any, calling: Calling, *args: Value, **named: Value) -> Value:
    """A function of numbers, on every element."""
    is_ufunc = isinstance(function, np.ufunc)
    dtype = named.pop("dtype", NONE) if is_ufunc else NONE
    if is_ufunc and named:
        raise CompileError(f"`{min(named)}=` is not supported here. Use np.where or `.astype`.")
    names = [{"min": "a_min", "max": "a_max"}.get(name, name) for name in named]

    def element(*values: Value) -> Value:
        if dtype != NONE:
            values = tuple(cast(scalar(value), Scalar(as_dtype(dtype))) for value in values)
        keywords = dict(zip(names, values[len(args) :], strict=True))
        return SCALAR_FUNCTIONS[function](calling, *values[: len(args)], **keywords)

    return elementwise(calling.builder, element, *args, *named.values())


def _where(calling: Calling, condition: Value, *choices: Value) -> Value:
    if len(choices) == 1:
        raise CompileError("np.where needs a value for each side. Give both.")
    if choices:
        return _each(np.where, calling, condition, *choices)
    return indexing.nonzero(calling.builder, condition)


def _part(op: Op, calling: Calling, val: Value) -> Value:
    view = window(calling.builder, val)
    if view.dtype.kind == "c":
        return replace(view, part=op, is_contiguous=False).taken_from(view, op.name.lower())
    if op is Op.REAL:
        return val
    zeros = elementwise(calling.builder, partial(part, op, None), val)
    return replace(window(calling.builder, zeros), is_read_only=True)


def _conjugate(calling: Calling, a: Value) -> Value:
    is_complex = window(calling.builder, a).dtype.kind == "c"
    return _each(np.conjugate, calling, a) if is_complex else a


def _on_a_vector(name: str, calling: Calling, a: Value, *others: Value) -> Value:
    """Python's own `max` or the like, which takes one element after another."""
    if others or operand(calling.builder, a).ndim > 1:
        raise CompileError(f"`{name}` takes just one 1-D array here. Use NumPy's function.")
    return calling.inline(getattr(recipes, f"python_{name}"), a)


def _norm(
    calling: Calling, x: Value, ord: Value = NONE, axis: Value = NONE, keepdims: Value = FALSE
) -> Value:
    builder = calling.builder
    view = operand(builder, x)
    axes = axes_of(builder, axis, view.ndim)
    x = view if view.dtype.kind in "fc" else making.astype(builder, view, Static(np.float64))
    if isinstance(ord, Expr) and not isinstance(ord, Const):
        ord = integer(fixed_integer(builder, ord, "ord"))
    order = ord.value if isinstance(ord, Const | Static) else ord
    if order is None or (order, len(axes)) in ((2, 1), ("fro", 2)):
        return calling.inline(recipes.vector_norm, x, axis, keepdims, NONE)
    if len(axes) == 1 and isinstance(ord, Const):
        return calling.inline(recipes.vector_norm, x, axis, keepdims, ord)
    if len(axes) == 2 and order in (1, math.inf):
        return calling.inline(recipes.matrix_norm, x, integer(axes[order != 1]), axis, keepdims)
    raise CompileError(f'this norm is not supported with ord={order}. Use "fro", 1 or np.inf.')


def _at(function: np.ufunc, calling: Calling, a: Value, indices: Value, b: Value) -> Value:
    def combine(old: Expr, new: Expr) -> Expr:
        return scalar(SCALAR_FUNCTIONS[function](calling, old, new))

    write(calling.builder, indexing.selected(calling.builder, a, indices), b, combine)
    return NONE


def _outer(function: np.ufunc, calling: Calling, a: Value, b: Value) -> Value:
    left, right = operand(calling.builder, a), operand(calling.builder, b)
    column = left.through((*left.shape, *[ONE] * right.ndim), own_indices(left.ndim))
    return _each(function, calling, column, right)


def _fill(calling: Calling, a: Value, value: Value) -> Value:
    write(calling.builder, window(calling.builder, a), scalar(value))
    return NONE


def _gathering(function: Callable[..., Value]) -> Rule:
    """`a.reshape(2, 3)` is `np.reshape(a, (2, 3))`."""

    def rule(calling: Calling, a: Value, *sizes: Value) -> Value:
        return function(calling.builder, a, *([sizes] if len(sizes) > 1 else sizes))

    return rule


_UFUNCS = (Op.ADD, Op.MUL, Op.MINIMUM, Op.MAXIMUM, Op.AND, Op.OR, Op.BITAND, Op.BITOR, Op.BITXOR)
_ON_ELEMENTS = sorted(
    name
    for name, function in vars(np).items()
    if callable(function) and function in SCALAR_FUNCTIONS and getattr(function, "nout", 1) == 1
)

# A name that starts with a dot is a method, where it differs from the function or there is none.
TABLE: dict[str, dict[str, Rule]] = {
    "On each element": {
        **{name: partial(_each, getattr(np, name)) for name in _ON_ELEMENTS},
        "where": _where,
        "real": partial(_part, Op.REAL),
        "imag": partial(_part, Op.IMAG),
        **dict.fromkeys((".conj", ".conjugate"), _conjugate),
        "astype": _rule(making.astype),
    },
    "Views and shapes": {
        "transpose": _rule(layout.transpose),
        ".transpose": _gathering(layout.transpose),
        "swapaxes": _rule(layout.swapaxes),
        "moveaxis": _rule(layout.moveaxis),
        "reshape": _rule(layout.reshape),
        ".reshape": _gathering(layout.reshape),
        "ravel": _rule(layout.ravel),
        ".flatten": _rule(layout.flatten),
        "flip": _rule(layout.flip),
        "flipud": lambda calling, m: layout.flip(calling.builder, m, ZERO),
        "fliplr": lambda calling, m: layout.flip(calling.builder, m, ONE),
        "split": _rule(layout.split),
        "expand_dims": _rule(layout.expand_dims),
        "squeeze": _rule(layout.squeeze),
        "broadcast_to": _rule(layout.broadcast_to),
        "diagonal": _rule(layout.diagonal),
        "size": _rule(folds.count_along),
    },
    "Reductions": {
        "sum": _rule(folds.reduction, Op.ADD),
        "prod": _rule(folds.reduction, Op.MUL),
        **dict.fromkeys(("min", "amin"), _rule(folds.reduction, Op.MINIMUM)),
        **dict.fromkeys(("max", "amax"), _rule(folds.reduction, Op.MAXIMUM)),
        "any": _rule(folds.reduction, Op.OR),
        "all": _rule(folds.reduction, Op.AND),
        "argmin": _rule(folds.position_of, Op.MINIMUM),
        "argmax": _rule(folds.position_of, Op.MAXIMUM),
        "mean": _recipe(recipes.mean),
        "var": _recipe(recipes.var),
        "std": _recipe(recipes.std),
        "ptp": _recipe(recipes.ptp),
        "count_nonzero": _recipe(recipes.count_nonzero),
        "allclose": _recipe(recipes.allclose),
        "trace": _recipe(recipes.trace),
        "linalg.norm": _norm,
        **{f"{op.value.__name__}.reduce": _rule(folds.reduction, op, axis=ZERO) for op in _UFUNCS},
    },
    "Scans": {
        "cumsum": _rule(folds.scan, Op.ADD),
        "cumprod": _rule(folds.scan, Op.MUL),
        "diff": _recipe(recipes.diff),
        **{f"{op.value.__name__}.accumulate": _rule(folds.scan, op, axis=ZERO) for op in _UFUNCS},
    },
    "Products": {
        "matmul": _rule(products.matmul),
        "dot": lambda calling, a, b: products.dot(calling.builder, a, b),
        "inner": lambda calling, a, b: products.dot(calling.builder, a, b, axis_of_b=-1),
        "vdot": _recipe(recipes.vdot),
        "outer": _rule(products.outer),
        "tensordot": _rule(products.tensordot),
        "einsum": _rule(products.einsum),
        **{f"{f.__name__}.outer": partial(_outer, f) for f in (np.add, np.subtract, np.multiply)},
    },
    "New arrays": {
        "array": _rule(making.array),
        "asarray": lambda calling, a, dtype=NONE: making.array(
            calling.builder, a, dtype, copy=NONE
        ),
        "arange": _rule(making.arange),
        "linspace": _rule(making.linspace),
        "eye": _rule(making.eye),
        "identity": lambda calling, n, dtype=NONE: making.eye(calling.builder, n, dtype=dtype),
        "triu": _rule(making.triangle, Op.GE),
        "tril": _rule(making.triangle, Op.LE),
        "diag": _recipe(recipes.diag),
        "meshgrid": _recipe(recipes.meshgrid),
        "pad": _rule(making.pad),
        "roll": _rule(layout.roll),
        "repeat": _rule(making.repeat),
        "tile": _rule(making.tile),
        "concatenate": _rule(joining.concatenate),
        "stack": _rule(joining.stack),
        "hstack": _rule(joining.hstack),
        "vstack": _rule(joining.stack_vectors, ZERO),
        "column_stack": _rule(joining.stack_vectors, ONE),
    },
    "Counting and updating": {
        "nonzero": _rule(indexing.nonzero),
        "bincount": _recipe(recipes.bincount),
        ".fill": _fill,
        "fill_diagonal": _recipe(recipes.fill_diagonal),
        **{
            f"{function.__name__}.at": partial(_at, function)
            for function in (np.add, np.subtract, np.multiply, np.minimum, np.maximum)
        },
    },
}

_BY_NAME = {name: rule for group in TABLE.values() for name, rule in group.items()}
FUNCTIONS: dict[Any, Rule] = {
    abs: _BY_NAME["absolute"],
    **{f: partial(_on_a_vector, f.__name__) for f in (min, max, sum, any, all)},
    **{operator.attrgetter(name)(np): rule for name, rule in _BY_NAME.items() if name[0] != "."},
}
METHODS: dict[str, Rule] = {
    **{name: rule for name, rule in _BY_NAME.items() if callable(getattr(np.ndarray, name, None))},
    **{name[1:]: rule for name, rule in _BY_NAME.items() if name[0] == "."},
}


def split_out(
    function: Any, args: Sequence[Value], named: Mapping[str, Value]
) -> tuple[Sequence[Value], dict[str, Value], Value]:
    """The arguments without `out`, and then that. A ufunc takes it by position too."""
    rest = dict(named)
    out = rest.pop("out", NONE)
    if isinstance(function, np.ufunc) and len(args) == function.nin + 1:
        *args, out = args
    return args, rest, out[0] if isinstance(out, tuple) and len(out) == 1 else out


def delivered(calling: Calling, result: Value, out: Value) -> Value:
    if out == NONE:
        return result
    target = window(calling.builder, out)
    (write_result if is_array(result) else write)(calling.builder, target, result)
    return out


def manual() -> str:
    """The table in docs/arrays.md."""

    def row(kind: str, names: Sequence[str]) -> str:
        shown = (name for name in names if name[0] != "." or name[1:] not in names)
        return f"| {kind} | {', '.join(f'`{name}`' for name in shown)} |"

    rows = (row(kind, list(group)) for kind, group in TABLE.items())
    return "\n".join(["| Kind | Functions |", "|---|---|", *rows])
