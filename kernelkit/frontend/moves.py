"""Put a value into the run-time variables that hold it: numbers, arrays, views and tuples."""

from __future__ import annotations

from dataclasses import replace

from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.nests import copied, stand_in
from kernelkit.frontend.expand.shapes import window
from kernelkit.frontend.promotion import cast
from kernelkit.frontend.values import Value
from kernelkit.frontend.window import Window
from kernelkit.ir.arithmetic import shape_of
from kernelkit.ir.nodes import Alloc, Array, Assign, Const, Expr, Var, View
from kernelkit.ir.relocating import renamed
from kernelkit.ir.types import Scalar
from kernelkit.ir.walk import mentioned

_TWO_NAMES = "Its name also holds arrays of another layout: use two names, or `.copy()`."


def move(builder: Builder, slot: Value, value: Value) -> None:
    """Emit the statements that put a value into a slot."""
    if slot == value:
        return
    match slot, value:
        case Var() as var, _ if isinstance(value, Expr):
            builder.emit(Assign(var, cast(value, var.type)))
        case View(array, positions), View(source, indices) if array.ndim == source.ndim:
            _bind(builder, array, source)
            move(builder, positions, indices)
        case View(array, ()), (Const() | Var()) as number:  # `total = 0`, before `total += row`
            shape = tuple(map(builder.steady, shape_of(array)))
            builder.emit(Alloc(array, shape, cast(number, Scalar(array.dtype))))
        case View(array), View() | Window():
            view = window(builder, value)
            copy = stand_in(builder, copied(builder, view), view.array, _TWO_NAMES)
            _bind(builder, array, copy.array)
        case Window() as own, View() | Window():
            view = window(builder, value)
            _bind(builder, own.array, view.array)
            move(builder, (*own.shape, *own.parts[1]), (*view.shape, *view.parts[1]))
        case tuple() as slots, tuple() as values:
            held = [builder.held(part) for part in values] if len(slots) > 1 else values
            for pair in zip(slots, held, strict=True):
                move(builder, *pair)


def as_returned(builder: Builder, value: Value) -> Value:
    """A temporary that is returned gets a better name."""
    if not (builder.has_whole_arrays and builder.unnamed and value == builder.new_array):
        return value
    result = replace(builder.unnamed, name=builder.names.fresh("result"))
    _bind(builder, result, builder.unnamed)
    return View(result)


def _bind(builder: Builder, array: Array, source: Array) -> None:
    """Give an array this name. One that has only just been made has it from the start."""
    start = builder.allocation_of(source) if source == builder.unnamed else None
    if start is not None and array.name not in mentioned(tuple(builder.block[start:])):
        builder.block[start:] = renamed(tuple(builder.block[start:]), source, array)
        builder.inherit(array, source)
        if source.name in builder.column_major:
            builder.column_major.add(array.name)
    elif array != source:
        builder.bind(array, source)
    builder.unnamed = None
