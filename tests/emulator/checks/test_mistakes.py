"""Classic mistakes. Each kernel makes one if `wrong` is true, and is otherwise beyond reproach."""

import numpy as np
import pytest
from numba import cuda, float32, int32

from tests.emulator.checks.inspecting import floats, inspect, kinds, zeros

FULL = 0xFFFFFFFF
MISTAKES = []


def mistake(kind, grid, block, *args, **settings):
    """The finding must be the only one, and lie on a line that ends in `# here`."""

    def register(function):
        kernel = cuda.jit(function)
        case = (kernel, kind, grid, block, args, settings)
        MISTAKES.append(pytest.param(*case, id=function.__name__))
        return kernel

    return register


@cuda.jit(device=True)
def tiled_product(A, B, C, first, second):
    left = cuda.shared.array((8, 8), float32)
    right = cuda.shared.array((8, 8), float32)
    x, y = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, A.shape[1], 8):
        left[ty, tx] = A[y, start + tx]
        right[ty, tx] = B[start + ty, x]
        if first:
            cuda.syncthreads()
        for k in range(8):
            total += left[ty, k] * right[k, tx]  # here
        if second:
            cuda.syncthreads()
    C[y, x] = total


# With all ones, no order of threads could change the answer.
ONES = np.ones((16, 16), np.float32)


@mistake("race", (2, 2), (8, 8), ONES, ONES, ONES)
def no_barrier_after_loading(A, B, C, wrong):
    tiled_product(A, B, C, not wrong, True)


@mistake("race", (2, 2), (8, 8), ONES, ONES, ONES)
def no_barrier_before_reloading(A, B, C, wrong):
    tiled_product(A, B, C, True, not wrong)


@mistake("race", 1, 64, floats(64))
def tree_sum_trusts_lockstep(a, wrong):
    part = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    part[t] = a[t]
    cuda.syncthreads()
    for width in (32, 16, 8, 4, 2, 1):
        if t < width:
            part[t] += part[t + width]  # here
        if not wrong:
            cuda.syncwarp()
    if t == 0:
        a[0] = part[0]


@mistake("race", 1, 64, floats(64))
def syncwarp_for_a_whole_block(a, wrong):
    tile = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    tile[t] = a[t]
    cuda.syncwarp()
    a[t] = tile[63 - t if wrong else t ^ 31]  # here


@mistake("race", 1, 32, floats(32))
def syncwarp_of_half_the_lanes(a, wrong):
    tile = cuda.shared.array(32, float32)
    t = cuda.threadIdx.x
    tile[t] = a[t]
    cuda.syncwarp(0xFFFF << (t & 16))
    a[t] = tile[t ^ (16 if wrong else 8)]  # here


@mistake("race", 1, 64, floats(64))
def scan_in_place(a, wrong):
    sums = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    sums[t] = a[t]
    step = 1
    while step < 64:
        cuda.syncthreads()
        before = sums[t - step] if t >= step else float32(0)  # here
        if not wrong:
            cuda.syncthreads()
        sums[t] += before
        step *= 2
    a[t] = sums[t]


@mistake("race", 1, 64, floats(64))
def one_of_the_readers_overwrites(a, wrong):
    common = cuda.shared.array(1, float32)
    t = cuda.threadIdx.x
    if t == 0:
        common[0] = 2
    cuda.syncthreads()
    a[t] *= common[0]  # here
    if wrong:
        cuda.syncwarp()
    else:
        cuda.syncthreads()
    if t == 63:
        common[0] = 3


@mistake("race", 4, 32, np.arange(128) % 7, zeros(7))
def histogram_without_atomics(values, bins, wrong):
    value = values[cuda.grid(1)]
    if wrong:
        bins[value] += 1  # here
    else:
        cuda.atomic.add(bins, value, 1)


@mistake("race", 2, 32, zeros(1))
def writers_that_disagree(flag, wrong):
    flag[0] = cuda.blockIdx.x if wrong else 1  # here


@mistake("race", 4, 32, floats(128), floats(128))
def stencil_in_place(a, out, wrong):
    i = cuda.grid(1)
    total = a[max(i - 1, 0)] + a[i]  # here
    cuda.syncthreads()
    (a if wrong else out)[i] = total


