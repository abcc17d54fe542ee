"""Lowering takes time in proportion to a nest's siblings, and to its depth."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

import kernelkit as kk
from benchmarks.measure import Result, cpu_seconds, medians
from benchmarks.programs import defined

GROWTH, DEEPEST = 4, 12
GOAL = 1.5 * GROWTH  # linear would be 4, and quadratic 16
_numbers = itertools.count()


def siblings(count: int, shift: int) -> list[str]:
    """Each has a range and a plane of its own."""
    lines = ["for i in range(a.shape[1]):"]
    for at in range(count):
        lines += [f"    for j in range({at + shift}, n - {at % 3}):", f"        a[{at}, i, j] += 1"]
    return lines


def stages(count: int, shift: int) -> list[str]:
    """Each reads what the one before it wrote, backwards."""
    lines = ["for i in range(a.shape[1]):"]
    for at in range(count):
        copy = f"a[{at + 1}, i, j] = a[{at}, i, n - 1 - j]"
        lines += [f"    for j in range({shift}, n):", f"        {copy}"]
    return lines


def levels(count: int, shift: int) -> list[str]:
    """Each has a statement beside its loop, with an array that has an axis for each loop so far."""
    lines = []
    for at in range(count):
        indices = ", ".join(f"i{each}" for each in range(at + 1))
        lines += [
            "    " * at + f"for i{at} in range({2 if at else 2 + shift}):",
            "    " * at + f"    level{at}[{indices}] += 1",
        ]
    return lines


def plain_levels(count: int, shift: int) -> list[str]:
    """Only the innermost has a statement."""
    *lines, statement = levels(count, shift)
    return [*lines[::2], statement]


def lowering_time(shape: Callable[[int, int], list[str]], count: int) -> float:
    """A new shift makes a new program of it, whose proofs no cache has seen."""
    number = next(_numbers)
    arrays = {f"level{at}": np.zeros((100, *[2] * at)) for at in range(DEEPEST)}
    function = defined(f"a, n, {', '.join(arrays)}", shape(count, number))
    kernel, a = kk.kernel(function, target="emulator"), np.zeros((40, 4, 1000))
    return cpu_seconds(lambda: kernel.lower(a, 1000, **arrays))


def compared(what: str, shape: Callable[[int, int], list[str]], few: int) -> Result:
    many = GROWTH * few
    times = medians(lambda: lowering_time(shape, many), lambda: lowering_time(shape, few), rounds=3)
    return Result(f"lowering {many} {what} / {few}", times[0], times[1], GOAL)


def results() -> Iterator[Result]:
    yield compared("sibling loops", siblings, 8)
    yield compared("loops with barriers", stages, 8)
    yield compared("levels of loops", plain_levels, DEEPEST // GROWTH)
    yield compared("levels with statements", levels, DEEPEST // GROWTH)
