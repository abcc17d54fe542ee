"""Device arrays in the emulator's memory, which remember what has been written."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kernelkit.cuda.callers import misuse

Mask = NDArray[np.bool_]
Order = Literal["C", "F"]


class Observer:
    """Hears of what the host does with device memory. A cell reports it, and can take it back."""

    def before_writing(self, *arrays: NDArray[Any] | None) -> None:
        pass

    def copying(self, array: object, to: Literal["device", "host"], size: int) -> None:
        pass


observer: ContextVar[Observer] = ContextVar("observer", default=Observer())  # noqa: B039


class DeviceArray:
    """Stands in for numba.cuda's DeviceNDArray.

    `written` has a flag for each element, and None stands for all set. It is laid out as `memory`
    is, so that the same slice or reshape of each gives views that still belong together.
    """

    def __init__(self, memory: NDArray[Any], written: Mask | None = None) -> None:
        self.memory, self.written = memory, written

    shape = property(lambda self: self.memory.shape)
    strides = property(lambda self: self.memory.strides)
    dtype = property(lambda self: self.memory.dtype)
    ndim = property(lambda self: self.memory.ndim)
    size = property(lambda self: self.memory.size)
    nbytes = alloc_size = property(lambda self: self.memory.nbytes)
    T = property(lambda self: self.transpose())

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        return self.memory.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self.memory.flags.f_contiguous

    def __len__(self) -> int:
        return len(self.memory)

    def __repr__(self) -> str:
        return f"<device array of the CPU emulator: {self.dtype}, shape {self.shape}>"

    def emulated_memory(self) -> NDArray[Any]:
        """With `count_as_written`, this lets compiled loops work on the array where it lies."""
        return self.memory

    def count_as_written(self) -> None:
        if self.written is not None:
            self.written[...] = True

    # Copies

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: object = 0) -> NDArray[Any]:
        observer.get().copying(self, "host", self.nbytes)
        if ary is None:
            return self.memory.copy("A")
        if not isinstance(ary, np.ndarray):
            raise misuse(TypeError, "copy_to_host fills a NumPy array. Leave it out to get one.")
        _require_alike(self.memory, ary)
        observer.get().before_writing(ary)
        ary[...] = self.memory.reshape(ary.shape)
        return ary

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        if not isinstance(ary, DeviceArray):
            ary = np.asarray(ary)
            require_contiguous(ary)
            ary = ary.copy(order_of(self))
        _require_alike(self.memory, ary.memory if isinstance(ary, DeviceArray) else ary)
        self.squeeze()[...] = ary.squeeze()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a device array must be copied to be read by the host")
        return np.asarray(self.copy_to_host(), dtype)

    # Elements and slices

    def __getitem__(self, index: Any) -> Any:
        part = self._part(index)
        if isinstance(part, np.ndarray):
            return self._derived(lambda array: array[index])
        observer.get().copying(self, "host", self.dtype.itemsize)
        return part.copy()

    def __setitem__(self, index: Any, value: Any) -> None:
        is_device = isinstance(value, DeviceArray)
        size = np.size(self._part(index))
        if not is_device:
            observer.get().copying(self, "device", min(size, np.size(value)) * self.dtype.itemsize)
        observer.get().before_writing(self.memory, self.written)
        self.memory[index] = value.memory if is_device else value
        if self.written is not None:
            self.written[index] = value.written if is_device and value.written is not None else True

    def _part(self, index: Any) -> Any:
        try:
            return self.memory[_basic(index)]
        except IndexError as error:
            raise misuse(IndexError, str(error)) from None

    def getitem(self, item: Any, stream: object = 0) -> Any:
        return self[item]

    def setitem(self, key: Any, value: Any, stream: object = 0) -> None:
        self[key] = value

    def split(self, section: int, stream: object = 0) -> Iterator[DeviceArray]:
        if self.ndim != 1:
            raise misuse(ValueError, "only a 1-D device array can be split.")
        return (self[start : start + section] for start in range(0, self.size, section))

    # Other views

    def reshape(self, *shape: Any, order: Order = "C") -> DeviceArray:
        reshaped = self._derived(lambda array: array.reshape(*shape, order=order))
        if self.size and not np.may_share_memory(reshaped.memory, self.memory):
            raise misuse(
                NotImplementedError,
                "this reshape needs a copy, which numba.cuda does not make. Reshape on the host.",
            )
        return reshaped

    def ravel(self, order: Order = "C", stream: object = 0) -> DeviceArray:
        return self.reshape(-1, order=order)

    def squeeze(self, axis: Any = None, stream: object = 0) -> DeviceArray:
        return self._derived(lambda array: array.squeeze(axis))

    def transpose(self, axes: Any = None) -> DeviceArray:
        """A copy, as in numba.cuda."""
        if self.ndim != 2:
            raise misuse(NotImplementedError, "numba.cuda transposes only 2-D device arrays.")
        if axes is not None and tuple(axes) == (0, 1):
            return self
        return self._derived(lambda array: array.transpose(axes).copy())

    def view(self, dtype: Any) -> DeviceArray:
        memory = self.memory.view(dtype)
        if memory.shape == self.shape:
            return DeviceArray(memory, self.written)
        self.count_as_written()  # writes through the view would go unseen
        return DeviceArray(memory)

    def bind(self, stream: object = 0) -> DeviceArray:
        return self._derived(lambda array: array)

    def _derived(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> DeviceArray:
        written = None if self.written is None else change(self.written)
        return DeviceArray(change(self.memory), written)


class MappedArray(np.ndarray[Any, Any]):
    """Mapped or managed memory: a NumPy array that kernels use where it lies, with no copy."""

    def emulated_memory(self) -> NDArray[Any]:
        return np.asarray(self)

    def count_as_written(self) -> None:
        """It is not watched."""

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: object = 0) -> NDArray[Any]:
        return DeviceArray(np.asarray(self)).copy_to_host(ary)

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        DeviceArray(np.asarray(self)).copy_to_device(ary)


def order_of(array: Any) -> Order:
    return "F" if array.flags["F_CONTIGUOUS"] and not array.flags["C_CONTIGUOUS"] else "C"


def require_contiguous(array: NDArray[Any]) -> None:
    """A broadcast axis, whose stride is 0, does not count."""
    unrepeated = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
    if not unrepeated.flags.forc:
        raise misuse(
            ValueError,
            "this array is non-contiguous, and numba.cuda cannot copy it as one stretch of memory. "
            "Use np.ascontiguousarray on it first.",
        )


def _require_alike(device: NDArray[Any], other: NDArray[Any]) -> None:
    """A copy moves bytes, and converts nothing."""
    if device.dtype != other.dtype:
        raise misuse(TypeError, f"incompatible dtype: {device.dtype} and {other.dtype}.")
    if device.squeeze().shape != other.squeeze().shape:
        raise misuse(ValueError, f"incompatible shape: {device.shape} and {other.shape}.")
    if device.size and device.squeeze().strides != other.squeeze().strides:
        raise misuse(
            ValueError,
            f"incompatible strides: {device.strides} and {other.strides}. "
            "Both sides of a copy must be contiguous, and in the same order.",
        )


def _basic(index: Any) -> Any:
    parts = index if isinstance(index, tuple) else (index,)
    if not all(part is ... or isinstance(part, int | np.integer | slice) for part in parts):
        raise misuse(
            TypeError,
            "a device array takes integers and slices as indices. Use copy_to_host() for others.",
        )
    return index
