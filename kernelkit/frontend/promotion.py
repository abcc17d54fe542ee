"""NumPy 2's type rules, made explicit as casts.

Numba's rules differ: it takes `0.1 * x` to float64 and `uint8 + uint8` to 64 bits. With every
cast in the IR, no later stage has to know either set of rules.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.ir.arithmetic import all_of, any_of, constant, zero
from kernelkit.ir.evaluate import convert, value_at
from kernelkit.ir.nodes import Apply, Cast, Const, Expr, Pick, Select
from kernelkit.ir.ops import COMPARISONS, MATH_FUNCTIONS, Op
from kernelkit.ir.types import BOOL, DTYPES, FLOAT, INT, WEAK_TYPES, Number, Scalar

INT64, UINT64, FLOAT32 = (Scalar(np.dtype(name)) for name in ("int64", "uint64", "float32"))
SMALL_POWERS = range(9)  # computed by multiplying, so the exponent stays an integer
_SCALES = frozenset(2.0**power for power in range(-32, 33))  # these change only a float's exponent
_PYTHON_OPERATORS: dict[Op, Any] = {
    Op.DIV: operator.truediv,
    Op.BITAND: operator.and_,
    Op.BITOR: operator.or_,
    Op.BITXOR: operator.xor,
}


def literal(value: Number | np.generic) -> Const:
    type = Scalar.of(value)
    if type.dtype not in DTYPES:
        raise CompileError(f"{type} is not supported. Convert it to float32 or float64.")
    return Const(type.python(value), type)  # type: ignore[arg-type]


def cast(expr: Expr, type: Scalar) -> Expr:
    """The value in another type, with no more `Cast` nodes than that takes."""
    if expr.type.kind == "c" and type.kind not in "cb":
        raise CompileError(f"a complex number cannot become {type}. Take `.real` or `abs()` first.")
    match expr:
        case Const():
            return _cast_constant(expr, type)
        case _ if expr.type == type:
            return expr
        case _ if type.kind == "b" and expr.type.kind != "b":
            return Apply(Op.NE, (expr, zero(expr.type)), type)
        case Cast(original) if _is_lossless(original.type, expr.type):
            return cast(original, type)
        case _ if (expr.type, type) == (FLOAT, FLOAT32):
            return _in_float32(expr) or Cast(expr, type)
        # A float that does not fit has no defined value; an int64 wraps.
        case _ if expr.type.kind == "f" and type.is_integer and type.dtype.itemsize < 4:
            return Cast(Cast(expr, INT), type)
    return Cast(expr, type)


def _in_float32(expr: Expr) -> Expr | None:
    """A Python float that is about to be rounded, computed with no float64 on the way.

    Only the last operation can go without: rounding any earlier would change the answer.
    """
    match expr:
        case Select(condition, then, otherwise):
            return Select(condition, cast(then, FLOAT32), cast(otherwise, FLOAT32), FLOAT32)
        case Pick(choices, position):
            return Pick(tuple(cast(choice, FLOAT32) for choice in choices), position, FLOAT32)
        case Apply(Op.NEG | Op.ABS as op, (operand,)) if operand.type == FLOAT:
            return Apply(op, (cast(operand, FLOAT32),), FLOAT32)
        case Cast(whole) if whole.type.is_integer:
            return Cast(whole, FLOAT32)
        case Apply(op, args) if _rounds_once(op, args):
            return Apply(op, tuple(cast(arg, FLOAT32) for arg in args), FLOAT32)
    return None


def _rounds_once(op: Op, args: Sequence[Expr]) -> bool:
    """Whether float32 operands lose nothing, as in `math.exp(x[i])` and `0.5 * i`."""
    match op, args:
        case (Op.MUL, (Const(by), Cast(i))) | (Op.MUL | Op.DIV, (Cast(i), Const(by))) if (
            i.type.is_integer
        ):
            return abs(by) in _SCALES
    is_arithmetic = op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV)
    return (is_arithmetic or op in MATH_FUNCTIONS) and all(map(_is_a_float32, args))


def _is_a_float32(expr: Expr) -> bool:
    if isinstance(expr, Const):
        return bool(convert(expr.value, FLOAT32).item() == expr.value)
    return isinstance(expr, Cast) and expr.value.type == FLOAT32


def _is_lossless(source: Scalar, target: Scalar) -> bool:
    rounds = source.is_integer and source.dtype.itemsize == 8 and target.is_inexact
    return bool(np.can_cast(source.dtype, target.dtype)) and not rounds


def _cast_constant(const: Const, type: Scalar) -> Const:
    if not const.type.weak:
        return Const(type.python(convert(convert(const.value, const.type), type)), type)
    try:
        value = type.python(const.value)  # type: ignore[arg-type]
    except (OverflowError, ValueError):
        value = None
    if value is None or (type.is_integer and value not in type.limits):
        way_out = "Use a wider type"
        if type.dtype == INT.dtype:
            way_out = "Integers are 64 bits here: use a float, or np.uint64, which wraps at 2**64"
        raise CompileError(f"{const.value} does not fit in {type.dtype}. {way_out}.")
    return Const(value, type)


def truth(expr: Expr) -> Expr:
    return expr if expr.type.kind == "b" else cast(expr, BOOL)


def as_numpy(expr: Expr) -> Expr:
    """A Python number as the NumPy scalar that `np.asarray` makes of it."""
    return cast(expr, Scalar(expr.type.dtype))


def as_python(expr: Expr) -> Expr:
    """`.item()`"""
    return cast(expr, Scalar.of(expr.type.python(0)))


def numpy_type(*operands: Expr | np.dtype[Any]) -> Scalar:
    """`np.result_type`, to which a Python number only says what kind the result must be."""
    examples = (convert(0, each.type) if isinstance(each, Expr) else each for each in operands)
    return Scalar(np.result_type(*examples))


def common_type(exprs: Sequence[Expr]) -> Scalar:
    """The type of something that may hold any one of these values."""
    weak = [expr for expr in exprs if expr.type.weak]
    strong = [expr.type.dtype for expr in exprs if not expr.type.weak]
    widest = max((expr.type for expr in weak), key=WEAK_TYPES.index, default=BOOL)
    if not strong:
        return widest
    if {dtype.kind for dtype in strong} == {"b"} and widest != BOOL:
        return widest
    type = Scalar(np.result_type(*strong, widest.python(0)))
    if type.is_inexact and not widest.is_inexact and all(each.kind in "iub" for each in strong):
        raise CompileError("no integer type holds both a uint64 and a signed value. Cast one.")
    if not type.is_integer or type == INT64:
        return type
    known = [constant(expr) for expr in weak if expr.type == INT]
    if type == UINT64 and any(value is not None and value < 0 for value in known):
        raise CompileError("no integer type holds both a uint64 and a negative value. Cast one.")
    # `best = -1` must not wrap when `best` later takes uint8 elements.
    fits = all(value is not None and value in type.limits for value in known)
    return type if fits or type == UINT64 else INT


def resolved_types(
    function: Any, args: Sequence[Expr], result: np.dtype[Any] | None = None
) -> tuple[list[Scalar], Scalar]:
    """The types that one of NumPy's ufuncs converts these operands to, and that of its result."""
    given = [a.type.python if a.type.weak and a.type != BOOL else a.type.dtype for a in args]
    name, types = function.__name__, " and ".join(str(arg.type) for arg in args)
    types += "" if result is None else f" with dtype={result}"
    wanted = (*[None] * function.nin, *[result] * function.nout)
    try:
        dtypes = function.resolve_dtypes((*given, *[None] * function.nout), signature=wanted)
    except TypeError:
        raise CompileError(f"`{name}` is not defined for {types}. Convert it first.") from None
    if dtypes[-1] not in DTYPES:
        raise CompileError(
            f"NumPy computes `{name}` of {types} in {dtypes[-1]}, which is not supported. "
            "Convert the value with np.float32(...) first."
        )
    return [Scalar(dtype) for dtype in dtypes[: len(args)]], Scalar(dtypes[-1])


