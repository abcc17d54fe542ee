"""The functions on scalars that compiled code may call: Python's, `math`'s and NumPy's.

`SCALAR_FUNCTIONS` maps each one to its rule.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend import library
from kernelkit.frontend.calling import Calling, Rule, counted
from kernelkit.frontend.operators import operate
from kernelkit.frontend.promotion import (
    UINT64,
    as_numpy,
    cast,
    common_type,
    literal,
    numpy_type,
    python_operator,
    resolved_types,
    truth,
    ufunc,
)
from kernelkit.frontend.values import NONE, Static, Value, as_size, as_tuple, scalar, with_scalars
from kernelkit.ir.arithmetic import FALSE, TRUE, compare, constant, larger, smaller, zero
from kernelkit.ir.nodes import Apply, Const, Expr, Select
from kernelkit.ir.ops import MATH_FUNCTIONS, Op
from kernelkit.ir.types import BOOL, COMPLEX, FLOAT, INT, WEAK_TYPES, Scalar

ZERO = Const(0, INT)


def conversion(type: Scalar, _: Calling, value: Value = ZERO) -> Value:
    if isinstance(value, Static) and isinstance(value.value, str):  # float("inf")
        try:
            return cast(literal(type.python(value.value)), type)
        except ValueError as error:
            raise CompileError(f"{error}. Write the number itself.") from None
    return cast(scalar(value), type)


def part(op: Op, _: Calling | None, value: Value) -> Expr:
    """`.real` or `.imag`, which every number has."""
    z = scalar(value)
    if z.type.kind != "c":
        return z if op is Op.REAL else zero(z.type)
    return Apply(op, (z,), Scalar(np.finfo(z.type.dtype).dtype, z.type.weak))


def _complex(calling: Calling, real: Value = ZERO, imag: Value = NONE) -> Value:
    if imag == NONE:
        return conversion(COMPLEX, calling, real)
    return Apply(Op.COMPLEX, (cast(scalar(real), FLOAT), cast(scalar(imag), FLOAT)), COMPLEX)


def _numbers(values: tuple[Value, ...]) -> list[Expr]:
    """The operands of `min(a, b)` or of `min((a, b))`."""
    return [scalar(value) for value in (as_tuple(values[0]) if len(values) == 1 else values)]


def _extreme(op: Op, calling: Calling, first: Value, *others: Value) -> Expr:
    operands = _numbers((first, *others))
    type = common_type(operands)
    if type.kind == "c" or not operands:
        raise CompileError(f"`{op.name.lower()}` needs real numbers. Compare `.real` or `abs()`.")
    for at, each in enumerate(operands):
        if (each.type, type) == (INT, UINT64) and op is Op.MAX:  # a negative one must not wrap
            operands[at] = larger(each, 0)
        elif (each.type, type) == (INT, UINT64):
            reason = "no integer type holds both a uint64 and a negative value"
            calling.builder.require(compare(each, Op.GE, 0), OverflowError, reason)
    return reduce(lambda a, b: Apply(op, (a, b), type), (cast(each, type) for each in operands))


def _fold(op: Op, identity: int, _: Calling, values: Value, start: Value = NONE) -> Expr:
    first = literal(identity) if start == NONE else scalar(start)
    return reduce(partial(python_operator, op), _numbers((values,)), first)


def _to_integer(op: Op, _: Calling, value: Value) -> Expr:
    x = scalar(value)
    return cast(Apply(op, (x,), x.type) if x.type.kind == "f" else x, INT)


def _round(calling: Calling, number: Value, ndigits: Value = NONE) -> Value:
    if ndigits == NONE:
        return _to_integer(Op.RINT, calling, number)
    if scalar(number).type in (BOOL, INT):
        return _in_python(library.round_integer, INT, calling, number, ndigits)
    if scalar(number).type == FLOAT:
        raise CompileError(
            "`round` of a Python float to some digits works in decimal, which a GPU cannot do. "
            "Use np.round."
        )
    return _numpy_round(calling, number, ndigits)


def _numpy_round(calling: Calling, a: Value, decimals: Value = ZERO) -> Expr:
    x, digits = as_numpy(scalar(a)), as_size(decimals)
    if not x.type.is_integer and constant(digits) == 0:
        return ufunc(Op.RINT, x)
    # A float could not hold every digit of an integer that stays as it is.
    stays = FALSE if x.type.is_inexact else compare(digits, Op.GE, 0)
    if stays == TRUE:
        return x
    rounded = cast(scalar(calling.inline(library.round_to, x, decimals)), x.type)
    return rounded if stays == FALSE else Select(stays, x, rounded, x.type)


def _pow(calling: Calling, base: Value, exp: Value, mod: Value = NONE) -> Value:
    if mod == NONE:
        return operate(calling.builder, Op.POW, scalar(base), scalar(exp))
    return _in_python(library.power_mod, INT, calling, base, exp, mod)


def _divmod(calling: Calling, a: Value, b: Value) -> Value:
    pair = [calling.builder.shared(scalar(value)) for value in (a, b)]
    return (python_operator(Op.FLOORDIV, *pair), python_operator(Op.MOD, *pair))


def _where(_: Calling, condition: Value, x: Value, y: Value) -> Expr:
    type = numpy_type(scalar(x), scalar(y))
    return Select(truth(scalar(condition)), cast(scalar(x), type), cast(scalar(y), type), type)


def _clip(calling: Calling, a: Value, a_min: Value = NONE, a_max: Value = NONE) -> Value:
    """A Python integer beyond the type of `a` is no bound at all: np.clip(pixels, -1, 300)."""
    x = as_numpy(scalar(a))

    def within_type(bound: Value, tighter: Callable[[Expr, int], Expr], end: int) -> Value:
        if not (x.type.is_integer and isinstance(bound, Expr) and bound.type == INT):
            return bound
        limit = x.type.limits[end]
        return tighter(bound, limit) if INT.limits[0] < limit < INT.limits[-1] else bound

    low, high = within_type(a_min, larger, 0), within_type(a_max, smaller, -1)
    return calling.inline(library.clip, x, low, high)


def _logical(op: Op, _: Calling, *values: Value) -> Expr:
    return ufunc(op, *(truth(scalar(value)) for value in values))


def _ufunc(op: Op, calling: Calling, *values: Value) -> Expr:
    operands = counted(op.value.__name__, op.value.nin, values)
    if op is Op.POW:
        type = numpy_type(*operands)
        return operate(calling.builder, op, cast(operands[0], type), operands[1])
    if op is Op.FMOD and not numpy_type(*operands).is_inexact:
        raise CompileError("np.fmod of integers is not supported. Use `%`, or convert to float.")
    return ufunc(op, *operands)


def _math(op: Op, type: Scalar, _: Calling, *values: Value) -> Expr:
    """`math` works in Python floats, and `cmath` in Python complex numbers."""
    operands = counted(op.name.lower(), getattr(op.value, "nin", 1), values)
    if op in (Op.ISNAN, Op.ISINF, Op.ISFINITE):
        return cast(ufunc(op, *operands), BOOL)
    return Apply(op, tuple(cast(operand, type) for operand in operands), type)


def _log(calling: Calling, x: Value, base: Value = NONE) -> Value:
    if base == NONE:
        return _math(Op.LOG, FLOAT, calling, x)
    return calling.inline(library.log_base, x, base)


def _hypot(calling: Calling, first: Value, *others: Value) -> Expr:
    start = scalar(first) if others else _math(Op.ABS, FLOAT, calling, first)
    return reduce(lambda a, b: _math(Op.HYPOT, FLOAT, calling, a, b), others, start)


def _dist(calling: Calling, p: Value, q: Value) -> Expr:
    these, those = _numbers((p,)), _numbers((q,))
    pairs = zip(these, counted("dist", len(these), tuple(those)), strict=True)
    return _hypot(calling, *(_math(Op.SUB, FLOAT, calling, a, b) for a, b in pairs))


def _in_python(
    function: Any, type: Scalar, calling: Calling, *args: Value, **named: Value
) -> Value:
    """A function of the library, on Python numbers of one type."""
    if type == INT and any(scalar(arg).type.is_inexact for arg in args):
        raise CompileError(f"`{function.__name__}` needs integers. Convert with int(...).")
    result = calling.inline(function, *(cast(scalar(arg), type) for arg in args), **named)
    return with_scalars(result, lambda value: cast(value, Scalar(value.type.dtype, weak=True)))


def _like_ufunc(function: Any, model: np.ufunc, calling: Calling, *values: Value) -> Value:
    """A function of the library, on the types that NumPy picks for `model`."""
    operands = counted(model.__name__, model.nin, values)
    types, _ = resolved_types(model, operands)
    return calling.inline(function, *map(cast, operands, types))


def _in_numpy(function: Any, calling: Calling, first: Value, *args: Value, **named: Value) -> Value:
    """A function of the library, whose first operand NumPy makes one of its own scalars."""
    return calling.inline(function, as_numpy(scalar(first)), *args, **named)


def _same_name(module: Any, ops: Any, type: Scalar) -> dict[Any, Rule]:
    """A rule for each of these operations that the module has under the operation's name."""
    named = ((getattr(module, op.name.lower(), None), op) for op in ops)
    return {function: partial(_math, op, type) for function, op in named if function}


