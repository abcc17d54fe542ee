"""Make the error for a bad index say where it happened, which numba's own does not.

    a[i, j] = 0    ->    a[bounded(a, i, 0, line), bounded(a, j, 1, line)] = 0

LLVM then drops numba's check as a repeat of this one.
"""

from __future__ import annotations

import ast
from typing import Any

from numba import types
from numba.core.imputils import impl_ret_borrowed

from kernelkit.emulator.native import Typed, intrinsic
from kernelkit.emulator.polling import Namespace


class OutOfBounds(IndexError):
    """Functions with the same text share their code, so the line counts from the `def`."""

    def __init__(self, array: str, axis: int, lines_below_def: int) -> None:
        super().__init__(f"an index is out of bounds for axis {axis} of `{array}`")
        self.lines_below_def = lines_below_def


class BadIndex(IndexError):
    """In a kernel, whose text may lie in several functions. `site` is where."""

    def __init__(self, array: str, axis: int, site: int) -> None:
        super().__init__(f"an index is out of bounds for axis {axis} of `{array}`")
        self.site = site


def with_bounds(node: ast.Subscript, names: Namespace, check: Any, at: ast.expr) -> ast.Subscript:
    indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if not isinstance(node.value, ast.Name) or not all(map(_takes_one_axis, indices)):
        return node
    if isinstance(names.value_of(node.value), tuple):
        return node  # a constant index into it must stay one
    name, checked = node.value.id, []
    for axis, index in enumerate(indices):
        place = (ast.Constant(name), ast.Constant(axis), at)
        checked.append(names.call(check, ast.Name(name, ast.Load()), index, *place))
    is_tuple = isinstance(node.slice, ast.Tuple)
    node.slice = ast.Tuple(list(checked), ast.Load()) if is_tuple else checked[0]
    return node


def _takes_one_axis(index: ast.expr) -> bool:
    if isinstance(index, ast.Constant):
        return type(index.value) is int
    return not isinstance(index, ast.Slice | ast.Starred)


def _checker(error: type[IndexError]) -> Any:
    def bounded(typing: Any, array: Any, index: Any, name: Any, axis: Any, where: Any) -> Typed:
        """The index, after a check if it is an integer into an array."""
        if not all(isinstance(each, types.Literal) for each in (name, axis, where)):
            return None
        place = (name.literal_value, axis.literal_value, where.literal_value)
        is_checked = isinstance(array, types.Array) and isinstance(index, types.Integer)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if is_checked and axis.literal_value < array.ndim:
                shape = context.make_array(array)(context, builder, args[0]).shape
                length = builder.extract_value(shape, axis.literal_value)
                at = context.cast(
                    builder, args[1], index, types.intp if index.signed else types.uintp
                )
                if index.signed:
                    is_negative = builder.icmp_signed("<", at, at.type(0))
                    at = builder.select(is_negative, builder.add(at, length), at)
                with builder.if_then(builder.icmp_unsigned(">=", at, length), likely=False):
                    context.call_conv.return_user_exc(builder, error, place)
            return impl_ret_borrowed(context, builder, index, args[1])

        return index(array, index, name, axis, where), emit

    return intrinsic(bounded)


bounded, bounded_at = _checker(OutOfBounds), _checker(BadIndex)
