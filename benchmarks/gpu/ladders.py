"""Time every rung of the ladder on a GPU, beside cuBLAS and beside a plain copy."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import kernelkit as kk
from benchmarks.gpu.card import Card, compared, lacking_cupy
from benchmarks.gpu.table import Record, Row, goal, rate

Matrix = NDArray[np.float32]

RUNGS = (
    (),
    ("coalesce",),
    ("tile", "stage-shared"),
    ("pad-banks",),
    ("register-tile",),
    ("vectorize",),
    ("double-buffer",),
    ("async-copy",),
    ("streamline",),
)
"""Each rung adds these passes to those of the rungs before it."""

REHEARSAL_SIZE = 128


def matmul(A: Matrix, B: Matrix, C: Matrix) -> None:
    for i in range(A.shape[0]):
        for j in range(B.shape[1]):
            total = 0.0
            for k in range(A.shape[1]):
                total += A[i, k] * B[k, j]
            C[i, j] = total


def transpose(a: Matrix, out: Matrix) -> None:
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]


def stencil(a: Matrix, out: Matrix) -> None:
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            out[i, j] = a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1] - 4 * a[i, j]


def laplacian(a: Matrix) -> Matrix:
    return np.pad(a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] - 4 * a[1:-1, 1:-1], 1)


def cublas_seconds(card: Card, inputs: Sequence[Matrix], expected: Matrix) -> float:
    if not (cupy := card.cupy()):
        return math.nan
    A, B, C = map(cupy.asarray, (*inputs, np.zeros_like(expected)))
    seconds = card.seconds(lambda: cupy.matmul(A, B, out=C))
    np.testing.assert_array_equal(C.get(), expected)
    return seconds


def copy_seconds(card: Card, inputs: Sequence[Matrix], expected: Matrix) -> float:
    return card.copy_seconds(inputs[0])


@dataclass(frozen=True)
class Workload:
    function: Callable[..., None]
    size: int  # of each square array; the copies are far larger than any card's cache
    inputs: int
    reference: Callable[..., Matrix]
    baseline: str
    baseline_seconds: Callable[[Card, Sequence[Matrix], Matrix], float]
    goal: float  # the least share of the baseline's speed
    unit: str
    work: Callable[[int], float]  # in a call, counted in that unit


def _gigabytes(size: int) -> float:
    return 2 * 4 * size**2 / 1e9


def _teraflops(size: int) -> float:
    return 2 * size**3 / 1e12


JOBS = {
    "matmul": Workload(
        matmul,
        4096,
        2,
        np.matmul,
        "cuBLAS without TF32",
        cublas_seconds,
        0.8,
        "TFLOP/s",
        _teraflops,
    ),
    "transpose": Workload(
        transpose, 8192, 1, np.transpose, "a copy", copy_seconds, 0.85, "GB/s", _gigabytes
    ),
    "stencil": Workload(
        stencil, 8192, 1, laplacian, "a copy", copy_seconds, 0.85, "GB/s", _gigabytes
    ),
}


def rungs(workload: Workload) -> Iterator[tuple[str, kk.Lowering]]:
    """Lowered for the full size, so that a rehearsal runs the very kernels that a GPU will."""
    arrays = [np.empty((workload.size,) * 2, np.float32) for _ in range(workload.inputs + 1)]
    for number, added in enumerate(RUNGS):
        later = [name for rung in RUNGS[number + 1 :] for name in rung]
        name = f"+ {', '.join(added)}" if added else "naive"
        yield name, kk.kernel(workload.function, skip=later).lower(*arrays)


def run(card: Card, job: str, record: Record) -> None:
    workload = JOBS[job]
    size = REHEARSAL_SIZE if card.is_rehearsal else workload.size
    # Sums of whole numbers below 2**24 are exact in any order, so the results must be equal.
    inputs = np.random.default_rng(0).integers(-50, 51, (workload.inputs, size, size), np.int8)
    arrays = list(inputs.astype(np.float32))
    expected = np.ascontiguousarray(workload.reference(*arrays))
    baseline = workload.baseline_seconds(card, arrays, expected)

    def timed(what: str, note: str, seconds: float) -> Row:
        speed = rate(workload.work(size), seconds, workload.unit)
        return Row(what, "ok", note, seconds, speed, baseline / seconds)

    title = f"{job} {size}²"
    if math.isnan(baseline):
        record(lacking_cupy(card, f"{title}: the baseline"))
    else:
        record(timed(f"{title}: the baseline", workload.baseline, baseline))
    source, seconds = "", math.nan
    for name, lowering in rungs(workload):
        if lowering.source == source:
            continue
        source, out = lowering.source, np.zeros_like(arrays[0])
        ran = card.run(lowering, *arrays, out)
        wrong = compared(out, expected)
        seconds = math.nan if wrong else card.seconds(ran.again)
        record(
            Row(f"{job} {name}", "FAILED", wrong) if wrong else timed(f"{job} {name}", "", seconds)
        )
    record(goal(f"{job}, with every pass", baseline / seconds, workload.goal, workload.baseline))
