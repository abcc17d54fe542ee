"""Each kind of program with reuse is tiled, and the answer is still Python's."""

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.ir.interpret import interpret
from kernelkit.passes import streamline
from tests.passes.tileable import PROGRAMS, arguments, matmul, tiling_steps
from tests.support import assert_same_result, translation_of


@pytest.mark.parametrize("function", PROGRAMS)
def test_each_kind_of_program_is_staged(function):
    args = arguments(function, 9, 5, 10)
    steps = tiling_steps(function, *args, tile=8)
    assert steps["stage-shared"].applied, steps["tile"].reason
    assert_same_result(steps["stage-shared"].after, function, *args)


def test_one_kernel_serves_whole_and_ragged_sizes_and_views(monkeypatch):
    monkeypatch.setattr(streamline, "HOT_ITERATIONS", 1)
    kernel = kk.kernel(matmul, tile=(8, 8, 4), block=(2, 2), target="emulator")
    whole = kernel.lower(*arguments(matmul, 8, 8, 8))
    assert "A.shape[0] % 8 == 0 (every tile is whole)" in whole.source
    for sizes in [(8, 8, 8), (9, 8, 8), (8, 9, 11)]:
        A, B, C = arguments(matmul, *sizes)
        A, B = np.repeat(A, 2, axis=1)[:, 1::2], np.pad(B, 1)[1:-1, 1:-1]
        translation = translation_of(matmul, A, B, C)
        interpret(kernel.lower(A, B, C).program, translation.values)
        np.testing.assert_array_equal(C, A @ B)
