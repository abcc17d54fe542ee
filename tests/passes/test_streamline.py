import numpy as np
import pytest

import kernelkit as kk
from kernelkit.passes import streamline
from tests.support import assert_same, define, steps_of

ROWS, COLUMNS = 9000, 64  # just enough work
IN_A_THREAD = ["find-reductions", "tile"]


def row_sums(body, loop="for k in range(a.shape[1])"):
    """A kernel with one thread for each row, which runs this loop."""
    return define(
        f"""
        def f(a, out, step):
            for i in prange(len(a)):
                s, n = 0.0, a.shape[1]
                {loop}:
                    {body}
                out[i] = s
        """
    )


def arguments(rows=ROWS, step=1):
    return np.random.default_rng(0).random((rows, COLUMNS)), np.zeros(rows), step


def kernel_text(function, *args, **options):
    source = kk.kernel(function, skip=IN_A_THREAD, **options).lower(*args).source
    return source[source.index("@cuda.jit") : source.index("\ndef f(")]


def assert_same_as_plain(function, *args):
    results = []
    for skip in ([], ["streamline"]):
        copies = [np.copy(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        kk.kernel(function, skip=[*IN_A_THREAD, *skip])(*copies)
        results.append(tuple(copies))
    assert_same(*results)


def test_a_hot_loop_gets_unsigned_indices_and_a_counter():
    function = row_sums("s = s / 2 + a[i, k]")
    text = kernel_text(function, *arguments())
    assert "k = 0\n        while k < a.shape[1]:\n" in text
    assert "a[uint64(i), uint64(k)]\n            k += 1\n" in text
    assert "out[i] = s" in text  # which is not in the loop
    assert_same_as_plain(function, *arguments())


def test_a_small_kernel_stays_plain():
    step = steps_of(row_sums("s = s / 2 + a[i, k]"), *arguments(rows=100))["streamline"]
    assert not step.applied
    assert "too little work" in step.reason


def test_code_with_no_kernel_is_declined():
    function = define("def f(a):\n    a[0] = 1")
    assert steps_of(function, np.zeros(3))["streamline"].reason == "there is no kernel"


def test_an_index_that_may_count_from_the_end_stays_signed():
    function = row_sums("s = s / 2 + a[i, k] - a[i, k - 1]")
    assert "uint64" not in kernel_text(function, *arguments())
    assert_same_as_plain(function, *arguments())


@pytest.mark.parametrize(
    ("loop", "body"),
    [
        ("for k in range(1, n)", "s = s / 2 + a[i, k - 1]"),
        ("for k in range(n)", "s = s / 2 + (a[i, k] + a[i, n - 1 - k])"),
        ("for k in range(n)", "if k > 0: s = s / 2 + a[i, k - 1]"),
    ],
)
def test_what_is_known_at_an_access_proves_its_sign(loop, body):
    assert "a[uint64(i), uint64(" in kernel_text(row_sums(body, loop), *arguments())


@pytest.mark.parametrize(
    ("loop", "body"),
    [
        ("for k in range(n)", "s = s / 2 + a[i, k]; n -= 1"),
        ("for k in range(n - 1, -1, -1)", "s = s / 2 + a[i, k]"),
        ("for k in range(0, n, step)", "s = s / 2 + a[i, k]"),
        ("for k in range(64)", "s = s / 2 + a[i, k]"),
        ("for k in range(n)", "if a[i, k] < s: continue\n                    s += a[i, k]"),
    ],
    ids=["bound changes", "counts down", "step of any sign", "constant length", "continue"],
)
def test_loops_that_keep_their_range(loop, body):
    assert "while" not in kernel_text(row_sums(body, loop), *arguments())


def test_a_break_leaves_a_counted_loop():
    function = row_sums("s += a[i, k]\n                    if s > 20: break")
    assert "while k <" in kernel_text(function, *arguments())
    assert_same_as_plain(function, *arguments())


def test_counters_are_those_of_the_plain_kernel(monkeypatch):
    monkeypatch.setattr(streamline, "HOT_ITERATIONS", 1)
    function = row_sums("s = s / 2 + a[i, k]", "for k in range(i % n)")
    fast, plain = (
        kk.kernel(function, skip=[*IN_A_THREAD, *skip]).check(*arguments(rows=100))
        for skip in ([], ["streamline"])
    )
    assert "while" in fast.lowering.source
    assert fast.ok
    assert fast.launches[0].counters == plain.launches[0].counters
