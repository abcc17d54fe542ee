"""A whole unchecked call on the emulator, against the same loops under numba.njit."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numba
import numpy as np

import kernelkit as kk
from benchmarks.measure import Result, medians, seconds


def add(a: Any, b: Any, c: Any) -> None:
    for i in range(len(a)):
        c[i] = a[i] + b[i]


def matmul(A: Any, B: Any, C: Any) -> None:
    for i in range(C.shape[0]):
        for j in range(C.shape[1]):
            for k in range(A.shape[1]):
                C[i, j] += A[i, k] * B[k, j]


def results() -> Iterator[Result]:
    yield _against_njit("add 20M float32, emulator / njit", add, (20_000_000,))
    yield _against_njit("naive 400³ matmul, emulator / njit", matmul, (400, 400))


def _against_njit(what: str, function: Callable[..., None], shape: tuple[int, ...]) -> Result:
    arrays = [np.random.default_rng(seed).random(shape, np.float32) for seed in range(3)]
    compiled = (kk.kernel(function, target="emulator"), numba.njit(function))
    ours, njit = medians(*(partial(seconds, partial(f, *arrays)) for f in compiled), rounds=15)
    return Result(what, ours, njit, goal=2)
