"""Time two things by turns, so that a busy machine slows both."""

import gc
import statistics
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    what: str
    ours: float  # seconds, or bytes
    baseline: float
    goal: float  # the largest ratio that meets it
    note: str = ""
    is_memory: bool = False

    @property
    def ratio(self) -> float:
        return self.ours / self.baseline

    def amounts(self) -> str:
        scale, unit = (1e-6, "MB") if self.is_memory else (1e3, "ms")
        return f"{scale * self.ours:7.1f} {unit}{scale * self.baseline:8.1f} {unit}"


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def cpu_seconds(action: Callable[[], object]) -> float:
    """Of all threads together. Other programs on the machine hardly change it."""
    gc.collect()  # a full collection takes a second, and would fall on whichever run is next
    start = time.process_time()
    action()
    return time.process_time() - start


def peak_bytes(action: Callable[[], object]) -> int:
    """The most that it holds at once, in Python's objects and NumPy's arrays."""
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def medians(*timers: Callable[[], float], rounds: int) -> list[float]:
    """The first round warms up, and does not count."""
    times = [[timer() for timer in timers] for _ in range(1 + rounds)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]
