"""Assign values to names, elements, and tuples of them."""

from __future__ import annotations

import ast
from functools import partial

from kernelkit.errors import CompileError, located
from kernelkit.frontend.arrays import indexed, is_plain_index, shape, subscripted
from kernelkit.frontend.builder import Builder, changes_older_arrays
from kernelkit.frontend.expand.indexing import is_gather, is_mask, selected
from kernelkit.frontend.expand.nests import copied, store
from kernelkit.frontend.expand.shapes import window
from kernelkit.frontend.expand.writing import read_only, require_castable, write, write_result
from kernelkit.frontend.expressions import Later, expression, expressions, subscript_parts
from kernelkit.frontend.frame import Frame
from kernelkit.frontend.operators import binary
from kernelkit.frontend.refusals import unsupported
from kernelkit.frontend.values import (
    Listed,
    Value,
    describe,
    is_array,
    names_of,
    not_an_array,
    reads_elements,
    scalar,
)
from kernelkit.frontend.window import Window
from kernelkit.frontend.zeros import require_unshared, with_numbers
from kernelkit.ir.arithmetic import compare, integer
from kernelkit.ir.nodes import Bind, Expr, Load, Store, View
from kernelkit.ir.ops import Op
from kernelkit.ir.walk import assigned, contains

_UNCHANGING = "a list or a tuple cannot be changed in compiled code. Make it a NumPy array."


def assign(frame: Frame, target: ast.expr, value: Value) -> None:
    match target:
        case ast.Name(name):
            frame.assign(name, value, target)
        case ast.Subscript():
            steps: list[Later] = [lambda: value, partial(_place, frame, target)]
            value, place = frame.builder.in_order(steps)
            assert isinstance(place, tuple)
            _put(frame.builder, place[0], place[1], value)
        case ast.Tuple(targets) | ast.List(targets):
            _assign_each(frame, targets, _unpacked(frame, target, targets, value))
        case ast.Attribute(_, "real" | "imag"):
            value, parts = frame.builder.in_order(
                [lambda: value, partial(expression, frame, target)]
            )
            write(frame.builder, window(frame.builder, parts), value)
        case _:
            raise unsupported(target)


def update(frame: Frame, target: ast.expr, operator: ast.operator, operand: ast.expr) -> None:
    """`target += operand`. An array is written, where a number's name gets a new value."""
    builder = frame.builder
    if not isinstance(target, ast.Subscript):
        current, value = expressions(frame, [target, operand])
        if isinstance(current, Listed):
            raise CompileError(_UNCHANGING, frame.span(target))
        if is_array(current):
            return _update_array(frame, target, current, operator, value)
        return assign(frame, target, binary(builder, operator, current, value))
    owner, where = _place(frame, target)
    if is_gather(where):
        return _update_gathered(frame, owner, where, operator, operand)
    element = _selection(builder, owner, where)
    if isinstance(element, Window):
        value = expression(frame, operand)
        return write_result(builder, element, binary(builder, operator, element, value))
    if not isinstance(element, Load):  # one part of a complex element
        current, value = builder.in_order([lambda: element, partial(expression, frame, operand)])
        return store(builder, element, scalar(binary(builder, operator, current, value)))
    steps: list[Later] = [lambda: element.indices, lambda: element]
    indices, current, value = builder.in_order([*steps, partial(expression, frame, operand)])
    return _put(builder, View(element.array), indices, binary(builder, operator, current, value))


def _place(frame: Frame, target: ast.Subscript) -> tuple[Value, Value]:
    """The array and the index of a target."""
    owner, where = subscript_parts(frame, target.value, target.slice)
    if is_array(owner):
        return owner, where
    if isinstance(owner, tuple):
        raise CompileError(_UNCHANGING, frame.span(target))
    raise CompileError(not_an_array(owner, "cannot store into").reason, frame.span(target))


def _selection(builder: Builder, owner: Value, where: Value) -> Expr | Window:
    """The one element, or the many, that `owner[where] = ...` writes."""
    if isinstance(owner, Window) and owner.is_read_only:
        raise read_only()
    if isinstance(owner, View) and is_plain_index(owner, where):
        element = indexed(owner, where)
        return element if isinstance(element, Load) else window(builder, element)
    view = selected(builder, owner, where)
    return view if view.shape else view.at(())


