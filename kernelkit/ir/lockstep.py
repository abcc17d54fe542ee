"""Run the threads of one block for the interpreter, from one wait to the next.

Between two waits they run one after another, in a shuffled order. So a missing barrier gives a
wrong answer, and one that some threads never reach is a fault.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

from kernelkit.ir.nodes import Shuffle, Stmt
from kernelkit.ir.printing import headline

POISON = 111  # what uninitialised memory holds


class DeviceFault(Exception):
    """A kernel did what a GPU would not survive, or was launched with no blocks."""


@dataclass(frozen=True)
class Wait:
    at: Stmt
    offer: Any = None  # what this thread brings to a shuffle
    distance: int = 0


Thread = Generator[Wait, Any, Any]  # it is sent what its wait gave it


def run_block(threads: Sequence[Thread], warp_size: int, shuffler: random.Random) -> None:
    waits: dict[int, Wait] = {}
    ready: dict[int, Any] = dict.fromkeys(range(len(threads)))
    while ready:
        for number in shuffler.sample(list(ready), len(ready)):
            try:
                waits[number] = threads[number].send(ready[number])
            except StopIteration:
                waits.pop(number, None)
        ready = _shuffled(waits, len(threads), warp_size)
        if waits and not ready:
            _require_together(waits, range(len(threads)))
            ready = dict.fromkeys(waits)


def _shuffled(waits: dict[int, Wait], count: int, warp_size: int) -> dict[int, Any]:
    """What each thread that waits at a shuffle gets from it."""
    given = {}
    shuffling = sorted(number for number, wait in waits.items() if isinstance(wait.at, Shuffle))
    for warp, numbers in itertools.groupby(shuffling, lambda number: number // warp_size):
        end = (warp + 1) * warp_size
        _require_together(waits, range(end - warp_size, min(end, count)))
        for number in numbers:
            source = number + waits[number].distance
            source = source if source < end else number
            given[number] = waits[source].offer if source < count else POISON
    return given


def _require_together(waits: dict[int, Wait], numbers: range) -> None:
    at = next(waits[number].at for number in numbers if number in waits)
    for number in numbers:
        if number not in waits or waits[number].at is not at:
            raise DeviceFault(f"thread {number} does not reach `{headline(at)}` with the others")
