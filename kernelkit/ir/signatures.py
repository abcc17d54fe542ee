"""What each operation takes, and the type that it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kernelkit.ir.nodes import Expr
from kernelkit.ir.ops import COMPARISONS, MATH_FUNCTIONS, ROUNDINGS, Op
from kernelkit.ir.types import Scalar

_TESTS = COMPARISONS | {Op.ISNAN, Op.ISINF, Op.ISFINITE}
_KINDS = {
    **dict.fromkeys([Op.DIV, *MATH_FUNCTIONS, *ROUNDINGS], ("fc", "floats")),
    **dict.fromkeys([Op.AND, Op.OR, Op.NOT], ("b", "bools")),
    **dict.fromkeys([Op.BITAND, Op.BITOR, Op.BITXOR, Op.INVERT], ("biu", "integers")),
    **dict.fromkeys([Op.LSHIFT, Op.RSHIFT], ("iu", "integers")),
}
_CAST = "Convert with ir.Cast(value, type)"


def operation_fault(op: Op, args: Sequence[Expr]) -> str | None:
    count = 2 if op in (Op.MIN, Op.MAX, Op.COMPLEX) else getattr(op.value, "nin", 1)
    if len(args) != count:
        return f"{op.name} takes {count} operand{'s' * (count > 1)}, and has {len(args)}"
    first, last = args[0], args[-1]
    if op is not Op.POW and first.type.dtype != last.type.dtype:
        return f"{op.name} mixes `{first}` ({first.type}) with `{last}` ({last.type}). {_CAST}"
    kinds, plural = _KINDS.get(op, ("biufc", "numbers"))
    if first.type.kind not in kinds:
        return f"{op.name} takes {plural}, and `{first}` is of type {first.type}. {_CAST}"
    return None


def result_type(op: Op, args: Sequence[Expr]) -> Scalar:
    type = replace(args[0].type, weak=all(arg.type.weak for arg in args))
    if op in _TESTS:
        return replace(type, dtype=np.dtype(bool))
    if op is Op.COMPLEX:
        return replace(type, dtype=np.result_type(type.dtype, np.complex64))
    if op in (Op.ABS, Op.REAL, Op.IMAG) and type.kind == "c":
        return replace(type, dtype=np.finfo(type.dtype).dtype)
    return type
