"""What the requests of an access cost: sectors in global memory, and conflicts in shared memory."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from kernelkit.analysis.model.counts import Count
from kernelkit.analysis.model.evaluating import Access
from kernelkit.analysis.model.lanes import Lanes, Values, require_room
from kernelkit.analysis.model.variables import axes_in_memory
from kernelkit.arch import Arch

_IDLE = -1


def offsets(indices: Iterable[Values], shape: Iterable[Values]) -> Values:
    """In elements, with the last axis contiguous."""
    total: Values = np.int64(0)
    for index, length in zip(indices, shape, strict=True):
        require_room(total, index, np.asarray(length))
        total = total * length + index
    return total


def addresses(access: Access, column_major: frozenset[str]) -> Values | None:
    """In bytes from the array's start, or None where data decides."""
    if access.indices is None:
        return None
    axes = axes_in_memory(access.array, column_major)
    elements = offsets((access.indices[at] for at in axes), (access.shape[at] for at in axes))
    return elements * access.array.dtype.itemsize


def sectors(addresses: Values | None, size: int, lanes: Lanes, arch: Arch) -> Count:
    """For accesses of `size` bytes. At worst each lane has a sector to itself."""
    each = max(1, size // arch.sector_bytes)
    if addresses is None:
        return lanes.at_most().threads * each
    _, is_new = _distinct(lanes.spread(addresses // arch.sector_bytes, _IDLE))
    return lanes.total(is_new.sum(axis=-1)) * each


def conflicts(addresses: Values | None, size: int, lanes: Lanes, arch: Arch) -> Count:
    """A wide access takes several banks, and parts of the warp are served one after another."""
    wide = max(1, size // arch.bank_bytes)
    parts, slots = max(1, lanes.width // arch.lanes_served(size)), max(1, arch.banks // wide)
    if addresses is None:  # at worst, each lane has a word of its own in one bank
        lanes, units = lanes.at_most(), np.arange(lanes.width) * slots
    else:
        units = addresses // (wide * arch.bank_bytes)
    units = lanes.spread(units, _IDLE)
    ordered, is_new = _distinct(units.reshape(-1, lanes.width // parts))
    banks = np.arange(len(ordered))[:, None] * slots + ordered % slots
    loads = np.bincount(banks[is_new], minlength=len(ordered) * slots).reshape(-1, slots)
    extra = np.maximum(loads.max(axis=-1) - 1, 0)
    return lanes.total(extra.reshape(*units.shape[:-1], parts).sum(axis=-1))


def _distinct(values: Values) -> tuple[Values, Values]:
    """Each row in order, and where a value first appears in it."""
    ordered = np.sort(values, axis=-1)
    is_new = ordered != _IDLE
    is_new[..., 1:] &= ordered[..., 1:] != ordered[..., :-1]
    return ordered, is_new
