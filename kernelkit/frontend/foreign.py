"""Names for the arrays and containers that are not compiled, and the way to convert each."""

from __future__ import annotations

import array
import sys
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.errors import CompileError
from kernelkit.ir.types import DTYPES

_LIBRARIES = {
    "cupy": "CuPy",
    "jax": "JAX",
    "jaxlib": "JAX",
    "pandas": "pandas",
    "polars": "Polars",
    "scipy": "SciPy",
    "tensorflow": "TensorFlow",
    "torch": "PyTorch",
    "xarray": "xarray",
}


def is_from_library(function: Any) -> bool:
    package = str(function.__module__).partition(".")[0]
    return package in _LIBRARIES or package in sys.stdlib_module_names


def kind_of(value: Any) -> str:
    """`a pandas Series`"""
    library = _LIBRARIES.get(type(value).__module__.partition(".")[0], "")
    words = f"{library} {type(value).__name__}".strip()
    words = "array.array" if isinstance(value, array.array) else words
    return f"{'an' if words[0] in 'aeioAEIO' else 'a'} {words}"


def conversion_of(value: Any) -> str | None:
    """How to make an array that we take, if the value is some other kind of array."""
    kind = type(value)
    if hasattr(kind, "requires_grad"):
        return _for_tensor(value)
    if hasattr(kind, "__cuda_array_interface__"):
        return "It is masked, or will not say where it is on the device. Pass a plain array."
    if hasattr(kind, "to_numpy"):
        return "Pass its `.to_numpy()`, whose indices are positions and not labels."
    if hasattr(kind, "toarray"):
        return "Pass its `.toarray()`, or its own arrays, such as `.data` and `.indices`."
    if isinstance(value, bytes | bytearray):
        return "Use np.frombuffer(..., np.uint8) on it."
    if isinstance(value, array.array | memoryview | deque) or hasattr(kind, "__array__"):
        return "Use np.asarray on it."
    return None


def _for_tensor(tensor: Any) -> str:
    detached = ".detach()" * bool(tensor.requires_grad)
    why = "It requires grad, and compiled code records no gradients. " * bool(detached)
    if not getattr(tensor, "is_cuda", False):
        return f"{why}Pass its `{detached}.numpy()`, which shares the memory of a CPU tensor."
    if detached:
        return f"{why}Pass its `.detach()`, which shares its memory."
    return "Make it dense, with a dtype that NumPy has too: `.to_dense()`, `.float()`."


def require_plain(name: str, value: NDArray[Any]) -> None:
    """Refuse a NumPy array whose class, dtype or shape is not compiled."""
    if isinstance(value, np.ma.MaskedArray):
        raise CompileError(
            f"`{name}` is a MaskedArray, and compiled code would ignore its mask. Pass "
            f"{name}.filled(value), and np.ma.getmaskarray({name}) too if the loops should skip."
        )
    if type(value) not in (np.ndarray, np.memmap):
        raise CompileError(
            f"`{name}` is {kind_of(value)}. Make it a plain array with np.asarray({name})."
            + " Then `*` multiplies elements, and `@` matrices." * isinstance(value, np.matrix)
        )
    if value.dtype not in DTYPES:
        raise CompileError(f"`{name}` has dtype {value.dtype}, {_for_dtype(name, value.dtype)}")
    if value.ndim == 0:
        raise CompileError(f"`{name}` is a 0-D array. Pass {name}.item() or {name}.reshape(1).")


def _for_dtype(name: str, dtype: np.dtype[Any]) -> str:
    if dtype.names:
        return f"which is not supported. Pass each field by itself: {name}[{dtype.names[0]!r}]."
    if not dtype.isnative and (native := dtype.newbyteorder()) in DTYPES:
        return f"whose bytes are swapped. Pass {name}.astype(np.{native})."
    return (
        "which is not supported. "
        "Convert it with `.astype` to bool, an integer, float32, float64 or complex."
    )
