import inspect
import math
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.runtime.checking import check
from kernelkit.runtime.kernel import prepared
from kernelkit.runtime.references import progress
from kernelkit.runtime.references.reference import NJIT
from kernelkit.runtime.references.workload import UNKNOWN_TRIPS, iterations_of, nests_of
from tests.support import translation_of

COUNTS = np.zeros(5, np.int64)


def double(x, out):
    for i in range(len(x)):
        out[i] = 2 * x[i]


def doubled(x, by=2):
    out = np.empty_like(x)
    for i in range(len(x)):
        out[i] = by * x[i]
    return out


def bump(i):
    COUNTS[i] += 1


def bump_all(seen):
    for i in range(5):
        bump(i)
        seen[i] *= 2


def line_of(function, offset):
    return inspect.getsourcelines(function)[1] + offset


def test_the_check_changes_no_argument():
    x, out = np.arange(5), np.zeros(5, np.int64)
    report = kk.kernel(double).check(x, out)
    report.raise_if_failed()
    assert (report.ok, report.reference, report.target) == (True, "NumPy", "emulator")
    assert not out.any()


def test_the_check_changes_no_global_and_keeps_its_aliases():
    assert kk.kernel(bump_all).check(np.ones(5, np.int64)).ok
    assert kk.kernel(bump_all).check(COUNTS).ok
    assert not COUNTS.any()


def test_arrays_behind_attributes_are_checked_and_left_alone():
    state = SimpleNamespace(inner=SimpleNamespace(a=np.full(4, np.nan)))

    def fill():
        for i in range(3):
            state.inner.a[i] = i
        return state.inner.a

    assert kk.kernel(fill).check().ok
    assert np.isnan(state.inner.a).all()


def test_a_wrong_result_names_the_array_the_element_and_the_line():
    def almost(x, out):
        out[:] = 2 * x
        out[[3, 7]] = -1

    report = kk.kernel(double).check(np.arange(9), np.zeros(9, int), reference=almost)
    [finding] = report.findings
    assert (report.ok, finding.kind, finding.line) == (False, "wrong-result", line_of(double, 2))
    assert finding.message == (
        "`out` is wrong in 2 of 9 elements. The first, out[3], is 6, but `almost` gives -1."
    )
    with pytest.raises(kk.CheckFailed, match=r"out\[3\]"):
        report.raise_if_failed()


def test_a_reference_may_return_what_the_kernel_does_not():
    report = kk.kernel(double).check(
        np.ones(4), np.ones(4), reference=lambda a, b: np.multiply(a, 2, out=b)
    )
    assert report.ok


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (lambda a: 2 * a, None),
        (lambda a, k: k * a.astype(float), None),
        (lambda x, *, by: by * x, None),
        (lambda a: 3 * a, "The first, result[0], is 2.0, but the reference gives 3.0"),
        (lambda a: 2 * a[1:], "has shape (4,), but the reference gives (3,)"),
        (lambda a: None, "but the reference gives nothing"),
    ],
)
def test_results_are_compared_with_a_references(reference, words):
    report = kk.kernel(doubled).check(np.ones(4, np.float32), reference=reference)
    assert report.ok == (words is None)
    for finding in report.findings:
        assert words in finding.message
        assert finding.line == line_of(doubled, 3)


def test_a_reference_that_cannot_be_called_is_refused():
    with pytest.raises(ValueError, match=r"Give it the parameters \(x, out\)"):
        kk.kernel(double).check(np.ones(2), np.ones(2), reference=lambda: None)
    with pytest.raises(ValueError, match="takes a function"):
        kk.kernel(double).check(np.ones(2), np.ones(2), reference=np.ones(2))


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.float32])
def test_elements_that_nothing_wrote_are_not_compared(dtype):
    def every_other(x):
        out = np.empty(len(x), x.dtype)
        for i in range(0, len(x), 2):
            out[i] = x[i]
        return out

    kernel, x = kk.kernel(every_other), np.ones(300, dtype)
    assert kernel.check(x).ok
    report = kernel.check(x, reference=lambda x: every_other(np.zeros_like(x)))
    assert "150 of 300" in report.findings[0].message


def test_what_python_raises_is_raised_on_its_line():
    def logs(x):
        for i in range(len(x)):
            x[i] = math.log(x[i])

    with pytest.raises(ValueError, match=r"domain|positive") as caught:
        kk.kernel(logs).check(np.array([1.0, -1.0]))
    assert caught.value.line == line_of(logs, 2)


