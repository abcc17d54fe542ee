"""Ten times the program, or ten times the data, costs at most fifteen times the time and memory."""

import itertools
import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import kernelkit as kk
from benchmarks import programs
from benchmarks.measure import Result, cpu_seconds, peak_bytes
from kernelkit.notebook.display import lowering_bundle

GROWTH, GOAL = 10, 15
Action = Callable[[], object]
_numbers = itertools.count()


def showing(shape: Callable[[int], list[str]], count: int) -> Action:
    """Lowers, emits and draws. New names make a new program of it, which no cache has seen."""
    renamed = partial(re.sub, r"\b([abn])\b", rf"\1_{next(_numbers)}")
    function = programs.defined(renamed("a, b, n"), [renamed(line) for line in shape(count)])
    a, b = np.ones((2, 512, 64), np.float32)
    return lambda: lowering_bundle(kk.kernel(function, target="emulator").lower(a, b, 64))


@kk.kernel(target="emulator")
def smooth(x: np.ndarray, y: np.ndarray) -> None:
    for i in range(1, len(x) - 1):
        y[i] = (x[i - 1] + x[i] + x[i + 1]) / 3


def checking(length: int) -> Action:
    """Runs with every check, and compares with the reference."""
    x, y = np.random.default_rng(0).random((2, length), np.float32)
    return lambda: smooth.check(x, y).raise_if_failed()


def compared(what: str, action: Callable[[int], Action], few: int) -> Iterator[Result]:
    """Tracing memory slows a run, so time has runs of its own."""
    many = GROWTH * few
    name = f"{many:,} {what} / {few:,}"
    action(few)()
    yield Result(name, cpu_seconds(action(many)), cpu_seconds(action(few)), GOAL)
    yield Result(name, peak_bytes(action(many)), peak_bytes(action(few)), GOAL, is_memory=True)


def results() -> Iterator[Result]:
    yield from compared("loop nests", partial(showing, programs.loop_nests), 10)
    yield from compared("array lines, fused", partial(showing, programs.array_statements), 10)
    yield from compared("array lines, apart", partial(showing, programs.array_stencils), 10)
    yield from compared("lines in one loop", partial(showing, programs.long_body), 30)
    for length in (100_000, 3_000_000):  # Python is the reference of the one, and njit of the other
        checking(GROWTH * length)()  # each class of sizes is compiled for itself
        yield from compared("checked", checking, length)