def ufunc(op: Op, *args: Expr) -> Expr:
    """An operation with the types of NumPy's function for it."""
    inputs, output = resolved_types(op.value, args)
    if op in COMPARISONS and all(arg.type.is_integer for arg in args):
        return _compare_integers(op, args[0], args[1], output)
    return _apply(op, args, inputs, output)


def python_operator(op: Op, *args: Expr) -> Expr:
    """An operator as Python applies it: NumPy's if either side is NumPy's."""
    if not all(arg.type.weak for arg in args):
        return ufunc(op, *args)
    if (folded := _folded(op, args)) is not None:
        return folded
    type = common_type(args)
    if op in (Op.BITAND, Op.BITOR, Op.BITXOR, Op.INVERT, Op.LSHIFT, Op.RSHIFT) and type.is_inexact:
        raise CompileError(f"bit operations need integers, not {type}. Convert with int(...).")
    if op in (Op.FLOORDIV, Op.MOD) and type.kind == "c":
        raise CompileError("complex numbers have no `//` or `%`. Take `.real` or `abs()` first.")
    if type == BOOL and op not in (Op.BITAND, Op.BITOR, Op.BITXOR):
        type = INT
    if type == INT and (op is Op.DIV or (op is Op.POW and _has_minus_sign(args[1]))):
        type = FLOAT
    result = BOOL if op in COMPARISONS else FLOAT if op is Op.ABS and type.kind == "c" else type
    return _apply(op, args, [type] * len(args), result)


