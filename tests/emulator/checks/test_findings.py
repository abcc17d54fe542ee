"""The words of findings, when they keep silent, and what finding them may cost."""

import tracemalloc

import numpy as np
import pytest
from numba import cuda, float64, int32
from numba.cuda.random import xoroshiro128p_dtype, xoroshiro128p_uniform_float32

from kernelkit import emulate
from kernelkit.emulator import compile_kernel
from kernelkit.errors import CompileError
from tests.emulator.checks import test_mistakes as mistakes
from tests.emulator.checks.inspecting import floats, inspect, kinds, zeros


def test_a_race_tells_the_element_the_threads_and_where_the_barrier_goes():
    ones = [mistakes.ONES.copy() for _ in range(3)]
    fault, _ = inspect(mistakes.no_barrier_before_reloading, (2, 2), (8, 8), *ones, True).faults
    read = fault.span.line
    assert fault.span.code == "left[ty, k]"
    assert str(fault).splitlines() == [
        "Race on shared `left[0, 0]` in block (0, 0).",
        f"  line {read - 5}  thread (0, 0) writes it",
        f"  line {read}  thread (1, 0) reads it",
        "  No barrier lies between them, and a warp is not in lockstep. Add cuda.syncthreads() "
        f"after the loop on line {read - 1}, before line {read - 5} runs again.",
    ]


@cuda.jit
def differences(a, span):
    i = cuda.grid(1)
    if (i + 1) % span:
        a[i] = a[i + 1] - a[i]


@pytest.mark.parametrize("span", [64, 128, 256])
def test_a_barrier_is_advised_only_if_the_race_stays_within_blocks(span):
    (fault,) = inspect(differences, 4, 64, floats(256), span).faults
    assert "in block 0" in fault.message
    assert ("syncthreads" in fault.repair) == (span == 64)
    assert ("also happens between blocks" in fault.repair) == (span > 64)


def test_repeats_are_merged_and_counted():
    (fault,) = inspect(mistakes.global_index_into_a_tile, 4, 32, floats(128), True).faults
    assert fault.count == 96
    assert "thread 0 of block 1 writes at 32" in fault.message


@cuda.jit
def leave(a, how):
    t = cuda.threadIdx.x
    if how == 0:
        if t >= 20:
            a[t] = 0
            return
        a[t] = cuda.shfl_down_sync(0xFFFFFFFF, a[t], 1)
    elif how == 1:
        if t < 20:
            cuda.syncthreads()
        else:
            a[t] = 0
    elif how == 2:
        for _ in range(t, 50, 32):
            cuda.syncthreads()
    elif how == 3:
        if t < 20:
            cuda.syncwarp()
        a[t] = 0
    elif how == 4:
        for width in (16, 8):
            if t < width:
                cuda.syncthreads()
        if t == 0:
            a[0] = 0
    else:
        cuda.syncwarp(0xFFFF)


def test_leaving_before_a_wait_is_advice_and_going_round_it_is_an_error():
    found = [kinds(inspect(leave, 1, 32, floats(32), how)) for how in range(6)]
    assert found == [["early-exit"]] * 3 + [["divergent-barrier"]] * 3


@cuda.jit(device=True)
def wait_if(test):
    if test:
        cuda.syncthreads()
    return 1


@cuda.jit
def last_thing_done(a, how):
    t = cuda.threadIdx.x
    if how == 0:
        for width in (16, 8):
            if t < width:
                cuda.syncthreads()
    elif how == 1:
        for _ in range(2):
            if t >= 20:
                continue
            cuda.syncthreads()
    elif how == 2:
        a[t] = wait_if(t < 20)
    elif how == 3:
        for k in range(3):
            if k > 0:
                cuda.syncthreads()
            if t >= 20:
                return
    else:
        for i in range(t, 50, 32):
            if cuda.any_sync(0xFFFFFFFF, i >= 0):
                cuda.syncwarp()


