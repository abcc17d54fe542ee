import numpy as np
import pytest
from numba import cuda

from kernelkit.emulator.running import workers

NAN = np.nan
REAL = {
    "add": lambda old, x: old + x,
    "sub": lambda old, x: old - x,
    "max": lambda old, x: np.where(x > old, x, old),  # so a NaN neither enters nor leaves
    "min": lambda old, x: np.where(x < old, x, old),
    "nanmax": np.fmax,
    "nanmin": np.fmin,
}
WHOLE = {
    "and_": np.bitwise_and,
    "or_": np.bitwise_or,
    "xor": np.bitwise_xor,
    "exch": lambda _, x: x,
}
UNSIGNED = {
    "inc": lambda old, x: np.where(old >= x, 0, old + 1),
    "dec": lambda old, x: np.where((old == 0) | (old > x), x, old - 1),
}


@pytest.mark.parametrize(
    ("dtype", "operations"),
    [
        *((dtype, REAL) for dtype in (np.float32, np.float64)),
        *((dtype, REAL | WHOLE) for dtype in (np.int32, np.int64)),
        *((dtype, REAL | WHOLE | UNSIGNED) for dtype in (np.uint32, np.uint64)),
    ],
)
def test_each_operation_changes_its_element_and_gives_the_old_one(
    define, launch, dtype, operations
):
    calls = (
        f"old[{k}, t] = cuda.atomic.{name}(a, ({k}, t), x[t])" for k, name in enumerate(operations)
    )
    kernel = define(f"@cuda.jit\ndef kernel(a, x, old):\n    t = cuda.grid(1); {'; '.join(calls)}")
    values = np.array([0, 1, 5, -3, NAN] if operations is REAL else [0, 1, 5, -3]).astype(dtype)
    before, x = (each.ravel() for each in np.meshgrid(values, values))
    a = np.tile(before, (len(operations), 1))
    old = np.zeros_like(a)
    launch(kernel.kernel, 1, x.size, a, x, old)
    np.testing.assert_array_equal(old, [before] * len(operations))
    np.testing.assert_array_equal(a, [operation(before, x) for operation in operations.values()])


@cuda.jit
def contend(counts, total, plain):
    cuda.atomic.add(counts, -1, 1)
    cuda.atomic.sub(total, 0, 1)
    if cuda.threadIdx.x == 0:
        while cuda.atomic.compare_and_swap(counts, 0, 1) != 0:
            pass
        plain[0] += 1
        cuda.threadfence()
        cuda.atomic.cas(counts, 0, 1, 0)


def test_no_update_is_lost_between_cores(launch, monkeypatch):
    monkeypatch.setattr(workers, "CORES", 2)
    counts, total, plain = np.zeros(2, np.int32), np.zeros(1), np.zeros(1)
    launch(contend, 200_000, 8, counts, total, plain)
    assert (*counts, total[0], plain[0]) == (0, 1_600_000, -1_600_000, 200_000)
