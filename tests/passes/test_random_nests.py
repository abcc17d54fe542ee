"""Random nests give Python's result, whichever way they are flattened."""

import random

import pytest

import kernelkit as kk
from kernelkit.passes import flatten_nested
from kernelkit.passes.pipeline import PIPELINE
from tests.passes import nests
from tests.support import assert_same_result, define, steps_of

LATER = list(PIPELINE)[list(PIPELINE).index("flatten-nested") + 1 :]


def sample(seed, is_independent):
    rng = random.Random(seed)
    return define(nests.Writer(rng, is_independent).source()), nests.arguments(rng)


def test_each_guard_admits_exactly_its_own_iterations():
    """Every piece counts its visits, so one too many or too few would show."""
    guarded = 0
    for seed in range(24):
        function, args = sample(seed, is_independent=True)
        step = steps_of(function, *args, skip=LATER)["flatten-nested"]
        assert_same_result(step.after, function, *args)
        guarded += "A guard" in step.reason
    assert guarded >= 10


@pytest.mark.parametrize("long_row", [8, flatten_nested.LONG_ROW], ids=["launches", "barriers"])
def test_pieces_that_depend_on_one_another_keep_their_order(long_row, monkeypatch):
    """The interpreter runs the threads of a block in a shuffled order, from barrier to barrier."""
    monkeypatch.setattr(flatten_nested, "LONG_ROW", long_row)
    staged = 0
    for seed in range(long_row, long_row + 16):
        function, args = sample(seed, is_independent=False)
        step = steps_of(function, *args, skip=LATER)["flatten-nested"]
        assert_same_result(step.after, function, *args)
        if "barrier" in step.reason and (staged := staged + 1) <= 2:
            final = steps_of(function, *args, block=(3,))["place-transfers"].after
            assert_same_result(final, function, *args)
    assert staged >= 1


@pytest.mark.parametrize("seed", [2, 16385, 16387])
def test_the_checker_finds_no_race(seed):
    function, args = sample(seed, is_independent=False)
    report = kk.kernel(function, target="emulator").check(*args)
    assert any(step.applied and step.name == "flatten-nested" for step in report.lowering.steps)
    assert report.ok, [finding.message for finding in report.findings]