_TESTS = (Op.ISNAN, Op.ISINF, Op.ISFINITE)
_NUMPY_IN_LIBRARY = (
    *("gcd", "lcm", "modf", "cbrt", "exp2", "degrees", "radians", "square", "reciprocal"),
    *("sign", "signbit", "heaviside", "logaddexp", "fmin", "fmax"),
)

SCALAR_FUNCTIONS: dict[Any, Rule] = {
    # Python's own
    **{type.python: partial(conversion, type) for type in WEAK_TYPES},
    complex: _complex,
    abs: lambda _, x: python_operator(Op.ABS, scalar(x)),
    min: partial(_extreme, Op.MIN),
    max: partial(_extreme, Op.MAX),
    sum: partial(_fold, Op.ADD, 0),
    round: _round,
    pow: _pow,
    divmod: _divmod,
    # math
    **_same_name(math, [*MATH_FUNCTIONS, *_TESTS, Op.POW], FLOAT),
    **{
        getattr(math, op.name.lower()): partial(_to_integer, op)
        for op in (Op.FLOOR, Op.CEIL, Op.TRUNC)
    },
    **{
        getattr(math, name): partial(_in_python, getattr(library, name), INT)
        for name in ("gcd", "lcm", "isqrt", "factorial", "perm", "comb")
    },
    **{
        getattr(math, name): partial(_in_python, getattr(library, name), FLOAT)
        for name in ("isclose", "frexp", "modf", "remainder", "cbrt", "exp2", "degrees", "radians")
    },
    math.fabs: partial(_math, Op.ABS, FLOAT),
    math.log: _log,
    math.hypot: _hypot,
    math.dist: _dist,
    math.prod: partial(_fold, Op.MUL, 1),
    math.ldexp: lambda calling, x, i: calling.inline(
        library.ldexp, cast(scalar(x), FLOAT), cast(scalar(i), INT)
    ),
    # cmath
    **_same_name(cmath, [*(MATH_FUNCTIONS - {Op.LOG10}), *_TESTS], COMPLEX),
    cmath.phase: partial(_in_python, library.angle, COMPLEX),
    cmath.rect: partial(_in_python, library.rect, FLOAT),
    # NumPy
    **{op.value: partial(_ufunc, op) for op in Op if isinstance(op.value, np.ufunc)},
    **{
        getattr(np, name): partial(_like_ufunc, getattr(library, name), getattr(np, name))
        for name in _NUMPY_IN_LIBRARY
    },
    np.rad2deg: partial(_like_ufunc, library.degrees, np.rad2deg),
    np.deg2rad: partial(_like_ufunc, library.radians, np.deg2rad),
    np.fabs: partial(_like_ufunc, library.absolute, np.fabs),
    np.float_power: partial(_like_ufunc, library.power, np.float_power),
    np.logical_and: partial(_logical, Op.BITAND),
    np.logical_or: partial(_logical, Op.BITOR),
    np.logical_xor: partial(_logical, Op.BITXOR),
    np.logical_not: partial(_logical, Op.INVERT),
    np.real: partial(part, Op.REAL),
    np.imag: partial(part, Op.IMAG),
    np.round: _numpy_round,
    np.around: _numpy_round,
    np.where: _where,
    np.clip: _clip,
    np.isclose: lambda calling, *args, **named: as_numpy(
        scalar(calling.inline(library.numpy_isclose, *args, **named))
    ),
    np.sinc: partial(_in_numpy, library.sinc),
    np.angle: partial(_in_numpy, library.angle),
}
