"""The same elements in another arrangement. Most of these are views, and make no loop."""

from __future__ import annotations

import itertools
from dataclasses import replace
from functools import reduce

from kernelkit.errors import CompileError, located
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.indexing import EVERYTHING, taken
from kernelkit.frontend.expand.nests import copied, operand, stand_in
from kernelkit.frontend.expand.shapes import (
    ONE,
    ZERO,
    Shape,
    axes_of,
    element_count,
    fitted,
    fixed_integer,
    flattened,
    one_axis,
    ravelled,
    require_at_least,
    require_equal,
    shape_words,
    simplest,
    unravelled,
    window,
)
from kernelkit.frontend.values import NONE, Listed, Slice, Static, Value, as_size, as_tuple
from kernelkit.frontend.window import Window, own_indices
from kernelkit.ir.arithmetic import add, floordiv, integer, larger, mod, mul, smaller, sub
from kernelkit.ir.nodes import Expr, View

BY_ROWS = Static("C")
_MAY_COPY = "NumPy copies such an array or not by its strides. Copy it before you reshape it."


def lengths_of(builder: Builder, shape: Value) -> Shape:
    return tuple(builder.steady(as_size(each)) for each in as_tuple(shape))


def transpose(builder: Builder, a: Value, axes: Value = NONE) -> Value:
    view = operand(builder, a)
    order = axes_of(builder, axes, view.ndim)
    if len(order) != view.ndim:
        raise located(ValueError)(f"the axes do not match the array. Name all {view.ndim}.")
    return simplest(builder, view.transposed(order[::-1] if axes == NONE else order))


def swapaxes(builder: Builder, a: Value, axis1: Value, axis2: Value) -> Value:
    view = operand(builder, a)
    one, other = (one_axis(builder, axis, view.ndim) for axis in (axis1, axis2))
    return view.transposed([{one: other, other: one}.get(k, k) for k in range(view.ndim)])


