"""`kk.emulate`, on kernels that say `from numba import cuda`. A flag switches each mistake on."""

import inspect

import numpy as np
import pytest
from numba import cuda, int32

import kernelkit as kk
from kernelkit import cuda as ours

RIGHT, NO_BARRIER, NO_GUARD, HALF_BARRIER, NOT_CLEARED, PLAIN_ADD, WAITS, WRAPS = range(8)


@cuda.jit
def count_odd(values, total, mistake):
    odd = cuda.shared.array(1, int32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    if t == 0 and mistake != NOT_CLEARED:
        odd[0] = 0
    cuda.syncthreads()
    if i < values.size or mistake == NO_GUARD:
        value = values[i - 1 if mistake == WRAPS else i]  # load
        cuda.atomic.add(odd, 0, value % 2)  # count
    if mistake == HALF_BARRIER and t < 5:
        cuda.syncthreads()  # barrier
    if mistake != NO_BARRIER:
        cuda.syncthreads()  # barrier
    if t == 0 and mistake == PLAIN_ADD:
        total[0] += odd[0]  # add
    elif t == 0:
        cuda.atomic.add(total, 0, odd[0])  # count
    while mistake == WAITS and total[1] == 0:  # wait
        pass  # wait


def lines_marked(word):
    lines, first = inspect.getsourcelines(count_odd.py_func)
    return {first + at for at, line in enumerate(lines) if line.rstrip().endswith(f"# {word}")}


def run(mistake, grid=2, block=64, **options):
    total = np.zeros(2, np.int32)
    values = np.arange(100, dtype=np.int32)
    return kk.emulate(count_odd, grid, block, values, total, mistake, **options), total[0]


def test_a_right_kernel_runs_in_place_and_is_counted():
    report, total = run(RIGHT)
    assert (report.ok, report.findings, report.lowering, total) == (True, (), None, 50)
    [launch] = report.launches
    assert (launch.name, launch.grid, launch.block) == ("count_odd", (2, 1, 1), (64, 1, 1))
    counters = launch.counters
    assert (counters.global_load_requests, counters.global_load_sectors) == (4, 13)
    assert (counters.shared_atomics, counters.global_atomics) == (100, 2)
    loading = {span.line for span, each in launch.lines.items() if each.global_load_sectors}
    assert loading == lines_marked("load")
    text = repr(report)
    assert text.startswith("✓ No races, bad indices or barrier faults on this input.")
    assert "4 global loads (13 sectors)" in text
    assert "cuda.atomic.add(odd, 0, value % 2)" in text
    assert "with checks" in str(report)


@pytest.mark.parametrize(
    ("mistake", "kind", "mark"),
    [
        (NO_BARRIER, "race", "count"),
        (PLAIN_ADD, "race", "add"),
        (NO_GUARD, "out-of-bounds", "load"),
        (HALF_BARRIER, "divergent-barrier", "barrier"),
        (NOT_CLEARED, "uninitialized-read", "count"),
        (WAITS, "hang", "wait"),
    ],
)
def test_a_mistake_is_named_on_its_line_and_replaces_the_table(mistake, kind, mark):
    report, _ = run(mistake, step_limit=100_000)
    finding = report.findings[0]
    assert (report.ok, finding.severity, finding.kind) == (False, "error", kind)
    assert finding.line in lines_marked(mark)
    assert finding.repair
    assert finding.repair in finding.message
    text = repr(report)
    assert text.startswith(f"✗ {finding.headline}\n")
    assert finding.repair in text
    assert all(words in text for _, words in finding.others)
    assert "sectors" not in text
    with pytest.raises(kk.CheckFailed):
        report.raise_if_failed()


def test_advice_leaves_the_report_ok():
    report, _ = run(WRAPS)
    assert report.ok
    assert [(each.severity, each.kind) for each in report.findings] == [
        ("advice", "negative-index")
    ]
    assert "Advice: " in repr(report)


def test_any_block_can_be_traced():
    report, _ = run(RIGHT, traced_block=1)
    loaded = [each.index for each in report.launches[0].accesses if each.array == "values"]
    assert loaded == [(i,) for i in range(64, 100)]
    assert not run(RIGHT, traced_block=None)[0].launches[0].accesses


def test_without_checks_the_report_claims_nothing():
    report, total = run(RIGHT, checks=False)
    assert (total, report.launches[0].counters) == (50, None)
    assert repr(report).startswith("• Ran, and was not checked.")


def test_device_arrays_are_arguments_too():
    values, total = ours.device_array(100, np.int32), ours.to_device(np.zeros(2, np.int32))
    values[:99] = 1
    [finding] = kk.emulate(count_odd, 2, 64, values, total, RIGHT).findings
    assert (finding.kind, "values[99]" in finding.message) == ("uninitialized-read", True)
    # A slice that starts 4 bytes into a sector spills into one more.
    counters = kk.emulate(count_odd, 1, 32, values[1:33], total, RIGHT).launches[0].counters
    assert counters.global_load_sectors == 5


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"block": (64, 32)}, "1024"),
        ({"grid": (1, 1, 66_000)}, "65535"),
        ({"grid": 0}, "not 0"),
        ({"grid": 100 / 64}, "whole numbers"),
        ({"block": (1, 1, 1, 1)}, "one to three"),
        ({"shared_bytes": -1}, "bytes"),
        ({"shared_bytes": 10**6}, "shared"),
        ({"traced_block": 2}, "no block 2"),
    ],
)
def test_a_launch_that_cannot_be_made_is_refused_with_a_line(given, words):
    with pytest.raises(kk.KernelKitError, match=words) as caught:
        run(RIGHT, **given)
    assert caught.value.line


def test_only_a_kernel_can_be_launched():
    with pytest.raises(kk.KernelKitError, match=r"Put @cuda\.jit"):
        kk.emulate(count_odd.py_func, 1, 1)
    with pytest.raises(kk.KernelKitError, match="device function"):
        kk.emulate(cuda.jit(device=True)(count_odd.py_func), 1, 1)
    with pytest.raises(ValueError, match="step_limit"):
        run(RIGHT, step_limit=0)
