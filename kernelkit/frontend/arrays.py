"""Arrays and tuples: indexing them, asking about them, and making new arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from kernelkit.errors import CompileError, located
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.calling import Calling, Rule
from kernelkit.frontend.expand.grids import SUBSCRIPTED
from kernelkit.frontend.expand.indexing import items_of, taken
from kernelkit.frontend.expand.layout import swapaxes, transpose
from kernelkit.frontend.expand.nests import copied, from_items
from kernelkit.frontend.expand.recipes import refuse
from kernelkit.frontend.expand.shapes import window
from kernelkit.frontend.expand.table import FUNCTIONS, METHODS
from kernelkit.frontend.expand.writing import write
from kernelkit.frontend.promotion import cast, common_type, numpy_type
from kernelkit.frontend.values import (
    ELEMENTWISE,
    NONE,
    Method,
    NeedsConstant,
    Slice,
    Static,
    Value,
    as_dtype,
    as_index,
    as_size,
    as_tuple,
    common_kind,
    describe,
    is_array,
    not_an_array,
    plain_kind,
    scalar,
)
from kernelkit.frontend.window import Window
from kernelkit.ir.arithmetic import constant, integer, mul, within
from kernelkit.ir.nodes import Alloc, Array, Const, Expr, Load, Pick, View
from kernelkit.ir.types import BOOL, FLOAT, INT, Scalar


def shape(view: View | Window) -> tuple[Expr, ...]:
    return Window.of(view).shape


def is_plain_index(owner: Value, where: Value) -> bool:
    """Whether this takes an element or a row of an array, by numbers alone."""
    return isinstance(owner, View) and all(isinstance(item, Expr) for item in items_of(where))


def indexed(view: View, where: Value) -> View | Load:
    more = items_of(where)
    if len(more) > view.ndim:
        raise located(IndexError)(
            f"too many indices: this is {describe(view)}, and gets {len(more)}. Give {view.ndim}."
        )
    indices = (*view.indices, *map(as_index, more))
    return Load(view.array, indices) if len(more) == view.ndim else View(view.array, indices)


def _gets_new_axes(value: Value, where: Value) -> bool:
    """NumPy's numbers can, as in `x.sum(-1)[..., None]` where x is a vector."""
    items = items_of(where)
    is_numpys = isinstance(value, Expr) and not value.type.weak
    return is_numpys and NONE in items and all(item in (NONE, Static(...)) for item in items)


def subscripted(builder: Builder, value: Value, where: Value) -> Value:
    if isinstance(value, View) and is_plain_index(value, where):
        return indexed(value, where)
    if is_array(value):
        return taken(builder, value, where)
    if _gets_new_axes(value, where):
        others = (NONE,) * (items_of(where).count(NONE) - 1)
        return taken(builder, from_items(builder, (value,)), (*others, Static(...)))
    if isinstance(value, Static) and (rule := SUBSCRIPTED.get(type(value.value))):
        return rule(builder, where)
    if isinstance(value, Static) and isinstance(value.value, dict):
        raise CompileError("cannot index a dict. Put the item in a variable of its own beforehand.")
    if not isinstance(value, tuple):
        raise not_an_array(value, "cannot index")
    if isinstance(where, Slice):
        return _part_of(value, where)
    position = as_size(where) if scalar(where).type == BOOL else as_index(where)
    if (known := constant(position)) is None:
        position = builder.shared(position)
        builder.require(
            within(position, integer(len(value))), IndexError, "tuple index out of range"
        )
        return picked(value, position)
    if not -len(value) <= known < len(value):
        raise located(IndexError)(f"{describe(value)} has no item {known}. Use a smaller index.")
    return value[known]


def _part_of(items: tuple[Value, ...], bounds: Slice) -> Value:
    known = [None if each == NONE else constant(scalar(each)) for each in bounds.parts]
    if known.count(None) != bounds.parts.count(NONE):
        raise CompileError("a slice of a tuple needs constant bounds. Make it a NumPy array.")
    if known[-1] == 0:
        raise located(ValueError)("slice step cannot be zero")
    return plain_kind(items)(items[slice(*known)])


def picked(choices: Sequence[Value], position: Expr) -> Value:
    """One item of a tuple, chosen at run time."""
    if (known := constant(position)) is not None:
        return choices[known]
    rows = [choice for choice in choices if isinstance(choice, tuple)]
    if len(rows) == len(choices) and len({(plain_kind(row), len(row)) for row in rows}) == 1:
        return common_kind(rows)(picked(column, position) for column in zip(*rows, strict=True))
    numbers = [choice for choice in choices if isinstance(choice, Expr)]
    if len(numbers) < len(choices):
        raise NeedsConstant(
            "a tuple that is looped over or indexed by a variable must hold numbers, or tuples "
            "of one length. Write out each case, or stack the items in one array."
        )
    common = common_type(numbers)
    return Pick(tuple(cast(number, common) for number in numbers), position, common)


def array_attribute(calling: Calling, view: View | Window, name: str) -> Value:
    match name:
        case "shape":
            return shape(view)
        case "size":
            return reduce(mul, shape(view))
        case "ndim":
            return integer(view.ndim)
        case "dtype":
            return Static(view.dtype)
        case "itemsize":
            return integer(view.dtype.itemsize)
        case "T":
            return transpose(calling.builder, view)
        case "mT":
            return swapaxes(calling.builder, view, integer(-2), integer(-1))
        case "real" | "imag":
            return FUNCTIONS[getattr(np, name)](calling, view)
        case _ if name == "copy" or name in METHODS:
            return Method(view, name)
    raise CompileError(f"`.{name}` of an array is not supported. {ELEMENTWISE}")


