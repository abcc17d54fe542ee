"""The arithmetic in which numba.cuda differs from numba.njit.

Only the emulator's copies of kernels refer to these, so other compiled code is not affected.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kernelkit.emulator.native import Typed, intrinsic

_FLOATS = (types.float32, types.float64)


def _call_c(builder: Any, name: str, args: Any, result: Any = None) -> Any:
    """Call the C library's function for the width of the first argument."""
    suffix = "f" if isinstance(args[0].type, ir.FloatType) else ""
    type_ = ir.FunctionType(result or args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, type_, name + suffix), args)


def _call_llvm(builder: Any, name: str, args: Any) -> Any:
    """LLVM's own form of a function is often one instruction, and can be vectorised."""
    type_ = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(builder.module.declare_intrinsic(name, [args[0].type], type_), args)


def _unary(name: str) -> Any:
    """A float keeps its width, and an integer becomes a float64."""

    def function(typing: Any, x: Any) -> Typed:
        if not isinstance(x, types.Float | types.Integer | types.Boolean):
            return None
        width = x if x in _FLOATS else types.float64
        return width(width), lambda _, builder, __, args: _call_llvm(builder, f"llvm.{name}", args)

    function.__name__ = name
    return intrinsic(function)


def _binary(name: str) -> Any:
    def function(typing: Any, x: Any, y: Any) -> Typed:
        cases = [width(width, width) for width in _FLOATS]
        signature = typing.resolve_overload(name, cases, (x, y), {})
        return signature and (signature, lambda _, builder, __, args: _call_c(builder, name, args))

    function.__name__ = name
    return intrinsic(function)


@intrinsic
def modf(typing: Any, x: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = cgutils.alloca_once(builder, args[0].type)
        fraction = _call_c(builder, "modf", [args[0], whole])
        return context.make_tuple(builder, signature.return_type, [fraction, builder.load(whole)])

    cases = [types.UniTuple(width, 2)(width) for width in reversed(_FLOATS)]
    signature = typing.resolve_overload("modf", cases, (x,), {})
    return signature and (signature, emit)


def _extreme(builtin: Callable[..., Any], comparison: str) -> Any:
    """min or max of two values. Between two floats a NaN loses; otherwise it is as in Python."""

    def function(typing: Any, x: Any, y: Any) -> Typed:
        def emit_for_floats(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _call_llvm(builder, f"llvm.{builtin.__name__}num", args)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if isinstance(common, types.Float):
                compare = builder.fcmp_ordered
            else:
                signed = getattr(common, "signed", False)
                compare = builder.icmp_signed if signed else builder.icmp_unsigned
            return builder.select(compare(comparison, args[1], args[0]), args[1], args[0])

        common = typing.unify_types(types.unliteral(x), types.unliteral(y))
        if not isinstance(common, types.Float | types.Integer | types.Boolean):
            return None
        return common(common, common), emit_for_floats if x in _FLOATS and y in _FLOATS else emit

    function.__name__ = builtin.__name__
    return intrinsic(function)


_ON_DEVICE: dict[tuple[object, int], Any] = {
    **{(getattr(math, name), 1): _unary(name) for name in ("floor", "ceil", "trunc", "exp2")},
    **{(getattr(math, name), 2): _binary(name) for name in ("fmod", "remainder", "nextafter")},
    (math.modf, 1): modf,
    (min, 2): _extreme(min, "<"),
    (max, 2): _extreme(max, ">"),
}


def device_version(function: object, argument_count: int) -> Any:
    """What to call in place of `function`, or None if numba.njit's is the same as the device's."""
    return _ON_DEVICE.get((function, argument_count)) if callable(function) else None
