"""Turn a launch's arguments into the NumPy arrays that the emulator works on."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.cuda.arrays import DeviceArray, MappedArray, observer, require_contiguous
from kernelkit.cuda.callers import misuse
from kernelkit.frontend.foreign import conversion_of, kind_of
from kernelkit.frontend.mirrors import Mirrors
from kernelkit.runtime.devices.resident import fetch, is_transfer_hint, send


@dataclass
class Staged:
    """`written` and `offsets` go by an argument's position."""

    args: list[Any] = field(default_factory=list)
    written: dict[int, NDArray[Any]] = field(default_factory=dict)
    offsets: dict[int, int] = field(default_factory=dict)
    returns: list[Callable[[], object]] = field(default_factory=list)

    def copy_back(self) -> None:
        for copy in self.returns:
            copy()


def in_place(args: Sequence[Any]) -> Staged:
    """A NumPy array counts as device memory, so two views of one buffer stay that."""
    return _staged(args, lambda array, _: array)


def as_numba_would(args: Sequence[Any]) -> Staged:
    """Each NumPy array is copied to the device by itself, and copied back afterwards."""

    def copied(array: NDArray[Any], staged: Staged) -> NDArray[Any]:
        require_contiguous(array)
        observer.get().copying(array, "device", array.nbytes)
        twin = array.copy("A")
        if array.flags.writeable:
            staged.returns.append(functools.partial(_copy_back, twin, array))
        return twin

    return _staged(args, copied)


def _copy_back(twin: NDArray[Any], array: NDArray[Any]) -> None:
    observer.get().copying(array, "host", array.nbytes)
    observer.get().before_writing(array)
    array[...] = twin


def _staged(args: Sequence[Any], place: Callable[[NDArray[Any], Staged], Any]) -> Staged:
    staged, mirrors, downloads = Staged(), Mirrors(), {}

    def prepared(arg: Any) -> Any:
        if isinstance(arg, DeviceArray | MappedArray):
            memory = arg.memory if isinstance(arg, DeviceArray) else np.asarray(arg)
            observer.get().before_writing(memory, getattr(arg, "written", None))
            return memory
        if isinstance(arg, np.ndarray):
            return np.asarray(place(arg, staged))
        if isinstance(arg, tuple):
            for part in arg:
                if isinstance(part, DeviceArray) and part.written is not None:
                    part.written[...] = True  # only whole arguments are watched
            parts = map(prepared, arg)
            return type(arg)(*parts) if hasattr(arg, "_fields") else tuple(parts)
        if is_transfer_hint(arg):
            earlier, array = len(staged.returns), prepared(arg.value)
            if type(arg).__name__ == "In":
                del staged.returns[earlier:]
            return array
        if (mirror := mirrors(arg)) is not arg and mirror.dtype.kind != "V":  # it is on a GPU
            observer.get().before_writing(mirror)
            fetch([mirror])
            staged.returns += [functools.partial(send, mirror)] * mirror.flags.writeable
            return mirror
        is_numbas = hasattr(arg, "copy_to_host")
        if not (is_numbas or isinstance(arg, np.generic)) and (way_out := conversion_of(arg)):
            raise misuse(TypeError, f"a kernel cannot take {kind_of(arg)}. {way_out}")
        if is_numbas:  # records, or an array of Numba's simulator
            if id(arg) not in downloads:
                downloads[id(arg)] = arg.copy_to_host()
                staged.returns.append(functools.partial(arg.copy_to_device, downloads[id(arg)]))
            return downloads[id(arg)]
        return arg

    for position, arg in enumerate(args):
        staged.args.append(prepared(arg))
        if isinstance(arg, DeviceArray):
            staged.offsets[position] = _offset(arg.memory)
            if arg.written is not None:
                staged.written[position] = arg.written
    return staged


def _offset(view: NDArray[Any]) -> int:
    whole = view.base if isinstance(view.base, np.ndarray) else view
    return int(view.ctypes.data - whole.ctypes.data)
