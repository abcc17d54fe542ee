"""Generated kernels get the checks and counters too."""

import numpy as np

import kernelkit as kk
from kernelkit.runtime.running import supervisor


def scatter(x, places, out, rounds):
    for _ in range(rounds):
        for i in kk.prange(len(x)):
            out[places[i]] = x[i]


def halve_until_odd(x):
    for i in range(len(x)):
        while x[i] % 2 == 0:
            x[i] //= 2


def check_scatter(places, rounds=1):
    x = np.arange(len(places), dtype=np.float32)
    return kk.kernel(scatter, block=64).check(x, places, np.zeros_like(x), rounds)


def test_a_kept_promise_is_checked_and_counted_by_the_users_lines():
    report = check_scatter(np.arange(256))
    assert (report.ok, report.findings) == (True, ())
    assert repr(report).startswith("✓ Matches NumPy. No races, bad indices or barrier faults on")
    [launch] = report.launches
    assert (launch.counters.active_threads, launch.counters.global_store_sectors) == (256, 32)
    storing = [span.code for span, each in launch.lines.items() if each.global_store_sectors]
    assert storing == ["out[places[i]] = x[i]"]


def test_a_broken_promise_is_a_race_though_the_numbers_match():
    report = check_scatter(np.arange(256) // 2, rounds=3)
    [finding] = report.findings
    assert (report.ok, finding.kind, finding.span.code) == (False, "race", "out[places[i]]")
    assert finding.line == scatter.__code__.co_firstlineno + 3
    assert "prange" in finding.message
    assert "syncthreads" not in finding.message
    assert "The numbers matched this time; on a GPU they may not." in repr(report)


def test_work_past_the_limit_runs_unchecked_and_the_report_says_how_much(monkeypatch):
    monkeypatch.setattr(supervisor, "MOST_WORK", 2 * supervisor._WORK_OF_A_LAUNCH)
    report = check_scatter(np.arange(256), rounds=50)
    assert report.ok
    assert [bool(each.counters) for each in report.launches].count(True) == 2
    assert "Checked for faults: 2 of 50 launches. The rest ran unchecked" in repr(report)
    assert "barrier faults in the part that was checked" in repr(report)

    report = check_scatter(np.arange(2**18))
    [launch] = report.launches
    assert report.ok
    assert launch.counters is None
    assert 0 < launch.checked_blocks < 4096
    assert f"the first {launch.checked_blocks:,} of 4,096 blocks of the launch" in repr(report)


def test_an_endless_while_is_a_hang_and_python_is_spared_it():
    kernel = kk.kernel(halve_until_odd, step_limit=10_000)
    assert kernel.check(np.array([8, 12, 7])).ok
    report = kernel.check(np.array([8, 0, 7]))
    assert ([each.kind for each in report.findings], report.reference) == (["hang"], None)
    assert "x[i]" in report.findings[0].span.text
