"""Vectorized, double-buffered and asynchronous copies of tiles, alone and together."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import kernelkit as kk
from kernelkit.arch import Arch
from kernelkit.ir.nodes import Await, Barrier, Commit, For, Space, Store
from kernelkit.ir.printing import text
from kernelkit.ir.walk import rewrite, statements
from kernelkit.passes import pipeline, streamline
from kernelkit.passes.async_copy import async_copy
from kernelkit.passes.common.trees import own_loads
from kernelkit.passes.step import Rewrite
from tests.support import assert_same_result, steps_of

OURS = ("vectorize", "double-buffer", "async-copy", "streamline")


def matmul(A, B, C):
    for i in range(A.shape[0]):
        for j in range(B.shape[1]):
            total = 0
            for k in range(A.shape[1]):
                total += A[i, k] * B[k, j]
            C[i, j] = total


def cheapest_hop(A, B, C):
    for i in range(A.shape[0]):
        for j in range(B.shape[1]):
            for k in range(1, A.shape[1]):
                C[i, j] = min(C[i, j], A[i, k] + B[k, j])


def spread(x, out):
    for i in range(len(x)):
        for j in range(len(x)):
            out[i] += abs(x[i] - x[j])


def transpose(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]


def operands(rows, depth, columns, dtype=np.float32, orders="CC"):
    """Small whole numbers, whose sums are exact."""
    rng = np.random.default_rng(0)
    shapes = [(rows, depth), (depth, columns), (rows, columns)]
    pairs = zip(shapes, orders + "C", strict=True)
    return [rng.integers(-3, 4, shape).astype(dtype, order=order) for shape, order in pairs]


def checked_steps(function, *args, **options):
    steps = steps_of(function, *args, **{"tile": 4, **options})
    assert_same_result(steps["place-transfers"].after, function, *args)
    return steps


def tile_loop(program):
    loops = (stmt for stmt in statements(program.body) if isinstance(stmt, For))
    return next(loop for loop in loops if Barrier() in loop.body)


def events(block):
    """What a block does to shared memory, in order, with repeats left out."""
    found = []
    for stmt in statements(block):
        spaces = {load.array.space for load in own_loads(stmt)}
        if isinstance(stmt, Barrier | Commit | Await):
            found.append(type(stmt).__name__.lower())
        elif isinstance(stmt, Store) and stmt.array.space is Space.SHARED:
            found.append("fetch" if Space.GLOBAL in spaces else "fill")
        elif spaces & {Space.GLOBAL, Space.SHARED}:
            found.append("load" if Space.GLOBAL in spaces else "use")
    return [event for event, _ in itertools.groupby(found)]


WHOLE = operands(4, 20, 4)


@pytest.mark.parametrize(
    ("skip", "expected"),
    [
        (["double-buffer", "async-copy"], "fetch barrier use barrier"),
        (["double-buffer"], "fetch commit await barrier use barrier"),
        (["async-copy"], "barrier load use fill"),
        ([], "await barrier fetch commit use"),
    ],
)
def test_the_order_of_a_step(skip, expected):
    steps = checked_steps(matmul, *WHOLE, skip=["pad-banks", *skip])
    found = events(tile_loop(steps["async-copy"].after).body)
    if "async-copy" not in skip or "double-buffer" in skip:
        found = [event for event, _ in itertools.groupby(e for e in found if e != "fill")]
    assert " ".join(found) == expected


def test_tile_copies_are_wide_where_rows_are_aligned():
    step = checked_steps(matmul, *operands(4, 20, 6), skip=["pad-banks"])["vectorize"]
    assert "Each access to A moves 4 elements" in step.reason
    assert "Each access to B moves 2 elements" in step.reason
    assert "`A.shape[1] % 4 == 0`" in step.reason


@pytest.mark.parametrize(("dtype", "size"), [("f4", 4), ("f8", 8), ("c16", 16)])
def test_single_elements_are_copied_asynchronously(dtype, size):
    step = checked_steps(matmul, *operands(3, 19, 3, dtype))["async-copy"]
    assert f"A_tile in pieces of {size} bytes" in step.reason


def test_narrow_elements_are_asynchronous_only_in_runs():
    args = operands(4, 20, 4, np.int16)
    assert checked_steps(cheapest_hop, *args, skip=["pad-banks"])["async-copy"].applied
    step = checked_steps(cheapest_hop, *args, skip=["vectorize"])["async-copy"]
    assert not step.applied
    assert "4, 8, 16 bytes, not 2" in step.reason


@pytest.mark.parametrize("arch", ["sm_75", "basic"])
def test_old_cards_prefetch_into_registers(arch):
    steps = checked_steps(matmul, *WHOLE, arch=arch)
    assert f"{arch} has no asynchronous copies" in steps["async-copy"].reason
    assert "wait in registers" in steps["double-buffer"].reason


def test_two_buffers_must_fit():
    small = replace(Arch.named("sm_90"), max_static_shared_bytes=200)
    steps = checked_steps(matmul, *WHOLE, arch=small)
    assert steps["stage-shared"].applied
    assert steps["double-buffer"].summary == "two of each tile do not fit in shared memory"


def test_one_tile_needs_no_second_buffer():
    steps = steps_of(matmul, *operands(32, 40, 32), tile=32)
    assert steps["double-buffer"].summary == "there is no second tile to fetch"


def test_kernels_with_no_tiles_are_declined():
    steps = steps_of(matmul, *WHOLE, skip=["tile"])
    assert not any(steps[name].applied for name in OURS)


@settings(max_examples=20, derandomize=True, deadline=None, phases=[Phase.generate])
@given(
    st.sampled_from([matmul, cheapest_hop]),
    st.tuples(*(st.sampled_from(sizes) for sizes in ([3, 4, 8], [18, 20, 21, 24], [4, 5, 6]))),
    st.sampled_from(["f4", "f8", "i4"]),
    st.sampled_from(["CC", "CF", "FC"]),
    st.sampled_from([(4, (1, 1)), (4, (2, 2)), (4, (4, 4)), (8, (2, 2)), (6, (3, 2))]),
    st.sets(st.sampled_from([*OURS, "register-tile", "pad-banks"]), max_size=3),
    st.sampled_from(["sm_75", "sm_90"]),
)
def test_any_sizes_tiles_and_skipped_passes(function, sizes, dtype, orders, shape, skip, arch):
    args, (tile, block) = operands(*sizes, dtype, orders), shape
    checked_steps(function, *args, tile=tile, block=block, skip=skip, arch=arch)


@pytest.mark.parametrize(
    ("function", "args", "options"),
    [
        (matmul, operands(36, 44, 40), {"tile": 16, "block": (4, 4)}),
        (matmul, operands(19, 37, 21, orders="FF"), {"tile": 8, "arch": "sm_75"}),
        (spread, [np.arange(100.0), np.zeros(100)], {"tile": 32}),
    ],
)
def test_the_checker_finds_nothing(function, args, options, monkeypatch):
    monkeypatch.setattr(streamline, "HOT_ITERATIONS", 1)
    report = kk.kernel(function, **options).check(*args)
    assert report.ok
    assert {"double-buffer", "streamline"} <= {s.name for s in report.lowering.steps if s.applied}


def test_wide_copies_bring_no_bank_conflicts_back():
    a = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
    report = kk.kernel(transpose, tile=32).check(a, np.zeros_like(a))
    assert report.ok
    assert "copy_wide" in report.lowering.source
    assert report.launches[0].counters.bank_conflicts == 0


def test_a_missing_wait_is_caught(monkeypatch):
    def forgetful(program, options):
        done = async_copy(program, options)
        body = rewrite(done.program.body, lambda s: () if isinstance(s, Await) else (s,))
        return Rewrite(replace(done.program, body=body), done.reason)

    monkeypatch.setitem(pipeline.PIPELINE, "async-copy", forgetful)
    with pytest.raises(AssertionError):
        checked_steps(matmul, *WHOLE)
    report = kk.kernel(matmul, tile=4).check(*WHOLE)
    assert "race" in {finding.kind for finding in report.findings}


def clipped_rows(a, out):
    for i in range(len(a)):
        row = np.empty(64, np.float32)
        for j in range(64):
            row[j] = a[i, j]
            if a[i, j] < 0:
                row[j] = 0
        for j in range(64):
            out[i, j] = row[63 - j]


def test_a_temporary_that_is_stored_twice_is_not_copied_asynchronously():
    a, _, out = operands(2, 64, 64)
    step = checked_steps(clipped_rows, a, out, tile=None, skip=["vectorize"])["async-copy"]
    assert "may be stored again" in step.reason


def test_whole_tiles_need_no_guards(monkeypatch):
    monkeypatch.setattr(streamline, "HOT_ITERATIONS", 1)
    step = checked_steps(matmul, *operands(4, 20, 8), block=(2, 2))["streamline"]
    assert "if i < A.shape[0]" in str(step.before)
    assert "if i < A.shape[0]" not in str(step.after)
    assert "A.shape[0] % 4 == 0" in [text(each.condition) for each in step.after.assumptions]
