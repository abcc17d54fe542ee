import inspect
import pickle
import subprocess
import sys

import numba
import numpy as np
import pytest

import kernelkit as kk
from kernelkit.ir.nodes import Launch
from kernelkit.ir.walk import statements
from kernelkit.runtime import cache
from kernelkit.runtime.kernel import as_plain_python, intercepted, prepared

GAIN = 2.0
TABLE = np.arange(4.0)


def scale(x, factor=2.0, *, offset=0.0):
    """Scale in place."""
    for i in range(len(x)):
        x[i] = factor * x[i] + offset


def helper(value):
    return value + 1


def uses_globals(x):
    for i in range(len(x)):
        x[i] = helper(GAIN * TABLE[i])


@pytest.fixture
def lowerings(monkeypatch):
    """Every lowering that is made, rather than found."""
    made, lower = [], cache.lower
    monkeypatch.setattr(cache, "lower", lambda *args: made.append(lower(*args)) or made[-1])
    return made


@pytest.mark.parametrize("make", [kk.kernel, kk.kernel(block=64), lambda f: kk.kernel(f, skip=[])])
def test_a_kernel_stands_in_for_its_function(make):
    kernel, x = make(scale), np.ones(5)
    assert kernel(x) is None
    kernel(x, offset=1.0, factor=3.0)
    assert x.tolist() == [7.0] * 5
    assert (kernel.__name__, kernel.__doc__, kernel.py_func) == ("scale", scale.__doc__, scale)
    assert inspect.signature(kernel) == inspect.signature(scale)


def test_a_wrong_call_is_a_type_error():
    with pytest.raises(TypeError, match=r"scale\(\): missing a required argument: 'x'"):
        kk.kernel(scale)()


@pytest.mark.parametrize("value", [3, np.sum, "gpu"])
def test_only_a_python_function_becomes_a_kernel(value):
    with pytest.raises(kk.KernelKitError, match="made from a Python function"):
        kk.kernel(value)


def test_bad_options_are_refused_at_once():
    with pytest.raises(ValueError, match=r"no pass named 'fast'.*parallelize"):
        kk.kernel(skip="fast")
    with pytest.raises(ValueError, match="unknown option 'blocks'"):
        kk.configure(blocks=3)


def test_njit_functions_and_kernels_can_be_wrapped():
    assert kk.kernel(numba.njit(scale)).py_func is scale
    twice = kk.kernel(kk.kernel(scale, block=32), skip="coalesce")
    assert twice.check(np.ones(100)).launches[0].block == (32, 1, 1)


@kk.kernel
def decorated(x):
    return x


def test_kernels_can_be_pickled():
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    loaded = pickle.loads(pickle.dumps(kk.kernel(scale, block=32)))
    assert loaded.check(np.ones(100)).launches[0].block == (32, 1, 1)


def test_methods_read_their_object_at_each_call(lowerings):
    class Amplifier:
        def __init__(self):
            self.gains = np.arange(3.0)

        @kk.kernel
        def gain(self, i):
            return self.gains[i]

        @kk.kernel
        def apply(self, x):
            for i in range(len(x)):
                x[i] *= self.gain(i)

    amplifier, x = Amplifier(), np.ones(3)
    amplifier.apply(x)
    amplifier.gains = np.full(3, 10.0)
    Amplifier.apply(amplifier, x)
    assert x.tolist() == [0, 10, 20]
    assert amplifier.apply.check(x).ok
    assert len(lowerings) == 1


def test_a_kernel_can_be_a_helper_and_python_checks_it():
    inner = kk.kernel(scale)

    def outer(x):
        inner(x, 3.0)

    assert len(kk.kernel(outer).check(np.ones(4)).launches) == 1
    assert not inner._cache._entries


def test_configure_reaches_kernels_that_exist_but_yields_to_their_own_options():
    plain, fixed, x = kk.kernel(scale), kk.kernel(scale, block=32), np.ones(300)
    plain(x)
    kk.configure(block=128)
    assert plain.check(x).launches[0].block == (128, 1, 1)
    assert fixed.check(x).launches[0].block == (32, 1, 1)


