"""The functions of numba.cuda that make arrays."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from kernelkit.cuda.arrays import (
    DeviceArray,
    MappedArray,
    Order,
    observer,
    order_of,
    require_contiguous,
)
from kernelkit.cuda.callers import misuse
from kernelkit.errors import TargetError
from kernelkit.runtime.devices.emulated import fresh_memory


def to_device(
    obj: Any, stream: object = 0, copy: bool = True, to: DeviceArray | None = None
) -> Any:
    if to is not None:
        if copy:
            to.copy_to_device(obj)
        return to
    if is_cuda_array(obj):
        return obj
    array = np.asarray(obj)
    require_contiguous(array)
    if array.dtype.hasobject:
        raise misuse(TypeError, f"a device array holds numbers, not {obj!r:.40}.")
    if not copy:
        return device_array_like(array)
    observer.get().copying(obj, "device", array.nbytes)
    return DeviceArray(array.copy("A"))


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: Order = "C", stream: object = 0
) -> DeviceArray:
    memory = _fresh(shape, dtype, strides, order)
    return DeviceArray(memory, np.zeros_like(memory, bool))


def device_array_like(ary: Any, stream: object = 0) -> DeviceArray:
    return device_array(ary.shape, ary.dtype, order=order_of(ary))


def pinned_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: Order = "C"
) -> NDArray[Any]:
    return _fresh(shape, dtype, strides, order)


def pinned_array_like(ary: Any) -> NDArray[Any]:
    return pinned_array(ary.shape, ary.dtype, order=order_of(ary))


def pinned(*arylist: NDArray[Any]) -> AbstractContextManager[None]:
    return nullcontext()


def mapped_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: Order = "C",
    stream: object = 0,
    portable: bool = False,
    wc: bool = False,
) -> MappedArray:
    return _fresh(shape, dtype, strides, order).view(MappedArray)


def mapped_array_like(
    ary: Any, stream: object = 0, portable: bool = False, wc: bool = False
) -> MappedArray:
    return mapped_array(ary.shape, ary.dtype, order=order_of(ary))


def managed_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: Order = "C",
    stream: object = 0,
    attach_global: bool = True,
) -> MappedArray:
    return mapped_array(shape, dtype, strides, order)


@contextmanager
def mapped(*arylist: NDArray[Any], stream: object = 0) -> Iterator[Any]:
    views = [DeviceArray(np.asarray(array)) for array in arylist]
    yield views[0] if len(views) == 1 else views


def is_cuda_array(obj: object) -> bool:
    return isinstance(obj, DeviceArray | MappedArray)


def as_cuda_array(obj: Any, sync: bool = True) -> Any:
    if not is_cuda_array(obj):
        raise misuse(TypeError, f"{obj!r:.40} is not on the device. Use cuda.to_device.")
    return obj


def _fresh(shape: Any, dtype: Any, strides: Any, order: Order) -> NDArray[Any]:
    if isinstance(dtype, types.Type):
        reason = f"numba's `{dtype}` is for use inside kernels. The host takes NumPy's: np.{dtype}."
        raise misuse(TypeError, reason)
    if np.size(shape) and np.asarray(shape).dtype.kind == "f":
        reason = f"a shape takes whole numbers, not {shape!r}. Divide with //, or use int(...)."
        raise misuse(TypeError, reason)
    for each in (order, "C", "F"):
        memory = fresh_memory(shape, dtype, each)
        if strides is None or tuple(np.atleast_1d(strides)) == memory.strides:
            return memory
    raise misuse(
        TargetError, "the emulator makes only contiguous arrays. Leave `strides` out, and slice."
    )
