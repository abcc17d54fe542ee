"""Know numba.cuda and its members by value, under whatever name they were imported."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from numba import types

from kernelkit.emulator.source import python_function

INDICES = ("threadIdx", "blockIdx", "blockDim", "gridDim")
_WRAPPERS = "numba.cuda.intrinsic_wrapper"
_PACKAGES = ("numba.cuda", "kernelkit.cuda")
_COPIES = "kernelkit.cuda.copies"  # an ordinary module, whose functions `recognition` knows


@dataclass(frozen=True)
class Cuda:
    """A member of numba.cuda, by its path. Under Numba's simulator many have no value to go by."""

    path: str

    def member(self, name: str) -> object:
        """A Cuda again, unless it is a type or one of the generators of random numbers."""
        if self.path in ("", "random", "types"):
            # Loaded on demand: it takes a second, and brings NVIDIA's bindings with it.
            module = importlib.import_module("numba.cuda" + ".random" * (self.path == "random"))
            value = getattr(types if self.path == "types" else module, name, None)
            if isinstance(value, types.Type) or python_function(value):
                return value
        return Cuda(f"{self.path}.{name}".lstrip("."))


def as_part_of_cuda(value: Any) -> Cuda | None:
    if function := python_function(value):  # Numba's built-in target has its shuffles as these
        return Cuda(function.__name__) if function.__module__ == _WRAPPERS else None
    if isinstance(value, types.Type | Cuda):
        return None
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if home == _COPIES:
        return None
    if not (package := next((p for p in _PACKAGES if f"{home}.".startswith(f"{p}.")), None)):
        return None
    if isinstance(value, ModuleType):
        return Cuda(value.__name__.removeprefix(package).lstrip("."))
    name = getattr(value, "__qualname__", type(value).__name__)
    return Cuda(f"libdevice.{name}" if home == "numba.cuda.libdevice" else name)
