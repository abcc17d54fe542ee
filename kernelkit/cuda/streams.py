"""Streams and events. The emulator finishes all work at once, so there is never any to wait for."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from kernelkit.cuda.callers import misuse
from kernelkit.errors import KernelKitError

_NOT_A_GPU_TIME = "These events timed the CPU emulator. The figure says nothing about a GPU."


class Stream:
    def synchronize(self) -> None:
        pass

    @contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        yield self

    def add_callback(self, callback: Callable[[Stream, int, Any], object], arg: Any = None) -> None:
        callback(self, 0, arg)  # 0 is the status of success

    async def async_done(self) -> Stream:
        return self

    def __repr__(self) -> str:
        return "<stream of the CPU emulator>"


@dataclass(eq=False)
class Event:
    timing: bool = True
    _recorded: float | None = None

    def record(self, stream: object = 0) -> None:
        self._recorded = time.perf_counter()

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass

    def wait(self, stream: object = 0) -> None:
        pass

    def elapsed_time(self, evtend: Event) -> float:
        return _milliseconds(self, evtend)


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    return _milliseconds(evtstart, evtend)


def _milliseconds(start: Event, end: Event) -> float:
    if start._recorded is None or end._recorded is None:
        raise misuse(
            KernelKitError, "an event has no time yet. Call record() on both of them first."
        )
    if not (start.timing and end.timing):
        raise misuse(
            KernelKitError, "an event with timing=False has no time. Leave that option out."
        )
    warnings.warn(_NOT_A_GPU_TIME, stacklevel=3)
    return (end._recorded - start._recorded) * 1000


_DEFAULT = Stream()


def default_stream() -> Stream:
    return _DEFAULT


def synchronize() -> None:
    pass


def defer_cleanup() -> AbstractContextManager[None]:
    return nullcontext()


stream, event = Stream, Event
legacy_default_stream = per_thread_default_stream = default_stream
profiling, profile_start, profile_stop = defer_cleanup, synchronize, synchronize
