"""Turn a launch's arguments into the NumPy arrays that the emulator works on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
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
    return _Stager(copies_host_arrays=False).stage(args)


def as_numba_would(args: Sequence[Any]) -> Staged:
    """Each NumPy array is copied to the device by itself, and copied back afterwards."""
    return _Stager(copies_host_arrays=True).stage(args)


class _Stager:
    def __init__(self, copies_host_arrays: bool) -> None:
        self._copies_host_arrays = copies_host_arrays
        self._staged, self._mirrors = Staged(), Mirrors()
        self._downloads: dict[int, NDArray[Any]] = {}

    def stage(self, args: Sequence[Any]) -> Staged:
        staged = self._staged
        for position, arg in enumerate(args):
            staged.args.append(self._prepared(arg))
            if isinstance(arg, DeviceArray):
                staged.offsets[position] = _offset(arg.memory)
                if arg.written is not None:
                    staged.written[position] = arg.written
        return staged

    def _prepared(self, arg: Any) -> Any:
        if isinstance(arg, DeviceArray | MappedArray):
            memory = arg.emulated_memory()
            observer.get().before_writing(memory, getattr(arg, "written", None))
            return memory
        if isinstance(arg, np.ma.MaskedArray):
            reason = "a kernel cannot take a MaskedArray. Pass its `.filled(value)`, and its mask."
            raise misuse(TypeError, reason)
        if isinstance(arg, np.ndarray):
            return np.asarray(self._uploaded(arg) if self._copies_host_arrays else arg)
        if isinstance(arg, tuple):
            return self._tuple(arg)
        if is_transfer_hint(arg):
            return self._hinted(arg)
        if (mirror := self._mirrors(arg)) is not arg and mirror.dtype.kind != "V":
            return self._fetched(mirror)
        if hasattr(arg, "copy_to_host"):
            return self._downloaded(arg)
        if not isinstance(arg, np.generic) and (way_out := conversion_of(arg)):
            raise misuse(TypeError, f"a kernel cannot take {kind_of(arg)}. {way_out}")
        return arg

    def _uploaded(self, array: NDArray[Any]) -> NDArray[Any]:
        require_contiguous(array)
        observer.get().copying(array, "device", array.nbytes)
        twin = array.copy("A")
        twin.flags.writeable = array.flags.writeable  # or a kernel's writes would just be lost
        if array.flags.writeable:
            self._staged.returns.append(partial(_copy_back, twin, array))
        return twin

    def _tuple(self, arg: tuple[Any, ...]) -> tuple[Any, ...]:
        for part in arg:
            if isinstance(part, DeviceArray):
                part.count_as_written()  # only whole arguments are watched
        parts = map(self._prepared, arg)
        return type(arg)(*parts) if hasattr(arg, "_fields") else tuple(parts)

    def _hinted(self, hint: Any) -> Any:
        """In(a), Out(a) or InOut(a). The first is not copied back."""
        earlier, array = len(self._staged.returns), self._prepared(hint.value)
        if type(hint).__name__ == "In":
            del self._staged.returns[earlier:]
        return array

    def _fetched(self, mirror: NDArray[Any]) -> NDArray[Any]:
        """For an array of numbers that is on a GPU."""
        observer.get().before_writing(mirror)
        fetch([mirror])
        if mirror.flags.writeable:
            self._staged.returns.append(partial(send, mirror))
        return mirror

    def _downloaded(self, array: Any) -> NDArray[Any]:
        """For numba.cuda's own array of records, or an array of its simulator."""
        if id(array) not in self._downloads:
            self._downloads[id(array)] = array.copy_to_host()
            self._staged.returns.append(partial(array.copy_to_device, self._downloads[id(array)]))
        return self._downloads[id(array)]


def _copy_back(twin: NDArray[Any], array: NDArray[Any]) -> None:
    observer.get().copying(array, "host", array.nbytes)
    observer.get().before_writing(array)
    array[...] = twin


def _offset(view: NDArray[Any]) -> int:
    """In bytes, from the start of the array that it was cut from."""
    whole = view.base if isinstance(view.base, np.ndarray) else view
    return int(view.ctypes.data - whole.ctypes.data)
