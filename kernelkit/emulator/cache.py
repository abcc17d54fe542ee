"""Keep compiled code by what it was compiled from, so that running a cell again is quick.

A kernel's code is kept in memory, and the code that all kernels share is kept on disk.
"""

from __future__ import annotations

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Generic, TypeVar

import numba
import numpy as np

T = TypeVar("T")

SOURCES = sorted(Path(__file__).parent.rglob("*.py"))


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


def kept_on_disk(function: Callable[..., Any], **options: Any) -> Any:
    """numba.njit, with its cache. That notices changes only to the function's own file."""
    text = b"".join(source.read_bytes() for source in SOURCES)  # so its name tells of the others
    function.__qualname__ = f"{function.__name__}_{hashlib.sha256(text).hexdigest()[:16]}"
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # no folder can be written
        return numba.njit(function, **options)
