"""The arithmetic in which numba.cuda differs from numba.njit.

Only the emulator's copies of kernels refer to these, so other compiled code is not affected.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kernelkit.emulator.emitting import Typed, intrinsic

FLOATS = (types.float32, types.float64)


def call_c(builder: Any, name: str, args: Any) -> Any:
    """Call the C library's function for the width of the first argument."""
    suffix = "f" if isinstance(args[0].type, ir.FloatType) else ""
    type_ = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, type_, name + suffix), args)


def call_llvm(builder: Any, name: str, args: Any) -> Any:
    """LLVM's own form of a function is often one instruction, and can be vectorised."""
    type_ = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(builder.module.declare_intrinsic(name, [args[0].type], type_), args)


def _unary(name: str) -> Any:
    """A float keeps its width, and an integer becomes a float64."""

    def function(typing: Any, x: Any) -> Typed:
        if not isinstance(x, types.Float | types.Integer | types.Boolean):
            return None
        width = x if x in FLOATS else types.float64
        return width(width), lambda _, builder, __, args: call_llvm(builder, f"llvm.{name}", args)

    function.__name__ = name
    return intrinsic(function)


def _binary(name: str) -> Any:
    def function(typing: Any, x: Any, y: Any) -> Typed:
        cases = [width(width, width) for width in FLOATS]
        signature = typing.resolve_overload(name, cases, (x, y), {})
        return signature and (signature, lambda _, builder, __, args: call_c(builder, name, args))

    function.__name__ = name
    return intrinsic(function)


@intrinsic
def power(typing: Any, x: Any, y: Any) -> Typed:
    """math.pow. The device has a form for int32 exponents, in which a float32 stays a float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if signature.args[1] in FLOATS:
            return call_c(builder, "pow", args)
        base, exponent = (
            context.cast(builder, value, type_, types.float64)
            for value, type_ in zip(args, signature.args, strict=True)
        )
        result = call_c(builder, "pow", [base, exponent])
        return context.cast(builder, result, types.float64, signature.return_type)

    cases = [w(w, w) for w in FLOATS] + [w(w, types.int32) for w in FLOATS]
    signature = typing.resolve_overload("pow", cases, (x, y), {})
    return signature and (signature, emit)


@intrinsic
def modf(typing: Any, x: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = cgutils.alloca_once(builder, args[0].type)
        fraction = call_c(builder, "modf", [args[0], whole])
        return context.make_tuple(builder, signature.return_type, [fraction, builder.load(whole)])

    cases = [types.UniTuple(width, 2)(width) for width in reversed(FLOATS)]
    signature = typing.resolve_overload("modf", cases, (x,), {})
    return signature and (signature, emit)


def _extreme(builtin: Callable[..., Any], comparison: str) -> Any:
    """min or max of two values. Between two floats a NaN loses; otherwise it is as in Python."""

    def function(typing: Any, x: Any, y: Any) -> Typed:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            first, second = (
                context.cast(builder, value, type_, common)
                for value, type_ in zip(args, signature.args, strict=True)
            )
            if x in FLOATS and y in FLOATS:
                return call_llvm(builder, f"llvm.{builtin.__name__}num", [first, second])
            if isinstance(common, types.Float):
                compare = builder.fcmp_ordered
            else:
                signed = getattr(common, "signed", False)
                compare = builder.icmp_signed if signed else builder.icmp_unsigned
            return builder.select(compare(comparison, second, first), second, first)

        common = typing.unify_types(types.unliteral(x), types.unliteral(y))
        if not isinstance(common, types.Float | types.Integer | types.Boolean):
            return None
        return common(x, y), emit

    function.__name__ = builtin.__name__
    return intrinsic(function)


def _inexact_fmod(builder: Any, x: Any, y: Any) -> Any:
    """|x| - floor(|x| / |y|) * |y| with the sign of x. It goes wrong for huge quotients.

    This one multiply-add is fused, as a GPU's assembler fuses it. Otherwise it would hardly ever be
    exact.
    """
    size, divisor = (call_llvm(builder, "llvm.fabs", [value]) for value in (x, y))
    times = call_llvm(builder, "llvm.floor", [builder.fdiv(size, divisor)])
    rest = call_llvm(builder, "llvm.fma", [builder.fneg(times), divisor, size])
    return builder.select(builder.fcmp_ordered("<", x, x.type(0)), builder.fneg(rest), rest)


def _signs_differ(builder: Any, rest: Any, y: Any) -> Any:
    zero = y.type(0)
    differ = builder.xor(builder.fcmp_ordered("<", rest, zero), builder.fcmp_ordered("<", y, zero))
    return builder.and_(differ, builder.fcmp_ordered("!=", rest, zero))


def _float_modulo(builder: Any, x: Any, y: Any) -> Any:
    """As in Python, the result has the sign of y."""
    rest = _inexact_fmod(builder, x, y)
    rest = builder.select(_signs_differ(builder, rest, y), builder.fadd(rest, y), rest)
    signed_zero = call_llvm(builder, "llvm.copysign", [rest, y])
    return builder.select(builder.fcmp_ordered("==", rest, y.type(0)), signed_zero, rest)


def _float_floor_division(builder: Any, x: Any, y: Any) -> Any:
    zero, rest, true_quotient = y.type(0), _inexact_fmod(builder, x, y), builder.fdiv(x, y)
    near = builder.fdiv(builder.fsub(x, rest), y)  # a whole number, but for rounding
    near = builder.select(_signs_differ(builder, rest, y), builder.fsub(near, y.type(1)), near)
    below = call_llvm(builder, "llvm.floor", [near])
    round_up = builder.fcmp_ordered(">", builder.fsub(near, below), y.type(0.5))
    whole = builder.select(round_up, builder.fadd(below, y.type(1)), below)
    signed_zero = call_llvm(builder, "llvm.copysign", [whole, true_quotient])
    whole = builder.select(builder.fcmp_ordered("==", whole, zero), signed_zero, whole)
    return builder.select(builder.fcmp_ordered("==", y, zero), true_quotient, whole)


_MATH = {
    **{getattr(math, name): _unary(name) for name in ("floor", "ceil", "trunc", "exp2")},
    **{getattr(math, name): _binary(name) for name in ("fmod", "remainder", "nextafter")},
    math.modf: modf,
    math.pow: power,
}
_OF_TWO = {min: _extreme(min, "<"), max: _extreme(max, ">")}
_FLOAT_OPERATORS = {operator.mod: _float_modulo, operator.floordiv: _float_floor_division}


def device_version(value: Any, argument_count: int | None = None) -> Any:
    """What stands for a global on the device, or None if it is the same as under numba.njit."""
    if not isinstance(value, BuiltinFunctionType):
        return None
    return _MATH.get(value) or (_OF_TWO.get(value) if argument_count == 2 else None)


def device_operator(operator_: Any, result: Any) -> Callable[[Any, Any, Any], Any] | None:
    """What emits this operator for the device, or None if numba.njit's is the same."""
    return _FLOAT_OPERATORS.get(operator_) if result in FLOATS else None
