"""Compare what a kernel left behind with what was expected, and say where they part."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.errors import Span
from kernelkit.ir.types import is_number
from kernelkit.runtime.checking.mismatch import Mismatch
from kernelkit.runtime.checking.reordering import Reordered
from kernelkit.runtime.checking.tolerance import Mask, Reordering, is_unsteady, unexplained
from kernelkit.runtime.references.variants import Variant
from kernelkit.runtime.report import Finding

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Comparison:
    """The expected values by name, and what helps to judge a difference from them."""

    expected: Values
    label: str  # of the reference
    # The same under a variant of the reference. Without it, floats get only a few roundings.
    rerun: Callable[[Variant], Values | None] = lambda _: None
    iterations: int = 0  # that the kernel's loops make
    same_dtypes: bool = True  # whether an array of another dtype is wrong
    places: Mapping[str, Span | None] = field(default_factory=dict)  # where each one is written
    place: Span | None = None  # for the rest
    reordered: Sequence[Reordered] = ()
    # The values with those folds in order, and if asked with the worst rounding at every step.
    in_order: Callable[[bool], Values | None] = lambda _: None
    reruns: dict[Variant, Values | None] = field(default_factory=dict, init=False)  # made so far

    def place_of(self, name: str) -> Span | None:
        return self.places.get(name) or self.place

    def under(self, variant: Variant, name: str) -> NDArray[Any] | None:
        """One expected value under a variant, which is run when it is first asked for."""
        if variant not in self.reruns:
            self.reruns[variant] = self.rerun(variant)
        return self._like_expected(self.reruns[variant], name)

    def reordering(self, name: str) -> Reordering:
        def extremes() -> tuple[NDArray[Any], NDArray[Any]] | None:
            if not any(each.is_double for each in self.reordered):
                return None
            plain, pushed = (self._like_expected(self._in_order(p), name) for p in (False, True))
            return None if plain is None or pushed is None else (plain, pushed)

        return Reordering(max((each.terms for each in self.reordered), default=0), extremes)

    @functools.cached_property
    def _in_order(self) -> Callable[[bool], Values | None]:
        return functools.cache(self.in_order)

    def _like_expected(self, values: Values | None, name: str) -> NDArray[Any] | None:
        other: Any = (values or {}).get(name)
        is_alike = is_numeric(other) and np.shape(other) == np.shape(self.expected[name])
        return np.asarray(other) if is_alike else None


def compare(actual: Values, comparison: Comparison) -> tuple[Finding, ...]:
    """A `wrong-result` for each expected value that `actual` lacks or has wrong."""
    findings = []
    for name in comparison.expected:
        if found := _difference(name, actual, comparison):
            message, mismatch = (found, None) if isinstance(found, str) else found
            place = comparison.place_of(name)
            findings.append(Finding("error", "wrong-result", message, place, evidence=mismatch))
    return tuple(findings)


def _difference(
    name: str, values: Values, comparison: Comparison
) -> tuple[str, Mismatch] | str | None:
    """In words, and with a map if some of an array's elements are wrong."""
    value: Any = values.get(name)
    wanted, label = comparison.expected[name], comparison.label
    if not (is_numeric(value) and is_numeric(wanted)):
        if type(value) is type(wanted) and np.array_equal(value, wanted):
            return None
        has_parts = value is None and any(key.startswith(f"{name}[") for key in values)
        found = "a list or a tuple" if has_parts else _described(value)
        return f"`{name}` is {found}, but {label} gives {_described(wanted)}."
    actual, expected = np.asarray(value), np.asarray(wanted)
    if actual.shape != expected.shape:
        return f"`{name}` has shape {actual.shape}, but {label} gives {expected.shape}."
    # The type of a scalar may depend on the path that Python takes, where ours is fixed.
    if comparison.same_dtypes and actual.ndim and actual.dtype != expected.dtype:
        return f"`{name}` has dtype {actual.dtype}, but {label} gives {expected.dtype}."
    under = functools.partial(comparison.under, name=name)
    terms = comparison.iterations / max(1, actual.size)
    wrong = unexplained(actual, expected, under, terms, comparison.reordering(name))
    # What moves under a variant is excused as noise, so it must not move by itself.
    if comparison.reruns and is_unsteady(expected, under):
        return (
            f"{label} gives another `{name}` each time that it runs, so nothing can be compared "
            "with it. Draw any random numbers beforehand."
        )
    if not wrong.any():
        return None
    message = _wrong_elements(name, wrong, actual, expected, label)
    return (message, Mismatch.of(name, wrong, actual, expected)) if actual.ndim else message


def is_numeric(value: Any) -> bool:
    return value.dtype.kind in "biufc" if isinstance(value, np.ndarray) else is_number(value)


def _wrong_elements(
    name: str, wrong: Mask, actual: NDArray[Any], expected: NDArray[Any], label: str
) -> str:
    first = np.unravel_index(wrong.argmax(), wrong.shape)
    values = f"is {actual[first]!s}, but {label} gives {_expected_text(expected[first])}."
    if not actual.ndim:
        return f"`{name}` {values}"
    count = f"{np.count_nonzero(wrong):,} of {wrong.size:,} elements"
    return f"`{name}` is wrong in {count}. The first, {element_text(name, first)}, {values}"


def element_text(name: str, index: Sequence[Any]) -> str:
    """`a[2, 3]`, or the bare name of a number."""
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def _expected_text(number: Any) -> str:
    if type(number) is not int:  # an array holds one of Python's own only if it is too large
        return str(number)
    return (
        f"an integer of {number.bit_length():,} bits. Compiled code has 64, as a GPU does. "
        "Use a float, or smaller numbers"
    )


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {f'shape {value.shape}' if is_numeric(value) else value.dtype}"
    return "nothing" if value is None else f"{value!s:.60}"
