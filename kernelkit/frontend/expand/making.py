"""New arrays: from numbers, from lists, or from other arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kernelkit.errors import CompileError, located
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.layout import lengths_of
from kernelkit.frontend.expand.nests import (
    Indices,
    computed,
    copied,
    elementwise,
    from_items,
    operand,
    stand_in,
    tabulated,
)
from kernelkit.frontend.expand.shapes import (
    ONE,
    ZERO,
    Shape,
    at_least,
    fixed_integer,
    require_at_least,
    simplest,
    stretched,
    with_axis,
)
from kernelkit.frontend.promotion import UINT64, cast, common_type, literal, python_operator, truth
from kernelkit.frontend.values import (
    NONE,
    Static,
    Value,
    as_dtype,
    as_size,
    as_tuple,
    is_array,
    scalar,
)
from kernelkit.frontend.window import own_indices
from kernelkit.ir.arithmetic import (
    FALSE,
    TRUE,
    add,
    all_of,
    compare,
    floordiv,
    integer,
    larger,
    mod,
    mul,
    simplified,
    smaller,
    sub,
    trip_count,
    zero,
)
from kernelkit.ir.nodes import Apply, Const, Expr, Range, Select, View
from kernelkit.ir.ops import Op
from kernelkit.ir.types import FLOAT, INT, Scalar

_PAD_MODES = ("constant", "edge", "wrap", "reflect", "symmetric")
FIFTY, CONSTANT = integer(50), Static("constant")


def astype(builder: Builder, x: Value, dtype: Value, *, copy: Value = TRUE) -> Value:
    type = Scalar(as_dtype(dtype))
    must_copy = copy != NONE and fixed_integer(builder, copy, "copy")
    if not must_copy and is_array(x) and x.dtype == type.dtype:
        return x
    return elementwise(builder, lambda element: cast(scalar(element), type), x)


def widened(builder: Builder, x: Value, dtype: np.dtype[Any]) -> Value:
    """An array in a type that holds this one too. Anything else stays as it is."""
    if not is_array(x):
        return x
    return astype(builder, x, Static(np.result_type(x.dtype, dtype)), copy=FALSE)


def array(builder: Builder, object: Value, dtype: Value = NONE, *, copy: Value = TRUE) -> Value:
    if isinstance(object, tuple):
        return from_items(builder, object, None if dtype == NONE else as_dtype(dtype))
    if isinstance(object, Expr):  # a number stands for an array with no axes
        return cast(object, Scalar(object.type.dtype if dtype == NONE else as_dtype(dtype)))
    own = Static(operand(builder, object).dtype)
    return astype(builder, object, own if dtype == NONE else dtype, copy=copy)


def contiguous(builder: Builder, a: Value, dtype: Value = NONE) -> Value:
    """`np.ascontiguousarray`"""
    view = operand(builder, a)
    if dtype != NONE and as_dtype(dtype) != view.dtype:
        return astype(builder, view, dtype)
    if view.is_contiguous and not builder.may_be_reordered(view.array):
        return simplest(builder, view)
    return stand_in(builder, copied(builder, view), view.array, "Use `.copy()`.")


def _shape(builder: Builder, *sizes: Value) -> Shape:
    lengths = lengths_of(builder, sizes)
    for length in lengths:
        require_at_least(builder, length, 0, "negative dimensions are not allowed")
    return lengths


def arange(
    builder: Builder, start: Value, stop: Value = NONE, step: Value = ONE, dtype: Value = NONE
) -> View:
    builder.has_whole_arrays = True
    if stop == NONE:
        start, stop = ZERO, start
    given = [scalar(each) for each in (start, stop, step)]
    own = FLOAT if any(each.type.is_inexact or each.type == UINT64 for each in given) else INT
    # Floats keep their types: how float32 rounds the quotient decides the length.
    first, end, stride = (
        builder.steady(cast(each, own)) if own == INT else builder.shared(each) for each in given
    )
    if not (own == INT and builder.sizes.is_at_most(1, stride)):
        is_moving = python_operator(Op.NE, stride, ZERO)
        builder.require(is_moving, ZeroDivisionError, "the step of arange cannot be zero")
    if own == INT:
        count = trip_count(Range(first, end, stride))
    else:
        steps = python_operator(Op.DIV, python_operator(Op.SUB, end, first), stride)
        count = builder.steady(cast(Apply(Op.CEIL, (cast(steps, FLOAT),), FLOAT), INT))
    count = at_least(builder, count, 0)
    type = Scalar(own.dtype if dtype == NONE else as_dtype(dtype))
    if own == INT and type.is_integer:
        return tabulated(builder, (count,), lambda at: cast(add(mul(at[0], stride), first), type))
    # NumPy takes its step from the first two elements, once they are rounded.
    origin, second = cast(first, type), cast(python_operator(Op.ADD, first, stride), type)
    delta = builder.temporary(python_operator(Op.SUB, second, origin), "delta")
    return tabulated(builder, (count,), lambda at: _along(origin, at[0], delta))


def _along(origin: Expr, count: Expr, step: Expr) -> Expr:
    return python_operator(Op.ADD, python_operator(Op.MUL, count, step), origin)


def linspace(
    builder: Builder,
    start: Value,
    stop: Value,
    num: Value = FIFTY,
    endpoint: Value = TRUE,
    *,
    retstep: Value = FALSE,
    dtype: Value = NONE,
) -> Value:
    builder.has_whole_arrays = True
    own = common_type([scalar(start), scalar(stop), Const(0.0, FLOAT)])
    first, end = (builder.shared(cast(scalar(each), own)) for each in (start, stop))
    [count], is_closed = _shape(builder, num), builder.shared(truth(scalar(endpoint)))
    gaps = larger(sub(count, cast(is_closed, INT)), 1)
    step = python_operator(Op.DIV, python_operator(Op.SUB, end, first), gaps)
    step = builder.temporary(step, "spacing")
    type = Scalar(own.dtype if dtype == NONE else as_dtype(dtype))

    def element(at: Indices) -> Expr:
        is_last = all_of([is_closed, compare(at[0], Op.EQ, gaps)])
        value = Select(is_last, end, cast(_along(first, at[0], step), own), own)
        return cast(Apply(Op.FLOOR, (value,), own) if type.is_integer else value, type)

    points = tabulated(builder, (count,), element)
    if not fixed_integer(builder, retstep, "retstep"):
        return points
    has_gaps, type = compare(count, Op.GT, cast(is_closed, INT)), Scalar(own.dtype)
    return points, Select(has_gaps, cast(step, type), cast(literal(math.nan), type), type)


def eye(builder: Builder, N: Value, M: Value = NONE, k: Value = ZERO, dtype: Value = NONE) -> View:
    builder.has_whole_arrays = True
    type = Scalar(FLOAT.dtype if dtype == NONE else as_dtype(dtype))
    shape, offset = _shape(builder, N, N if M == NONE else M), builder.steady(as_size(k))
    return tabulated(builder, shape, lambda at: cast(_is_side(Op.EQ, at, offset), type))


def _is_side(op: Op, indices: Indices, offset: Expr) -> Expr:
    *_, row, column = indices
    return compare(column, op, add(row, offset))


def triangle(side: Op, builder: Builder, m: Value, k: Value = ZERO) -> Value:
    view, offset = operand(builder, m), builder.steady(as_size(k))
    view = view if view.ndim > 1 else stretched(builder, view, view.shape * 2)
    type = Scalar(view.dtype)

    def element(indices: Indices) -> Expr:
        return Select(_is_side(side, indices, offset), view.at(indices), zero(type), type)

    return computed(builder, view.shape, element, like=[view])


def repeat(builder: Builder, a: Value, repeats: Value, axis: Value = NONE) -> View:
    view, [times] = operand(builder, a), _shape(builder, repeats)
    view, along = with_axis(builder, view, axis)
    shape, indices = list(view.shape), list[Expr](own_indices(view.ndim))
    shape[along], indices[along] = mul(shape[along], times), floordiv(indices[along], times)
    return copied(builder, view.through(tuple(shape), indices))


def tile(builder: Builder, A: Value, reps: Value) -> View:
    view, times = operand(builder, A), _shape(builder, *as_tuple(reps))
    view = stretched(builder, view, (ONE,) * (len(times) - view.ndim) + view.shape)
    shape = tuple(map(mul, view.shape, (ONE,) * (view.ndim - len(times)) + times))
    return tabulated(builder, shape, lambda at: view.at(list(map(mod, at, view.shape))))


def pad(
    builder: Builder,
    array: Value,
    pad_width: Value,
    mode: Value = CONSTANT,
    *,
    constant_values: Value = ZERO,
) -> Value:
    view = operand(builder, array)
    if mode not in [Static(each) for each in _PAD_MODES]:
        raise CompileError(f"np.pad has no such mode here. Use one of {_PAD_MODES}.")
    widths = [_shape(builder, *_spread(pair, 2)) for pair in _pairs(pad_width, view.ndim)]
    shape = tuple(
        add(add(n, lead), trail) for n, (lead, trail) in zip(view.shape, widths, strict=True)
    )
    type = Scalar(view.dtype)
    filler = builder.shared(cast(scalar(constant_values), type))
    for length in view.shape if mode != CONSTANT else ():
        require_at_least(builder, length, 1, "an empty axis can only be padded with a constant")

    def element(indices: Indices) -> Expr:
        inner = [sub(index, lead) for index, (lead, _) in zip(indices, widths, strict=True)]
        pairs = list(zip(inner, view.shape, strict=True))
        if mode == Static("wrap"):
            return view.at([mod(index, n) for index, n in pairs])
        if mode in (Static("reflect"), Static("symmetric")):
            repeats_edge = mode == Static("symmetric")
            return view.at([_mirrored(i, n, repeats_edge) for i, n in pairs])
        if mode == Static("edge"):
            return view.at([larger(smaller(i, sub(n, 1)), 0) for i, n in pairs])
        tests = (test for i, n in pairs for test in (compare(i, Op.GE, 0), compare(i, Op.LT, n)))
        return Select(simplified(all_of(tests)), view.at(inner), filler, type)

    return computed(builder, shape, element, like=[view])


def _mirrored(index: Expr, length: Expr, repeats_edge: bool) -> Expr:
    period = mul(length, 2) if repeats_edge else larger(mul(sub(length, 1), 2), 1)
    place = mod(index, period)
    return smaller(place, sub(sub(period, int(repeats_edge)), place))


def _pairs(widths: Value, ndim: int) -> tuple[Value, ...]:
    is_nested = isinstance(widths, tuple) and any(isinstance(each, tuple) for each in widths)
    return _spread(widths, ndim) if is_nested else (widths,) * ndim


def _spread(value: Value, count: int) -> tuple[Value, ...]:
    """One item, which serves for all, or `count` of them."""
    items = as_tuple(value)
    if len(items) not in (1, count):
        raise located(ValueError)("the widths do not fit the array. Give a pair for each axis.")
    return items * (count // len(items))
