"""A GPU as a device, through numba.cuda. This file is loaded only where there may be one."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from kernelkit.arch import Dim3
from kernelkit.errors import TargetError
from kernelkit.runtime.devices.device import Clock
from kernelkit.runtime.devices.diagnosis import Version
from kernelkit.runtime.devices.gpu_faults import driven
from kernelkit.runtime.devices.gpu_memory import spare
from kernelkit.runtime.wording.units import size_text

T = TypeVar("T")

_MOST_PENDING = 256  # launches that may be under way, and so how far off the stop button can be


class Gpu:
    """With `measured`, each kernel is warmed up first, and each launch is timed with events."""

    def __init__(self, clock: Clock, measured: bool) -> None:
        self._clock = clock
        self._measured = measured
        self._warm: set[object] = set()
        self._pending = 0
        self._events: list[tuple[Any, Any]] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        with _small_grids_allowed():
            yield
        self._wait()

    def allocate(self, shape: Any, dtype: Any, order: Literal["C", "F"]) -> Any:
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        with driven(f"make an array of {size_text(size)}"):
            return cuda.device_array(shape, dtype=dtype, order=order)

    def upload(self, array: NDArray[Any]) -> Any:
        return self._copy(
            lambda: cuda.to_device(_forwards(array)), f"take an array of {size_text(array.nbytes)}"
        )

    def refill(self, buffer: Any, array: NDArray[Any]) -> Any:
        self._copy(lambda: buffer.copy_to_device(_forwards(array)))
        return buffer

    def download(self, buffer: Any) -> NDArray[Any]:
        return np.asarray(self._copy(buffer.copy_to_host))

    def peek(self, buffer: Any) -> NDArray[Any]:
        self._wait()
        with driven("copy an array"):
            return np.asarray(buffer.copy_to_host())

    def read(self, buffer: Any, index: Any) -> Any:
        return self._copy(lambda: buffer[index])

    def launch(self, kernel: Any, grid: Dim3, block: Dim3, args: Sequence[Any]) -> None:
        with driven("compile or launch a kernel"):
            configured = kernel[grid, block]
            if self._measured:
                self._warm_up(kernel, configured, args)
                start, end = cuda.event(), cuda.event()
                start.record()
                configured(*args)
                end.record()
                self._events.append((start, end))
            else:
                configured(*args)
        self._pending += 1
        if self._pending >= _MOST_PENDING:
            self._wait()

    def _warm_up(self, kernel: Any, configured: Callable[..., None], args: Sequence[Any]) -> None:
        """The first launch compiles and loads the code. It gets spare arrays, to change nothing."""
        if (key := (kernel, *map(_kind_of, args))) in self._warm:
            return
        self._wait()
        with driven("make spare arrays, to warm a kernel up on"):
            spares = {place: spare(arg) for place, arg in {id(a): a for a in args}.items()}
        # A launch returns once it is queued, so this times the compiler and not the kernel.
        self._clock.timed("compile", configured, *(spares[id(arg)] for arg in args))
        with driven("run a kernel"):
            cuda.synchronize()
        self._warm.add(key)

    def _copy(self, work: Callable[[], T], doing: str = "copy an array") -> T:
        def finished() -> T:
            result = work()
            cuda.synchronize()
            return result

        self._wait()  # or the copy's time would include the kernels'
        with driven(doing):
            return self._clock.timed("copy", finished)

    def _wait(self) -> None:
        """A kernel's fault shows only now."""
        with driven("run a kernel"):
            if self._pending:
                cuda.synchronize()
            milliseconds = sum(start.elapsed_time(end) for start, end in self._events)
        self._clock.seconds["kernel"] += milliseconds / 1000
        self._pending, self._events = 0, []


def _kind_of(arg: Any) -> object:
    """numba compiles a kernel again for each type of argument, and each layout of an array."""
    if isinstance(arg, tuple):
        return tuple(map(_kind_of, arg))
    if not hasattr(arg, "flags"):
        return type(arg)
    layout = arg.flags["C_CONTIGUOUS"], arg.flags["F_CONTIGUOUS"], 0 in arg.strides
    return arg.dtype, arg.ndim, layout


def _forwards(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy calls `a[::-1]` contiguous if it has one row, but numba.cuda cannot copy that."""
    return array.copy("A") if min(array.strides, default=0) < 0 else array


@contextmanager
def _small_grids_allowed() -> Iterator[None]:
    """numba warns of a grid that cannot fill the card, and those of a classroom seldom do."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"(?s).*Grid size \d+ will likely result")
        yield


def _mark(flag: Any) -> None:
    flag[0] = 1


def trial_launch() -> tuple[str, tuple[int, int]]:
    """The card's name and compute capability, if the compiler, the driver and the card agree."""
    flag = cuda.to_device(np.zeros(1, np.int32))
    with _small_grids_allowed():
        cuda.jit(_mark)[1, 1](flag)
    if flag.copy_to_host()[0] != 1:
        raise TargetError("the kernel did not run")
    card = cuda.get_current_device()
    major, minor = card.compute_capability
    return card.name.decode() if isinstance(card.name, bytes) else card.name, (major, minor)


def versions() -> tuple[Version, Version] | None:
    """The CUDA of the driver, and that of the compiler. None if either will not say."""
    try:
        driver = importlib.import_module("cuda.bindings.driver").cuDriverGetVersion()[1]
        _, major, minor = importlib.import_module("cuda.bindings.nvrtc").nvrtcVersion()
        return (driver // 1000, driver % 1000 // 10), (major, minor)
    except Exception:
        return None
