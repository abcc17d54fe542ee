"""The counters, against a plain count of what each warp does in each iteration."""

import math
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from numba import cuda, float32

from kernelkit.arch import DEFAULT_ARCH
from kernelkit.emulator.checks.results import TRACED_ACCESSES, Counters
from tests.emulator.checks.inspecting import floats, inspect, kinds, zeros

TILE = 512


@cuda.jit(device=True)
def gather(a, picks, length):
    total = a.dtype.type(0)
    for j in range(length):
        place = picks[j]
        total += a[place]  # gather
    return total


@cuda.jit
def wander(a, out, trips, lengths, picks):
    tile = cuda.shared.array(TILE, a.dtype)
    t = cuda.grid(1)
    for i in range(cuda.threadIdx.x, TILE, cuda.blockDim.x):
        tile[i] = 0
    cuda.syncthreads()
    total, i, last = a.dtype.type(0), -1, trips[t] - 1
    while i != last:
        i += 1
        length, place = lengths[t, i], picks[t, i, 0]
        if length < 0:  # skip
            continue
        total += gather(a, picks[t, i], length)
        total += tile[place % TILE]  # shared
    out[t] = total  # store


def on_line(inspection, comment):
    found = (counts for span, counts in inspection.lines.items() if span.text.endswith(comment))
    return next(found, Counters())


