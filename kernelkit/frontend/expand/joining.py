"""Arrays side by side. Each is written into its own part of the result."""

from __future__ import annotations

from functools import reduce

import numpy as np

from kernelkit.errors import CompileError, located
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.layout import expand_dims
from kernelkit.frontend.expand.nests import (
    allocated,
    operand,
)
from kernelkit.frontend.expand.shapes import (
    ONE,
    ZERO,
    Shape,
    flattened,
    one_axis,
    require_equal,
)
from kernelkit.frontend.expand.writing import write
from kernelkit.frontend.values import NONE, Value
from kernelkit.frontend.window import Window, own_indices
from kernelkit.ir.arithmetic import (
    add,
)
from kernelkit.ir.nodes import Expr, View


def _several(builder: Builder, arrays: Value) -> list[Window]:
    if not isinstance(arrays, tuple) or not arrays:
        raise CompileError("this needs several arrays. Write them in a list: [a, b].")
    return [operand(builder, each) for each in arrays]


def _with_numbers(builder: Builder, arrays: Value) -> list[Window]:
    """The same, where a number counts as a vector of one."""
    if isinstance(arrays, tuple):
        arrays = tuple((each,) if isinstance(each, Expr) else each for each in arrays)
    return _several(builder, arrays)


def concatenate(builder: Builder, arrays: Value, axis: Value = ZERO) -> View:
    views = _several(builder, arrays)
    if axis == NONE:
        views, axis = list(map(flattened, views)), ZERO
    first, along = views[0], one_axis(builder, axis, views[0].ndim)
    if any(view.ndim != first.ndim for view in views):
        raise located(ValueError)("these arrays differ in their number of axes. Reshape them.")

    def with_length(view: Window, length: Expr) -> Shape:
        return (*view.shape[:along], length, *view.shape[along + 1 :])

    for view in views[1:]:
        message = "the arrays to be joined differ in shape"
        require_equal(
            builder, with_length(view, ZERO), with_length(first, ZERO), ValueError, message
        )
    shape = with_length(first, reduce(add, (view.shape[along] for view in views)))
    result = allocated(builder, shape, np.result_type(*(view.dtype for view in views)))
    builder.lay_out_like(result.array, views)
    indices = list[Expr](own_indices(first.ndim))
    for view in views:
        part = with_length(first, view.shape[along])
        write(builder, result.through(part, indices), view.resized(part))
        indices[along] = add(indices[along], view.shape[along])
    return View(result.array)


def stack(builder: Builder, arrays: Value, axis: Value = ZERO) -> View:
    layers = tuple(expand_dims(builder, view, axis) for view in _several(builder, arrays))
    return concatenate(builder, layers, axis)


def hstack(builder: Builder, tup: Value) -> View:
    views = _with_numbers(builder, tup)
    return concatenate(builder, tuple(views), ONE if views[0].ndim > 1 else ZERO)


def stack_vectors(axis: Expr, builder: Builder, tup: Value) -> View:
    """`vstack` or `column_stack`, for which a vector is a row or a column."""
    views = _several(builder, tup)
    matrices = tuple(v if v.ndim > 1 else expand_dims(builder, v, axis) for v in views)
    return concatenate(builder, matrices, axis)
