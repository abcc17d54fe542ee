"""Copy a call's arrays, so that a run can be thrown away or kept."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from kernelkit.frontend.mirrors import source_of
from kernelkit.runtime.devices.resident import fetch, send

_ALIGNMENT = 64


def arrays_in(values: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def arrays_among(args: Iterable[Any]) -> Iterator[NDArray[Any]]:
    """Among a launch's arguments, and in the tuples that they have."""
    for arg in args:
        if isinstance(arg, tuple):
            yield from arrays_among(arg)
        elif isinstance(arg, np.ndarray):
            yield arg


def with_arrays(value: Any, change: Callable[[NDArray[Any]], Any]) -> Any:
    """A result, with each array in it changed."""
    return with_parts(value, lambda part: change(part) if isinstance(part, np.ndarray) else part)


def with_parts(value: Any, change: Callable[[Any], Any]) -> Any:
    """It looks into tuples and lists. One in which nothing changes stays the same object."""
    if type(value) not in (tuple, list):
        return change(value)
    parts = [with_parts(each, change) for each in value]
    return value if all(map(operator.is_, parts, value)) else type(value)(parts)


@dataclass(frozen=True)
class Copies:
    """Each copy has its original's strides, and shares memory with the same others."""

    originals: Mapping[str, Any]
    values: Mapping[str, Any]

    @staticmethod
    def of(originals: Mapping[str, Any]) -> Copies:
        fetch(originals.values())
        distinct = {id(array): array for array in arrays_in(originals).values()}
        copies: dict[int, NDArray[Any]] = {}
        for group in _neighbours(distinct.values()):
            copies.update(zip(map(id, group), _copied_together(group), strict=True))
        return Copies(originals, {k: copies.get(id(v), v) for k, v in originals.items()})

    def write_back(self, names: Iterable[str]) -> None:
        for name in names:
            self.originals[name][...] = self.values[name]
            send(self.originals[name])

    def adopted(self, value: Any) -> Any:
        """`value`, with the originals in place of the copies, and of any views of the copies."""
        return with_arrays(value, self._adopted)

    def _adopted(self, array: NDArray[Any]) -> Any:
        copies = arrays_in(self.values)
        for name, copy in copies.items():
            if array is copy:
                return source_of(self.originals[name])
        low, high = byte_bounds(array)
        for name, copy in copies.items():
            start, end = byte_bounds(copy)
            if array.size and start <= low and high <= end and np.shares_memory(array, copy):
                original = self.originals[name]
                address = _address(original) + _address(array) - _address(copy)
                place = {"data": (address, not original.flags.writeable)}
                return np.asarray(_View(array.__array_interface__ | place, original))
        return array


@dataclass(frozen=True)
class _View:
    """NumPy's protocol for an array in memory that `owner` keeps alive."""

    __array_interface__: dict[str, Any]
    owner: NDArray[Any]


def base_of(array: NDArray[Any]) -> Any:
    """`array.base`, also for a view that `Copies.adopted` has made."""
    base: Any = array.base
    return base.owner if isinstance(base, _View) else base


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _neighbours(arrays: Iterable[NDArray[Any]]) -> list[list[NDArray[Any]]]:
    """The arrays, in groups whose stretches of memory run into each other."""
    groups: list[list[NDArray[Any]]] = []
    end = 0
    for array in sorted(arrays, key=byte_bounds):
        low, high = byte_bounds(array)
        if not array.size:
            groups.insert(0, [array])
            continue
        if low >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, high)
    return groups


def _copied_together(group: list[NDArray[Any]]) -> list[NDArray[Any]]:
    if not group[0].size:
        return [np.empty_like(group[0], subok=False)]
    low = byte_bounds(group[0])[0] // _ALIGNMENT * _ALIGNMENT
    # The gaps of a strided array are never touched, so the system gives them no pages.
    memory = np.empty(max(byte_bounds(array)[1] for array in group) - low, np.uint8)
    copies = []
    for array in group:
        copy: Any = np.ndarray(
            array.shape, array.dtype, memory, _address(array) - low, array.strides
        )
        copy[...] = array
        copy.flags.writeable = array.flags.writeable
        copies.append(copy)
    return copies