@mistake("race", 4, 32, zeros(4))
def one_block_clears_the_total(totals, wrong):
    mine = 0 if wrong else cuda.blockIdx.x
    if cuda.grid(1) == 32 * mine:
        totals[mine] = 0  # here
    cuda.syncthreads()
    cuda.atomic.add(totals, mine, 1)


@mistake("race", 1, 64, zeros(1), zeros(1))
def reads_a_count_too_soon(count, out, wrong):
    cuda.atomic.add(count, 0, 1)
    if not wrong:
        cuda.syncthreads()
    if cuda.threadIdx.x == 63:
        out[0] = count[0]  # here


@mistake("race", 1, 32, zeros(32))
def bytes_of_a_neighbours_word(a, wrong):
    t = cuda.threadIdx.x
    octets = a.view(np.uint8)
    if t < 4:
        octets[t] = t
    if t == 4:
        a[2] = a[0 if wrong else 1]  # here


@mistake("race", 1, 32, floats(32), shared_bytes=256)
def dynamic_arrays_overlap(a, wrong):
    values = cuda.shared.array(0, float32)
    labels = cuda.shared.array(0, int32)[16 if wrong else 32 :]
    t = cuda.threadIdx.x
    values[t] = a[t]  # here
    labels[t] = t  # here


@mistake("race", 5, 32, floats(5), zeros(1), floats(1))
def last_block_without_a_fence(parts, done, out, wrong):
    is_last = cuda.shared.array(1, int32)
    t = cuda.threadIdx.x
    if t == 0:
        parts[cuda.blockIdx.x] = 1
        if not wrong:
            cuda.threadfence()
        is_last[0] = cuda.atomic.add(done, 0, 1) == cuda.gridDim.x - 1
    cuda.syncthreads()
    if is_last[0] and t < cuda.gridDim.x:
        cuda.atomic.add(out, 0, parts[t])  # here
        if t == 1:
            done[0] = 0


@mistake("race", 3, 40, zeros(2), zeros(1))
def a_lock_for_each_side(locks, total, wrong):
    lock = cuda.grid(1) % 2 if wrong else 0
    while cuda.atomic.cas(locks, lock, 0, 1) != 0:
        pass
    cuda.threadfence()
    total[0] += 1  # here
    cuda.threadfence()
    cuda.atomic.exch(locks, lock, 0)


@mistake("race", 2, 1, zeros(1), zeros(2))
def block_fence_between_blocks(flag, message, wrong):
    if cuda.blockIdx.x == 0:
        message[0] = 7
        if wrong:
            cuda.threadfence_block()
        else:
            cuda.threadfence()
        cuda.atomic.exch(flag, 0, 1)
    else:
        while cuda.atomic.add(flag, 0, 0) == 0:
            pass
        message[1] = message[0]  # here


@mistake("out-of-bounds", 4, 32, floats(100))
def guard_off_by_one(a, wrong):
    i = cuda.grid(1)
    if i < a.size + wrong:
        a[i] *= float32(2)  # here


@mistake("out-of-bounds", 1, (8, 8), floats(6, 4))
def axes_swapped(a, wrong):
    x, y = cuda.grid(2)
    rows, columns = a.shape
    if x < (rows if wrong else columns) and y < 3:
        a[y, x] = 1  # here


@mistake("out-of-bounds", 2, 32, floats(64))
def global_index_into_a_tile(a, wrong):
    tile = cuda.shared.array(32, float32)
    tile[cuda.grid(1) if wrong else cuda.threadIdx.x] = a[cuda.grid(1)]  # here


@mistake("uninitialized-read", 2, 32, zeros(2))
def only_the_first_block_clears(out, wrong):
    count = cuda.shared.array(1, int32)
    if (cuda.grid(1) if wrong else cuda.threadIdx.x) == 0:
        count[0] = 0
    cuda.syncthreads()
    cuda.atomic.add(count, 0, 1)  # here
    cuda.syncthreads()
    out[cuda.blockIdx.x] = count[0] * 0


@mistake("uninitialized-read", 1, 32, floats(20))
def ragged_tile_is_not_padded(a, wrong):
    tile = cuda.shared.array(32, float32)
    t = cuda.threadIdx.x
    if t < a.size or not wrong:
        tile[t] = a[t] if t < a.size else float32(0)
    cuda.syncthreads()
    if t == 0:
        a[0] = sum(tile)  # here


