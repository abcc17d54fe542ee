"""`kk.picture`: look at arrays."""

from __future__ import annotations

import importlib
import io
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelkit.errors import OptionError

_GAP = 8  # pixels between two arrays
_NOT_A_NUMBER = (229, 72, 77, 255)


@dataclass(frozen=True, repr=False, eq=False)
class Picture:
    pixels: NDArray[np.uint8]  # red, green, blue and opacity

    def __repr__(self) -> str:
        return f"<picture, {self.pixels.shape[1]}×{self.pixels.shape[0]} pixels>"

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        importlib.import_module("PIL.Image").fromarray(self.pixels).save(file, "PNG", optimize=True)
        return file.getvalue()


def picture(*arrays: ArrayLike, zoom: int = 2, low: float = 0, high: float = 1) -> Picture:
    """2-D arrays side by side, from black at `low` to white at `high`. NaN is red.

    A notebook shows it as a cell's last value, or through `display`.
    """
    tables = [np.asarray(array, np.float64) for array in arrays]
    if not tables or any(table.ndim != 2 or not table.size for table in tables):
        raise OptionError("picture takes arrays with two axes. Use x[None] to show one row.")
    if not isinstance(zoom, Integral) or zoom < 1 or low == high:
        raise OptionError("picture needs a whole zoom of 1 or more, and `low` apart from `high`.")
    height = max(len(table) for table in tables) * zoom
    parts = []
    for table in tables:
        shades = np.clip((table - low) / (high - low), 0, 1).repeat(zoom, 0).repeat(zoom, 1)
        grey = np.round(255 * np.nan_to_num(shades))
        pixels = np.stack([grey, grey, grey, np.full_like(grey, 255)], axis=-1)
        pixels[np.isnan(shades)] = _NOT_A_NUMBER
        parts.append(np.pad(pixels, ((0, height - len(pixels)), (0, _GAP), (0, 0))))
    return Picture(np.hstack(parts)[:, :-_GAP].astype(np.uint8))
