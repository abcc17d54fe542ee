"""What an argument must be to serve as an index, a size or a dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkit.errors import CompileError, located
from kernelkit.frontend.promotion import cast
from kernelkit.frontend.values import Static, Value, describe, scalar
from kernelkit.ir.nodes import Expr
from kernelkit.ir.types import DTYPES, INT


def as_index(value: Value) -> Expr:
    index = scalar(value)
    if not index.type.is_integer:
        reason = f"an index must be an integer, not {index.type}. Divide with //, or use int(...)."
        raise located(IndexError)(reason)
    return cast(index, INT)


def as_size(value: Value) -> Expr:
    size = scalar(value)
    if size.type.is_inexact:
        raise CompileError(f"this needs an integer, not {size.type}. Use `//` or int(...).")
    return cast(size, INT)


def as_dtype(value: Value) -> np.dtype[Any]:
    try:
        dtype = np.dtype(value.value) if isinstance(value, Static) else None
    except TypeError:
        dtype = None
    if dtype is None or dtype not in DTYPES:
        raise CompileError(
            f"{describe(value) if dtype is None else dtype} is not a supported dtype. "
            "Use bool, an integer, float32, float64 or complex."
        )
    return np.dtype(str(dtype.name))
