"""Emitted reductions: on the emulator with its race checker, on Numba's simulator, and compiled."""

import copy

import numpy as np
import pytest

import kernelkit as kk
from tests.codegen.running import module_of, needs_toolkit, simulated
from tests.passes import folds
from tests.passes.folds import NARROW, SAMPLES, STRATEGIES, WIDE_WARPS, WORDS, floats, ints
from tests.support import assert_same


def assert_checks(kernel, *args):
    report = kernel.check(*args)
    assert report.ok, report
    assert report.launches
    return report


# test_lower_reductions.py interprets every strategy in every type. Here the text is run, which is
# slow to compile. All strategies end in the same atomics, and a tree's text is alike in all types.
@pytest.mark.parametrize(
    ("strategy", "dtype"),
    [
        *(("atomic", dtype) for dtype in WORDS),
        *(("tree", dtype) for dtype in (np.int32, np.float32)),
        *(("shuffle", dtype) for dtype in (np.uint32, np.uint64, np.float32)),
    ],
)
def test_every_operator_is_right_and_free_of_races(strategy, dtype):
    kernel = kk.kernel(folds.every_operator([dtype]), reduce=strategy, block=70)
    for n in (1, 32, 33, 70, 281, 563):  # round a warp and a block, and then in several blocks
        assert_checks(kernel, *folds.operands([dtype], n, seed=n))


def test_types_that_the_device_cannot_shuffle_travel_as_others():
    kernel = kk.kernel(folds.odd_types_in_rows, reduce="shuffle")
    args = ints(99, 2, 70, dtype=np.int8), 1j ** ints(4, 2, 70), np.zeros(2, np.complex128)
    assert "int8(cuda.shfl_down_sync(0xffffffff, int32(" in kernel.lower(*args).source
    assert_checks(kernel, *args)


@pytest.mark.parametrize("name", ["nan", "ties", "complex rows", "margins", "in a loop"])
def test_other_shapes_are_free_of_races(name):
    function, *args = SAMPLES[name]
    assert_checks(kk.kernel(function, reduce="shuffle"), *args)


def test_a_warp_of_64_lanes_gets_a_mask_of_64_bits():
    kernel = kk.kernel(folds.total, arch=WIDE_WARPS, block=100)
    assert "shfl_down_sync(0xffffffffffffffff," in kernel.lower(floats(999)).source
    assert_checks(kernel, floats(999))


def test_each_strategy_needs_less_than_the_one_before():
    a = floats(10_000)
    atomic, tree, shuffle = (
        assert_checks(kk.kernel(folds.total, reduce=strategy), a).launches[0].counters
        for strategy in STRATEGIES
    )
    assert [each.global_atomics for each in (atomic, tree, shuffle)] == [2560, 10, 10]
    assert [each.barriers for each in (atomic, tree, shuffle)] == [0, 90, 10]


def test_basic_kernels_run_on_numbas_simulator(tmp_path):
    every = folds.every_operator(WORDS + NARROW), *folds.operands(WORDS + NARROW, 40)
    runs = [(every, "atomic"), (every, "auto"), ((folds.peak, ints(9, 5, 9)), "auto")]
    runs += [(SAMPLES[name], "tree") for name in ("nan", "groups", "normalise", "complex rows")]
    runs = [copy.deepcopy(run) for run in runs]
    modules = [(module_of(*run, arch="basic", reduce=way, block=6), run[1:]) for run, way in runs]
    for ((function, *args), _), outcome in zip(runs, simulated(modules, tmp_path), strict=True):
        with np.errstate(all="ignore"):
            assert_same(outcome, (function(*args), tuple(args)))


@needs_toolkit
@pytest.mark.parametrize(
    ("strategy", "dtypes"),
    [
        ("atomic", WORDS),
        ("tree", [np.uint64]),
        ("shuffle", [np.uint32, np.uint64, np.float32, np.complex64]),
    ],
    ids=STRATEGIES,
)
def test_every_operator_and_type_compiles(strategy, dtypes):
    kernel = kk.kernel(folds.every_operator(dtypes), reduce=strategy, block=64)
    sass = kernel.lower(*folds.operands(dtypes, 999)).sass()
    assert ("SHFL" in sass, "BAR" in sass) == (strategy == "shuffle", strategy != "atomic")
    assert "CAS" in sass


@needs_toolkit
def test_odd_shuffles_and_swaps_in_shared_memory_compile():
    args = ints(99, 2, 70, dtype=np.int8), 1j ** ints(4, 2, 70), np.zeros(2, np.complex128)
    assert "SHFL" in kk.kernel(folds.odd_types_in_rows, reduce="shuffle").lower(*args).sass()
    function, *args = SAMPLES["groups"]
    assert "ATOMS.CAS" in kk.kernel(function).lower(*args).sass()
