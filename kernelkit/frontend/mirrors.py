"""Arrays that are on a device already: CuPy's, PyTorch's, numba.cuda's and the emulator's.

Each gets a *mirror*: a NumPy array of the same shape, strides and dtype, which the compiler takes
for any other. A mirror starts with no contents, and so takes no memory. The runtime fills it
only where the host needs them.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Place:
    """Where an array's elements lie. Strides count bytes."""

    address: int  # of the first element
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def bounds(self) -> tuple[int, int]:
        """The stretch of memory that holds them all, relative to `address`."""
        if not all(self.shape):
            return 0, 0
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low, high = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)
        return low, high + self.dtype.itemsize

    def interface(self, address: int, is_read_only: bool = False) -> dict[str, Any]:
        """NumPy's and CUDA's protocol, for an array like this one at that address."""
        layout = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        return layout | {"data": (address, is_read_only), "version": 3}


@dataclass(eq=False)
class Resident:
    """The `base` of a mirror."""

    sources: list[Any]  # the user's objects for this memory
    place: Place
    stretch: NDArray[np.uint8] | None  # the mirror's bytes. The emulator's arrays need no others
    __array_interface__: dict[str, Any]
    is_current: bool = False  # whether the mirror holds what the device does


def resident(value: Any) -> Resident | None:
    """None for anything but a mirror, even for a view of one."""
    base = value.base if isinstance(value, np.ndarray) else None
    return base if isinstance(base, Resident) else None


def source_of(value: Any) -> Any:
    """The user's own array, for a mirror."""
    return held.sources[0] if (held := resident(value)) else value


@dataclass
class Mirrors:
    """Those of one call. Call it with any value, to get what the compiler should see."""

    _made: dict[Hashable, NDArray[Any]] = field(default_factory=dict)

    def __call__(self, value: Any) -> Any:
        if type(value) in (np.ndarray, int, float) and not resident(value):
            return value
        if (mirror := value if resident(value) else mirror_of(value)) is None:
            return value
        place, (source, *_) = mirror.base.place, mirror.base.sources
        is_empty = not mirror.size  # such arrays all have the address 0
        first: Any = self._made.setdefault(id(source) if is_empty else place, mirror)
        if not any(source is each for each in first.base.sources):
            first.base.sources.append(source)
        if not mirror.flags.writeable:
            first.flags.writeable = False
        return first


def mirror_of(value: Any) -> Any:
    """None if the value is not on a device, or will not say where."""
    if hasattr(type(value), "emulated_memory"):
        memory = value.emulated_memory()
        place = Place(memory.ctypes.data, memory.shape, memory.strides, memory.dtype)
        return np.asarray(Resident([value], place, None, memory.__array_interface__, True))
    if not (interface := interface_of(value)):
        return None
    place, is_read_only = place_of(value), bool(interface["data"][1])
    low, high = place.bounds
    stretch = np.empty(high - low, np.uint8)
    on_host = place.interface(stretch.ctypes.data - low, is_read_only)
    return np.asarray(Resident([value], place, stretch, on_host))


def is_on_device(value: Any) -> bool:
    return hasattr(type(value), "emulated_memory") or interface_of(value) is not None


def interface_of(value: Any) -> dict[str, Any] | None:
    """The CUDA array interface. `foreign.py` explains an array that we cannot take."""
    try:
        interface = value.__cuda_array_interface__
    except Exception:  # PyTorch raises RuntimeError, TypeError and KeyError too
        return None
    return interface if isinstance(interface, dict) and interface.get("mask") is None else None


def place_of(value: Any) -> Place:
    interface = value.__cuda_array_interface__
    shape, dtype = tuple(map(int, interface["shape"])), np.dtype(interface["typestr"])
    # numba-cuda leaves out the strides of a broadcast array, as if it were contiguous.
    strides = value.strides if hasattr(value, "copy_to_host") else interface.get("strides")
    if strides is None:
        strides = (dtype.itemsize * np.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    # An axis of one element has no direction, and numba.cuda cannot copy one that runs backwards.
    steps = (abs(step) if n == 1 else step for n, step in zip(shape, strides, strict=True))
    return Place(int(interface["data"][0] or 0), shape, tuple(map(int, steps)), dtype)
