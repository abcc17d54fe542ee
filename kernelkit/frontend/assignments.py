"""Assign values to names, elements, and tuples of them."""

from __future__ import annotations

import ast
from functools import partial

from kernelkit.errors import CompileError, located
from kernelkit.frontend.arrays import indexed, shape
from kernelkit.frontend.expressions import Later, expression, expressions
from kernelkit.frontend.frame import Frame
from kernelkit.frontend.operators import binary
from kernelkit.frontend.promotion import cast
from kernelkit.frontend.refusals import unsupported
from kernelkit.frontend.values import ELEMENTWISE, Value, describe, scalar
from kernelkit.ir.arithmetic import compare, integer
from kernelkit.ir.nodes import Bind, Expr, Load, Store, View
from kernelkit.ir.ops import Op
from kernelkit.ir.walk import assigned, contains, names_in, reads_memory


def assign(frame: Frame, target: ast.expr, value: Value) -> None:
    match target:
        case ast.Name(name):
            frame.assign(name, value, target)
        case ast.Subscript():
            steps: list[Later] = [lambda: value, partial(_element, frame, target)]
            _store(frame, *frame.builder.in_order(steps))
        case ast.Tuple(targets) | ast.List(targets):
            _assign_each(frame, targets, _unpacked(frame, target, targets, value))
        case _:
            raise unsupported(target)


def update(frame: Frame, target: ast.expr, operator: ast.operator, operand: ast.expr) -> None:
    """`target += operand`"""
    builder = frame.builder
    if not isinstance(target, ast.Subscript):
        current, value = expressions(frame, [target, operand])
        return assign(frame, target, binary(builder, operator, current, value))
    element = _element(frame, target)
    steps: list[Later] = [lambda: element.indices, lambda: element]
    indices, current, value = builder.in_order([*steps, partial(expression, frame, operand)])
    return _store(
        frame, binary(builder, operator, current, value), indexed(View(element.array), indices)
    )


def _element(frame: Frame, target: ast.Subscript) -> Load:
    owner, where = expressions(frame, [target.value, target.slice])
    if isinstance(owner, tuple):
        reason = "a list or a tuple cannot be changed in compiled code. Make it a NumPy array."
    elif not isinstance(owner, View):
        reason = f"cannot store into {describe(owner)}. Keep the data in a NumPy array."
    elif isinstance(element := indexed(owner, where), Load):
        return element
    else:
        reason = f"assigning to a whole row is not supported. {ELEMENTWISE}"
    raise CompileError(reason, frame.span(target))


def _store(frame: Frame, value: Value, element: Value) -> None:
    assert isinstance(element, Load)
    frame.builder.emit(Store(element.array, element.indices, cast(scalar(value), element.type)))


def _unpacked(frame: Frame, whole: ast.expr, targets: list[ast.expr], value: Value) -> list[Value]:
    count = len(targets)
    for target in targets:
        if isinstance(target, ast.Starred):
            raise unsupported(target)
    if isinstance(value, View):
        has_count = compare(shape(value)[0], Op.EQ, count)
        frame.builder.require(has_count, ValueError, f"expected {count} values to unpack")
        return [indexed(value, integer(at)) for at in range(count)]
    if not isinstance(value, tuple) or len(value) != count:
        reason = f"cannot unpack {describe(value)} into {count} names. Give one name to each item."
        raise located(ValueError)(reason, frame.span(whole))
    return list(value)


def _assign_each(frame: Frame, targets: list[ast.expr], values: list[Value]) -> None:
    """Python takes all the values before it assigns any: `a, b = b, a + b`."""
    builder = frame.builder
    builder.unnamed = None
    if all(isinstance(v, View) and not v.indices for v in values):
        with builder.nested() as made:
            for target, value in zip(targets, values, strict=True):
                assign(frame, target, value)
        if binds := [stmt for stmt in made if isinstance(stmt, Bind)]:
            builder.emit(
                Bind(tuple(b.targets[0] for b in binds), tuple(b.sources[0] for b in binds))
            )
        builder.emit(*(stmt for stmt in made if not isinstance(stmt, Bind)))
        return
    for at, target in enumerate(targets):
        with builder.nested() as made:
            assign(frame, target, values[at])
        changed, stores = assigned(tuple(made)).keys(), contains(tuple(made), Store)
        for later in range(at + 1, len(values)):
            if _is_affected(values[later], set(changed), stores):
                values[later] = builder.held(values[later], "old")
        builder.emit(*made)


def _is_affected(value: Value, changed: set[str], stores: bool) -> bool:
    match value:
        case tuple():
            return any(_is_affected(part, changed, stores) for part in value)
        case View(array, indices):
            return array.name in changed or _is_affected(indices, changed, stores)
    return isinstance(value, Expr) and bool(
        names_in(value) & changed or (stores and reads_memory(value))
    )
