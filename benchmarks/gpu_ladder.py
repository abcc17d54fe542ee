"""Time every rung of the ladder on a GPU, beside cuBLAS and beside a plain copy.

Run it as `python -m benchmarks.gpu_ladder`. It fails if a result is wrong, or a goal is not met.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import kernelkit as kk
from benchmarks.card import Card, parser, shown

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
    return 2 * expected.nbytes / card.copy_bandwidth(expected.nbytes)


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


WORKLOADS = {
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
        name = f"+ {', '.join(added)}" if added else "a thread for each element"
        yield name, kk.kernel(workload.function, skip=later).lower(*arrays)


def climb(card: Card, workload: Workload) -> bool:
    """Print one table, and say whether its goal is met. A wrong result raises an error."""
    size = REHEARSAL_SIZE if card.is_rehearsal else workload.size
    # Sums of small whole numbers are exact in any order, so the results must be equal.
    inputs = np.random.default_rng(0).integers(-4, 5, (workload.inputs, size, size), np.int8)
    arrays = list(inputs.astype(np.float32))
    expected = workload.reference(*arrays)
    baseline = workload.baseline_seconds(card, arrays, expected)

    def row(name: str, seconds: float, note: str = "") -> None:
        figures = (1e3 * seconds, workload.work(size) / seconds, baseline / seconds)
        cells = (shown(*pair) for pair in zip(figures, (".3f", ",.1f", ".2f"), strict=True))
        print(f"{name:32}{''.join(f'{cell:>11}' for cell in cells)}  {note}".rstrip(), flush=True)

    title = f"{workload.function.__name__}, {size}×{size}"
    print(f"\n{title:32}{'ms':>11}{workload.unit:>11}{'share':>11}")
    row(workload.baseline, baseline)
    source, seconds = "", math.nan
    for name, lowering in rungs(workload):
        if lowering.source == source:
            row(name, seconds, "changes nothing")
            continue
        source, out = lowering.source, np.zeros_like(arrays[0])
        ran = card.run(lowering, *arrays, out)
        np.testing.assert_array_equal(out, expected, err_msg=f"{title}, at the rung {name}")
        seconds = card.seconds(ran.again)
        row(name, seconds, "right")
    is_met = baseline / seconds >= workload.goal
    if card.is_rehearsal:
        verdict = "not measured"
    elif math.isnan(baseline):
        verdict = "not measured. Install CuPy, which calls cuBLAS"
    else:
        verdict = "met" if is_met else "missed"
    print(f"Goal: {workload.goal} of the speed of {workload.baseline}: {verdict}.")
    return is_met or card.is_rehearsal


def main(argv: Sequence[str] | None = None) -> int:
    options = parser(__doc__)
    options.add_argument("--only", choices=WORKLOADS, help="run just this one")
    given = options.parse_args(argv)
    card = Card.open(given.rehearse)
    print(f"{card.name}.")
    met = [climb(card, each) for name, each in WORKLOADS.items() if given.only in (None, name)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