def test_a_raise_with_no_message_is_not_called_an_assertion():
    def refuse(x):
        if x[0] > 0:
            raise ValueError

    with pytest.raises(ValueError, match="this line raises it"):
        kk.kernel(refuse)(np.ones(1))


def test_long_loops_are_confirmed_by_njit_with_their_helpers(monkeypatch):
    def twice(value):
        return 2 * value

    def row_sums(a, out):
        for i in range(a.shape[0]):
            total = 0.0  # float64 under njit, and float32 in NumPy
            for j in range(a.shape[1]):
                total += twice(a[i, j])
            out[i] = total

    monkeypatch.setattr(check, "MOST_PYTHON_ITERATIONS", 1000)
    a = np.random.default_rng(0).standard_normal((300, 500), np.float32)
    report = kk.kernel(row_sums).check(a, np.zeros(300, np.float32))
    assert (report.ok, report.reference) == (True, NJIT)


def test_only_python_may_declare_a_mismatch(monkeypatch):
    def average(a, b, out):
        for i in range(len(a)):
            out[i] = (a[i] + b[i]) // 2  # wraps in NumPy, and not under njit

    monkeypatch.setattr(check, "MOST_PYTHON_ITERATIONS", 10)
    a = np.full(50, 200, np.uint8)
    report = kk.kernel(average).check(a, a.copy(), np.zeros(50, int))
    assert (report.ok, report.reference) == (True, "NumPy")


def test_powers_that_are_multiplied_out_pass_where_they_cancel():
    three = 3

    def cubic(out):
        for i in range(len(out)):
            t = cube = i / 1000
            cube **= 3
            out[i] = cube - three * t**2 + three * t - 1

    kernel = kk.kernel(cubic)
    assert kernel.check(np.zeros(2000)).ok
    assert not kernel.check(np.zeros(2000), reference=lambda out: cubic(out) or out.put(9, 0)).ok


def test_a_wrong_dtype_is_a_wrong_result():
    call = prepared(kk.kernel(doubled), (np.ones(3, np.float32),), {})
    report = replace(call, function=lambda x, by: by * x.astype(float)).checked().report
    assert "has dtype float32, but NumPy gives float64" in report.findings[0].message


def triangle(a, n):
    rows = 2 * n
    for i in range(rows):
        for j in range(i):
            a[0] += j
    while a[0] > 0:
        a[0] -= 1


def nests(function, *args):
    translation = translation_of(function, *args)
    return nests_of(translation.program, translation.values)


def test_iterations_are_estimated_from_the_ranges():
    assert iterations_of(nests(triangle, np.zeros(1), 500)) == 1000 * 500 + UNKNOWN_TRIPS


def test_progress_is_read_from_the_running_loop():
    found, seen = nests(double, np.ones(4), np.ones(4)), []

    class Spy(list):
        def __setitem__(self, i, value):
            seen.append(progress.iterations_done(sys._getframe(), found))

    double([1] * 4, Spy())
    assert seen == [0, 1, 2, 3]


def test_a_short_check_prints_nothing_and_a_long_one_shows_a_bar(capfd, monkeypatch):
    kernel = kk.kernel(double)
    kernel.check(np.ones(3), np.ones(3))
    assert tuple(capfd.readouterr()) == ("", "")

    def slow(x, out):
        while "Checking against `slow`" not in capfd.readouterr().err:
            time.sleep(0.01)
        out[:] = 2 * x

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.02)
    assert kernel.check(np.ones(3), np.ones(3), reference=slow).ok


def test_a_reference_may_give_a_list_for_an_array_but_no_random_numbers():
    @kk.kernel
    def doubled(a):
        return 2 * a

    a, rng = np.arange(6, dtype=np.float32).reshape(2, 3), np.random.default_rng(0)
    assert doubled.check(a, reference=lambda a: (2 * a).tolist()).ok
    [finding] = doubled.check(a, reference=lambda a: [3 * row for row in a]).findings
    assert "`result` is wrong in 5 of 6 elements" in finding.message
    [finding] = doubled.check(a, reference=lambda a: 2 * a + rng.random(a.shape)).findings
    assert "gives another `result` each time" in finding.message


def test_a_reference_that_only_returns_does_not_match_a_kernel_that_works_in_place():
    @kk.kernel
    def double(x, out):
        out[:] = 2 * x

    x = np.arange(3.0)
    out = 2 * x  # as an earlier call has left it, so that neither side changes anything
    [finding] = double.check(x, out, reference=lambda x, out: 3 * x).findings
    assert "`result` is nothing, but the reference gives an array" in finding.message
    assert double.check(x, out, reference=lambda x, out: np.add(x, x, out=out)).ok
