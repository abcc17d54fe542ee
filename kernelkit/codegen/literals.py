"""Python values as source text."""

from __future__ import annotations

import ast
import cmath
import math
import textwrap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.codegen.lines import WIDTH, quoted
from kernelkit.codegen.scope import Scope
from kernelkit.ir.evaluate import convert
from kernelkit.ir.printing import INDENT
from kernelkit.ir.types import DTYPES, WEAK_TYPES, Number, Scalar

LARGEST_SPELLED_ARRAY = 256  # elements


def number_text(value: Number | np.generic, type: Scalar, scope: Scope) -> str:
    """The shortest Python number that becomes this value when it is converted to `type`."""
    exact = convert(value, Scalar(type.dtype))
    if type.kind == "c":
        real, imag = _shortest(exact.real), _shortest(exact.imag)
        text = repr(z := complex(real, imag))
        if cmath.isfinite(z) and repr(ast.literal_eval(text)) == text:  # signed zeros survive
            return text
        return f"{scope['complex']}({_float_text(real, scope)}, {_float_text(imag, scope)})"
    if type.kind != "f":
        return repr(exact.item())
    for name in ("pi", "e", "tau"):
        if value == getattr(math, name):
            return f"{scope['math']}.{name}"
    return _float_text(_shortest(exact), scope)


def _shortest(value: np.floating[Any]) -> float:
    short = float(np.format_float_scientific(value, unique=True))
    return short if value.dtype.type(short) == value else float(value)


def _float_text(value: float, scope: Scope) -> str:
    if math.isfinite(value):
        return repr(value)
    return f"{'-' * (value < 0)}{scope['math']}.{abs(value)}"


def dtype_text(dtype: np.dtype[Any], scope: Scope) -> str:
    return f"{scope['np']}.{'bool_' if dtype.kind == 'b' else dtype.name}"


def type_text(type: Scalar, scope: Scope) -> str:
    """`float` or `np.float32`"""
    return scope[type.python.__name__] if type.weak else dtype_text(type.dtype, scope)


def is_spellable(value: Any) -> bool:
    match value:
        case tuple() | list():
            return all(map(is_spellable, value))
        case np.ndarray():
            return value.dtype in DTYPES and 0 < value.size <= LARGEST_SPELLED_ARRAY
        case np.generic():
            return value.dtype in DTYPES
        case np.dtype():
            return value in DTYPES
        case type():
            return value in {*(t.python for t in WEAK_TYPES), *(dtype.type for dtype in DTYPES)}
    return value is None or isinstance(value, Number) or type(value) in (str, range)


def value_text(value: Any, scope: Scope) -> str:
    """An expression that gives this value, which must be spellable."""
    match value:
        case tuple() | list():
            items = ", ".join(value_text(item, scope) for item in value)
            comma = "," if len(value) == 1 else ""
            return f"[{items}]" if isinstance(value, list) else f"({items}{comma})"
        case np.ndarray():
            return _array_text(value, scope)
        case np.generic():
            own = Scalar.of(value)
            return f"{type_text(own, scope)}({number_text(value, own, scope)})"
        case float() | complex():
            return number_text(value, Scalar.of(value), scope)
        case int():
            return repr(Scalar.of(value).python(value))
        case str():
            return quoted(value)
        case range():
            return scope["range"] + repr(value).removeprefix("range")
        case np.dtype():
            return f"{scope['np']}.dtype({dtype_text(value, scope)})"
        case type():
            return type_text(Scalar.of(value(0)), scope)
    return "None"


def _array_text(array: NDArray[Any], scope: Scope) -> str:
    def nested(part: Any) -> str:
        if np.ndim(part):
            return f"[{', '.join(map(nested, part))}]"
        return number_text(part, Scalar(array.dtype), scope)

    arguments = f"{nested(array)}, {dtype_text(array.dtype, scope)}"
    if len(arguments) > WIDTH - 20:
        rows = textwrap.wrap(arguments, WIDTH - len(INDENT), break_on_hyphens=False)
        arguments = "".join(f"\n{INDENT}{row}" for row in rows) + "\n"
    return f"{scope['np']}.array({arguments})"
