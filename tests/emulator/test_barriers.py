import itertools
import random

import numpy as np
import pytest
from numba import cuda, float32, int32, int64

import kernelkit as kk
from kernelkit.emulator.running import workers
from kernelkit.errors import KernelKitError

TILE = 4


def test_tiled_matmul_on_several_threads(launch, monkeypatch):
    @cuda.jit
    def matmul(A, B, C):
        left = cuda.shared.array((TILE, TILE), float32)
        right = cuda.shared.array((TILE, TILE), A.dtype, alignment=16)
        x, y = cuda.grid(2)
        tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
        total = float32(0)
        for start in range(0, A.shape[1], TILE):
            left[ty, tx], right[ty, tx] = A[y, start + tx], B[start + ty, x]
            cuda.syncthreads()
            for k in range(TILE):
                total += left[ty, k] * right[k, tx]
            cuda.syncthreads()
        C[y, x] = total

    monkeypatch.setattr(workers, "CORES", 3)
    monkeypatch.setattr(workers, "_SECONDS_WORTH_A_WORKER", 1e-12)
    A, B, C = np.random.default_rng(0).integers(0, 9, (3, 96, 96)).astype(np.float32)
    launch(matmul, (24, 24), (TILE, TILE), A, B, C)
    np.testing.assert_array_equal(C, A @ B)


@cuda.jit(device=True)
def block_sum(value):
    scratch = cuda.shared.array(8, int64)
    t, width = cuda.threadIdx.x, cuda.blockDim.x // 2
    cuda.syncthreads()
    scratch[t] = value
    while True:
        cuda.syncthreads()
        if width == 0:
            return scratch[0]
        if t < width:
            scratch[t] += scratch[t + width]
        width //= 2


@cuda.jit(device=True)
def block_mean(value):
    return block_sum(value) / cuda.blockDim.x


