"""What a run needs from the emulator or a GPU."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol, TypeVar

from numpy.typing import NDArray

from kernelkit.arch import Dim3

T = TypeVar("T")
Account = Literal["compile", "copy", "kernel", "host"]


class Clock:
    """Adds up seconds, by what they were spent on."""

    def __init__(self) -> None:
        self.seconds: dict[Account, float] = defaultdict(float)

    def timed(self, account: Account, work: Callable[..., T], *args: Any) -> T:
        start = time.perf_counter()
        result = work(*args)
        self.seconds[account] += time.perf_counter() - start
        return result

    @property
    def by_account(self) -> dict[str, float]:
        return {str(account): seconds for account, seconds in self.seconds.items()}


class Device(Protocol):
    """One serves one run. A buffer is whatever it keeps an array in."""

    def running(self) -> AbstractContextManager[object]:
        """Everything else happens inside this. When it ends, so have the kernels."""

    def allocate(self, shape: Any, dtype: Any, order: Literal["C", "F"]) -> Any: ...

    def upload(self, array: NDArray[Any]) -> Any: ...

    def refill(self, buffer: Any, array: NDArray[Any]) -> Any:
        """Gives the buffer that now holds the array's contents."""

    def download(self, buffer: Any) -> NDArray[Any]: ...

    def peek(self, buffer: Any) -> NDArray[Any]:
        """A copy for the checks to run on, which counts as no transfer and takes no time."""

    def read(self, buffer: Any, index: Any) -> Any: ...

    def launch(self, kernel: Any, grid: Dim3, block: Dim3, args: Sequence[Any]) -> None: ...
