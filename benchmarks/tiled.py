"""A hand-written 16×16-tiled float32 matmul, on the emulator and on Numba's simulator.

The simulator can manage only 64³, so rates are compared: the time for one multiply-add.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numba import cuda, float32
from numba.cuda.simulator.kernel import FakeCUDAKernel

import kernelkit as kk
from benchmarks.measure import Result, medians, seconds

TILE = 16
SMALL = 64


@cuda.jit
def matmul(A: Any, B: Any, C: Any) -> None:
    left = cuda.shared.array((TILE, TILE), float32)
    right = cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, A.shape[1], TILE):
        left[y, x] = A[row, start + x]
        right[y, x] = B[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    C[row, column] = total


def results() -> Iterator[Result]:
    simulator = _seconds(_simulate, SMALL)
    for checks, what in ((False, "unchecked"), (True, "checked")):
        first = _seconds(partial(kk.emulate, matmul, checks=checks), SMALL)
        yield Result(f"tiled 64³ {what}, compiling / simulator", first, simulator, goal=1)
    for checks, what, size, factor in (
        (False, "unchecked", 1024, 10_000),
        (True, "checked", 256, 1000),
    ):
        run = partial(_seconds, partial(kk.emulate, matmul, checks=checks), size)
        ours, allowed = medians(run, rounds=5)[0], simulator * (size / SMALL) ** 3 / factor
        label = f"tiled {size}³ {what} / {factor:,}× simulator"
        yield Result(label, ours, allowed, 1, f"{factor * allowed / ours:,.0f}× its rate")


def _simulate(grid: tuple[int, int], block: tuple[int, int], *arrays: Any) -> None:
    FakeCUDAKernel(matmul.py_func, device=False)[grid, block](*arrays)


def _seconds(launch: Any, size: int) -> float:
    A, B, C = np.random.default_rng(0).random((3, size, size), np.float32)
    taken = seconds(partial(launch, (size // TILE, size // TILE), (TILE, TILE), A, B, C))
    np.testing.assert_allclose(C, A @ B, rtol=1e-4)
    return taken