def test_going_round_a_barrier_shows_in_a_last_loop_and_in_a_device_function():
    found = [set(kinds(inspect(last_thing_done, 1, 32, floats(32), how))) for how in range(5)]
    assert found == [{"divergent-barrier"}] * 3 + [{"early-exit"}] * 2


@cuda.jit
def repairs(count, lock, states, how):
    own = cuda.shared.array(0, int32)
    t = cuda.threadIdx.x
    if how == 0:
        own[0] += 1
    elif how == 1:
        own[t] = 0
    elif how == 2:
        xoroshiro128p_uniform_float32(states, t // 2)
    elif how == 3:
        while lock[0] == 0:
            pass
    else:
        while cuda.atomic.cas(lock, 0, 0, 1) != 0:
            pass
        count[0] += 1
        if how == 4:
            cuda.atomic.exch(lock, 0, 0)
        else:
            lock[0] = 0


@pytest.mark.parametrize(
    ("how", "kind", "words"),
    [
        (0, "race", "one update is lost"),
        (0, "uninitialized-read", "`own[0]`"),  # the race does not hide it
        (1, "out-of-bounds", "in bytes and not in elements"),
        (2, "race", "a state of its own"),
        (2, "out-of-bounds", "`states[1]`"),
        (3, "hang", "read with an atomic"),
        (4, "race", "cuda.threadfence() after taking it"),
        (5, "race", "Release a lock with cuda.atomic.exch"),
    ],
)
def test_the_words_suit_the_mistake(how, kind, words):
    args = (zeros(1), zeros(1), np.zeros(1, xoroshiro128p_dtype), how)
    found = inspect(repairs, 1, 4, *args, shared_bytes=4, step_limit=10_000)
    assert any(fault.kind == kind and words in str(fault) for fault in found.faults)


def test_an_array_that_the_kernel_declares_may_just_be_too_small():
    @cuda.jit
    def no_halo(a):
        tile = cuda.shared.array(4, int32)
        t = cuda.threadIdx.x
        tile[t + 1] = a[t + 1]

    repairs = {fault.message[:5]: fault.repair for fault in inspect(no_halo, 1, 4, zeros(4)).faults}
    assert repairs == {
        "`a[4]": "Test that the index is below 4 first, with the array's shape.",
        "`tile": "Is it declared large enough? If so, keep the index below 4.",
    }


@cuda.jit
def long_loops(a, n, how):
    k, total = 0, 0
    if how == 0:
        for k in range(n):
            total += k
    elif how == 1:
        while k < n:
            k += 1
        while k > 0:
            k = k - 1
    elif how == 2:
        while a[k] == 0:
            k += 1
    elif how == 3:
        while k != n:
            k += 1
    else:
        while True:
            pass
    a[-1] = total + 1


def test_only_a_loop_that_gets_nowhere_meets_the_step_limit():
    def run(how, step_limit):
        a = zeros(100_000)
        a[-1] = 1
        return inspect(long_loops, 1, 1, a, a.size, how, step_limit=step_limit)

    assert [kinds(run(how, 50_000)) for how in range(4)] == [[], [], [], ["hang"]]
    assert run(3, 5_000_000).finished
    endless = run(4, 50_000)
    assert (endless.finished, endless.faults[0].span.text.strip()) == (False, "while True:")


@cuda.jit(device=True)
def count_to(*limits):
    k = 0
    while k != limits[0]:
        k += 1
    return k


@cuda.jit
def cannot_yield(a, out, limit):
    for x in np.nditer(a):
        out[cuda.grid(1)] += x[()] + count_to(limit)


def test_a_loop_that_cannot_yield_still_runs_and_still_hangs():
    out = zeros(2)
    assert kinds(inspect(cannot_yield, 1, 2, zeros(1000), out, 3)) == []
    assert (out == 3000).all()
    assert kinds(inspect(cannot_yield, 1, 2, zeros(1), out, -1, step_limit=10_000)) == ["hang"]


@cuda.jit(device=True)
def wait_with(*values):
    cuda.syncthreads()


@cuda.jit
def waits_with_a_star(a):
    wait_with(a)  # here


@cuda.jit
def waits_in_nditer(a):
    for _ in np.nditer(a):
        cuda.syncthreads()  # here


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize("kernel", [waits_with_a_star, waits_in_nditer])
def test_a_wait_where_no_thread_can_yield_is_refused(kernel, checked):
    with pytest.raises(CompileError, match="other threads") as caught:
        compile_kernel(kernel, (zeros(2),), checked=checked)
    assert caught.value.span.text.endswith("# here")


@cuda.jit
def fill(out, rows):
    x, y = cuda.grid(2)
    if y < rows and x < out.shape[1]:
        out[y, x] = 1


def test_fresh_memory_learns_what_has_been_written():
    out, written = zeros(4, 6), np.zeros((4, 6), bool)
    (fault,) = inspect(fill, 1, (8, 8), out, 3, written={0: written}).faults
    assert (
        fault.message
        == "This launch never writes 6 of the 24 elements of `out`, such as `out[3, 0]`."
    )
    assert (written == out).all()
    assert kinds(inspect(fill, 1, (8, 8), out, 4, written={0: written})) == []
    assert written.all()


@cuda.jit
def start_a_count(count, by_adding):
    if by_adding:
        cuda.atomic.add(count, 0, 1)
    else:
        cuda.atomic.exch(count, 0, 1)


def test_an_exchange_may_be_the_first_write():
    for by_adding, expected in [(True, ["uninitialized-read"]), (False, [])]:
        written = np.zeros(1, bool)
        found = inspect(start_a_count, 1, 4, zeros(1), by_adding, written={0: written})
        assert (kinds(found), written[0]) == (expected, True)


def test_a_guard_that_spares_part_of_an_array_is_taken_as_meant():
    assert kinds(inspect(fill, 1, (8, 8), zeros(4, 6), 3)) == []
    assert kinds(inspect(fill, 1, (8, 2), zeros(4, 6), 4)) == ["never-written"]


@cuda.jit
def strided(a, out, stride):
    i = cuda.grid(1)
    out[i] = float64(a[i * stride]) * a[0]


@pytest.mark.parametrize(("stride", "expected"), [(0, []), (2, []), (8, ["uncoalesced"])])
def test_broadcasts_small_strides_and_deliberate_float64_draw_no_advice(stride, expected):
    assert kinds(inspect(strided, 1, 64, floats(512), floats(64), stride)) == expected


@cuda.jit
def whole_sums(a, out):
    out[cuda.grid(1)] = a.sum()


def test_a_report_says_when_its_counts_are_rough():
    for size, exact in [(100, True), (10_000, False)]:
        report = emulate(whole_sums, 1, 2, floats(size), floats(2))
        assert (report.launches[0].exact, "roughly" not in str(report)) == (exact, exact)


@cuda.jit
def revisit(a, out, times):
    for _ in range(times):
        for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
            out[i] += a[i % a.size]
    cuda.atomic.add(out, cuda.grid(1), 1)


def test_memory_grows_with_the_arrays_that_are_written_and_with_nothing_else():
    def peak(read, written, times):
        args = (floats(read), floats(written), times)
        inspect(revisit, 1, 32, *args[:2], 0)
        tracemalloc.start()
        assert inspect(revisit, 1, 32, *args).exact
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    base, slack = peak(32, 32, 1000), 50_000
    assert base < 4_000_000
    assert peak(32, 32, 100_000) < base + slack
    assert peak(1_000_000, 32, 1000) < base + slack
    assert peak(32, 1_000_000, 1) < base + 32 * 1_000_000 + slack


def test_unwritten_shared_memory_holds_the_same_on_every_run():
    @cuda.jit
    def kernel(out):
        tile = cuda.shared.array(64, np.float32)
        out[cuda.threadIdx.x] = tile[cuda.threadIdx.x]

    out = np.zeros(64, np.float32)
    inspect(kernel, 1, 64, out)
    assert np.isnan(out).all()