@mistake("uninitialized-read", 2, 8, floats(16))
def local_sums_start_as_they_are(a, wrong):
    sums = cuda.local.array(4, float32)
    if cuda.blockIdx.x == 0 or not wrong:
        sums[:] = 0
    sums[2] += a[cuda.grid(1)]  # here
    a[cuda.grid(1)] = sums[2]


@mistake("uninitialized-read", 1, 32, floats(32), written={0: np.zeros(32, bool)})
def adds_to_fresh_memory(out, wrong):
    t = cuda.threadIdx.x
    if not wrong:
        out[t] = 0
    out[t] += float32(1)  # here


@mistake("divergent-barrier", 1, 64, floats(64))
def a_barrier_in_each_branch(a, wrong):
    if cuda.threadIdx.x < 32 or not wrong:
        cuda.syncthreads()  # here
    else:
        cuda.syncthreads()


@mistake("divergent-barrier", 1, 64, floats(64))
def barrier_under_a_guard(a, wrong):
    t = cuda.threadIdx.x
    if t < 16 or not wrong:
        cuda.syncthreads()  # here
    a[t] = 0


@mistake("divergent-barrier", 1, 32, floats(32))
def shuffle_under_a_guard(a, wrong):
    t = cuda.threadIdx.x
    if t < 16:
        a[t] = cuda.shfl_xor_sync(FULL if wrong else 0xFFFF, a[t], 1)  # here
    cuda.syncthreads()


@mistake("hang", 1, 64, floats(64), step_limit=100_000)
def halving_never_reaches_zero(a, wrong):
    width = 32
    while width >= 1 - wrong:  # here
        for _ in range(3):
            cuda.syncthreads()
        width //= 2


@mistake("hang", 2, 1, zeros(1), step_limit=100_000)
def waits_for_a_later_block(flag, wrong):
    if cuda.blockIdx.x == wrong:
        cuda.atomic.exch(flag, 0, 1)
    while cuda.atomic.add(flag, 0, 0) == 0:  # here
        pass


@mistake("uncoalesced", 1, (32, 32), floats(32, 32))
def x_walks_down_a_column(a, wrong):
    x, y = cuda.grid(2)
    a[(x, y) if wrong else (y, x)] += a[0, 0] * float32(0) if x + y == 0 else float32(1)  # here


@mistake("bank-conflicts", 1, (32, 32), floats(32, 32))
def transpose_without_padding(a, wrong):
    tile = cuda.shared.array(32 * 33, float32)
    x, y = cuda.grid(2)
    row = 32 if wrong else 33
    tile[y * row + x] = a[y, x]
    cuda.syncthreads()
    a[y, x] = tile[x * row + y]  # here


@mistake("negative-index", 1, 32, floats(32), floats(32))
def left_neighbour_of_the_first(a, out, wrong):
    i = cuda.grid(1)
    out[i] = a[i - 1] if i > 0 or wrong else a[-1]  # here


@mistake("early-exit", 1, 64, floats(50))
def returns_before_a_barrier(a, wrong):
    t = cuda.threadIdx.x
    if wrong and t >= a.size:
        return
    cuda.syncthreads()  # here
    if t < a.size:
        a[t] = 0


@mistake("never-written", 3, 32, floats(100))
def grid_rounded_down(a, wrong):
    for i in range(cuda.grid(1), 96 if wrong else a.size, cuda.gridsize(1)):
        a[i] = 1  # here


@mistake("float64", 1, 32, floats(32))
def python_literal_widens(a, wrong):
    i = cuda.grid(1)
    if wrong:
        a[i] *= 0.5  # here
    else:
        a[i] *= float32(0.5)


def run(kernel, grid, block, args, settings, wrong):
    written = {position: mask.copy() for position, mask in settings.get("written", {}).items()}
    copies = (arg.copy() for arg in args)
    return inspect(kernel, grid, block, *copies, wrong, **settings | {"written": written})


@pytest.mark.parametrize(("kernel", "kind", "grid", "block", "args", "settings"), MISTAKES)
def test_the_mistake_is_found_and_its_twin_is_clean(kernel, kind, grid, block, args, settings):
    found = run(kernel, grid, block, args, settings, wrong=True)
    assert set(kinds(found)) == {kind}
    assert all(fault.span.text.endswith("# here") and fault.repair for fault in found.faults)
    assert found.faults == run(kernel, grid, block, args, settings, wrong=True).faults
    assert run(kernel, grid, block, args, settings, wrong=False).faults == ()
