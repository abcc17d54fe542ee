"""The loops that fill a new array.

c = a + b           ->          c = empty(float32[n, m])
                                for i in range(n):
                                    for j in range(m):
                                        c[i, j] = a[i, j] + b[j]
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from kernelkit.errors import located
from kernelkit.frontend.builder import Builder, StandIn
from kernelkit.frontend.expand.shapes import (
    ONE,
    ZERO,
    Shape,
    common_shape,
    require_equal,
    stretched,
    window,
)
from kernelkit.frontend.promotion import cast
from kernelkit.frontend.values import Value, is_array, scalar
from kernelkit.frontend.window import Window
from kernelkit.ir.arithmetic import integer, upto
from kernelkit.ir.nodes import Alloc, Apply, Array, Expr, For, If, Load, Range, Store, Var, View
from kernelkit.ir.ops import Op
from kernelkit.ir.types import COMPLEX, FLOAT, Scalar

Indices = tuple[Expr, ...]
_PARTS = (Op.REAL, Op.IMAG)


@contextmanager
def loop(builder: Builder, bounds: Range, promised: bool = False) -> Iterator[Var]:
    with builder.next_index() as index, builder.nested() as body:
        yield index
    made = For(index, bounds, tuple(body), promised)
    builder.expanded.add(made.origin)
    builder.emit(made)


@contextmanager
def loops(builder: Builder, shape: Sequence[Expr], promised: bool = False) -> Iterator[Indices]:
    """`promised` is for iterations that are independent in a way that no analysis could see."""
    with ExitStack() as nest:
        yield tuple(
            ZERO if length == ONE else nest.enter_context(loop(builder, upto(length), promised))
            for length in shape
        )


@contextmanager
def only_if(builder: Builder, condition: Expr) -> Iterator[None]:
    with builder.nested() as body:
        yield
    builder.emit(If(condition, tuple(body)))


def store(builder: Builder, place: Expr, value: Expr) -> None:
    """Into an element, or into one part of a complex element, which keeps its other part."""
    value = cast(value, place.type)
    if isinstance(place, Apply):
        op, [place] = place.op, place.args
        parts = (value if each is op else Apply(each, (place,), value.type) for each in _PARTS)
        value = Apply(Op.COMPLEX, tuple(cast(part, FLOAT) for part in parts), COMPLEX)
    assert isinstance(place, Load)
    builder.emit(Store(place.array, place.indices, cast(value, place.type)))


def allocated(builder: Builder, shape: Shape, dtype: np.dtype[Any], hint: str = "temp") -> Window:
    array = Array(builder.names.fresh(hint), dtype, len(shape))
    builder.allocate(Alloc(array, shape))
    return window(builder, View(array))


def tabulated(
    builder: Builder, shape: Shape, element: Callable[[Indices], Expr], hint: str = "temp"
) -> View:
    """A new array. `element` gives the value at some indices, and may emit statements for it."""
    with builder.nested() as nest, loops(builder, shape) as indices:
        value = element(indices)
        array = Array(builder.names.fresh(hint), value.type.dtype, len(shape))
        store(builder, Load(array, indices), value)
    builder.allocate(Alloc(array, shape))
    builder.emit(*nest)
    return View(array)


def computed(
    builder: Builder, shape: Shape, element: Callable[[Indices], Expr], like: Sequence[Window] = ()
) -> Expr | View:
    """The same, or a number if there are no axes. NumPy would lay it out `like` its operands."""
    if not shape:
        return element(())
    result = tabulated(builder, shape, element)
    builder.lay_out_like(result.array, like)
    return result


def elementwise(builder: Builder, function: Callable[..., Value], *operands: Value) -> Value:
    """Apply a function of numbers to every element, with broadcasting."""
    if not any(map(is_array, operands)):
        return function(*operands)
    values = [from_items(builder, v) if isinstance(v, tuple) else v for v in operands]
    views = {at: window(builder, v) for at, v in enumerate(values) if is_array(v)}
    values = [builder.shared(v) if isinstance(v, Expr) else v for v in values]
    shape = common_shape(builder, [view.shape for view in views.values()])
    real = (view.shape for at, view in views.items() if not builder.may_be_number(values[at]))
    may_be_number = any(map(builder.may_be_number, values)) and not _fill(builder, real, shape)
    views = {at: stretched(builder, view, shape) for at, view in views.items()}

    def element(indices: Indices) -> Expr:
        parts = (views[at].at(indices) if at in views else v for at, v in enumerate(values))
        return scalar(function(*parts))

    result = computed(builder, shape, element, list(views.values()))
    if may_be_number and isinstance(result, View):
        builder.numbers[result.array.name] = frozenset()
    return result


def _fill(builder: Builder, shapes: Iterable[Shape], whole: Shape) -> bool:
    """Whether one of these shapes is the whole."""
    are_equal = builder.sizes.are_equal
    return any(len(each) == len(whole) and all(map(are_equal, each, whole)) for each in shapes)


def copied(builder: Builder, view: Window, like: Sequence[Window] = ()) -> View:
    result = tabulated(builder, view.shape, view.at)
    builder.lay_out_like(result.array, like)
    return result


def stand_in(builder: Builder, copy: View, original: Array, way_out: str) -> View:
    """Let a copy that was just made play a view. That is right unless either is then written."""
    builder.stand_ins.append(StandIn(copy.array, original, builder.filling(copy.array), way_out))
    builder.unnamed = None
    return copy


def operand(builder: Builder, value: Value) -> Window:
    """An array, or a list of numbers that NumPy would make one of."""
    return window(builder, from_items(builder, value) if isinstance(value, tuple) else value)


def from_items(
    builder: Builder, items: tuple[Value, ...], dtype: np.dtype[Any] | None = None
) -> View:
    """`np.array([[1, 2], [3, 4]])`"""
    if _holds_arrays(items):
        return _stacked(builder, [operand(builder, item) for item in items], dtype)
    shape, level = list[int](), list[Value]([items])
    while rows := [row for row in level if isinstance(row, tuple)]:
        if len(rows) < len(level) or len(set(map(len, rows))) > 1:
            raise located(ValueError)("these rows differ in length. Give each as many items.")
        shape.append(len(rows[0]))
        level = [item for row in rows for item in row]
    numbers = [scalar(item) for item in level]
    if dtype is None:
        dtype = np.result_type(*[number.type.dtype for number in numbers] or [FLOAT.dtype])
    result = allocated(builder, tuple(map(integer, shape)), dtype)
    for place, number in zip(np.ndindex(*shape), numbers, strict=True):
        store(builder, result.at(tuple(map(integer, place))), cast(number, Scalar(dtype)))
    return View(result.array)


def _holds_arrays(value: Value) -> bool:
    return any(map(_holds_arrays, value)) if isinstance(value, tuple) else is_array(value)


def _stacked(builder: Builder, layers: list[Window], dtype: np.dtype[Any] | None) -> View:
    shape, message = layers[0].shape, "the arrays in this list differ in shape"
    if any(layer.ndim != len(shape) for layer in layers):
        raise located(ValueError)(f"{message}. Give each as many axes.")
    for layer in layers:
        require_equal(builder, layer.shape, shape, ValueError, message)
    dtype = dtype or np.result_type(*(layer.dtype for layer in layers))
    result = allocated(builder, (integer(len(layers)), *shape), dtype)
    with loops(builder, shape) as indices:
        for at, layer in enumerate(layers):
            store(builder, result.at((integer(at), *indices)), layer.at(indices))
    return View(result.array)
