"""Time two things by turns, so that a busy machine slows both."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    what: str
    ours: float  # seconds
    baseline: float
    goal: float  # the largest ratio that meets it
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.ours / self.baseline


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def medians(*timers: Callable[[], float], rounds: int) -> list[float]:
    """The first round warms up, and does not count."""
    times = [[timer() for timer in timers] for _ in range(1 + rounds)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]
