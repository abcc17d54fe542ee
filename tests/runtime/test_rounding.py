"""The check of a sum that threads take in another order: it passes, explains, and can fail."""

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.runtime.checking import check

RNG = np.random.default_rng(0)


def total(x):
    s = 0.0
    for i in range(len(x)):
        s += x[i]
    return s


def ramp(n):
    s = 0.0
    for i in range(n):
        s += (i - (n - 1) / 2) * 0.1
    return s


def centred(x):
    s = 0.0
    for i in range(len(x)):
        s += x[i]
    for i in range(len(x)):
        x[i] -= s / len(x)


def test_a_better_sum_than_pythons_passes_and_both_values_are_shown():
    x = np.full(200_000, 0.1, np.float32)
    kernel = kk.kernel(total, target="emulator")
    report = kernel.check(x)
    (advice,) = report.findings
    assert report.ok
    assert (advice.severity, advice.kind) == ("advice", "rounding")
    assert advice.span.code.strip() == "for i in range(len(x)):"
    assert f"`result` is {kernel(x)!s}, and NumPy gives {total(x)!s}." in advice.message
    assert "the answer is 20000.000" in advice.message
    assert "the kernel is nearer" in advice.message
    assert "terms of s in another order" in repr(report)
    assert "flops" in repr(report)


def test_an_exact_sum_gets_no_advice():
    assert kk.kernel(total, target="emulator").check(np.ones(200_000, np.float32)).findings == ()


def sorted_around_zero(dtype):
    x = np.sort(RNG.normal(size=20_000))
    return (x - x.mean()).astype(dtype)


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (total, sorted_around_zero(np.float32)),
        (total, sorted_around_zero(np.float64)),
        (ramp, 20_001),
        (centred, 1000 + RNG.random(5000)),
    ],
)
def test_cancellation_and_what_is_made_from_a_sum_raise_no_alarm(function, argument):
    report = kk.kernel(function, target="emulator").check(argument)
    assert report.ok
    assert [finding.kind for finding in report.findings] == ["rounding"]


@pytest.mark.parametrize(
    "x",
    [np.ones(200_000, np.float32), RNG.normal(size=20_000), sorted_around_zero(np.float64)],
    ids=["float32", "float64", "cancelling"],
)
def test_a_kernel_that_drops_a_term_fails(x, monkeypatch):
    execute = check.execute

    def dropping(lowering, values, options, supervisor):
        return execute(lowering, {"x": values["x"][1:]}, options, supervisor)

    monkeypatch.setattr(check, "execute", dropping)
    report = kk.kernel(total, target="emulator").check(x)
    assert [(each.severity, each.kind) for each in report.findings] == [("error", "wrong-result")]


def all_but_the_first(x):
    s = np.float32(0)
    for i in range(1, len(x)):
        s += x[i]
    return s


@pytest.mark.parametrize("reduce", ["atomic", "tree"])
def test_a_lost_term_fails_though_pythons_own_error_is_larger(reduce):
    x = np.full(200_000, 0.1, np.float32)
    assert abs(total(x) - 20_000) > 100 * x[0]
    kernel = kk.kernel(all_but_the_first, target="emulator", reduce=reduce)
    assert kernel.check(x).ok
    (error,) = kernel.check(x, reference=total).findings
    assert (error.severity, error.kind) == ("error", "wrong-result")
    assert "not just rounding: in float64 they give 19999.900" in error.message
