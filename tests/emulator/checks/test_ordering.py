"""Correct ways to pass data between threads, and random programs against an exact model."""

import itertools

import numpy as np
import pytest
from numba import cuda, float32, int32

from tests.emulator.checks.inspecting import floats, inspect, kinds, zeros

READ, WRITE, ATOMIC, BARRIER, SYNCWARP = range(1, 6)


@cuda.jit
def interpret(program, memory, use_shared):
    """A step of `program` has an operation and an operand for each thread."""
    tile = cuda.shared.array(8, int32)
    t = cuda.grid(1)
    if cuda.threadIdx.x == 0:
        tile[:] = 0
    cuda.syncthreads()
    a, total = tile if use_shared else memory, 0
    for step in range(program.shape[0]):
        operation, operand = program[step, t]
        if operation == READ:
            total += a[operand]
        elif operation == WRITE:
            a[operand] = 1000 * (t + 1) + step
        elif operation == ATOMIC:
            cuda.atomic.add(a, operand, 1)
        elif operation == BARRIER:
            cuda.syncthreads()
        elif operation == SYNCWARP:
            cuda.syncwarp(operand)


def random_program(rng, threads):
    program = np.zeros((rng.integers(2, 9), 2 * threads, 2), np.int64)
    actors = rng.choice(2 * threads if rng.random() < 0.3 else threads, 4)
    for step in program:
        match rng.choice(["access", "barrier", "syncwarp"], p=[0.6, 0.15, 0.25]):
            case "barrier":
                step[:, 0] = BARRIER
            case "syncwarp":
                mask = rng.choice([0xFFFFFFFF, 0xFFFFFFFF, 0xFFFF, 0xFFFF0000])
                step[[t for t in range(2 * threads) if mask >> t % threads % 32 & 1]] = (
                    SYNCWARP,
                    mask,
                )
            case "access":
                operation = rng.choice([READ, READ, WRITE, ATOMIC])
                who = rng.choice(actors, 1 if operation == WRITE else rng.integers(1, 4))
                step[who] = operation, rng.integers(2)
    return program


