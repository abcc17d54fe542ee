"""Programs × sizes × tiles × skipped passes: the answer is always Python's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kernelkit as kk
from kernelkit.errors import OptionError
from kernelkit.ir.interpret import interpret
from kernelkit.passes import streamline
from tests.passes.tileable import PROGRAMS, arguments, matmul, tiling_steps
from tests.support import assert_same_result, steps_of, translation_of

OPTIONAL = [
    "find-reductions",
    "interchange",
    "coalesce",
    "tile",
    "register-tile",
    "stage-shared",
    "pad-banks",
    "vectorize",
    "double-buffer",
    "async-copy",
    "streamline",
]
FUNCTIONS = st.sampled_from(list(PROGRAMS))
SKIPS = st.sets(st.sampled_from(OPTIONAL), max_size=3)
SHAPES = st.sampled_from(
    [
        {"tile": 2},
        {"tile": 3},
        {"tile": 8},
        {"tile": 4, "block": (2, 2)},
        {"tile": 6, "block": (3, 1)},
        {"tile": 8, "block": (2, 4)},
        {"tile": (8, 4, 3), "block": (2, 2, 2)},
    ]
)


@pytest.mark.parametrize("function", PROGRAMS)
def test_each_kind_of_program_is_staged(function):
    args = arguments(function, 9, 5, 10)
    steps = tiling_steps(function, *args, tile=8)
    assert steps["stage-shared"].applied, steps["tile"].reason
    assert_same_result(steps["stage-shared"].after, function, *args)


@settings(max_examples=25)
@given(FUNCTIONS, st.tuples(*[st.integers(0, 9)] * 3), SHAPES, SKIPS)
def test_every_step_keeps_the_meaning(function, sizes, shape, skip):
    args = arguments(function, *sizes)
    try:
        steps = steps_of(function, *args, **shape, skip=skip)
    except OptionError:  # the block suits two parallel loops, and this program has one
        steps = steps_of(function, *args, tile=shape["tile"], skip=skip)
    for name in ("tile", "register-tile", "stage-shared", "place-transfers"):
        if steps[name].applied:
            assert_same_result(steps[name].after, function, *args)


@settings(max_examples=4)
@given(
    FUNCTIONS,
    st.tuples(*[st.integers(10, 40)] * 3),
    st.sampled_from([8, 12, 16, 32]),
    SKIPS,
    st.sampled_from([np.float32, np.float64]),
)
def test_the_checker_finds_nothing(function, sizes, tile, skip, dtype):
    kernel = kk.kernel(function, tile=tile, skip=skip, target="emulator")
    kernel.check(*arguments(function, *sizes, dtype)).raise_if_failed()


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
