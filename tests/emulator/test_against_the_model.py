"""Random kernels do on the emulator what they do in the plain Python model of threads."""

import os
from contextlib import nullcontext
from random import Random

import numpy as np
import pytest

from kernelkit.emulator import compile_kernel
from kernelkit.errors import KernelKitError
from tests.emulator.threads import random_kernel, run_model

SEEDS = range(int(os.environ.get("KERNELKIT_TEST_SEEDS", "8")))
BLOCKS = 2
SHAPES = [(64, 1), (8, 5), (3, 1)]


def cases(seed):
    """Odd seeds have warp operations, so they need the scheduler even with no checks."""
    random = Random(seed)
    text = random_kernel(random, warps=seed % 2)
    runs = []
    for block in SHAPES:
        for n in range(4):
            expected = arguments(block, n)
            runs.append((block, n, run_model(text, BLOCKS, block, expected, random), expected))
    return "@cuda.jit\n" + text, runs


def arguments(block, n):
    return np.full((BLOCKS, block[0] * block[1]), -1), np.zeros(1, np.int64), n


@pytest.mark.parametrize("seed", SEEDS)
def test_an_unchecked_launch_gives_the_models_results(define, seed):
    text, runs = cases(seed)
    kernel = define(text).kernel
    for block, n, outcome, expected in runs:
        if outcome.races:
            continue
        args = arguments(block, n)
        with pytest.raises(KernelKitError, match="wait") if outcome.stuck else nullcontext():
            compile_kernel(kernel, args).launch((BLOCKS, 1, 1), (*block, 1), args)
        if not outcome.stuck:
            np.testing.assert_equal(args, expected, f"{block}, n={n}\n{text}")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_checked_launch_finds_the_models_faults_and_no_others(define, seed):
    text, runs = cases(seed)
    kernel = define(text).kernel
    for block, n, outcome, expected in runs:
        args, about = arguments(block, n), f"{block}, n={n}, {outcome}\n{text}"
        compiled = compile_kernel(kernel, args, checked=True)
        inspection = compiled.inspect((BLOCKS, 1, 1), (*block, 1), args)
        errors = {fault.kind for fault in inspection.faults if fault.severity == "error"}
        if outcome.races:  # what happens after a race depends on the order of the threads
            assert "race" in errors or (outcome.stuck and "divergent-barrier" in errors), about
        elif outcome.stuck:
            assert errors == {"divergent-barrier"}, about
        else:
            assert errors <= ({"divergent-barrier"} if outcome.missed else set()), about
            assert errors or not outcome.skipped, about
            assert inspection.counters.barriers == outcome.barriers, about
            np.testing.assert_equal(args, expected, about)


def test_the_seeds_reach_every_outcome():
    outcomes = [outcome for seed in SEEDS for _, _, outcome, _ in cases(seed)[1]]
    assert any(outcome.races and not outcome.stuck for outcome in outcomes)
    assert any(outcome.stuck and not outcome.races for outcome in outcomes)
    assert sum(not (outcome.races or outcome.stuck) for outcome in outcomes) > len(outcomes) / 3
