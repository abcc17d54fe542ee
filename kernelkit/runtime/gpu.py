"""A GPU as a device, through numba.cuda. This file is loaded only where there may be one."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from kernelkit.arch import Dim3
from kernelkit.errors import TargetError
from kernelkit.runtime.device import Clock

T = TypeVar("T")

_MOST_PENDING = 256  # launches that may be under way, and so how far off the stop button can be
_WAY_OUT = "Run `kernelkit doctor`, or use target='emulator'."


class Gpu:
    """With `measured`, each kernel is warmed up first, and each launch is timed with events."""

    def __init__(self, clock: Clock, measured: bool) -> None:
        self._clock = clock
        self._measured = measured
        self._warm: set[Any] = set()
        self._pending = 0
        self._events: list[tuple[Any, Any]] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        with _small_grids_allowed():
            yield
        _driven("run a kernel", self._wait)

    def allocate(self, shape: Any, dtype: Any, order: Literal["C", "F"]) -> Any:
        return _driven("make an array", lambda: cuda.device_array(shape, dtype=dtype, order=order))

    def upload(self, array: NDArray[Any]) -> Any:
        return self._copy(lambda: cuda.to_device(array))

    def refill(self, buffer: Any, array: NDArray[Any]) -> Any:
        self._copy(lambda: buffer.copy_to_device(array))
        return buffer

    def download(self, buffer: Any) -> NDArray[Any]:
        return np.asarray(self._copy(buffer.copy_to_host))

    def peek(self, buffer: Any) -> NDArray[Any]:
        return np.asarray(_driven("copy an array", buffer.copy_to_host))

    def read(self, buffer: Any, index: Any) -> Any:
        return self._copy(lambda: buffer[index])

    def launch(self, kernel: Any, grid: Dim3, block: Dim3, args: Sequence[Any]) -> None:
        _driven("compile or run a kernel", lambda: self._launch(kernel, grid, block, args))

    def _launch(self, kernel: Any, grid: Dim3, block: Dim3, args: Sequence[Any]) -> None:
        configured = kernel[grid, block]
        if not self._measured:
            configured(*args)
        else:
            if kernel not in self._warm:
                self._warm_up(kernel, grid, block, args)
            start, end = cuda.event(), cuda.event()
            start.record()
            configured(*args)
            end.record()
            self._events.append((start, end))
        self._pending += 1
        if self._pending >= _MOST_PENDING:
            self._wait()

    def _warm_up(self, kernel: Any, grid: Dim3, block: Dim3, args: Sequence[Any]) -> None:
        """The first launch compiles and loads the code. It gets spare arrays, to change nothing."""
        spares = {id(arg): _spare(arg) for arg in args if hasattr(arg, "copy_to_host")}
        self._wait()
        # A launch returns once it is queued, so this times the compiler and not the kernel.
        self._clock.timed("compile", kernel[grid, block], *(spares.get(id(a), a) for a in args))
        cuda.synchronize()
        self._warm.add(kernel)

    def _copy(self, work: Callable[[], T]) -> T:
        def finished() -> T:
            result = work()
            cuda.synchronize()
            return result

        _driven("run a kernel", self._wait)  # or the copy's time would include the kernels'
        return _driven("copy an array", lambda: self._clock.timed("copy", finished))

    def _wait(self) -> None:
        if self._pending:
            cuda.synchronize()
        milliseconds = sum(start.elapsed_time(end) for start, end in self._events)
        self._clock.seconds["kernel"] += milliseconds / 1000
        self._pending, self._events = 0, []


def _spare(buffer: Any) -> Any:
    spare = cuda.device_array_like(buffer)
    if buffer.size:
        spare.copy_to_device(buffer)
    return spare


def _driven(doing: str, work: Callable[[], T]) -> T:
    """The driver, the compiler and the linker have no base class for their errors in common."""
    try:
        return work()
    except Exception as error:
        raise TargetError(f"the GPU failed to {doing}: {error}\n{_WAY_OUT}") from error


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
