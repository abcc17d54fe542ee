"""Keep compiled code by what it was compiled from, so that running a cell again is quick."""

from __future__ import annotations

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import numpy as np

T = TypeVar("T")


class Cache(Generic[T]):
    """Holds the `size` entries that were used last."""

    def __init__(self, size: int = 128) -> None:
        self._size = size
        self._entries: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._entries:
                self._entries[key] = make()
            self._entries.move_to_end(key)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
            return self._entries[key]


def fingerprint(value: object) -> object:
    """Equal for two globals only if they compile alike. `==` would confuse 1, 1.0 and True."""
    match value:
        case np.ndarray() | np.generic():
            digest = hashlib.sha256(value.tobytes()).digest()
            return type(value), value.dtype, value.shape, value.strides, digest
        case int() | float() | complex():
            return type(value), repr(value)  # repr tells -0.0 from 0.0, and makes NaN equal NaN
        case tuple():
            return type(value), tuple(map(fingerprint, value))
        case Hashable():
            return type(value), value
    return object()  # equal to nothing
