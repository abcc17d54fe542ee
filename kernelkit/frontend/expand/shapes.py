"""The shapes of windows: their lengths and axes, and how two of them are broadcast together.

Broadcasting makes no loop. It gives a window that sends every index of a stretched axis to 0.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce

from numpy.exceptions import AxisError

from kernelkit.errors import located
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.values import NONE, NeedsConstant, Value, as_tuple, not_an_array, scalar
from kernelkit.frontend.window import Window, own_indices
from kernelkit.ir.arithmetic import (
    add,
    all_of,
    any_of,
    compare,
    floordiv,
    integer,
    larger,
    mod,
    mul,
    shape_of,
)
from kernelkit.ir.nodes import Const, Expr, Select, View
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT

ZERO, ONE = integer(0), integer(1)
Shape = tuple[Expr, ...]


def window(builder: Builder, value: Value) -> Window:
    """Any array, with lengths and offsets that later assignments do not change."""
    builder.has_whole_arrays = True
    if not isinstance(value, View | Window):
        raise not_an_array(value)
    return Window.of(value).with_sizes(builder.steady)


def simplest(builder: Builder, view: Window) -> Value:
    """An element, a whole array or a row, where the window is no more than that."""
    if not view.shape:
        return view.at(())
    fixed = len(view.indices) - view.ndim
    if (
        fixed >= 0
        and not view.part
        and not view.is_read_only
        and view.indices[fixed:] == own_indices(view.ndim)
    ):
        row = View(view.array, view.indices[:fixed])
        if view.shape == window(builder, row).shape and not any(map(view.moves, row.indices)):
            return row
    return view


def is_whole_axis(builder: Builder, view: Window, axis: int) -> bool:
    """Whether an index here is one of the array itself, which wraps it and checks it."""
    own = own_indices(view.ndim)[axis]
    pairs = zip(view.indices, shape_of(view.array), strict=True)
    uses = [(index, builder.exact(length)) for index, length in pairs if view.moves(index, axis)]
    return uses == [(own, view.shape[axis])]


def element_count(shape: Sequence[Expr]) -> Expr:
    return reduce(mul, shape, ONE)


def ravelled(indices: Sequence[Expr], shape: Sequence[Expr]) -> Expr:
    """An element's position when all are counted row by row."""
    position = ZERO
    for index, length in zip(indices, shape, strict=True):
        position = add(mul(position, length), index)
    return position


def unravelled(position: Expr, shape: Sequence[Expr]) -> list[Expr]:
    indices = []
    for length in reversed(shape[1:]):
        indices.append(ZERO if length == ONE else mod(position, length))
        position = floordiv(position, length)
    return [position, *reversed(indices)] if shape else []


def flattened(view: Window) -> Window:
    return view.through((element_count(view.shape),), unravelled(own_indices(1)[0], view.shape))


def shape_words(shape: Shape) -> list[str | Expr]:
    """The parts of a message that show a shape."""
    parts = itertools.chain.from_iterable((", ", length) for length in shape)
    return ["(", *list(parts)[1:], ",)" if len(shape) == 1 else ")"]


def require_equal(
    builder: Builder, these: Shape, those: Shape, error: type[Exception], *message: str | Expr
) -> None:
    pairs = zip(these, those, strict=True)
    unsure = [compare(a, Op.EQ, b) for a, b in pairs if not builder.sizes.are_equal(a, b)]
    builder.require(all_of(unsure), error, *message)


def at_least(builder: Builder, size: Expr, least: int | Expr) -> Expr:
    """The larger of the two, with no `max` where that is sure to be the first."""
    return size if builder.sizes.is_at_most(least, size) else larger(size, least)


def require_at_least(builder: Builder, size: Expr, least: int, message: str) -> None:
    if not builder.sizes.is_at_most(least, size):
        builder.require(compare(size, Op.GE, least), ValueError, message)


# Arguments that decide which loops there are


