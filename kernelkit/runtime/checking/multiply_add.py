"""Tell a difference that fused multiply-add can explain from one that it cannot.

A GPU may round `a * b + c` once, where Python and the emulator round twice. Floats then move in
their last bits, and now and then that tips a comparison, which changes a count.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kernelkit.ir.nodes import Apply
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Program
from kernelkit.ir.walk import all_subexpressions
from kernelkit.runtime.checking.compare import Comparison, compare, is_numeric
from kernelkit.runtime.checking.tolerance import distance, magnitude, same
from kernelkit.runtime.report import Finding

_MOST_TIPPED = 0.01  # of an integer array's elements


def fusion_advice(
    program: Program, actual: Mapping[str, Any], comparison: Comparison
) -> tuple[Finding, ...]:
    """For a GPU's differences that the emulator does not show. Empty unless all are that small."""
    if not _multiplies_floats(program):
        return ()
    advice = []
    for name, expected in comparison.expected.items():
        for finding in compare(actual, replace(comparison, expected={name: expected})):
            if not _is_small(actual.get(name), expected):
                return ()
            message = (
                f"`{name}` differs a little from {comparison.label} on this GPU, and not on the "
                "emulator. The likely cause is that a GPU rounds `a * b + c` only once."
            )
            advice.append(Finding("advice", "fused-multiply-add", message, finding.span))
    return tuple(advice)


def _multiplies_floats(program: Program) -> bool:
    return any(
        isinstance(expr, Apply) and expr.op in (Op.MUL, Op.POW) and expr.type.is_inexact
        for expr in all_subexpressions(program.body)
    )


def _is_small(value: Any, wanted: Any) -> bool:
    if not (is_numeric(value) and is_numeric(wanted)) or np.shape(value) != np.shape(wanted):
        return False
    actual, expected = np.asarray(value), np.asarray(wanted)
    differs = ~same(actual, expected)
    if actual.dtype.kind not in "fc":
        return bool(differs.mean() <= _MOST_TIPPED)
    limit = math.sqrt(np.finfo(actual.dtype).eps) * magnitude(expected).max(initial=0)
    return bool(np.all(distance(actual, expected)[differs] <= limit))