def plain_count(size, threads, warp_size, trips, lengths, picks):
    """Each request is a list of (lane, byte address), under its warp and iteration."""
    gathers, shared, stores, turns = (defaultdict(list) for _ in range(4))
    for t, count in enumerate(trips):
        block, own = divmod(t, threads)
        warp, lane = (block, own // warp_size), own % warp_size
        stores[warp].append((lane, t * size))
        for i in range(count):
            turns[warp, i].append(lengths[t, i] < 0)
            if lengths[t, i] >= 0:
                shared[warp, i].append((lane, picks[t, i, 0] % TILE * size))
                for j in range(lengths[t, i]):
                    gathers[warp, i, j].append((lane, picks[t, i, j] * size))

    def sectors(requests):
        return sum(len({address // 32 for _, address in lanes}) for lanes in requests.values())

    def conflicts(lanes):
        parts = defaultdict(set)
        for lane, address in lanes:
            words = range(address // 4, (address + size - 1) // 4 + 1)
            parts[lane // (32 // max(1, size // 4))].update(words)
        return sum(max(Counter(w % 32 for w in words).values()) - 1 for words in parts.values())

    return (
        (len(gathers), sectors(gathers)),
        (len(shared), sum(map(conflicts, shared.values()))),
        (len(stores), sectors(stores)),
        sum(len(set(outcomes)) - 1 for outcomes in turns.values()),
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64, np.complex128])
def test_random_patterns_count_as_a_plain_model_does(dtype):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        threads, warp_size = int(rng.integers(1, 100)), (32, 64)[seed % 3 == 2]
        turns, longest = [(6, 4), (300, 2), (3, 400)][seed % 3]  # the long ones fill the logs
        trips = rng.integers(0, turns + 1, 2 * threads)
        lengths = rng.integers(-longest // 2, longest + 1, (2 * threads, turns))
        picks = rng.integers(0, rng.choice([8, 64, 1024]), (2 * threads, turns, longest))
        picks *= rng.choice([1, 2, 4])
        a, out = np.ones(4097, dtype)[1:], np.zeros(2 * threads, dtype)  # wherever NumPy puts them
        arch = replace(DEFAULT_ARCH, warp_size=warp_size)

        found = inspect(wander, 2, threads, a, out, trips, lengths, picks, arch=arch)

        loads, tile, store = (on_line(found, f"# {name}") for name in ("gather", "shared", "store"))
        assert found.exact
        assert (
            (loads.global_load_requests, loads.global_load_sectors),
            (tile.shared_requests, tile.bank_conflicts),
            (store.global_store_requests, store.global_store_sectors),
            on_line(found, "# skip").divergent_branches,
        ) == plain_count(a.itemsize, threads, warp_size, trips, lengths, picks), seed


@cuda.jit
def a_little_of_each(a, total):
    count = cuda.shared.array(1, np.int32)
    i = cuda.grid(1)
    if cuda.threadIdx.x == 0:
        count[0] = 0
    cuda.syncthreads()
    cuda.atomic.add(count, 0, 1)
    if i < a.size:
        a[i] = math.sqrt(a[i]) * float32(2) + cuda.fma(a[i], a[i], a[i])  # arithmetic
        if i % 2:
            cuda.atomic.add(total, 0, 1)  # odd


def test_every_counter_of_a_small_launch():
    found = inspect(a_little_of_each, 2, 64, floats(100), zeros(1))
    assert found.counters == Counters(
        global_load_requests=4 * 4,
        global_store_requests=4,
        shared_requests=2,
        global_load_sectors=4 * 13,
        global_store_sectors=13,
        active_threads=100,
        global_atomics=50,
        shared_atomics=128,
        barriers=2,
        divergent_branches=2 + 1 + 4,
        flops=5 * 100,
    )
    assert on_line(found, "# odd") == Counters(active_threads=50, global_atomics=50)
    assert replace(sum(found.lines.values(), Counters()), active_threads=100) == found.counters
    assert (found.finished, found.blocks, found.faults) == (True, 2, ())


def test_a_slice_of_a_device_array_keeps_its_place_in_the_sectors():
    def sectors(**settings):
        found = inspect(a_little_of_each, 1, 32, floats(32), zeros(1), **settings)
        return found.counters.global_store_sectors

    assert (sectors(), sectors(offsets={0: 4}), sectors(offsets={0: 32})) == (4, 5, 4)


def test_the_traced_block_keeps_its_requests():
    found = inspect(a_little_of_each, 2, 64, floats(100), zeros(1), traced_block=(1, 0, 0))
    stores = [each for each in found.accesses if (each.action, each.space) == ("store", "global")]
    assert [(s.thread, s.array, s.index, s.offset, s.phase) for s in stores] == [
        ((t, 0, 0), "a", (64 + t,), 4 * (64 + t), 1) for t in range(36)
    ]
    assert sorted(Counter(store.request for store in stores).values()) == [4, 32]
    first = found.accesses[0]
    assert (first.span.code, first.space, first.phase) == ("count[0]", "shared", 0)
    assert found.all_accesses
    assert not inspect(a_little_of_each, 2, 64, floats(100), zeros(1), traced_block=None).accesses


@cuda.jit
def read_often(a, out, times, whole):
    t, total = cuda.grid(1), float32(0)
    for k in range(times):
        total += a[(t + k) % 32]
    out[t] = sum(a) if whole else total


def test_a_trace_is_bounded_and_says_so():
    found = inspect(read_often, 1, 32, floats(32), floats(32), 10_000, False)
    assert (len(found.accesses), found.all_accesses) == (TRACED_ACCESSES, False)
    assert (found.counters.global_load_requests, found.exact) == (10_000, True)


def test_requests_too_long_to_hold_are_owned_up_to():
    short, long = (
        inspect(read_often, 1, 32, floats(n), floats(32), 0, True) for n in (999, 99_999)
    )
    assert (short.exact, short.counters.global_load_requests) == (True, 999)
    assert not long.exact
    assert kinds(short) == kinds(long) == []


def test_a_launch_stops_when_enough_requests_are_seen():
    found = inspect(read_often, 100, 32, floats(32), floats(3200), 9, False, most_requests=50)
    assert (found.finished, found.faults) == (False, ())
    assert 5 <= found.blocks <= 7


@cuda.jit
def work_in_registers(out):
    mine = cuda.local.array(8, np.int64)
    for k in range(8):
        mine[k] = 0
    for k in range(1000):
        mine[k % 8] += k
    out[cuda.grid(1)] = mine[0]


def test_local_arrays_use_up_the_work_too_though_they_make_no_requests():
    found = inspect(work_in_registers, 100, 32, floats(3200), most_requests=5000)
    assert (found.finished, found.faults, found.blocks) == (False, (), 9)
    assert 5000 - 9 <= found.local_work < 5100
