"""The ways in which a reference can be run.

When results differ, the other variants tell how far the reference itself can be trusted. Each one
changes something that ought not to matter, and what then moves in the outcome is noise.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable, Hashable, Mapping
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np

from kernelkit.frontend.outside import memory_of
from kernelkit.ir.nodes import Alloc, Apply, Store, While
from kernelkit.ir.ops import MATH_FUNCTIONS, Op
from kernelkit.ir.program import Program
from kernelkit.ir.walk import all_subexpressions, contains, statements
from kernelkit.runtime.running.copies import Copies


class Variant(Enum):
    PLAIN = auto()  # as written, but np.empty gives zeros
    REFILLED = auto()  # np.empty gives ones: what changes was never written
    SHAKEN = auto()  # the inputs are a little off: this shows what cancellation magnifies
    WIDE = auto()  # float64 in place of float32
    EXTENDED = auto()  # long double in place of float64, to tell which of two sums is nearer
    JITTERED = auto()  # sin, `**` and the like are off in the last bits, as a GPU's may be


WIDER: Mapping[Any, Any] = {np.float32: np.float64, np.complex64: np.complex128}
_EXTENDED = {np.float64: np.longdouble, np.complex128: np.clongdouble}
_TYPES: dict[Variant, Mapping[Any, Any]] = {Variant.WIDE: WIDER, Variant.EXTENDED: _EXTENDED}
_STEPS = (-4, -3, -2, -1, 1, 2, 3, 4)  # in roundings
_EXACT = {Op.SQRT, Op.COPYSIGN, Op.FMOD}
_INEXACT_NAMES = {
    *(name for op in MATH_FUNCTIONS - _EXACT for name in (op.name.lower(), op.value.__name__)),
    *("pow", "power", "float_power", "cbrt", "exp2", "logaddexp", "sinc", "angle", "phase"),
}


def is_telling(variant: Variant, program: Program, compiled: bool) -> bool:
    """Whether a run of this variant is worth its time, and safe."""
    match variant:
        case Variant.PLAIN:
            return True
        case Variant.REFILLED:
            return any(isinstance(s, Alloc) and s.fill is None for s in statements(program.body))
        case Variant.SHAKEN:
            return not contains(program.body, While)  # which other inputs might never end
        case Variant.EXTENDED:
            return not compiled and not contains(program.body, While)
        case Variant.WIDE:
            types = {expr.type.dtype for expr in all_subexpressions(program.body)}
            arrays = {s.array.dtype for s in statements(program.body) if isinstance(s, Store)}
            return any(dtype.name in ("float32", "complex64") for dtype in types | arrays)
    applied = {expr.op for expr in all_subexpressions(program.body) if isinstance(expr, Apply)}
    return not compiled and not applied.isdisjoint({*MATH_FUNCTIONS, Op.POW})


def inputs_for(variant: Variant, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Copies of the values, changed as the variant asks."""
    if variant in _TYPES:
        return _changed(values, partial(_widened, _TYPES[variant]))
    if variant is Variant.SHAKEN:
        return _changed(values, partial(_shaken, np.random.default_rng(0)))
    return Copies.of(values).values


def library_for(variant: Variant) -> list[tuple[Any, Any]]:
    """The members of NumPy and `math` that the variant replaces, and with what."""
    if variant is Variant.REFILLED:
        return [(np.empty, np.ones), (np.empty_like, np.ones_like)]
    pairs: list[tuple[Any, Any]] = [(np.empty, np.zeros), (np.empty_like, np.zeros_like)]
    pairs += _TYPES.get(variant, {}).items()
    if variant is Variant.JITTERED:
        found = (getattr(m, name, None) for m in (math, cmath, np) for name in _INEXACT_NAMES)
        pairs += [(f, partial(_jittered, f)) for f in (*found, pow) if f]
    return pairs


def shake_of(dtype: Any) -> float:
    """The relative change that SHAKEN makes: far above one rounding, and far below 1."""
    return math.sqrt(np.finfo(dtype).eps)


def _changed(values: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """An array that comes twice is changed once."""
    done: dict[Hashable, Any] = {}
    changed = {}
    for name, value in values.items():
        key = memory_of(value) if isinstance(value, np.ndarray) else name
        if key not in done:
            done[key] = change(value)
        changed[name] = done[key]
    return changed


def _widened(types: Mapping[Any, Any], value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.astype(types.get(value.dtype.type, value.dtype))
    return types.get(value, value) if isinstance(value, type) else value


def _shaken(rng: np.random.Generator, value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    shaken = np.array(value)
    if value.dtype.kind in "fc":
        factors = 1 + shake_of(value.dtype) * rng.uniform(-1, 1, value.shape)
        # Whole numbers stay: arithmetic on them is exact, and code tests them for equality.
        np.multiply(value, factors, out=shaken, where=value != np.round(value), casting="unsafe")
    return shaken


def _jittered(function: Callable[..., Any], *args: Any, **named: Any) -> Any:
    """The same arguments always give the same result, so that an iteration still converges."""
    exact = function(*args, **named)
    if isinstance(exact, np.ndarray) and exact.dtype.kind in "fc":
        bits = np.abs(exact).astype(np.float64).view(np.uint64)
        steps = np.take(_STEPS, bits % 1021 % len(_STEPS)) * np.finfo(exact.dtype).eps
        return np.multiply(exact, 1 + steps, out=exact, where=exact != np.round(exact))
    if not isinstance(exact, float | complex | np.inexact) or exact == np.round(exact):
        return exact
    step = _STEPS[hash((abs(exact),)) % 1021 % len(_STEPS)]
    return exact * (1 + step * float(np.finfo(np.asarray(exact).dtype).eps))
