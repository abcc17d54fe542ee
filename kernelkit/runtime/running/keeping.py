"""Copies of inputs, kept so that a view can run something again without the user's variables.

A copy lives as long as its handle does, or until newer ones push it out.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from kernelkit.errors import KernelKitError

MEGABYTE = 10**6
MOST_BYTES_EACH = 32 * MEGABYTE
MOST_BYTES = 128 * MEGABYTE  # in this process

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Kept(Generic[T]):
    bytes: int

    @property
    def is_too_large(self) -> bool:
        return self.bytes > MOST_BYTES_EACH

    def get(self) -> T:
        """Do not change what this gives: copy it."""
        if self.is_too_large:
            raise KernelKitError(
                f"The inputs take {self.bytes / MEGABYTE:,.0f} MB, and copies are kept only up to "
                f"{MOST_BYTES_EACH // MEGABYTE} MB. Run the cell on smaller arrays."
            )
        with _lock:
            if self in _store:
                value: T = _store.pop(self)
                _store[self] = value
                return value
        raise KernelKitError(
            f"The copies of the inputs made room for later runs ({MOST_BYTES // MEGABYTE} MB are "
            "kept in all). Run the cell again."
        )


_store: WeakKeyDictionary[Kept[Any], Any] = WeakKeyDictionary()  # by their last use
_lock = threading.Lock()


def keep(arrays: Iterable[NDArray[Any]], copied: Callable[[], T]) -> Kept[T]:
    """`copied` is called only if the arrays that it copies are small enough."""
    stretches = {byte_bounds(array) for array in arrays}  # a copy has its original's gaps
    kept: Kept[T] = Kept(sum(end - start for start, end in stretches))
    if not kept.is_too_large:
        with _lock:
            older = list(_store)
            while sum(each.bytes for each in older) + kept.bytes > MOST_BYTES:
                del _store[older.pop(0)]
            _store[kept] = copied()
    return kept