def _array(value: Value) -> View | Window:
    if not is_array(value):
        raise not_an_array(value)
    return value


def _length(_: Calling, value: Value) -> Expr:
    return integer(len(value)) if isinstance(value, tuple) else shape(_array(value))[0]


def _allocate(
    calling: Calling, sizes: Value, dtype: np.dtype[Any], fill: Expr | View | None, order: Value
) -> View:
    builder = calling.builder
    lengths = tuple(map(as_size, as_tuple(sizes)))
    if not lengths:
        raise CompileError("0-D arrays are not supported. Use a plain variable.")
    array = Array(builder.names.fresh("array"), dtype, len(lengths))
    contents = cast(fill, Scalar(dtype)) if isinstance(fill, Expr) else fill
    builder.allocate(Alloc(array, lengths, contents))
    if order == Static("F"):
        builder.column_major.add(array.name)
    return View(array)


def _new(
    fill: Expr | None, calling: Calling, shape: Value, dtype: Value = NONE, order: Value = NONE
) -> View:
    return _allocate(calling, shape, FLOAT.dtype if dtype == NONE else as_dtype(dtype), fill, order)


def _full(
    calling: Calling, shape: Value, fill_value: Value, dtype: Value = NONE, order: Value = NONE
) -> View:
    if is_array(fill_value):
        own = Static(fill_value.dtype) if dtype == NONE else dtype
        result = _new(None, calling, shape, own, order)
        write(calling.builder, window(calling.builder, result), fill_value)
        return result
    fill = scalar(fill_value)
    return _new(fill, calling, shape, Static(fill.type.dtype) if dtype == NONE else dtype, order)


def _new_like(
    fill: Expr | None,
    calling: Calling,
    a: Value,
    dtype: Value = NONE,
    order: Value = NONE,
    *,
    shape: Value = NONE,
) -> View:
    model = _array(a)
    if order not in (Static("C"), Static("F")):
        order = Static("F") if model.array.name in calling.builder.column_major else NONE
    sizes = Window.of(model).shape if shape == NONE else shape
    new = _new(fill, calling, sizes, Static(model.dtype) if dtype == NONE else dtype, order)
    if order != Static("C"):
        calling.builder.lay_out_like(new.array, [Window.of(model)])
    return new


def _full_like(
    calling: Calling, a: Value, fill_value: Value, dtype: Value = NONE, *, shape: Value = NONE
) -> View:
    return _new_like(scalar(fill_value), calling, a, dtype, shape=shape)


def copy(calling: Calling, a: Value, order: Value = NONE) -> View:
    original = _array(a)
    if order not in (NONE, Static("C")):
        raise CompileError("a copy is in C order here. Leave `order` out.")
    if isinstance(original, Window):
        return copied(calling.builder, window(calling.builder, original))
    return _allocate(calling, shape(original), original.dtype, original, NONE)


def _numpy_copy(calling: Calling, a: Value, order: Value = NONE) -> View:
    """Unlike the method, `np.copy` keeps the order in memory."""
    new = copy(calling, a, order)
    if order == NONE:
        calling.builder.lay_out_like(new.array, [Window.of(_array(a))])
    return new


def _info(kind: type, _: Calling, dtype: Value) -> Static:
    """`np.iinfo` or `np.finfo`"""
    known = as_dtype(dtype)
    try:
        return Static(kind(known))
    except ValueError:
        way_out = "Use np.iinfo for integers, and np.finfo for floats."
        raise located(ValueError)(f"np.{kind.__name__} cannot take {known}. {way_out}") from None


def _dtype_of(value: Value) -> np.dtype[Any]:
    if isinstance(value, Expr):
        return value.type.dtype
    return value.dtype if is_array(value) else as_dtype(value)


def _result_type(_: Calling, first: Value, *others: Value) -> Static:
    operands = (each if isinstance(each, Expr) else _dtype_of(each) for each in (first, *others))
    return Static(numpy_type(*operands).dtype)


def _refuse(_: Calling, reason: Static) -> Value:
    raise CompileError(reason.value)


ARRAY_FUNCTIONS: dict[Any, Rule] = {
    len: _length,
    np.shape: lambda _, a: shape(_array(a)),
    np.ndim: lambda _, a: integer(0 if isinstance(a, Expr) else _array(a).ndim),
    slice: lambda _, first, stop=None, step=NONE: (
        Slice(NONE, first, NONE) if stop is None else Slice(first, stop, step)
    ),
    np.empty: partial(_new, None),
    np.ndarray: partial(_new, None),
    np.zeros: partial(_new, Const(0, INT)),
    np.ones: partial(_new, Const(1, INT)),
    np.full: _full,
    np.empty_like: partial(_new_like, None),
    np.zeros_like: partial(_new_like, Const(0, INT)),
    np.ones_like: partial(_new_like, Const(1, INT)),
    np.full_like: _full_like,
    np.copy: _numpy_copy,
    np.dtype: lambda _, dtype: Static(as_dtype(dtype)),
    refuse: _refuse,
    np.result_type: _result_type,
    np.isscalar: lambda _, element: Const(isinstance(element, Expr), BOOL),
    np.iscomplexobj: lambda _, x: Const(_dtype_of(x).kind == "c", BOOL),
    np.iinfo: partial(_info, np.iinfo),
    np.finfo: partial(_info, np.finfo),
}
