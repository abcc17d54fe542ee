"""Arrays of coordinates and of indices, and the functions that take elements by them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from kernelkit.errors import CompileError, located
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.indexing import EVERYTHING, is_mask, items_of, nonzero, taken
from kernelkit.frontend.expand.joining import concatenate
from kernelkit.frontend.expand.layout import lengths_of
from kernelkit.frontend.expand.making import arange, astype, linspace
from kernelkit.frontend.expand.nests import copied, elementwise, from_items, operand
from kernelkit.frontend.expand.shapes import (
    ONE,
    ZERO,
    element_count,
    fixed_integer,
    flattened,
    unravelled,
    window,
    with_axis,
)
from kernelkit.frontend.promotion import INT64, cast, numpy_type, ufunc
from kernelkit.frontend.values import NONE, Slice, Static, Value, as_index, is_array
from kernelkit.frontend.window import Window, own_indices
from kernelkit.ir.arithmetic import FALSE, all_of, compare, integer
from kernelkit.ir.nodes import Expr
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT

_XY, _LAST = Static("xy"), integer(-1)


def _along(vectors: Sequence[Window], is_sparse: bool) -> list[Window]:
    """Each vector on an axis of its own. On the others it is repeated, or else has length 1."""
    own, whole = own_indices(len(vectors)), tuple(vector.shape[0] for vector in vectors)

    def shape(axis: int) -> tuple[Expr, ...]:
        return tuple(ONE if is_sparse and k != axis else n for k, n in enumerate(whole))

    return [vector.through(shape(axis), [own[axis]]) for axis, vector in enumerate(vectors)]


def meshgrid(builder: Builder, *xi: Value, indexing: Value = _XY, sparse: Value = FALSE) -> Value:
    if indexing not in (_XY, Static("ij")):
        raise located(ValueError)('there is no such `indexing`. Use "xy" or "ij".')
    vectors = [flattened(operand(builder, each)) for each in xi]
    grids = _along(vectors, bool(fixed_integer(builder, sparse, "sparse")))
    if indexing == _XY and len(xi) > 1:
        grids = [grid.transposed([1, 0, *range(2, len(xi))]) for grid in grids]
    return tuple(copied(builder, grid) for grid in grids)


def open_mesh(builder: Builder, *args: Value) -> Value:
    """`np.ix_`"""
    given = [operand(builder, each) for each in args]
    if any(each.ndim != 1 for each in given):
        raise located(ValueError)("np.ix_ takes vectors. Give one for each axis.")
    vectors = [window(builder, nonzero(builder, v)[0]) if is_mask(v) else v for v in given]
    return tuple(_along(vectors, is_sparse=True))


def indices(builder: Builder, dimensions: Value) -> Value:
    return _dense(builder, tuple(Slice(NONE, n, NONE) for n in lengths_of(builder, dimensions)))


def _points(builder: Builder, item: Value) -> Window:
    """`0:1:0.25` has a step, and `0:1:5j` a number of points."""
    if not isinstance(item, Slice):
        raise CompileError("a grid takes a slice for each axis. Write it as `[0:n, 0:m]`.")
    start, step = ZERO if item.start == NONE else item.start, item.step
    if isinstance(step, Expr) and step.type.kind == "c":
        return window(builder, linspace(builder, start, item.stop, cast(ufunc(Op.ABS, step), INT)))
    return window(builder, arange(builder, start, item.stop, ONE if step == NONE else step))


def _dense(builder: Builder, where: Value) -> Value:
    """`np.mgrid[...]`"""
    grids = _along([_points(builder, item) for item in items_of(where)], is_sparse=False)
    return from_items(builder, tuple(grids)) if isinstance(where, tuple) else grids[0]


def _sparse(builder: Builder, where: Value) -> Value:
    """`np.ogrid[...]`"""
    grids = _along([_points(builder, item) for item in items_of(where)], is_sparse=True)
    dtype = Static(np.result_type(*(grid.dtype for grid in grids)))
    return tuple(astype(builder, g, dtype) for g in grids) if isinstance(where, tuple) else grids[0]


def _in_a_row(builder: Builder, where: Value) -> Value:
    """`np.r_[...]`, in which Python's numbers take the type of the arrays."""
    items = [_points(builder, i) if isinstance(i, Slice) else i for i in items_of(where)]
    parts = [each if isinstance(each, Expr) else operand(builder, each) for each in items]
    dtype = numpy_type(*(p if isinstance(p, Expr) else p.dtype for p in parts)).dtype
    rows = (from_items(builder, (p,), dtype) if isinstance(p, Expr) else p for p in parts)
    return concatenate(builder, tuple(rows))


# By the type of the object before the brackets.
SUBSCRIPTED: dict[type, Callable[[Builder, Value], Value]] = {
    type(np.mgrid): _dense,
    type(np.ogrid): _sparse,
    type(np.r_): _in_a_row,
    type(np.s_): lambda _, where: where,
}


def unravel_index(builder: Builder, indices: Value, shape: Value) -> Value:
    lengths = lengths_of(builder, shape)

    def coordinate(axis: int) -> Callable[[Value], Expr]:
        def of(position: Value) -> Expr:
            at = builder.shared(as_index(position))
            fits = all_of([compare(at, Op.GE, 0), compare(at, Op.LT, element_count(lengths))])
            builder.require(fits, ValueError, "index ", at, " is out of bounds for this shape")
            return cast(unravelled(at, lengths)[axis], INT64)

        return of

    return tuple(elementwise(builder, coordinate(axis), indices) for axis in range(len(lengths)))


def take(builder: Builder, a: Value, indices: Value, axis: Value = NONE) -> Value:
    view, along = with_axis(builder, operand(builder, a), axis)
    if not isinstance(indices, Expr):
        indices = operand(builder, indices)
    if is_mask(indices):
        indices = astype(builder, indices, Static(int))
    result = taken(builder, view, (*[EVERYTHING] * along, indices))
    is_view = isinstance(indices, Expr) and is_array(result)
    return copied(builder, window(builder, result)) if is_view else result


def take_along_axis(builder: Builder, arr: Value, indices: Value, axis: Value = _LAST) -> Value:
    view, along = with_axis(builder, operand(builder, arr), axis)
    chosen = operand(builder, indices)
    if chosen.ndim != view.ndim:
        raise located(ValueError)("the indices need as many axes as the array. Add them with None.")
    counts = [window(builder, arange(builder, length)) for length in view.shape]
    where = _along(counts, is_sparse=True)
    where[along] = chosen
    return taken(builder, view, tuple(where))