def test_device_functions_may_wait_in_the_middle_of_an_expression(launch):
    @cuda.jit
    def kernel(a, out):
        i = cuda.grid(1)
        out[i] += a[i] * block_sum(a[i]) - block_mean(a[i] ** 2)
        while block_sum(a[i]) > 20:
            a[i] //= 2

    a, out = np.arange(16), np.ones(16)
    rows = a.reshape(2, 8).copy()
    launch(kernel, 2, 8, a, out)
    expected = 1 + rows * rows.sum(1, keepdims=True) - (rows**2).mean(1, keepdims=True)
    np.testing.assert_array_equal(out, expected.ravel())
    np.testing.assert_array_equal(a, np.r_[rows[0] // 2, rows[1] // 4])


def test_every_kind_of_value_outlives_a_barrier(launch):
    @cuda.jit
    def kernel(a, out, n):
        t = cuda.threadIdx.y * 2 + cuda.threadIdx.x
        n += t
        row, mine = a[t], cuda.local.array(2, int32)
        mine[0], mine[1] = t, 0
        retyped, odd, pair = float32(0.1), row[0] % 2 == 1, (row[1], row[2] * 1j)
        if t >= 0:
            before = 0  # for all that the compiler can tell, it may be undefined
        for k, (x, weight) in enumerate(zip(row, (1, 10, 100))):  # noqa: B905
            cuda.syncthreads()
            if k > 0:
                mine[1] += before * weight
            before = x
        out[t, 0] = retyped * retyped
        retyped = row
        cuda.syncthreads()
        out[t, 1], out[t, 2], out[t, 3] = mine[0] + mine[1], n + retyped[2], odd
        out[t, 4] = pair[0] + pair[1].imag

    a, out, t = np.arange(12).reshape(4, 3), np.zeros((4, 5)), np.arange(4)
    launch(kernel, 1, (2, 2), a, out, 50)
    square = np.full(4, np.float32(0.1) * np.float32(0.1))
    expected = [square, t + 10 * a[:, 0] + 100 * a[:, 1], 50 + t + a[:, 2], t % 2, a[:, 1:].sum(1)]
    np.testing.assert_array_equal(out.T, expected)


@pytest.mark.parametrize("checks", [False, True])
def test_a_record_still_stands_for_its_element_after_a_wait(checks):
    @cuda.jit
    def kernel(a, ones):
        record, pair = a[0], (a[1], True)
        cuda.syncthreads()
        for one in ones:  # with checks, a long loop waits too
            record.x += one
        pair[0].x = 6 + pair[1]

    a = np.zeros(2, [("x", np.int32)])
    assert kk.emulate(kernel, 1, 1, a, np.ones(2000, np.int32), checks=checks).ok
    assert a["x"].tolist() == [2000, 7]


@pytest.mark.parametrize(
    ("loop", "words"),
    [("(a[0], a[1])", "a tuple of records"), ("enumerate(numbers)", "used elsewhere")],
)
def test_a_loop_that_would_not_outlive_a_barrier_is_refused(define, launch, loop, words):
    text = f"""
        @cuda.jit
        def kernel(a):
            numbers = iter(range(6))
            for _ in {loop}:
                cuda.syncthreads()
                a[0].x = next(numbers)
    """
    with pytest.raises(KernelKitError, match=words) as caught:
        launch(define(text).kernel, 1, 1, np.zeros(2, [("x", np.int32)]))
    assert caught.value.line == 6


def test_threads_that_have_returned_do_not_hold_up_a_barrier(launch):
    @cuda.jit
    def reverse(a):
        tile = cuda.shared.array(8, int64)
        t = cuda.threadIdx.x
        if t >= a.size:
            return
        tile[t] = a[t]
        cuda.syncthreads()
        a[t] = tile[a.size - 1 - t]

    a = np.arange(5)
    launch(reverse, 1, 8, a)
    assert list(a) == [4, 3, 2, 1, 0]


def test_a_barrier_that_a_constant_switches_off(define, launch):
    text = """
        @cuda.jit
        def kernel(a):
            if WAIT:
                cuda.syncthreads()
            a[cuda.grid(1)] += 1
    """
    a = np.zeros(4)
    launch(define(text, WAIT=False).kernel, 2, 2, a)
    assert list(a) == [1, 1, 1, 1]


DIVERGENT = """
    @cuda.jit
    def kernel():
        if cuda.blockIdx.y == 0 or cuda.threadIdx.y < 1:
            cuda.syncthreads()
        else:
            cuda.syncthreads()
"""


@pytest.mark.parametrize("blank_lines", [0, 3])  # the second shares the code of the first
def test_threads_at_different_barriers_are_named(define, launch, blank_lines):
    with pytest.raises(KernelKitError) as caught:
        launch(define("    #\n" * blank_lines + DIVERGENT[1:]).kernel, (1, 2), (4, 2))
    assert caught.value.line == 5 + blank_lines
    assert caught.value.reason.startswith(
        "the threads of block (0, 1, 0) wait at different barriers: thread (0, 0, 0) is at this "
        f"one, and thread (0, 1, 0) has reached the one on line {7 + blank_lines}."
    )


def random_statements(rng, depth, in_loop, names):
    """Lines that pass values between threads. Only block-wide `u` and counters steer a barrier."""
    lines = []
    for _ in range(rng.randint(2, 3)):
        kinds = ["mix", "swap"] + ["if", "for", "while"] * (depth > 0) + ["jump"] * in_loop
        n, c = next(names), rng.randint(1, 5)

        def block(in_loop):
            return ["    " + line for line in random_statements(rng, depth - 1, in_loop, names)]

        match rng.choice(kinds):
            case "mix":
                lines += [f"v, w = (v * {c} + w) % 1009, v if t % {c} else w", f"u = (u + {c}) % 7"]
                lines += [f"if v % 61 == {c}: return"] * (c == 1)
            case "swap":
                lines += ["s[t] = v", "BARRIER", f"w += s[(t + {c}) % 6]", "BARRIER"]
            case "if":
                lines += [f"if u % 3 != {c % 3}:", *block(in_loop), "else:", *block(in_loop)]
            case "for":
                lines += [f"for k{n} in range(u % 2, {c}, 2):", *block(True), f"    v += k{n}"]
                lines += ["else:", "    w += 1"] * (c % 2)
            case "while":
                lines += [f"k{n} = 0", f"while k{n} < {c % 3 + 1}:", f"    k{n} += 1", *block(True)]
            case "jump":
                lines += [
                    f"if u % 2 == {c % 2}:",
                    "    BARRIER",
                    rng.choice(["    break", "    continue"]),
                ]
    return lines


@pytest.mark.parametrize("seed", range(6))
def test_random_kernels_agree_with_threads_modelled_as_generators(define, launch, seed):
    statements = random_statements(random.Random(seed), 2, False, itertools.count())
    lines = ["u = b + 0", "v = t + 1", "w = b + 2", "s[t] = 0", "BARRIER", *statements]
    body = "".join(f"    {line}\n" for line in [*lines, "out[b, t] = 10_000 * w + v"])
    module = define(
        "@cuda.jit\ndef kernel(out):\n"
        "    b, t, s = cuda.blockIdx.x, cuda.threadIdx.x, cuda.shared.array(6, int64)\n"
        + body.replace("BARRIER", "cuda.syncthreads()")
        + "def thread(out, b, t, s):\n"
        + body.replace("BARRIER", "yield True")
    )
    out, expected = np.zeros((2, 7, 6), np.int64)
    for b in range(7):
        shared = [0] * 6
        threads = [module.thread(expected, b, t, shared) for t in range(6)]
        while threads:
            threads = [thread for thread in threads if next(thread, False)]
    launch(module.kernel, 7, 6, out)
    assert expected.any()
    np.testing.assert_array_equal(out, expected)


def test_threads_keep_their_own_counters_if_they_meet_in_different_iterations(define, launch):
    text = """
        @cuda.jit
        def kernel(a):
            for k in range(2):
                if cuda.threadIdx.x % 2 == k:
                    cuda.syncthreads()
                    a[cuda.threadIdx.x] += 10 + k
    """
    a = np.zeros(4)
    launch(define(text).kernel, 1, 4, a)
    assert list(a) == [10, 11, 10, 11]
