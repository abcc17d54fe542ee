"""A small map of where an array is wrong, which outlives the array."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_CELLS = 64  # along each side
_EXAMPLES = 5


@dataclass(frozen=True)
class Mismatch:
    """The last axis runs across, and all the others down. A 1-D array is one row."""

    name: str
    shape: tuple[int, ...]
    cell: tuple[int, int]  # the rows and columns of the array that one cell covers
    counts: NDArray[np.int64]  # of the wrong elements in each cell
    examples: tuple[tuple[tuple[int, ...], str, str], ...]  # an index, its value, the right value

    @staticmethod
    def of(
        name: str, wrong: NDArray[np.bool_], actual: NDArray[Any], expected: NDArray[Any]
    ) -> Mismatch:
        flat = wrong.reshape(-1, wrong.shape[-1])
        high, wide = (-(-length // MOST_CELLS) for length in flat.shape)
        rows = [flat[top : top + high].sum(axis=0) for top in range(0, len(flat), high)]
        counts = np.add.reduceat(np.array(rows), range(0, flat.shape[1], wide), axis=1)
        places = np.flatnonzero(wrong)
        spread = np.unique(places[np.linspace(0, len(places) - 1, _EXAMPLES).astype(int)])
        indices = (tuple(map(int, np.unravel_index(place, wrong.shape))) for place in spread)
        examples = tuple((at, _text(actual[at]), _text(expected[at])) for at in indices)
        return Mismatch(name, wrong.shape, (high, wide), counts, examples)


def _text(number: Any) -> str:
    """An array holds one of Python's own integers only if it is too large, even to print."""
    return f"{number.bit_length():,} bits long" if type(number) is int else str(number)