def _has_minus_sign(exponent: Expr) -> bool:
    """`2 ** -i` is meant as a float. Where Python makes it an integer, the value is the same."""
    return (isinstance(exponent, Apply) and exponent.op is Op.NEG) or (constant(exponent) or 0) < 0


def _folded(op: Op, args: Sequence[Expr]) -> Const | None:
    """Python works out constants itself, so `2**64 - 1` can still become a uint64."""
    values: list[Any] = [arg.value for arg in args if isinstance(arg, Const)]
    if len(values) < len(args) or (op in (Op.POW, Op.LSHIFT) and abs(values[1]) > 1024):
        return None
    try:
        function = _PYTHON_OPERATORS.get(op) or getattr(operator, op.name.lower())
        return literal(function(*values))
    except (ArithmeticError, TypeError, ValueError):
        return None


def _apply(op: Op, args: Sequence[Expr], inputs: Sequence[Scalar], output: Scalar) -> Expr:
    """Cast the operands, and leave no later stage an operation that is odd for their kind."""
    cast_args = [cast(arg, type) for arg, type in zip(args, inputs, strict=True)]
    match op, inputs[0].kind:
        case Op.POW, _ if constant(args[1]) in SMALL_POWERS:
            cast_args[1] = cast(args[1], INT)
        case (Op.ADD | Op.MAXIMUM, "b"):
            op = Op.BITOR
        case (Op.MUL | Op.MINIMUM, "b"):
            op = Op.BITAND
        case Op.INVERT, "b":
            op = Op.NOT
        case (Op.ABS, "b" | "u") | (Op.FLOOR | Op.CEIL | Op.TRUNC | Op.CONJUGATE, "b" | "i" | "u"):
            return cast_args[0]
        case Op.CONJUGATE, "f":
            return cast_args[0]
        case (Op.ISNAN | Op.ISINF | Op.ISFINITE, "b" | "i" | "u"):
            return Const(op is Op.ISFINITE, output)
        case (Op.LT | Op.LE | Op.GT | Op.GE | Op.MINIMUM | Op.MAXIMUM, "c"):
            raise CompileError("complex numbers have no order. Compare `.real` or `abs()`.")
        case (Op.RINT | Op.LOG2 | Op.LOG10 | Op.LOG1P | Op.EXPM1, "c"):
            raise CompileError(
                f"`{op.name.lower()}` of a complex number is not supported. "
                "Write it with `np.log`, `np.exp`, or the parts `.real` and `.imag`."
            )
    return Apply(op, tuple(cast_args), output)


def _compare_integers(op: Op, left: Expr, right: Expr, output: Scalar) -> Expr:
    """NumPy compares integers by value, whatever their types."""

    def in_type(type: Scalar) -> Expr:
        return Apply(op, (cast(left, type), cast(right, type)), output)

    for one, other in ((left, right), (right, left)):
        if one.type == other.type or (isinstance(other, Const) and other.value in one.type.limits):
            return in_type(one.type)
    if UINT64 not in (left.type, right.type):
        return in_type(INT)
    signed = cast(right if left.type == UINT64 else left, INT)
    if_negative = op.value(0, -1) if left.type == UINT64 else op.value(-1, 0)
    sign = Apply(Op.LT if if_negative else Op.GE, (signed, zero(INT)), BOOL)
    if value_at(signed, {}) is not None:
        return Const(bool(if_negative), output)
    # The sign comes last, so that both sides are always read.
    return cast((any_of if if_negative else all_of)([in_type(UINT64), sign]), output)
