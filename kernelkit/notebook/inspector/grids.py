"""The part of an array that is worth drawing: what a warp touches, and a little around it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from kernelkit.emulator.checks.arrays import Array
from kernelkit.notebook.inspector.subjects import Data

MOST_COLUMNS = 40
FEWEST_ROWS = 6
WRAP = 32  # elements in a row, where a long run of them is folded
_OVERVIEW = 32  # cells along each side


def places_of(array: Array, offset: int, size: int) -> list[int]:
    """The elements in these bytes, numbered as `ravel` would."""
    start = array.allocation + offset
    found = map(array.index_at, range(start, start + size, array.dtype.itemsize))
    return [
        int(np.ravel_multi_index(at, array.shape)) if at else 0 for at in found if at is not None
    ]


def window(array: Array, lanes: Mapping[int, Sequence[int]], near: set[int], unit: int) -> Data:
    """`lanes` has each lane's places, and `near` those in the same sectors, drawn if they fit.

    For each cell it tells the `unit` of bytes that the element starts in.
    """
    shape = array.shape or (1,)
    touched = {place for each in lanes.values() for place in each} or {0}
    size, width = math.prod(shape), shape[-1]
    is_folded = len(shape) == 1 or len({place % width for place in touched}) > MOST_COLUMNS
    width = min(WRAP, size) if is_folded else width
    height = -(-size // width)
    rows = _shown({p // width for p in touched}, {p // width for p in near}, height, FEWEST_ROWS)
    columns = _shown({p % width for p in touched}, {p % width for p in near}, width, WRAP)

    def unit_of(place: int) -> int | None:
        if place >= size:
            return None
        index = np.unravel_index(place, shape)
        inset = sum(int(at) * stride for at, stride in zip(index, array.strides, strict=False))
        return (array.start - array.allocation + inset) // unit

    def label(row: int) -> str:
        index = np.unravel_index(row * width, shape)
        return ", ".join(map(str, index if is_folded else index[:-1]))

    return {
        "rows": [{"at": row, "label": label(row)} for row in rows],
        "columns": [{"at": at, "label": f"+{at}" if is_folded else str(at)} for at in columns],
        "height": height,
        "width": width,
        "units": [[unit_of(row * width + at) for at in columns] for row in rows],
        "touches": [
            {
                "lane": lane,
                "row": rows.index(place // width),
                "column": columns.index(place % width),
            }
            for lane, places in lanes.items()
            for place in places
        ],
    }


def _shown(touched: set[int], near: set[int], length: int, fewest: int) -> list[int]:
    """What is touched, its neighbours if there is room, and then whatever lies closest."""
    shown = touched | near if len(touched | near) <= MOST_COLUMNS else set(touched)
    wanted = length if length <= max(fewest, WRAP // 2) else fewest
    while len(shown) < wanted:
        beside = {at + step for at in shown for step in (1, -1) if 0 <= at + step < length}
        shown.update(sorted(beside - shown)[: wanted - len(shown)])
    return sorted(shown)


def overview(array: Array, warp: Iterable[int], block: Iterable[int]) -> Data:
    """The whole array in a few cells: `#` where the warp is, and `+` for the rest of its block."""
    shape = array.shape or (1,)
    height, width = math.prod(shape[:-1]), shape[-1]
    rows, columns = min(height, _OVERVIEW), min(width, _OVERVIEW * (2 if height == 1 else 1))
    signs = np.full((rows, columns), ".")
    for sign, places in (("+", block), ("#", warp)):
        for place in places:
            signs[place // width * rows // height, place % width * columns // width] = sign
    return {"map": " ".join(map("".join, signs)), "height": height, "width": width}
