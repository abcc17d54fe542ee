"""Tell a lost term from rounding, by compiling the same program once more in float64.

Python's float32 sum of a million terms is so far off that one term hides in its error. In float64
both sides are almost exact, so whatever still parts them is no rounding.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.ir.program import Program
from kernelkit.runtime.checking.compare import Comparison, Values, element_text, is_numeric
from kernelkit.runtime.checking.tolerance import ROUNDINGS, distance
from kernelkit.runtime.references.variants import WIDER, Variant
from kernelkit.runtime.report import Finding

_MOST_DRIFT = 0.1  # of the value. Beyond it the code may be chaotic, and then float64 is too
_SHARE_OF_DRIFT = 1e-6  # that cancellation may leave in float64, with room to spare


def widened(program: Program) -> Program:
    """With float64 in place of every float32."""
    sizes = {_widened(size): value for size, value in program.sizes.items()}
    wide: Program = _widened(program)
    return replace(wide, sizes=sizes)


def _widened(part: Any) -> Any:
    if isinstance(part, np.dtype):
        return np.dtype(WIDER.get(part.type, part))
    if type(part) is tuple:
        return tuple(map(_widened, part))
    if is_dataclass(part) and not isinstance(part, type):
        names = (each.name for each in fields(part) if each.init and each.compare)
        return replace(part, **{name: _widened(getattr(part, name)) for name in names})
    return part


def hidden_by_rounding(
    actual: Values, comparison: Comparison, run_widened: Callable[[], Values | None]
) -> tuple[Finding, ...]:
    """For values that match. The kernel is run again only if some are still in doubt."""
    if all(each.is_double for each in comparison.reordered):
        return ()
    doubts = {name: _in_doubt(name, actual.get(name), comparison) for name in comparison.expected}
    if not any(doubt.any() for doubt in doubts.values()) or not (again := run_widened()):
        return ()
    findings = []
    for name, doubt in doubts.items():
        if not doubt.any() or (theirs := comparison.under(Variant.WIDE, name)) is None:
            continue
        ours, drift = np.asarray(again[name]), distance(comparison.expected[name], theirs)
        wrong = doubt & (distance(ours, theirs) > _rounding(theirs) + _SHARE_OF_DRIFT * drift)
        if wrong.any():
            at = np.unravel_index(wrong.argmax(), wrong.shape)
            element = element_text(name, at)
            message = (
                f"`{element}` is {np.asarray(actual[name])[at]!s}, but {comparison.label} gives "
                f"{np.asarray(comparison.expected[name])[at]!s}. That is not just rounding: "
                f"in float64 they give {ours[at]!s} and {theirs[at]!s}."
            )
            findings.append(Finding("error", "wrong-result", message, comparison.place_of(name)))
    return tuple(findings)


def _in_doubt(name: str, value: Any, comparison: Comparison) -> NDArray[np.bool_]:
    """The elements that are near neither to the reference, nor to its float64 run."""
    wanted, none = comparison.expected[name], np.zeros((), bool)
    if not is_numeric(value) or np.asarray(value).dtype.type not in WIDER:
        return none
    doubt = np.asarray(distance(value, wanted) > ROUNDINGS * _rounding(wanted))
    if not doubt.any() or (wide := comparison.under(Variant.WIDE, name)) is None:
        return none
    drift = distance(wanted, wide)
    # With no drift, the reference kept to float32 in a way that we cannot replace.
    is_telling = (drift > 0) & (drift < _MOST_DRIFT * np.abs(wide))
    return np.asarray(doubt & is_telling & (distance(value, wide) > _rounding(wide)))


def _rounding(values: Any) -> Any:
    return float(np.finfo(np.float32).eps) * np.abs(values)
