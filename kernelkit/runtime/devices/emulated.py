"""The emulator as a device, whose memory is NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kernelkit.arch import Arch, Dim3
from kernelkit.emulator import compile_kernel
from kernelkit.runtime.devices.device import Clock

_POISON = {"b": True, "i": 111, "u": 111, "f": np.nan, "c": complex(np.nan, np.nan)}


def fresh_memory(shape: Any, dtype: Any, order: Literal["C", "F"]) -> NDArray[Any]:
    """Filled with values that show up in a result, where np.empty often has the right ones."""
    return np.full(shape, _POISON.get(np.dtype(dtype).kind, 111), dtype, order)


@dataclass(frozen=True)
class Emulated:
    """A device with memory of its own, as a GPU has, so that a missing transfer shows."""

    arch: Arch
    clock: Clock
    is_bounded: bool = False  # a bad index raises an error, which makes kernels slower

    def running(self) -> AbstractContextManager[object]:
        return nullcontext()

    def allocate(self, shape: Any, dtype: Any, order: Literal["C", "F"]) -> Any:
        return fresh_memory(shape, dtype, order)

    def upload(self, array: NDArray[Any]) -> Any:
        return np.array(array)

    def refill(self, buffer: Any, array: NDArray[Any]) -> Any:
        buffer[...] = array
        return buffer

    def download(self, buffer: Any) -> NDArray[Any]:
        return np.array(buffer)

    def peek(self, buffer: Any) -> NDArray[Any]:
        return np.array(buffer)

    def read(self, buffer: Any, index: Any) -> Any:
        return buffer[index]

    def launch(self, kernel: Any, grid: Dim3, block: Dim3, args: Sequence[Any]) -> None:
        compiled = self.clock.timed(
            "compile", lambda: compile_kernel(kernel, args, bounded=self.is_bounded)
        )
        self.clock.timed("kernel", compiled.launch, grid, block, args, self.arch)


class Unified(Emulated):
    """A device that works in the host's memory, and copies nothing.

    The outcome is the same so long as an array and its twin always stand for the same data. That
    may not hold once names trade arrays.
    """

    def allocate(self, shape: Any, dtype: Any, order: Literal["C", "F"]) -> Any:
        return np.empty(shape, dtype, order)

    def upload(self, array: NDArray[Any]) -> Any:
        return np.asarray(array) if array.flags.aligned else np.array(array)

    def refill(self, buffer: Any, array: NDArray[Any]) -> Any:
        return self.upload(array)

    def download(self, buffer: Any) -> NDArray[Any]:
        return np.asarray(buffer)  # NumPy skips the assignment of an array to itself