def _put(builder: Builder, owner: Value, where: Value, value: Value) -> None:
    if is_mask(where) and isinstance(value, Expr):
        write(builder, window(builder, owner), value, mask=window(builder, where))
    elif isinstance(element := _selection(builder, owner, where), Window):
        write(builder, element, value)
    else:
        store(builder, element, scalar(value))


def _update_array(
    frame: Frame, target: ast.expr, current: Value, operator: ast.operator, value: Value
) -> None:
    builder = frame.builder
    result = binary(builder, operator, current, value)
    if isinstance(target, ast.Name):
        require_unshared(frame.reaching, target.id)
        if not builder.may_be_number(result):
            frame.reaching = with_numbers(frame.reaching, target.id, frozenset())
    write_result(builder, window(builder, current), result)


def _update_gathered(
    frame: Frame, owner: Value, where: Value, operator: ast.operator, operand: ast.expr
) -> None:
    """`a[order] += b` copies the chosen elements, then works out `b`, and then writes them."""
    builder = frame.builder
    with builder.nested() as effects:
        value = expression(frame, operand)
    if changes_older_arrays(tuple(effects)):
        builder.forget_recent()  # the copy goes first, and so can reuse nothing that these work out
    else:
        builder.emit(*effects)
        effects.clear()
        if is_mask(where) and isinstance(value, Expr):
            return _update_masked(builder, owner, where, operator, value)
    target = selected(builder, owner, where)
    current = copied(builder, target)
    builder.emit(*effects)
    return write_result(builder, target, binary(builder, operator, current, value))


def _update_masked(
    builder: Builder, owner: Value, mask: Value, operator: ast.operator, value: Expr
) -> None:
    target = window(builder, owner)

    def combine(old: Expr, new: Expr) -> Expr:
        result = scalar(binary(builder, operator, old, new))
        require_castable(result.type.dtype, target)
        return result

    write(builder, target, value, combine, window(builder, mask))


def _unpacked(frame: Frame, whole: ast.expr, targets: list[ast.expr], value: Value) -> list[Value]:
    count = len(targets)
    for target in targets:
        if isinstance(target, ast.Starred):
            raise unsupported(target)
    if is_array(value):
        has_count = compare(shape(value)[0], Op.EQ, count)
        frame.builder.require(has_count, ValueError, f"expected {count} values to unpack")
        return [subscripted(frame.builder, value, integer(at)) for at in range(count)]
    if not isinstance(value, tuple) or len(value) != count:
        reason = f"cannot unpack {describe(value)} into {count} names. Give one name to each item."
        raise located(ValueError)(reason, frame.span(whole))
    return list(value)


def _assign_each(frame: Frame, targets: list[ast.expr], values: list[Value]) -> None:
    """Python takes all the values before it assigns any: `a, b = b, a + b`."""
    builder = frame.builder
    builder.unnamed = None
    if _are_renamed(frame, targets, values):
        with builder.nested() as made:
            for target, value in zip(targets, values, strict=True):
                assign(frame, target, value)
        if binds := [stmt for stmt in made if isinstance(stmt, Bind)]:
            names, arrays = zip(*(each.targets + each.sources for each in binds), strict=True)
            builder.emit(Bind(names, arrays))
        builder.emit(*(stmt for stmt in made if not isinstance(stmt, Bind)))
        return
    for at, target in enumerate(targets):
        with builder.nested() as made:
            assign(frame, target, values[at])
        changed, stores = assigned(tuple(made)).keys(), contains(tuple(made), Store)
        for later in range(at + 1, len(values)):
            if changed & names_of(values[later]) or (stores and reads_elements(values[later])):
                values[later] = builder.held(values[later], "old")
        builder.emit(*made)


def _are_renamed(frame: Frame, targets: list[ast.expr], values: list[Value]) -> bool:
    """Whether these are whole arrays that only change names."""
    for target, value in zip(targets, values, strict=True):
        if not (isinstance(target, ast.Name) and isinstance(value, View) and not value.indices):
            return False
        if frame.holds_windows(target.id, target):
            return False
    return True
