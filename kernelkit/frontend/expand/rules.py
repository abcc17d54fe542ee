"""The rules that need more than a Builder: they call functions of numbers, or inline recipes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.calling import Calling, Rule, call_rule, counted
from kernelkit.frontend.expand import indexing, making, recipes
from kernelkit.frontend.expand.nests import elementwise, from_items, operand
from kernelkit.frontend.expand.shapes import (
    ONE,
    ZERO,
    axes_of,
    fitted,
    fixed_integer,
    require_equal,
    window,
)
from kernelkit.frontend.expand.writing import write, write_result
from kernelkit.frontend.functions import SCALAR_FUNCTIONS, part
from kernelkit.frontend.promotion import as_python, cast, resolved_types
from kernelkit.frontend.values import NONE, Static, Value, as_dtype, is_array, scalar
from kernelkit.frontend.window import own_indices
from kernelkit.ir.arithmetic import FALSE, TRUE, integer
from kernelkit.ir.nodes import Const, Expr
from kernelkit.ir.ops import Op


def rule(expand: Callable[..., Value], *first: Any, **preset: Value) -> Rule:
    """For a function that takes a Builder after `first`. `preset` changes its default `axis`."""
    bound = partial(expand, *first)

    @functools.wraps(bound)
    def applied(calling: Calling, *args: Value, **named: Value) -> Value:
        defaults = preset if len(args) == 1 else {}
        return bound(calling.builder, *args, **(defaults | named))

    return applied


def recipe(function: Callable[..., Any]) -> Rule:
    """A list that is given for the first argument stands for an array, as it does in NumPy."""

    def applied(calling: Calling, *args: Value, **named: Value) -> Value:
        calling.builder.has_whole_arrays = True
        if args and isinstance(args[0], tuple):
            args = (from_items(calling.builder, args[0]), *args[1:])
        return calling.inline(function, *args, **named)

    return applied


def each(function: Any, calling: Calling, *args: Value, **named: Value) -> Value:
    """A function of numbers, on every element."""
    is_ufunc = isinstance(function, np.ufunc)
    dtype = named.pop("dtype", NONE) if is_ufunc else NONE
    if is_ufunc and named:
        raise CompileError(f"`{min(named)}=` is not supported here. Use `.astype` or `.copy()`.")
    args = tuple(from_items(calling.builder, v) if isinstance(v, tuple) else v for v in args)
    names = [{"min": "a_min", "max": "a_max"}.get(name, name) for name in named]

    def element(*values: Value) -> Value:
        if dtype != NONE:
            numbers = counted(function.__name__, function.nin, values)
            values = tuple(
                map(cast, numbers, resolved_types(function, numbers, as_dtype(dtype))[0])
            )
        keywords = dict(zip(names, values[len(args) :], strict=True))
        on_numbers = SCALAR_FUNCTIONS[function]
        return call_rule(function.__name__, on_numbers, calling, *values[: len(args)], **keywords)

    return elementwise(calling.builder, element, *args, *named.values())


def where(calling: Calling, condition: Value, *choices: Value) -> Value:
    if len(choices) == 1:
        raise CompileError("np.where needs a value for each side. Give both.")
    if choices:
        return each(np.where, calling, condition, *choices)
    return indexing.nonzero(calling.builder, condition)


def complex_part(op: Op, calling: Calling, val: Value) -> Value:
    view = window(calling.builder, val)
    if view.dtype.kind == "c":
        return replace(view, part=op, is_contiguous=False).taken_from(view, op.name.lower())
    if op is Op.REAL:
        return val
    zeros = elementwise(calling.builder, partial(part, op, None), val)
    return replace(window(calling.builder, zeros), is_read_only=True)


def conjugate(calling: Calling, a: Value) -> Value:
    is_complex = window(calling.builder, a).dtype.kind == "c"
    return each(np.conjugate, calling, a) if is_complex else a


def on_a_vector(name: str, calling: Calling, a: Value, *others: Value) -> Value:
    """Python's own `max` or the like, which takes one element after another."""
    view = None if others else operand(calling.builder, a)
    if view and name == "sum" and view.ndim > 1:  # of the rows
        return calling.inline(recipes.python_sum, view)
    if not view or view.ndim > 1:
        raise CompileError(f"`{name}` takes just one 1-D array here. Use NumPy's function.")
    return calling.inline(getattr(recipes, f"python_{name}"), a)


def norm(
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


def at(function: np.ufunc, calling: Calling, a: Value, indices: Value, b: Value) -> Value:
    def combine(old: Expr, new: Expr) -> Expr:
        return scalar(SCALAR_FUNCTIONS[function](calling, old, new))

    write(calling.builder, indexing.selected(calling.builder, a, indices), b, combine)
    return NONE


def outer(function: np.ufunc, calling: Calling, a: Value, b: Value) -> Value:
    left, right = operand(calling.builder, a), operand(calling.builder, b)
    column = left.through((*left.shape, *[ONE] * right.ndim), own_indices(left.ndim))
    return each(function, calling, column, right)


def copy_to(calling: Calling, dst: Value, src: Value, *, where: Value = TRUE) -> Value:
    deliver(calling.builder, dst, src, where)
    return NONE


def deliver(builder: Builder, out: Value, result: Value, where: Value) -> None:
    """Write a result into `out`, wherever `where` is true."""
    target = window(builder, out)
    if where != TRUE and not indexing.is_mask(where):
        raise CompileError("`where=` needs an array of booleans here. Compare, as in `b != 0`.")
    mask = None if where == TRUE else fitted(builder, window(builder, where), target.shape)
    if is_array(result):
        write_result(builder, target, result, mask)
    else:
        write(builder, target, result, mask=mask)


def item(calling: Calling, a: Value) -> Value:
    view = window(calling.builder, a)
    message = "only an array of one element can become a Python number"
    require_equal(calling.builder, view.shape, (ONE,) * view.ndim, ValueError, message)
    return as_python(view.at((ZERO,) * view.ndim))


def fill(calling: Calling, a: Value, value: Value) -> Value:
    write(calling.builder, window(calling.builder, a), scalar(value))
    return NONE


def gathering(function: Callable[..., Value]) -> Rule:
    """`a.reshape(2, 3)` is `np.reshape(a, (2, 3))`."""

    def applied(calling: Calling, a: Value, *sizes: Value, **named: Value) -> Value:
        shape = [sizes] if len(sizes) > 1 else sizes
        return call_rule(function.__name__, function, calling.builder, a, *shape, **named)

    return applied
