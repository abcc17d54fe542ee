"""Refuse arrays whose memory breaks what the passes took for granted.

They assume that two names are two arrays, and that two indices are two elements.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.errors import CompileError, located
from kernelkit.runtime.devices.resident import where_it_lies
from kernelkit.runtime.lowering import Lowering

_MOST_WORK = 1_000_000  # candidate solutions that NumPy may try: the exact question is NP-hard


def require_safe_memory(lowering: Lowering, values: Mapping[str, Any]) -> None:
    arrays = lowering.original.input_arrays
    for name, store in lowering.written.items():
        array = values[name]
        if not array.flags.writeable:
            reason = f"`{name}` is read-only, and this line writes to it. Pass {name}.copy()."
            raise located(ValueError)(reason, store)
        if overlaps_itself(array):
            raise CompileError(
                f"`{name}` overlaps itself: several of its elements are the same memory, and this "
                f"line writes to it. Pass {name}.copy().",
                store,
            )
        for other in arrays:
            if other.name != name and overlap(*map(where_it_lies, (array, values[other.name]))):
                raise CompileError(
                    f"`{name}` and `{other.name}` overlap in memory, and this line writes to "
                    f"`{name}`. Pass the whole array once and add the offset to the index, or "
                    f"pass {other.name}.copy() if it should keep its old values.",
                    store,
                )


def overlap(one: NDArray[Any], other: NDArray[Any]) -> bool:
    """Whether they share a byte. `a[::2]` and `a[1::2]` do not. True if it is too hard to tell."""
    try:
        return bool(np.shares_memory(one, other, max_work=_MOST_WORK))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def overlaps_itself(array: NDArray[Any]) -> bool:
    if array.flags.forc or not array.size:
        return False
    # Take two elements, and the first axis on which their indices differ. Only the difference of
    # the indices matters, so let the lesser one be 0 there, and both be 0 on the axes before it.
    for axis in range(array.ndim):
        rest = array[(0,) * axis]
        if overlap(rest[:1], rest[1:]):
            return True
    return False