def test_globals_and_helpers_are_read_at_each_call(monkeypatch, lowerings):
    kernel, x = kk.kernel(uses_globals), np.zeros(4)
    kernel(x)
    monkeypatch.setitem(globals(), "GAIN", 7.5)
    monkeypatch.setitem(globals(), "TABLE", np.full(4, 2.0))
    kernel(x)
    assert x.tolist() == [16.0] * 4
    assert "7.5" in kernel.lower(x).source
    assert len(lowerings) == 1
    monkeypatch.setitem(globals(), "helper", abs)
    kernel(x)
    assert x.tolist() == [15.0] * 4
    monkeypatch.delitem(globals(), "GAIN")
    with pytest.raises(kk.KernelKitError, match="`GAIN` is not defined"):
        kernel(x)


def test_large_sizes_share_a_lowering_and_tiny_ones_do_not_stick(lowerings):
    kernel = kk.kernel(scale)
    for size in (0, 1, 20_000, 30_000):
        kernel.lower(np.ones(size))
    assert len(lowerings) == 3
    assert kernel.lower(np.ones(60_000)).module is lowerings[-1].module
    assert kernel.lower(np.ones(60_000, np.float32)).module is not lowerings[2].module
    assert kernel.lower(np.ones(600_000)).module is not lowerings[2].module


def test_the_lines_of_a_reused_module_lead_to_the_present_statements():
    def fill(x):
        for i in range(count):
            x[i] = 1

    kernel, count = kk.kernel(fill), 300
    first = kernel.lower(np.zeros(9999))
    count = 3000
    second = kernel.lower(np.zeros(9999))
    [launch] = (each for each in statements(second.program.body) if isinstance(each, Launch))
    assert second.module is first.module
    assert launch.origin in second.origins.values()


def test_the_same_array_twice_is_another_lowering():
    def shift(source, target):
        for i in range(1, len(target)):
            target[i] = source[i - 1] + 1

    kernel, x = kk.kernel(shift), np.zeros(300)
    kernel(np.zeros(300), np.zeros(300))
    kernel(x, x)
    assert x.tolist() == list(range(300))


def test_a_lowering_is_reused_only_while_its_assumptions_hold():
    def from_behind(a, n, gap):
        for i in range(n):
            a[i + gap] = a[i] + 1

    kernel = kk.kernel(from_behind)
    assert kernel.lower(np.zeros(2000), 300, 400).program.assumptions
    actual, expected = np.zeros(2000), np.zeros(2000)
    kernel(actual, 900, 400)
    from_behind(expected, 900, 400)
    np.testing.assert_array_equal(actual, expected)


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "MOST_KEYS", 2)
    kernel = kk.kernel(scale)
    for size in (1, 2, 4, 8):
        kernel.lower(np.ones(size))
    assert len(kernel._cache._entries) == 2


def test_a_handler_sees_only_the_outermost_calls():
    kernel, x, seen = kk.kernel(scale), np.ones(3), []

    def handler(kernel, args, named):
        seen.append(named)
        return kernel(*args, **named)

    with intercepted(handler):
        kernel(x, factor=5.0)
    with as_plain_python():
        kernel(listed := [1, 2])
    assert (seen, x.tolist(), listed) == ([{"factor": 5.0}], [5.0] * 3, [2, 4])


def test_a_checked_call_changes_nothing_until_it_is_committed():
    def fill(a):
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                a[i, j] = i
        return a, a[1]

    a = np.zeros((3, 4))
    checked = prepared(kk.kernel(fill), (a,), {}).checked()
    assert checked.report.ok
    assert not a.any()
    whole, row = checked.commit()
    row[0] = 9
    assert whole is a
    assert a[:, 0].tolist() == [0, 9, 2]


def test_importing_the_package_loads_no_notebook_or_cuda_code():
    heavy = {"IPython", "graphviz", "pygraphviz", "ipywidgets", "numba.cuda", "cuda.bindings"}
    script = f"import sys, kernelkit; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_the_source_shows_what_a_global_array_holds_now(monkeypatch):
    @kk.kernel
    def look_up(x):
        for i in range(len(x)):
            x[i] = TABLE[i]

    look_up(np.zeros(4))
    monkeypatch.setitem(globals(), "TABLE", np.full(4, 6.25))
    assert "6.25" in look_up.lower(np.zeros(4)).source
