"""The types of scalars. They are NumPy 2's, which keeps Python's own numbers apart."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

Number = bool | int | float | complex


def is_number(value: Any) -> bool:
    """Whether this is one of Python's numbers or of NumPy's scalars."""
    return isinstance(value, Number | np.number | np.bool_)


@dataclass(frozen=True)
class Scalar:
    """A *weak* type is a Python number: next to a NumPy value it takes that value's precision."""

    dtype: np.dtype[Any]
    weak: bool = False

    @staticmethod
    def of(value: Number | np.generic) -> Scalar:
        if isinstance(value, np.generic):  # first, since np.float64 is a float too
            return Scalar(np.dtype(value.dtype.name))
        return next(type for type in WEAK_TYPES if isinstance(value, type.python))

    @property
    def kind(self) -> str:
        """NumPy's letter: b(ool), i(nt), u(nsigned), f(loat) or c(omplex)."""
        return self.dtype.kind

    @property
    def is_integer(self) -> bool:
        return self.kind in "iu"

    @property
    def is_inexact(self) -> bool:
        return self.kind in "fc"

    @cached_property
    def python(self) -> type[Number]:
        kinds: dict[str, type[Number]] = {"b": bool, "i": int, "u": int, "f": float, "c": complex}
        return kinds[self.kind]

    @cached_property
    def limits(self) -> range:
        """The values of an integer type."""
        info = np.iinfo(self.dtype)
        return range(info.min, info.max + 1)

    def __str__(self) -> str:
        return self.python.__name__ if self.weak else self.dtype.name


BOOL = Scalar(np.dtype("bool"), weak=True)
INT = Scalar(np.dtype("int64"), weak=True)
FLOAT = Scalar(np.dtype("float64"), weak=True)
COMPLEX = Scalar(np.dtype("complex128"), weak=True)
WEAK_TYPES = (BOOL, INT, FLOAT, COMPLEX)

DTYPES = frozenset(
    map(np.dtype, ["bool", "float32", "float64", "complex64", "complex128"])
) | frozenset(np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64))
