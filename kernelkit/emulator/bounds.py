"""Make the error for a bad index say where it happened, which numba's own does not.

    a[i, j] = 0    ->    a[bounded(a, i, 0, line), bounded(a, j, 1, line)] = 0

LLVM then drops numba's check as a repeat of this one.
"""

from __future__ import annotations

import ast
from copy import deepcopy
from typing import Any

from numba import types
from numba.core import cgutils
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
    if isinstance(node.value, ast.Name):
        node.value, node.slice = bounded_access(
            node.value, node.slice, node.value.id, names, check, at
        )
    return node


def bounded_access(
    array: ast.expr, index: ast.expr, shown: str, names: Namespace, check: Any, at: ast.expr
) -> tuple[ast.expr, ast.expr]:
    """What replaces an array and its index."""
    indices = index.elts if isinstance(index, ast.Tuple) else [index]
    is_tuple = isinstance(names.value_of(array), tuple) or getattr(array, "attr", "") == "shape"
    if is_tuple or not all(map(_takes_one_axis, indices)):
        return array, index
    calls = (node for node in ast.walk(array) if isinstance(node, ast.Call))
    if any(names.value_of(call.func) is not check for call in calls):
        return array, index  # it must be evaluated only once, so numba's own check has to do
    checked: list[ast.expr] = [
        names.call(check, deepcopy(array), each, ast.Constant(shown), ast.Constant(axis), at)
        for axis, each in enumerate(indices)
    ]
    if isinstance(names.value_of(index), int):  # it may index a tuple, and must stay a constant
        return ast.Subscript(
            ast.Tuple([array, *checked], ast.Load()), ast.Constant(0), ast.Load()
        ), index
    return array, ast.Tuple(checked, ast.Load()) if isinstance(index, ast.Tuple) else checked[0]


def _takes_one_axis(index: ast.expr) -> bool:
    if isinstance(index, ast.Constant):
        return type(index.value) is int
    return not isinstance(index, ast.Slice | ast.Starred)


def _checker(error: type[IndexError]) -> Any:
    def bounded(typing: Any, array: Any, index: Any, name: Any, axis: Any, where: Any) -> Typed:
        """The index, after a check if it is an integer into an array, or a tuple of them."""
        if not all(isinstance(each, types.Literal) for each in (name, axis, where)):
            return None
        is_tuple = isinstance(index, types.BaseTuple)
        kinds = list(index) if is_tuple else [index]
        axes = range(axis.literal_value, array.ndim if isinstance(array, types.Array) else 0)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = cgutils.unpack_tuple(builder, args[1], len(kinds)) if is_tuple else [args[1]]
            for along, kind, value in zip(axes, kinds, values, strict=False):
                if not isinstance(kind, types.Integer | types.Float):
                    break
                shape = context.make_array(array)(context, builder, args[0]).shape
                length = builder.extract_value(shape, along)
                at = context.cast(builder, value, kind, types.intp)
                if getattr(kind, "signed", True):
                    is_negative = builder.icmp_signed("<", at, at.type(0))
                    at = builder.select(is_negative, builder.add(at, length), at)
                with builder.if_then(builder.icmp_unsigned(">=", at, length), likely=False):
                    place = (name.literal_value, along, where.literal_value)
                    context.call_conv.return_user_exc(builder, error, place)
            return impl_ret_borrowed(context, builder, index, args[1])

        return index(array, index, name, axis, where), emit

    return intrinsic(bounded)


bounded, bounded_at = _checker(OutOfBounds), _checker(BadIndex)
