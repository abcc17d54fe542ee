"""Which elements differ by more than rounding can explain.

No fixed tolerance will do. A million float32 terms summed in order are 1% off, and a better sum
must pass. Where terms cancel, the last bit of `exp` can be the whole answer. So where two floats
are more than a few roundings apart, we measure the reference's own noise, by running its variants.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.runtime.references.variants import Variant, shake_of

ROUNDINGS = 4
_MARGIN = 4  # times the noise of the noisiest element
_LUCK = 1024  # times an element's own noise, which may have come out small by chance
_NEIGHBOURS = 4  # on each side

Mask = NDArray[np.bool_]
Rerun = Callable[[Variant], NDArray[Any] | None]
"""The expected value under a variant, or None where that variant has nothing to say."""


@dataclass(frozen=True)
class Reordering:
    """What is known of the floats that were folded in another order than the reference's."""

    terms: int = 0  # in the longest such fold, whose rounding any element may inherit
    # The value from the folds in order, and the same with every step rounded the worst way.
    extremes: Callable[[], tuple[NDArray[Any], NDArray[Any]] | None] = lambda: None


def unexplained(
    actual: NDArray[Any], expected: NDArray[Any], rerun: Rerun, terms: float, reordering: Reordering
) -> Mask:
    """`terms` is the number of iterations that each element may have taken."""
    with np.errstate(all="ignore"):
        wrong = np.ones(actual.shape, bool)
        for excused in _excuses(actual, expected, rerun, max(1.0, terms), reordering):
            wrong &= ~excused
            if not wrong.any():
                break
    return wrong


def is_unsteady(expected: NDArray[Any], rerun: Rerun) -> bool:
    """Whether the same inputs give other values. A library's threads may change the last bits."""
    if (again := rerun(Variant.PLAIN)) is None:
        return False
    eps = float(np.finfo(expected.dtype).eps) if expected.dtype.kind in "fc" else 0
    is_near = distance(again, expected) <= _LUCK * eps * float(magnitude(expected).max(initial=0))
    return not (same(again, expected) | is_near).all()


def same(one: NDArray[Any], other: NDArray[Any]) -> Mask:
    """Equal, or both NaN."""
    return np.asarray((one == other) | ((one != one) & (other != other)))


def _excuses(
    actual: NDArray[Any], expected: NDArray[Any], rerun: Rerun, terms: float, reordering: Reordering
) -> Iterator[Mask]:
    """The cheapest first, since most of them take a run of the reference."""
    yield same(actual, expected)
    floats = [each.dtype for each in (actual, expected) if each.dtype.kind in "fc"]
    is_inexact = actual.dtype.kind in "fc"
    if is_inexact:
        coarsest = max(map(np.finfo, floats), key=lambda info: float(info.eps))
        eps, size = float(coarsest.eps), magnitude(expected)
        rounding = eps * size + float(coarsest.smallest_subnormal)
        error = distance(actual, expected)
        yield error <= ROUNDINGS * rounding
        if coarsest.bits == 64:
            # There is no wider type to ask, so allow the worst that a sum in order can do.
            yield error <= (ROUNDINGS + max(terms, reordering.terms)) * rounding
    if (refilled := rerun(Variant.REFILLED)) is not None:
        yield ~same(refilled, expected)
    if not is_inexact:
        return

    noise = rounding / _MARGIN
    if (shaken := rerun(Variant.SHAKEN)) is not None:
        # Scale the effect down to that of one rounding. Those of many terms add up at random.
        scale = eps / shake_of(coarsest.dtype) * math.sqrt(terms)
        noise = np.maximum(noise, _effect(shaken, expected) * scale)
        yield error <= ROUNDINGS * rounding + _allowance(noise)
    if (wide := rerun(Variant.WIDE)) is not None:
        drift = _effect(wide, expected)
        by_chance = np.where(drift > 0, rounding * math.sqrt(max(terms, reordering.terms)) / 2, 0)
        noise = np.maximum(noise, drift)
        allowed = ROUNDINGS * rounding + np.maximum(_allowance(noise), by_chance)
        yield distance(actual, wide) <= allowed
        if np.can_cast(wide.dtype, actual.dtype, "same_kind"):  # as where both overflow
            yield same(actual, wide.astype(actual.dtype))
    if (jittered := rerun(Variant.JITTERED)) is not None:
        # Two results that cancel may have had the same jitter, so ask the neighbours too.
        moved = _effect(jittered, expected)
        allowed = np.maximum(_allowance(np.maximum(noise, moved)), _MARGIN * _nearby(moved))
        yield error <= ROUNDINGS * rounding + allowed
    if extremes := reordering.extremes():
        swing = _effect(*extremes)
        yield error <= ROUNDINGS * rounding + _allowance(swing)


def _nearby(noise: NDArray[Any]) -> NDArray[Any]:
    padded = np.pad(noise.ravel(), _NEIGHBOURS)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOURS + 1)
    return np.asarray(windows.max(axis=1).reshape(noise.shape))


def _allowance(noise: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.minimum(_MARGIN * noise.max(), _LUCK * noise))


def _effect(changed: NDArray[Any], plain: NDArray[Any]) -> NDArray[Any]:
    """How far a variant moved each element, where that is finite."""
    return magnitude(distance(changed, plain))


def distance(one: Any, other: Any) -> NDArray[Any]:
    """NaN or infinite unless both are finite, and then within no tolerance."""
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(_as_floats(one) - _as_floats(other)))


def magnitude(values: Any) -> NDArray[Any]:
    """0 for those that are not finite."""
    sizes = np.abs(_as_floats(values))
    return np.where(np.isfinite(sizes), sizes, 0)


def _as_floats(values: Any) -> NDArray[Any]:
    """In 64 bits at least. A reference may give bools, or an integer of any length."""
    array = np.asarray(values)
    if array.dtype == object:
        return np.asarray(float(max(-sys.float_info.max, min(array.item(), sys.float_info.max))))
    return array.astype(np.result_type(array, np.float64), copy=False)