def fixed_integer(builder: Builder, value: Value, name: str) -> int:
    number = scalar(value)
    if isinstance(number, Const) and isinstance(number.value, int):
        return int(number.value)
    exact = builder.exact(number) if number.type.is_integer else None
    if exact is None or (known := builder.sizes.pinned(exact)) is None:
        raise NeedsConstant(f"`{name}` must be known when the code is compiled. Write its value.")
    return known


def one_axis(builder: Builder, axis: Value, ndim: int) -> int:
    number = fixed_integer(builder, axis, "axis")
    if not -ndim <= number < ndim:
        raise located(AxisError)(f"a {ndim}-D array has no axis {number}. Count from 0.")
    return number % ndim


def with_axis(builder: Builder, view: Window, axis: Value) -> tuple[Window, int]:
    """For a function that works along one axis, and on the flattened array if that is None."""
    return (flattened(view), 0) if axis == NONE else (view, one_axis(builder, axis, view.ndim))


def axes_of(builder: Builder, axis: Value, ndim: int) -> list[int]:
    """One axis, a tuple of them, or all for None."""
    if axis == NONE:
        return list(range(ndim))
    axes = [one_axis(builder, each, ndim) for each in as_tuple(axis)]
    if len(set(axes)) < len(axes):
        raise located(ValueError)("an axis is given twice. Name each one once.")
    return axes


# Broadcasting


def common_shape(builder: Builder, shapes: Sequence[Shape]) -> Shape:
    shown = itertools.chain.from_iterable((" ", *shape_words(shape)) for shape in shapes)
    message = ["operands could not be broadcast together with shapes", *shown]
    columns = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=ONE)
    return tuple(common_length(builder, column, message) for column in columns)[::-1]


def common_length(builder: Builder, lengths: Sequence[Expr], message: Sequence[str | Expr]) -> Expr:
    def both(one: Expr, other: Expr) -> Expr:
        are_equal = builder.sizes.are_equal
        if one == ONE or other == ONE:
            return other if one == ONE else one
        if are_equal(one, other) or are_equal(other, ONE):
            return one
        if are_equal(one, ONE):
            return other
        fits = (compare(a, Op.EQ, b) for a, b in ((one, other), (one, ONE), (other, ONE)))
        builder.require(any_of(fits), ValueError, *message)
        return builder.temporary(_unless_single(one, one, other), "length")

    return reduce(both, lengths)


def _unless_single(length: Expr, usual: Expr, if_single: Expr) -> Expr:
    is_single = compare(length, Op.EQ, 1)
    if isinstance(is_single, Const):
        return if_single if is_single.value else usual
    return Select(is_single, if_single, usual, INT)


def stretched_index(builder: Builder, index: Expr, length: Expr, wanted: Expr) -> Expr:
    """The index into an axis of this length, once that has been broadcast to the wanted one."""
    if length != ONE and builder.sizes.are_equal(length, wanted):
        return index
    return ZERO if builder.sizes.are_equal(length, ONE) else _unless_single(length, index, ZERO)


def stretched(builder: Builder, view: Window, shape: Shape) -> Window:
    """The view with a shape that it is known to broadcast to."""
    extra = len(shape) - view.ndim
    axes = list[tuple[Expr, Expr]](zip(own_indices(len(shape)), shape, strict=True))
    axes = [(ZERO, ONE)] * -extra + axes[max(0, extra) :]
    pairs = zip(axes, view.shape, strict=True)
    return view.through(shape, [stretched_index(builder, i, n, to) for (i, to), n in pairs])


def fitted(builder: Builder, view: Window, shape: Shape) -> Window:
    """The view as the right side of an assignment: it alone may stretch."""
    are_equal = builder.sizes.are_equal
    pairs = zip(view.shape[::-1], itertools.chain(shape[::-1], itertools.repeat(ONE)), strict=False)
    unsure = [
        any_of([compare(length, Op.EQ, wanted), compare(length, Op.EQ, 1)])
        for length, wanted in pairs
        if length != ONE and not are_equal(length, wanted) and not are_equal(length, ONE)
    ]
    words = ["could not broadcast an array from shape ", *shape_words(view.shape), " into shape "]
    builder.require(all_of(unsure), ValueError, *words, *shape_words(shape))
    return stretched(builder, view, shape)
