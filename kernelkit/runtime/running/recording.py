"""Stand-ins for what the emitted host function uses: `cuda`, its kernels and its @njit loops.

They pass the work to a device and keep a record, so every target runs the very same text.
"""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from kernelkit.arch import Dim3
from kernelkit.emulator import Interruptible
from kernelkit.runtime.devices.device import Clock, Device
from kernelkit.runtime.devices.resident import borrowed, fetch, is_on_gpu, send
from kernelkit.runtime.report import Launch, Transfer
from kernelkit.runtime.running.sanitizing import Halted, Sanitizer
from kernelkit.runtime.running.supervisor import Job

T = TypeVar("T")


@functools.lru_cache(maxsize=4096)
def _shared(entry: T) -> T:
    """One object for equal entries, so that a million launches take a million pointers."""
    return entry


@dataclass
class Recorder:
    """Stands in for the module `numba.cuda`."""

    device: Device
    clock: Clock
    copied_on_line: Mapping[int, str]
    sanitizer: Sanitizer | None = None
    launches: list[Launch] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    _lent: dict[int, DeviceArray] = field(default_factory=dict)  # by the id of the mirror

    def receive(self, arrays: Mapping[str, NDArray[Any]], lent: Sequence[NDArray[Any]]) -> None:
        """Make the inputs that are on a GPU ready: those that are not `lent` come to the host."""
        for mirror in lent:
            buffer = borrowed(mirror)
            self._lent[id(mirror)] = DeviceArray(self, buffer, mirror.shape, mirror=mirror)
        for name, mirror in self._staged(arrays):
            self.transfers.append(Transfer(name, "host", mirror.nbytes))
            self.clock.timed("copy", fetch, [mirror])

    def hand_back(self, written: Mapping[str, NDArray[Any]]) -> None:
        """Return what `receive` brought to the host, and tell the emulator's arrays of writes."""
        for name, mirror in self._staged(written):
            self.transfers.append(Transfer(name, "device", mirror.nbytes))
            self.clock.timed("copy", send, mirror)
        for array in written.values():
            if not is_on_gpu(array):
                send(array)

    def _staged(self, arrays: Mapping[str, NDArray[Any]]) -> list[tuple[str, NDArray[Any]]]:
        """The arrays on a GPU that go by way of the host, each under its first name."""
        distinct = {id(array): (name, array) for name, array in reversed(list(arrays.items()))}
        not_lent = (pair for key, pair in distinct.items() if key not in self._lent)
        return [(name, array) for name, array in not_lent if is_on_gpu(array)]

    def to_device(self, array: NDArray[Any]) -> DeviceArray:
        if twin := self._lent.get(id(array)):
            return twin
        self.note_transfer("device", array.nbytes)
        return DeviceArray(self, self.device.upload(_contiguous(array)), array.shape)

    def device_array(
        self, shape: Any, dtype: Any = np.float64, order: Literal["C", "F"] = "C"
    ) -> DeviceArray:
        buffer = self.device.allocate(shape, dtype, order)
        written = np.zeros(buffer.shape, bool, order) if self.sanitizer else None
        return DeviceArray(self, buffer, tuple(buffer.shape), written)

    def note_transfer(self, to: Literal["device", "host"], size: int) -> None:
        line = sys._getframe(2).f_lineno  # of the host function, which called our caller
        self.transfers.append(_shared(Transfer(self.copied_on_line.get(line, "?"), to, size)))

    def host_loop(self, loop: Interruptible) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            self.clock.timed("compile", loop.compile, args)
            return self.clock.timed("host", loop, *args)

        return call


@dataclass(eq=False)
class DeviceArray:
    """Stands in for an array of `numba.cuda`."""

    recorder: Recorder
    buffer: Any
    shape: tuple[int, ...]
    written: NDArray[np.bool_] | None = None  # of fresh memory, which elements have been
    mirror: NDArray[Any] | None = None  # if the memory is the caller's own

    def copy_to_host(self) -> NDArray[Any]:
        if self.mirror is not None:
            return self.mirror  # NumPy skips the assignment of an array to itself
        array = self.recorder.device.download(self.buffer)
        self.recorder.note_transfer("host", array.nbytes)
        return array

    def copy_to_device(self, array: NDArray[Any]) -> None:
        assert array.shape == self.shape, "a twin is refilled from an array of another shape"
        self.recorder.note_transfer("device", array.nbytes)
        self.buffer = self.recorder.device.refill(self.buffer, _contiguous(array))
        self.written = None

    def __getitem__(self, index: Any) -> Any:
        self.recorder.note_transfer("host", self.buffer.dtype.itemsize)
        return self.recorder.device.read(self.buffer, index)


@dataclass(frozen=True)
class Launcher:
    """Stands in for a @cuda.jit kernel."""

    recorder: Recorder
    name: str
    kernel: Any

    def __getitem__(self, configuration: tuple[Any, Any]) -> Callable[..., None]:
        return functools.partial(self._launch, *map(_dim3, configuration))

    def _launch(self, grid: Dim3, block: Dim3, *args: Any) -> None:
        given = [arg.buffer if isinstance(arg, DeviceArray) else arg for arg in args]
        if not (sanitizer := self.recorder.sanitizer):
            self.recorder.launches.append(_shared(Launch(self.name, grid, block)))
            self.recorder.device.launch(self.kernel, grid, block, given)
            return
        masks = enumerate(getattr(arg, "written", None) for arg in args)
        written = {position: mask for position, mask in masks if mask is not None}
        launch = sanitizer.launch(Job(self.name, self.kernel, grid, block, given, written))
        is_unique = launch.checked_blocks or launch.replay
        self.recorder.launches.append(launch if is_unique else _shared(launch))
        if sanitizer.is_halted:
            raise Halted


def _dim3(sizes: Any) -> Dim3:
    x, y, z, *_ = map(operator.index, (*(sizes if isinstance(sizes, tuple) else [sizes]), 1, 1))
    return x, y, z


def _contiguous(array: NDArray[Any]) -> NDArray[Any]:
    assert array.flags.forc, "numba.cuda copies only contiguous arrays"
    return array