def moveaxis(builder: Builder, a: Value, source: Value, destination: Value) -> Value:
    view = operand(builder, a)
    moved, places = (axes_of(builder, axis, view.ndim) for axis in (source, destination))
    if len(moved) != len(places):
        raise located(ValueError)("the axes do not match their places. Give one for each.")
    order = [axis for axis in range(view.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return view.transposed(order)


def flip(builder: Builder, m: Value, axis: Value = NONE) -> Value:
    view = operand(builder, m)
    indices, axes = list[Expr](own_indices(view.ndim)), axes_of(builder, axis, view.ndim)
    for each in axes:
        indices[each] = sub(sub(view.shape[each], 1), indices[each])
    slices = ((None, None, integer(-1) if k in axes else None) for k in range(view.ndim))
    return view.through(view.shape, indices).taken_from(view, "__getitem__", *slices)


def roll(builder: Builder, a: Value, shift: Value, axis: Value = NONE) -> View:
    view = operand(builder, a)
    own, shifts = own_indices(view.ndim), lengths_of(builder, shift)
    if axis == NONE:
        position = mod(reduce(sub, shifts, ravelled(own, view.shape)), element_count(view.shape))
        return copied(builder, view.through(view.shape, unravelled(position, view.shape)))
    axes = [one_axis(builder, each, view.ndim) for each in as_tuple(axis)]
    if len(axes) == 1:
        axes *= len(shifts)
    if len(shifts) not in (1, len(axes)):
        raise located(ValueError)("the shifts do not match the axes. Give one for each.")
    indices: list[Expr] = list(own)
    for each, by in zip(axes, itertools.cycle(shifts)):
        indices[each] = mod(sub(indices[each], by), view.shape[each])
    return copied(builder, view.through(view.shape, indices), like=[view])


def split(builder: Builder, ary: Value, indices_or_sections: Value, axis: Value = ZERO) -> Value:
    view = operand(builder, ary)
    along = one_axis(builder, axis, view.ndim)
    if isinstance(indices_or_sections, Expr):
        count, length = fixed_integer(builder, indices_or_sections, "sections"), view.shape[along]
        rest = mod(length, count) if count > 0 else ONE
        require_equal(builder, (rest,), (ZERO,), ValueError, "the parts cannot be of equal length")
        each, own = floordiv(length, count), own_indices(view.ndim)
        shape, before = (*view.shape[:along], each, *view.shape[along + 1 :]), own[:along]

        def piece(start: Expr) -> Window:
            result = view.through(shape, [*before, add(own[along], start), *own[along + 1 :]])
            slices = [*[(None, None, None)] * along, (start, add(start, each), None)]
            return result.taken_from(view, "__getitem__", *slices)

        return Listed(piece(mul(each, part)) for part in range(count))
    if not isinstance(indices_or_sections, tuple):
        raise CompileError("np.split takes a number of parts, or a list of places. Write them out.")
    ends = itertools.pairwise([NONE, *indices_or_sections, NONE])
    return Listed(taken(builder, view, (*[EVERYTHING] * along, Slice(*e, NONE))) for e in ends)


def expand_dims(builder: Builder, a: Value, axis: Value) -> Value:
    view = operand(builder, a)
    ndim = view.ndim + len(as_tuple(axis))
    added, lengths = axes_of(builder, axis, ndim), iter(view.shape)
    shape = tuple(ONE if each in added else next(lengths) for each in range(ndim))
    kept = [index for each, index in enumerate(own_indices(ndim)) if each not in added]
    return view.through(shape, kept, view.is_contiguous).taken_from(view, "reshape", *shape)


def squeeze(builder: Builder, a: Value, axis: Value = NONE) -> Value:
    view = operand(builder, a)
    axes = axes_of(builder, axis, view.ndim)
    if axis == NONE:
        unsure = [k for k in axes if not builder.sizes.is_at_most(2, view.shape[k])]
        axes = [k for k in unsure if fixed_integer(builder, view.shape[k], "axis") == 1]
    lengths = tuple(view.shape[each] for each in axes)
    require_equal(builder, lengths, (ONE,) * len(axes), ValueError, "that axis is not of length 1")
    rest = view.fixing(dict.fromkeys(axes, ZERO))
    rest = rest.taken_from(view, "reshape", *rest.shape)
    return simplest(builder, replace(rest, is_contiguous=view.is_contiguous))


def broadcast_to(builder: Builder, array: Value, shape: Value) -> Value:
    view, lengths = operand(builder, array), lengths_of(builder, shape)
    if view.ndim > len(lengths):
        raise located(ValueError)("broadcasting cannot drop an axis. Give a longer shape.")
    return replace(fitted(builder, view, lengths), is_read_only=True)


def sliding_windows(builder: Builder, x: Value, window_shape: Value, axis: Value = NONE) -> Value:
    view, widths = operand(builder, x), lengths_of(builder, window_shape)
    axes = axes_of(builder, axis, view.ndim)
    if len(axes) != len(widths):
        raise located(ValueError)("the window does not match the axes. Give a width for each.")
    own = own_indices(view.ndim + len(axes))
    shape, indices = list(view.shape), list[Expr](own[: view.ndim])
    for along, width, within in zip(axes, widths, own[view.ndim :], strict=True):
        shape[along], indices[along] = add(sub(shape[along], width), 1), add(own[along], within)
        require_at_least(builder, width, 0, "a window cannot have a negative width")
        require_at_least(builder, shape[along], 1, "the window is larger than the array")
    return replace(view.through((*shape, *widths), indices), is_read_only=True)


def diagonal(
    builder: Builder, a: Value, offset: Value = ZERO, axis1: Value = ZERO, axis2: Value = ONE
) -> Value:
    view, by = operand(builder, a), builder.steady(as_size(offset))
    if view.ndim < 2:
        raise located(ValueError)("a diagonal needs two axes. Pass a matrix.")
    if (axis1, axis2) != (ZERO, ONE):
        view = window(builder, moveaxis(builder, view, (axis1, axis2), (ZERO, ONE)))
    row, column = (_not_negative(builder, each) for each in (sub(0, by), by))
    height, width = sub(view.shape[0], row), sub(view.shape[1], column)
    count = height if builder.sizes.is_at_most(height, width) else smaller(height, width)
    *rest, along = own_indices(view.ndim - 1)
    shape = (*view.shape[2:], _not_negative(builder, count))
    result = view.through(shape, [add(along, row), add(along, column), *rest])
    return replace(result, is_read_only=True).taken_from(view, "diagonal", by)


def _not_negative(builder: Builder, size: Expr) -> Expr:
    if builder.sizes.is_at_most(0, size):
        return size
    return ZERO if builder.sizes.is_at_most(size, 0) else larger(size, 0)


# Reshaping


def _is_by_columns(order: Value) -> bool:
    if order not in (BY_ROWS, Static("F")):
        raise CompileError('`order` must be "C" or "F" here. Say which of the two you mean.')
    return order != BY_ROWS


def flatten(builder: Builder, a: Value, order: Value = BY_ROWS) -> View:
    view = operand(builder, transpose(builder, a) if _is_by_columns(order) else a)
    return copied(builder, flattened(view))


def ravel(builder: Builder, a: Value, order: Value = BY_ROWS) -> Value:
    view = operand(builder, transpose(builder, a) if _is_by_columns(order) else a)
    return _shared_if_sure(builder, view, flattened(view).taken_from(view, "reshape", integer(-1)))


def reshape(builder: Builder, a: Value, shape: Value, order: Value = BY_ROWS) -> Value:
    if _is_by_columns(order):
        backwards = lengths_of(builder, shape)[::-1]
        return transpose(builder, reshape(builder, transpose(builder, a), backwards))
    view = operand(builder, a)
    lengths = _completed(builder, view, lengths_of(builder, shape))
    old = [axis for axis, length in enumerate(view.shape) if length != ONE]
    new = [axis for axis, length in enumerate(lengths) if length != ONE]
    own, indices = own_indices(len(lengths)), [ZERO] * view.ndim
    for end in (0, -1):  # an axis that stays as it is needs no division
        while old and new and view.shape[old[end]] == lengths[new[end]]:
            indices[old.pop(end)] = own[new.pop(end)]
    position = ravelled([own[axis] for axis in new], [lengths[axis] for axis in new])
    for axis, index in zip(old, unravelled(position, [view.shape[k] for k in old]), strict=True):
        indices[axis] = index
    result = view.through(lengths, indices, view.is_contiguous)
    result = result.taken_from(view, "reshape", *lengths)
    if len(old) <= 1 or not lengths:  # splitting one axis never takes a copy
        return simplest(builder, result)
    return _shared_if_sure(builder, view, result)


def _completed(builder: Builder, view: Window, lengths: Shape) -> Shape:
    """With the length that -1 stands for, and checked against the number of elements."""
    words = ["cannot reshape ", *shape_words(view.shape), " into ", *shape_words(lengths)]
    free = [at for at, n in enumerate(lengths) if builder.sizes.are_equal(n, integer(-1))][:1]
    given = [length for at, length in enumerate(lengths) if at not in free]
    for length in given:
        require_at_least(builder, length, len(free), "a length in this new shape is too small")
    left = list(view.shape)
    for length in list(given):
        if length in left:
            left.remove(length)
            given.remove(length)
    if not free:
        old, new = element_count(view.shape), element_count(lengths)
        require_equal(builder, (old,), (new,), ValueError, *words)
        return lengths
    if (divisor := element_count(given)) != ONE:
        require_equal(builder, (mod(element_count(left), divisor),), (ZERO,), ValueError, *words)
    missing = floordiv(element_count(left), divisor)
    return tuple(missing if at in free else length for at, length in enumerate(lengths))


def _shared_if_sure(builder: Builder, view: Window, result: Window) -> Value:
    """NumPy gives a view if the elements lie in order, and otherwise mostly a copy."""
    is_in_order = view.is_contiguous and not builder.may_be_reordered(view.array)
    if is_in_order or view.array == builder.unnamed:
        return simplest(builder, replace(result, is_contiguous=is_in_order))
    copy = stand_in(builder, copied(builder, view), view.array, _MAY_COPY)
    return reshape(builder, window(builder, copy), result.shape)
