"""Reach GPU memory that another library owns. This file is loaded only where there is some."""

from __future__ import annotations

import importlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.errors import TargetError
from kernelkit.frontend.mirrors import Place, interface_of, place_of
from kernelkit.runtime.devices.gpu_faults import driven
from kernelkit.runtime.devices.resident import is_transfer_hint

_ALIGNMENT = 256  # of a fresh array


def borrowed(place: Place) -> Any:
    """numba.cuda's array for this memory, once all work that is under way has ended.

    The interface may name a stream to wait for, but PyTorch's never does. So wait for them all.
    """
    with driven("use an array that is on the device"):
        if all(place.shape):
            _require_current_card(place.address)
        _cuda().synchronize()
        return _cuda().from_cuda_array_interface(place.interface(place.address))


def download_stretch(place: Place, stretch: NDArray[np.uint8]) -> None:
    with driven("copy an array"):
        _stretch_of(place).copy_to_host(stretch)


def upload_stretch(place: Place, stretch: NDArray[np.uint8]) -> None:
    with driven("copy an array"):
        _stretch_of(place).copy_to_device(stretch)
        _cuda().synchronize()  # or another library's stream might read it too soon


def spare(arg: Any) -> Any:
    """A kernel's argument, with a copy of the same type in place of each array in it."""
    if isinstance(arg, tuple):
        parts = map(spare, arg)
        return type(arg)(*parts) if hasattr(arg, "_fields") else tuple(parts)
    if is_transfer_hint(arg):
        return type(arg)(spare(arg.value))
    if interface_of(arg) and arg.shape:
        return _spare_on_device(arg) if all(arg.shape) else arg
    if hasattr(arg, "copy_to_host"):  # a record, or an array of Numba's simulator
        return arg.copy_to_host()
    return arg.copy("K") if isinstance(arg, np.ndarray | np.void) else arg


def _spare_on_device(array: Any) -> Any:
    """It keeps the gaps and the alignment, on which the kernel's code may depend."""
    place = place_of(array)
    low, high = place.bounds
    padding = (place.address + low) % _ALIGNMENT
    memory = _cuda().device_array(padding + high - low, np.uint8)
    copy = replace(place, address=place_of(memory).address + padding - low)
    _stretch_of(copy).copy_to_device(_stretch_of(place))
    fields = {"typestr": array.dtype} if place.dtype.kind == "V" else {}
    return _cuda().from_cuda_array_interface(copy.interface(copy.address) | fields, owner=memory)


def _stretch_of(place: Place) -> Any:
    low, high = place.bounds
    return borrowed(Place(place.address + low, (high - low,), (1,), np.dtype(np.uint8)))


def _require_current_card(address: int) -> None:
    """A kernel that touched another card's memory would cost a restart."""
    driver = importlib.import_module("cuda.bindings.driver")
    current = _cuda().get_current_device().id
    question = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    failure, card = driver.cuPointerGetAttribute(question, address)
    if not failure and card != current:
        raise TargetError(
            f"an array is on GPU {card}, and kernels run on GPU {current}. Move it there, or "
            f"start Python with CUDA_VISIBLE_DEVICES={card}."
        )


def _cuda() -> Any:
    """Not `numba.cuda` itself, whose names are the emulator's in a cell with --target emulator."""
    return importlib.import_module("numba.cuda.api")
