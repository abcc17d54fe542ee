"""Each sample does what Python does: as IR, after the passes, and as source on the emulator."""

import numpy as np
import pytest

import kernelkit as kk
from tests.frontend.samples import SAMPLES
from tests.support import assert_same, assert_same_result

each_sample = pytest.mark.parametrize(
    ("function", "arguments"), SAMPLES, ids=[function.__name__ for function, _ in SAMPLES]
)


@each_sample
def test_every_step_keeps_the_meaning(function, arguments):
    steps = kk.kernel(function).lower(*arguments()).steps
    for program in [steps[0].before, *(step.after for step in steps if step.applied)]:
        assert_same_result(program, function, *arguments())


@pytest.mark.parametrize(
    "target", ["emulator", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
@each_sample
def test_the_generated_source_does_what_python_does(function, arguments, target):
    ours, theirs = arguments(), arguments()
    with np.errstate(over="ignore"):
        expected = function(*theirs)
    assert_same((kk.kernel(function, target=target)(*ours), ours), (expected, theirs))
