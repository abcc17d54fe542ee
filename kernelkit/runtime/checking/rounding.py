"""Explain a difference that passed the check, and that comes of folding floats in another order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelkit.ir.printing import listed
from kernelkit.runtime.checking.compare import Comparison, Values, element_text, is_numeric
from kernelkit.runtime.checking.tolerance import distance, magnitude, same
from kernelkit.runtime.references.variants import Variant
from kernelkit.runtime.report import Finding


@dataclass(frozen=True)
class _Difference:
    name: str
    at: tuple[int, ...]
    ours: Any
    theirs: Any
    size: float  # as a share of the array's largest value


def rounding_advice(actual: Values, comparison: Comparison) -> tuple[Finding, ...]:
    """For values that match. It shows the largest difference among them."""
    differences = list(_differences(actual, comparison)) if comparison.reordered else []
    if not differences:
        return ()
    worst = max(differences, key=lambda each: each.size)
    element = element_text(worst.name, worst.at)
    targets = listed(dict.fromkeys(each.reduction.target.name for each in comparison.reordered))
    lines = (
        f"`{element}` is {worst.ours!s}, and {comparison.label} gives {worst.theirs!s}. "
        "That is rounding, and no fault.",
        f"Threads take the terms of {targets} in another order, and floats round at every step.",
        _nearer(worst, comparison),
    )
    span = comparison.reordered[0].loop.span
    return (Finding("advice", "rounding", "\n".join(filter(None, lines)), span),)


def _differences(actual: Values, comparison: Comparison) -> Iterator[_Difference]:
    for name, wanted in comparison.expected.items():
        if not (is_numeric(wanted) and is_numeric(actual.get(name))):
            continue
        ours, theirs = np.asarray(actual[name]), np.asarray(wanted)
        if ours.dtype.kind not in "fc" or not (differs := ~same(ours, theirs)).any():
            continue
        if (refilled := comparison.under(Variant.REFILLED, name)) is not None:
            differs &= same(refilled, theirs)  # the rest was never written
        if differs.any():
            distances = np.where(differs, np.nan_to_num(distance(ours, theirs), nan=np.inf), -1)
            at = tuple(map(int, np.unravel_index(distances.argmax(), distances.shape)))
            with np.errstate(all="ignore"):
                share = distances[at] / magnitude(theirs).max()
            yield _Difference(name, at, ours[at], theirs[at], share)


def _nearer(difference: _Difference, comparison: Comparison) -> str:
    """By a run of the reference with more digits, where one can be had."""
    own = np.finfo(difference.ours.dtype)
    variant = Variant.WIDE if own.bits < 64 else Variant.EXTENDED
    finer = comparison.under(variant, difference.name)
    if finer is None or finer.dtype.kind not in "fc" or np.finfo(finer.dtype).eps >= own.eps:
        return ""
    exact = finer[difference.at]
    with np.errstate(all="ignore"):
        ours, theirs = abs(difference.ours - exact), abs(difference.theirs - exact)
    lead = f"With more digits the answer is {exact!s}"
    if not (ours < theirs or theirs < ours):
        return f"{lead}."
    nearer = "the kernel" if ours < theirs else comparison.label
    low, high = sorted([float(ours), float(theirs)])
    return f"{lead}, so {nearer} is nearer: it is off by {low:.3g}, against {high:.3g}."
