"""The operations on scalars. Each one's value is the function that defines what it means."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import Enum, member
from typing import Any

import numpy as np


def _total(function: Callable[[float], float], at_fault: Callable[[float], float]) -> Any:
    """Where `math` raises, give the value that a GPU does."""

    def evaluate(x: float) -> float:
        try:
            return function(x)
        except (ValueError, OverflowError):
            return at_fault(x)

    return member(evaluate)


class Op(Enum):
    __hash__ = object.__hash__  # Enum's own is written in Python, and slow

    ADD = np.add
    SUB = np.subtract
    MUL = np.multiply
    DIV = np.true_divide
    FLOORDIV = np.floor_divide
    MOD = np.remainder
    POW = np.power
    NEG = np.negative
    ABS = np.absolute

    BITAND = np.bitwise_and
    BITOR = np.bitwise_or
    BITXOR = np.bitwise_xor
    INVERT = np.invert
    LSHIFT = np.left_shift
    RSHIFT = np.right_shift

    LT = np.less
    LE = np.less_equal
    GT = np.greater
    GE = np.greater_equal
    EQ = np.equal
    NE = np.not_equal

    AND = np.logical_and  # AND and OR evaluate their right side only if they must
    OR = np.logical_or
    NOT = np.logical_not

    MIN = member(min)  # Python's pair keeps its first operand unless the second compares better
    MAX = member(max)
    MINIMUM = np.minimum  # NumPy's pair passes on a NaN from either side
    MAXIMUM = np.maximum

    COMPLEX = member(complex)
    REAL = member(np.real)
    IMAG = member(np.imag)
    CONJUGATE = np.conjugate

    FLOOR = np.floor  # these four round a float to a float
    CEIL = np.ceil
    TRUNC = np.trunc
    RINT = np.rint

    ISNAN = np.isnan
    ISINF = np.isinf
    ISFINITE = np.isfinite

    # The rest are named as in `math`.
    SQRT = np.sqrt
    EXP = np.exp
    EXPM1 = np.expm1
    LOG = np.log
    LOG2 = np.log2
    LOG10 = np.log10
    LOG1P = np.log1p
    SIN = np.sin
    COS = np.cos
    TAN = np.tan
    ASIN = np.arcsin
    ACOS = np.arccos
    ATAN = np.arctan
    SINH = np.sinh
    COSH = np.cosh
    TANH = np.tanh
    ASINH = np.arcsinh
    ACOSH = np.arccosh
    ATANH = np.arctanh
    ATAN2 = np.arctan2
    HYPOT = np.hypot
    COPYSIGN = np.copysign
    FMOD = np.fmod
    ERF = math.erf
    ERFC = math.erfc
    GAMMA = _total(math.gamma, lambda x: math.nan if x < 0 else math.copysign(math.inf, x))
    LGAMMA = _total(math.lgamma, lambda _: math.inf)


COMPARISONS = frozenset({Op.LT, Op.LE, Op.GT, Op.GE, Op.EQ, Op.NE})
ROUNDINGS = frozenset({Op.FLOOR, Op.CEIL, Op.TRUNC, Op.RINT})
MATH_FUNCTIONS = frozenset(list(Op)[list(Op).index(Op.SQRT) :])
