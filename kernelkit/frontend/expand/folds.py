"""Reductions and scans.

    a.sum(axis=1)           ->          for i in range(n):
                                            total = 0.0
                                            for j in range(m):
                                                total += a[i, j]
                                            temp[i] = total

A long scan has three stages, each of them parallel. It totals short chunks, scans those totals by
doubling how far each reaches back, and then scans each chunk from the total before it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.nests import (
    Indices,
    allocated,
    computed,
    loop,
    loops,
    only_if,
    operand,
    store,
    tabulated,
)
from kernelkit.frontend.expand.shapes import (
    ONE,
    axes_of,
    element_count,
    fixed_integer,
    ravelled,
    require_at_least,
    window,
    with_axis,
)
from kernelkit.frontend.promotion import INT64, cast, literal, ufunc
from kernelkit.frontend.values import NONE, Value, as_dtype, scalar
from kernelkit.frontend.window import Window
from kernelkit.ir.arithmetic import FALSE, add, any_of, ceildiv, compare, mul, smaller, sub, upto
from kernelkit.ir.nodes import Assign, Bind, Const, Expr, Range, Select, Var, View
from kernelkit.ir.ops import Op
from kernelkit.ir.types import BOOL, INT, Scalar

CHUNK = 16  # elements that one iteration of a long scan takes in order
LONGEST_PLAIN_SCAN = 256
_ACCUMULATORS = {Op.ADD: "total", Op.MUL: "product", Op.MINIMUM: "least", Op.MAXIMUM: "greatest"}
_ON_TRUTHS = {Op.AND: Op.BITAND, Op.OR: Op.BITOR}


def accumulator(builder: Builder, op: Op, start: Expr) -> Var:
    return builder.temporary(start, _ACCUMULATORS.get(op, "so_far"))


def fold_in(builder: Builder, op: Op, total: Var, value: Expr) -> None:
    builder.emit(Assign(total, _combined(op, total, value)))


def _combined(op: Op, total: Expr, value: Expr) -> Expr:
    return cast(ufunc(_ON_TRUTHS.get(op, op), total, cast(value, total.type)), total.type)


def identity(op: Op, type: Scalar) -> Expr:
    """The value that changes nothing."""
    if op in (Op.MINIMUM, Op.MAXIMUM) and type.kind != "b":
        ends = type.limits if type.is_integer else (-math.inf, math.inf)
        return cast(literal(ends[-1 if op is Op.MINIMUM else 0]), type)
    if op is Op.BITAND and type.is_integer:
        return Const(type.limits[-1] if type.kind == "u" else -1, type)
    return cast(literal(op in (Op.MUL, Op.AND, Op.BITAND, Op.MINIMUM)), type)


def _type_of(op: Op, view: Window, dtype: Value) -> Scalar:
    """NumPy sums small integers in 64 bits, for one."""
    if dtype != NONE:
        return Scalar(as_dtype(dtype))
    try:
        return Scalar(np.dtype(op.value.reduce(np.zeros(1, view.dtype)).dtype.name))
    except TypeError:
        reason = f"`{op.value.__name__}` is not defined for {view.dtype}. Convert it first."
        raise CompileError(reason) from None


def _over_axes(
    builder: Builder,
    view: Window,
    axes: Sequence[int],
    keepdims: Value,
    fold: Callable[[Window], Expr],
) -> Value:
    """For each place along the other axes, fold the part of the view that is there."""
    keeps = fixed_integer(builder, keepdims, "keepdims")
    shown = [axis for axis in range(view.ndim) if keeps or axis not in axes]
    shape = tuple(ONE if axis in axes else view.shape[axis] for axis in shown)

    def element(indices: Indices) -> Expr:
        pairs = zip(shown, indices, strict=True)
        return fold(view.fixing({axis: index for axis, index in pairs if axis not in axes}))

    return computed(builder, shape, element, [view])


def _folded(builder: Builder, op: Op, part: Window, start: Expr) -> Var:
    total = accumulator(builder, op, start)
    with loops(builder, part.shape) as indices:
        fold_in(builder, op, total, part.at(indices))
    return total


def _require_elements(builder: Builder, op: Op, view: Window, axes: Sequence[int]) -> None:
    for axis in axes:
        require_at_least(builder, view.shape[axis], 1, f"an empty axis has no {op.name.lower()}")


def reduction(
    op: Op,
    builder: Builder,
    a: Value,
    axis: Value = NONE,
    dtype: Value = NONE,
    *,
    keepdims: Value = FALSE,
    initial: Value = NONE,
) -> Value:
    view = operand(builder, (a,) if isinstance(a, Expr) and axis == NONE else a)
    axes, type = axes_of(builder, axis, view.ndim), _type_of(op, view, dtype)
    if initial == NONE and op in (Op.MINIMUM, Op.MAXIMUM):
        _require_elements(builder, op, view, axes)
    start = identity(op, type) if initial == NONE else builder.shared(cast(scalar(initial), type))
    return _over_axes(builder, view, axes, keepdims, lambda p: _folded(builder, op, p, start))


def position_of(
    op: Op, builder: Builder, a: Value, axis: Value = NONE, *, keepdims: Value = FALSE
) -> Value:
    """`argmin` or `argmax`: find the value, and then the first place that has it, or a NaN."""
    view = operand(builder, a)
    axes, type = axes_of(builder, axis, view.ndim), Scalar(view.dtype)
    _require_elements(builder, op, view, axes)

    def first_best(part: Window) -> Expr:
        best = _folded(builder, op, part, identity(op, type))
        first = builder.temporary(cast(element_count(part.shape), INT64), "first")
        with loops(builder, part.shape) as indices:
            x = part.at(indices)
            tests = [ufunc(Op.EQ, x, best), cast(ufunc(Op.ISNAN, x), BOOL)]
            with only_if(builder, any_of(tests)):
                fold_in(builder, Op.MINIMUM, first, ravelled(indices, part.shape))
        return first

    return _over_axes(builder, view, axes, keepdims, first_best)


def count_along(builder: Builder, a: Value, axis: Value = NONE) -> Expr:
    """`np.size`"""
    view = operand(builder, a)
    return element_count([view.shape[each] for each in axes_of(builder, axis, view.ndim)])


# Scans


def scan(op: Op, builder: Builder, a: Value, axis: Value = NONE, dtype: Value = NONE) -> View:
    view, along = with_axis(builder, operand(builder, a), axis)
    start = identity(op, _type_of(op, view, dtype))
    order = [*(each for each in range(view.ndim) if each != along), along]
    rows = view.transposed(order)
    *others, length = rows.shape
    count, row_count = builder.sizes.now(length), builder.sizes.now(element_count(others)) or 0
    # Where data decides the length, it is taken to be short only in a loop, as one row of many.
    is_long = (
        not builder.open_loops if count is None else count > max(LONGEST_PLAIN_SCAN, row_count)
    )
    totals = _chunk_totals(builder, op, rows, start) if is_long else None
    result = allocated(builder, view.shape, start.type.dtype)
    builder.lay_out_like(result.array, [view])
    with loops(builder, totals.shape if totals else others) as place:
        row, stretch = place[: len(others)], upto(length)
        if totals:
            chunk, before = place[-1], totals.at((*row, sub(place[-1], 1)))
            stretch = _chunk(chunk, length)
            start = Select(compare(chunk, Op.GT, 0), before, start, start.type)
        total = accumulator(builder, op, start)
        with loop(builder, stretch) as index:
            fold_in(builder, op, total, rows.at((*row, index)))
            store(builder, result.transposed(order).at((*row, index)), total)
    return View(result.array)


def _chunk(number: Expr, length: Expr) -> Range:
    return Range(mul(number, CHUNK), smaller(mul(add(number, 1), CHUNK), length), ONE)


def _chunk_totals(builder: Builder, op: Op, rows: Window, start: Expr) -> Window:
    """For each chunk of each row, the total up to its end."""
    *others, length = rows.shape
    shape = (*others, ceildiv(length, CHUNK))

    def own_total(place: Indices) -> Expr:
        total = accumulator(builder, op, start)
        with loop(builder, _chunk(place[-1], length)) as index:
            fold_in(builder, op, total, rows.at((*place[:-1], index)))
        return total

    totals = window(builder, tabulated(builder, shape, own_total))
    wider = allocated(builder, shape, start.type.dtype, "wider")
    doublings = ufunc(Op.CEIL, ufunc(Op.LOG2, ufunc(Op.MAXIMUM, shape[-1], ONE)))
    rounds = builder.temporary(cast(doublings, INT), "rounds")
    reach = builder.temporary(ONE, "reach")
    with loop(builder, upto(rounds)):
        with loops(builder, shape) as place:
            own, earlier = totals.at(place), totals.at((*place[:-1], sub(place[-1], reach)))
            has_earlier = compare(place[-1], Op.GE, reach)
            joined = Select(has_earlier, _combined(op, earlier, own), own, own.type)
            store(builder, wider.at(place), joined)
        pair = (totals.array, wider.array)
        builder.emit(Bind(pair, pair[::-1]), Assign(reach, mul(reach, 2)))
    return totals
