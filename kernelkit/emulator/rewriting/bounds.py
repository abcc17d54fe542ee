"""Make the error for a bad index say where it happened, which numba's own does not.

    a[i, j] = 0    ->    a[bounded(a, i, "a", 0, where), bounded(a, j, "a", 1, where)] = 0

LLVM then drops numba's check as a repeat of this one.
"""

from __future__ import annotations

import ast
from copy import deepcopy
from typing import Any

from numba import types
from numba.core.imputils import impl_ret_borrowed

from kernelkit.emulator.emitting import Typed, intrinsic, typed_parts
from kernelkit.emulator.locating import BadIndex, OutOfBounds
from kernelkit.emulator.rewriting.names import Names
from kernelkit.emulator.rewriting.syntax import nodes_in


def bounded_access(
    array: ast.expr, index: ast.expr, shown: str, names: Names, check: Any, where: int
) -> tuple[ast.expr, ast.expr]:
    """What replaces an array and its index. `check` is one of the two at the end of this file."""
    indices = index.elts if isinstance(index, ast.Tuple) else [index]
    is_tuple = isinstance(names.value_of(array), tuple) or getattr(array, "attr", "") == "shape"
    if is_tuple or not all(map(_takes_one_axis, indices)):
        return array, index
    if any(names.value_of(call.func) is not check for call in nodes_in(array, ast.Call)):
        return array, index  # it must be evaluated only once, so numba's own check has to do
    name, at = ast.Constant(shown), ast.Constant(where)
    checked: list[ast.expr] = [
        names.call(check, deepcopy(array), each, name, ast.Constant(axis), at)
        for axis, each in enumerate(indices)
    ]
    if isinstance(names.value_of(index), int):
        # It may index a tuple, and so must stay a constant: `(a, bounded(a, 2, ...))[0][2]`.
        with_check = ast.Tuple([array, *checked], ast.Load())
        return ast.Subscript(with_check, ast.Constant(0), ast.Load()), index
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
        axes = range(axis.literal_value, array.ndim if isinstance(array, types.Array) else 0)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            parts = typed_parts(builder, index, args[1])
            for along, (kind, value) in zip(axes, parts, strict=False):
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


bounded_at_line, bounded_at_site = _checker(OutOfBounds), _checker(BadIndex)
