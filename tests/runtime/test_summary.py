from dataclasses import replace

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.runtime.report import Launch, Report, Timing, merged
from kernelkit.runtime.wording import summary


def negate(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j] = -a[i, j]


def running_total(a):
    for i in range(1, len(a)):
        a[i] += a[i - 1]


def negated(**named):
    return kk.kernel(negate, block=(16, 16)).check(np.ones((20, 40)), np.ones((20, 40)), **named)


def test_the_verdict_comes_first_and_only_print_shows_times():
    report = negated()
    assert repr(report).splitlines()[:2] == [
        "✓ Matches NumPy. No races, bad indices or barrier faults on this input.",
        "  CPU emulator (as asked) · 3×2 blocks of 16×16 threads",
    ]
    for step in report.lowering.steps:
        assert (step.summary if step.applied else step.name) in repr(report)
        assert step.summary in repr(report.lowering)
    assert repr(report) == repr(replace(report, timing=Timing()))
    assert "(not a GPU time)" in str(report).removeprefix(repr(report))


def test_a_fault_takes_the_place_of_the_steps():
    text = repr(negated(reference=lambda a, out: None))
    assert text.startswith("✗ Does not match the reference.")
    assert "| out[i, j] = -a[i, j]" in text
    assert "parallelize" not in text


def test_sequential_code_says_why():
    report = kk.kernel(running_total).check(np.arange(9))
    assert "Nothing runs in parallel" in repr(report)
    assert "a[1]" in repr(report)
    assert "emulator" not in str(report)


def test_a_lowering_prints_its_steps_and_its_source():
    lowering = negated().lowering
    assert str(lowering).startswith("negate: 1 kernel for sm_90\n")
    assert lowering.source.rstrip() in str(lowering)


def test_reports_merge_into_one():
    good, bad = negated(), negated(reference=lambda a, out: None)
    whole = merged([good, bad, bad])
    assert (whole.ok, len(whole.findings), len(whole.launches)) == (False, 1, 3)
    assert len(whole.lowerings) == 1
    assert whole.timing.kernel == pytest.approx(good.timing.kernel + 2 * bad.timing.kernel)


@pytest.mark.parametrize(
    ("grids", "text"),
    [
        ([], "nothing was launched"),
        ([1], "1 block of 32 threads"),
        ([2] * 1000 + [3], "1,000 launches of 2 blocks of 32 threads; 3 blocks of 32 threads"),
        (range(1, 10), "9 launches of 9 sizes"),
    ],
)
def test_launches_fit_on_a_line(grids, text):
    launches = tuple(Launch("k", (grid, 1, 1), (32, 1, 1)) for grid in grids)
    assert summary.launches_line(Report("gpu", "card", launches=launches)) == text


def test_the_timing_line_says_what_was_timed():
    def negative(a, out):
        out[...] = -a

    assert summary.timing_line(negated()).startswith("the same loops in Python ")
    assert summary.timing_line(negated(reference=negative)).startswith("`negative` ")


def test_whole_array_code_is_timed_as_numpy():
    def whole(a):
        return -a

    def mixed(a):
        for _ in range(2):
            a[:] = -a

    for function, timed in ((whole, "NumPy"), (mixed, "the same code in Python")):
        lowering = kk.kernel(function).lower(np.ones(4))
        report = Report("emulator", "", lowerings=(lowering,), reference="NumPy")
        assert summary.what_was_timed(report) == timed