def has_race(program, threads, is_shared):
    """With whole vector clocks: `known[t, u]` is the step before which t has heard from u."""
    known, accesses = np.zeros((2 * threads, 2 * threads), int), []
    for number, step in enumerate(program):
        groups = {}
        for t, (operation, operand) in enumerate(step):
            if operation in (BARRIER, SYNCWARP):
                warp = t % threads // 32 if operation == SYNCWARP else None
                groups.setdefault((t // threads, warp), []).append(t)
            elif operation:
                place = (operand, is_shared and t // threads)
                accesses.append((number, t, operation, place, known[t].copy()))
        for group in groups.values():
            known[np.ix_(group, group)] = number
            known[group] = known[group].max(axis=0)
    return any(
        t != u and here == there and (one != other or one == WRITE) and heard[t] <= step
        for (step, t, one, here, _), (_, u, other, there, heard) in itertools.combinations(
            accesses, 2
        )
    )


def test_random_programs_race_when_an_exact_model_says_so():
    verdicts = []
    for seed in range(1500):
        rng = np.random.default_rng(seed)
        threads, is_shared = int(rng.choice([20, 32, 64])), bool(seed % 2)
        program = random_program(rng, threads)
        found = inspect(interpret, 2, threads, program, zeros(8), is_shared, traced_block=None)
        verdicts.append(has_race(program, threads, is_shared))
        assert ("race" in kinds(found)) == verdicts[-1], seed
    assert 0.3 < np.mean(verdicts) < 0.7


@cuda.jit
def all_read_and_one_writes(out, writer, barrier):
    """With nothing but barriers in a kernel, reads of shared memory take a short cut."""
    common = cuda.shared.array(1, int32)
    t = cuda.threadIdx.x
    if t == 5:
        common[0] = 1
    cuda.syncthreads()
    out[t] = common[0] + common[0]
    if barrier:
        cuda.syncthreads()
    else:
        cuda.shfl_sync(0xFFFFFFFF, 0, 0)  # orders nothing, but lets a warp's reads go first
    if t == writer:
        common[0] = 2


def test_any_of_many_readers_is_caught_when_it_writes():
    for writer, barrier in itertools.product(range(64), (False, True)):
        found = inspect(all_read_and_one_writes, 1, 64, zeros(64), writer, barrier)
        assert set(kinds(found)) == (set() if barrier else {"race"})
        assert found.counters.shared_requests == 1 + 2 * 2 + 1


@cuda.jit
def sum_by_the_last_block(parts, done, out, who_fences):
    is_last = cuda.shared.array(1, int32)
    t = cuda.threadIdx.x
    parts[cuda.grid(1)] = 1
    if who_fences == 0:
        cuda.threadfence()
    cuda.syncthreads()
    if t == 0:
        if who_fences == 1:
            cuda.threadfence()
        is_last[0] = cuda.atomic.inc(done, 0, cuda.gridDim.x) == cuda.gridDim.x - 1
        if who_fences == 2:
            cuda.threadfence()
    cuda.syncthreads()
    if is_last[0]:
        for i in range(t, parts.size, cuda.blockDim.x):
            cuda.atomic.add(out, 0, parts[i])


@pytest.mark.parametrize(
    ("who_fences", "expected"),
    [(0, []), (1, []), (2, ["race"])],
    ids=["all, before the barrier", "one, after it", "one, too late"],
)
def test_a_fence_covers_what_a_barrier_has_gathered(who_fences, expected):
    out = np.zeros(1, np.float32)
    found = inspect(
        sum_by_the_last_block, 7, 48, floats(336), np.zeros(1, np.uint32), out, who_fences
    )
    assert (kinds(found), out[0]) == (expected, 336)


@cuda.jit
def one_lane_holds_the_lock(lock, sums, fences):
    if cuda.laneid == 0:
        while cuda.atomic.compare_and_swap(lock, 0, 1) != 0:
            pass
    cuda.syncwarp()
    sums[cuda.laneid] += 1
    cuda.syncwarp()
    if cuda.laneid == 0:
        if fences:
            cuda.threadfence()
        cuda.atomic.exch(lock, 0, 0)


def test_a_lock_covers_a_whole_warp_through_syncwarp():
    sums = zeros(32)
    assert kinds(inspect(one_lane_holds_the_lock, 3, 96, zeros(1), sums, True)) == []
    assert (sums == 9).all()
    assert kinds(inspect(one_lane_holds_the_lock, 3, 96, zeros(1), sums, False)) == ["race"]


@cuda.jit
def chained_scan(flags, sums):
    """Each block hears only from the one before, but reads what all of them wrote."""
    b = cuda.blockIdx.x
    while b > 0 and cuda.atomic.add(flags, b - 1, 0) == 0:
        pass
    sums[b] = 1 + sum(sums[:b]) % 1000
    cuda.threadfence()
    cuda.atomic.exch(flags, b, 1)


def test_order_passes_along_a_chain_of_flags():
    assert kinds(inspect(chained_scan, 200, 1, zeros(200), zeros(200))) == []


@cuda.jit
def multiply_atomically(product, factors):
    bits = product.view(np.int32)
    old = bits[0]
    while True:
        new = float32(np.int32(old).view(np.float32) * factors[cuda.grid(1)]).view(np.int32)
        seen = cuda.atomic.cas(bits, 0, old, new)
        if seen == old:
            return
        old = seen


def test_the_first_guess_of_a_compare_and_swap_is_no_race():
    product = np.ones(1, np.float32)
    found = inspect(multiply_atomically, 2, 40, product, np.full(80, 2, np.float32))
    assert (kinds(found), product[0]) == ([], 2.0**80)


@cuda.jit
def copy(source, target):
    i = cuda.grid(1)
    target[i] = source[i]


def test_arguments_race_only_where_they_overlap():
    a = floats(64)
    assert kinds(inspect(copy, 1, 32, a[:32], a[32:])) == []
    assert kinds(inspect(copy, 1, 32, a[:32], a[:32])) == []
    assert kinds(inspect(copy, 1, 32, a[::2], a[1::2])) == []
    assert kinds(inspect(copy, 1, 32, a[31::-1], a[32:])) == []
    assert kinds(inspect(copy, 1, 32, a.view(np.uint8)[:32], a[:32])) == ["race"]
    (fault,) = inspect(copy, 1, 32, a[:32], a[1:33]).faults
    assert fault.message == "Race on global `source[1]`."
    assert fault.others[0][1] == "thread 0 writes it, as `target[0]`"
