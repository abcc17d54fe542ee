"""Each program of the passes' tests gives NumPy's answer on a card, wherever its arrays lie."""

import copy

import numpy as np
import pytest

import kernelkit as kk
from kernelkit import cuda
from kernelkit.options import Options
from kernelkit.passes import streamline, vectorize
from kernelkit.runtime import settings
from tests.frontend.expand.support import assert_close
from tests.gpu import cases

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def strided(array):
    spread = np.zeros_like(array, shape=[2 * length for length in array.shape])
    view = spread[(slice(None, None, 2),) * array.ndim]
    view[...] = array
    return view


def on_device(array):
    return cuda.to_device(array.copy("K"))


def on_host(value):
    if isinstance(value, tuple | list):
        return [on_host(each) for each in value]
    return value.copy_to_host() if hasattr(value, "copy_to_host") else value


def assert_like_numpy(case):
    kernel = kk.kernel(case.function, **case.options)
    lowering = kernel.lower(*case.calls[0])
    for step in lowering.steps:
        is_possible = step.name != "async-copy" or lowering.arch.async_copy_sizes
        assert step.applied or step.name not in case.applies or not is_possible, step.reason
    for number, args in enumerate(case.calls):
        theirs = copy.deepcopy(list(args))
        expected = (case.reference or case.function)(*theirs)
        for place in (np.copy, strided, on_device):
            print(f"call {number}, {place.__name__}")  # which pytest shows with a failure
            ours = [place(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
            assert_close(on_host([kernel(*ours), ours]), [expected, theirs])


@pytest.mark.parametrize(
    ("family", "case"),
    [
        pytest.param(family, case, id=f"{family.__name__}: {name}")
        for family in cases.FAMILIES
        for name, case in family()
    ],
)
def test_a_program(family, case, target, monkeypatch):
    monkeypatch.setattr(settings, "_defaults", Options(target))
    if family in (cases.pipelined, cases.vectorized):  # these passes leave small kernels alone
        monkeypatch.setattr(streamline, "HOT_ITERATIONS", 1)
        monkeypatch.setattr(vectorize, "ENOUGH_THREADS", 1)
    assert_like_numpy(case)
