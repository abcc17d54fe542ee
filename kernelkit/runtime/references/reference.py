"""What results are compared with: the user's own code, never our IR."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.core.event import install_timer

from kernelkit.frontend.mirrors import resident
from kernelkit.runtime.references.swap import Swap
from kernelkit.runtime.references.variants import Variant, inputs_for, library_for
from kernelkit.runtime.running.copies import arrays_in, with_arrays

NUMPY = "NumPy"
NJIT = "the same loops under numba.njit"


@dataclass(frozen=True)
class Outcome:
    results: Mapping[str, Any]  # what was returned, by the names that a finding calls it
    leftovers: Any = None  # anything else that the maker of the reference wants back


def named_results(result: Any, name: str = "result") -> dict[str, Any]:
    """A function's result, as `result`, or as `result[0]`, `result[1]`… if it is a tuple."""
    if not isinstance(result, tuple | list):
        return {} if result is None else {name: result}
    parts = (named_results(part, f"{name}[{at}]") for at, part in enumerate(result))
    return {name: value for part in parts for name, value in part.items()}


def gathered(results: Mapping[str, Any], like: Mapping[str, Any]) -> dict[str, Any]:
    """`results`, with a list of numbers or of rows as one array, where `like` has an array."""
    whole = dict(results)
    for name in arrays_in(like).keys() - results.keys():
        if parts := [key for key in results if key.startswith(f"{name}[")]:
            shape = [int(at) + 1 for at in re.findall(r"\d+", parts[-1].removeprefix(name))]
            with suppress(ValueError):  # it is ragged
                items = np.array([results[key] for key in parts])
                whole[name] = items.reshape(*shape, *items.shape[1:])
                for key in parts:
                    del whole[key]
    return whole


Runner = Callable[[Mapping[str, Any], Swap], Outcome]
"""Works in place on copies of the inputs, which it gets by name.

It takes everything else that the code uses through the swap: `swap(function)` for a function, or
`swap.namespace(globals, code)` for statements. It may be called several times.
"""


@dataclass(frozen=True)
class Reference:
    label: str  # completes "Matches …"
    run: Runner
    # The same, for a swap that compiles functions. Long loops are tried this way first. It should
    # call `emulator.interruptible(swap(function))`, so that the stop button works.
    compiled: Runner | None = None
    # Names the parts of the kernel's result as `Outcome.results` names those of the reference.
    named: Callable[[Any], Mapping[str, Any]] = named_results
    # Other code may use other dtypes, and may return something where the kernel returns nothing.
    is_same_code: bool = True


@dataclass(frozen=True)
class Expected:
    """The state after a run of the reference."""

    inputs: Mapping[str, Any]
    outcome: Outcome
    seconds: float  # less those that numba spent compiling

    def is_in_place(self, given: Mapping[str, Any]) -> bool:
        """Whether its answer lies in the arrays: it changed one of them, or returns one."""
        results = arrays_in(self.outcome.results).values()
        return any(
            not _same_bits(array, given[name])
            or any(each is array or np.may_share_memory(each, array) for each in results)
            for name, array in arrays_in(self.inputs).items()
        )


def run_reference(
    run: Runner,
    values: Mapping[str, Any],
    variant: Variant = Variant.PLAIN,
    compiled: bool = False,
) -> Expected:
    """Run on copies of `values`, which do not change."""
    inputs = inputs_for(variant, values)
    arrays = [(array, inputs[name]) for name, array in arrays_in(values).items()]
    scalars = [(old, inputs[name]) for name, old in values.items() if isinstance(old, np.inexact)]
    on_device = [(s, new) for old, new in arrays if (held := resident(old)) for s in held.sources]
    swap = Swap([*arrays, *on_device, *scalars, *library_for(variant)], compiled)
    compiling: list[float] = []
    with _without_warnings(variant), _guarded(arrays) as kept:
        with install_timer("numba:compiler_lock", compiling.append):
            start = time.perf_counter()
            outcome = run(inputs, swap)
            seconds = time.perf_counter() - start
        results = {name: with_arrays(value, kept) for name, value in outcome.results.items()}
    return Expected(inputs, Outcome(results, outcome.leftovers), max(0, seconds - sum(compiling)))


def _without_warnings(variant: Variant) -> np.errstate:
    """The errors that the user has asked NumPy for are still raised, on the real inputs."""
    raised: dict[str, Any] = {kind: how for kind, how in np.geterr().items() if how == "raise"}
    return np.errstate(all="ignore", **(raised if variant is Variant.PLAIN else {}))


@contextmanager
def _guarded(pairs: list[tuple[Any, Any]]) -> Iterator[Callable[[Any], Any]]:
    """Code may reach a real array by a way that no swap follows, such as a property.

    What it writes there goes to the copy instead. The function that this gives makes a result safe
    from that.
    """
    saved = [(real, copy, real.copy()) for real, copy in pairs if real.flags.writeable]

    def kept(array: Any) -> Any:
        is_real = any(np.may_share_memory(array, real) for real, _, _ in saved)
        return array.copy() if is_real else array

    try:
        yield kept
    finally:
        changed = [each for each in saved if not _same_bits(each[0], each[2])]
        for real, copy, _ in changed:
            copy[...] = real
        for real, _, before in changed:
            real[...] = before


def _same_bits(one: Any, other: Any) -> bool:
    return np.array_equal(one, other) or one.tobytes() == other.tobytes()  # NaN equals nothing
