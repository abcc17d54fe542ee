"""Histograms and scans."""

import math

import numpy as np
from numpy.random import Generator

from kernelkit.exercises.common import Array, Inputs, starter_and_solution
from kernelkit.grading.exercise import Exercise


def spectrum(rng: Generator, n: int) -> Inputs:
    """A few sharp lines, of which two are cut off by the first bin and the last."""
    lines = rng.choice([0, 255, 662, 999], n)
    energies = rng.normal(lines, 6).round().clip(0, 999).astype(np.int32)
    return {"energies": energies, "counts": rng.integers(1, 50, 1000).astype(np.int32)}


def tallied(energies: Array, counts: Array) -> None:
    np.add.at(counts, energies, 1)


def tally_blocks(n: int) -> int:
    return min(4, (n + 255) // 256)


thousand_bins = Exercise(
    "thousand-bins",
    title="Fewer global atomics",
    task="""
        A detector gives each gamma ray an energy from 0 to 999, and most fall in a few sharp
        lines. This kernel adds a new batch to `counts`. It is right, with a global atomic for each
        ray. Bring that down to one for each block and each energy *that occurs*. The grader
        launches up to four blocks of 256 threads, so there are more bins than threads. They should
        all share the counting.
    """,
    answer="tally",
    starter="""
        @cuda.jit
        def tally(energies, counts):
            for i in range(cuda.grid(1), len(energies), cuda.gridsize(1)):
                cuda.atomic.add(counts, energies[i], 1)
    """,
    hints=[
        "Give the block 1,000 bins in shared memory. Clear, wait, count, wait, and merge.",
        "One thread can no longer mind one bin. To clear and to merge, deal the bins out: "
        "`for b in range(cuda.threadIdx.x, 1000, 256)`.",
        "Most bins stay empty. An atomic that adds zero is still an atomic.",
    ],
    solution="""
        @cuda.jit
        def tally(energies, counts):
            bins = cuda.shared.array(1000, int32)
            for b in range(cuda.threadIdx.x, 1000, 256):
                bins[b] = 0
            cuda.syncthreads()
            for i in range(cuda.grid(1), len(energies), cuda.gridsize(1)):
                cuda.atomic.add(bins, energies[i], 1)
            cuda.syncthreads()
            for b in range(cuda.threadIdx.x, 1000, 256):
                if bins[b] > 0:
                    cuda.atomic.add(counts, b, bins[b])
    """,
    explanation="""
        There are two kinds of loop here. Those over bins stride by the *block*, since each block
        has all the bins. The one over rays strides by the *grid*, since each ray counts once. The
        private bins start at zero, and not at `counts`, or every block would add the old counts.
    """,
    sizes=[6000, 255, 257, 1],
    inputs=spectrum,
    reference=tallied,
    launch=lambda n: (tally_blocks(n), 256),
    at_most={"global_atomics": lambda n, energies: tally_blocks(n) * len(np.unique(energies))},
    at_least={"active_threads": lambda n: min(n, 256 * tally_blocks(n))},
)

scan_rows = Exercise(
    "scan-rows",
    title="A scan with no race",
    task="""
        Each block of 128 threads should scan one row, of up to 128 elements. This kernel has the
        lesson's race. The lesson's repair would take 14 barriers, and you may have only 8. Keep
        the work shared out: a block may make 8 global loads, and 160 requests to shared memory.
    """,
    **starter_and_solution("""
        @cuda.jit
        def scan_rows(a, out):
    -       sums = cuda.shared.array(128, int32)
    +       sums = cuda.shared.array((2, 128), int32)
            row, t = cuda.blockIdx.x, cuda.threadIdx.x
    -       sums[t] = a[row, t] if t < a.shape[1] else 0
    +       mine = a[row, t] if t < a.shape[1] else 0
    +       side = 0
            for reach in (1, 2, 4, 8, 16, 32, 64):
    +           sums[side, t] = mine
                cuda.syncthreads()
                if t >= reach:
    -               sums[t] += sums[t - reach]
    +               mine += sums[side, t - reach]
    +           side = 1 - side
            if t < a.shape[1]:
    -           out[row, t] = sums[t]
    +           out[row, t] = mine
    """),
    hints=[
        "The second barrier keeps a write from spoiling a read. What if they went to different "
        "arrays, like lesson 5's two rings?",
        "Declare `sums` with the shape `(2, 128)`. Each round reads one half and writes the other.",
        "A thread with `t < reach` has nothing to add, but must still carry its value across. "
        "After seven rounds, which half has the result?",
    ],
    explanation="""
        Each round publishes its values on the side that the last round did not read. A side is
        overwritten two rounds later, and the barrier of the round between protects it. For fewer
        barriers still, scan each warp with `cuda.shfl_up_sync`, and pass only the four warps'
        totals through shared memory. That takes one.
    """,
    sizes=[(3, 128), (2, 127), (5, 33), (1, 1)],
    inputs=lambda rng, rows, columns: {
        "a": rng.integers(1, 100, (rows, columns)).astype(np.int32),
        "out": np.empty((rows, columns), np.int32),
    },
    outputs="out",
    reference=lambda a: a.cumsum(axis=1),
    launch=lambda rows: (rows, 128),
    at_most={
        "barriers": lambda rows: 8 * rows,
        "global_load_requests": lambda rows: 8 * rows,
        "shared_requests": lambda rows: 160 * rows,
    },
)

long_scan = Exercise(
    "long-scan",
    title="Longer than a block",
    task="""
        `scan_chunks` is right: each block scans its own 128 elements, and reports their total.
        Finish `long_scan`, which gets device arrays of up to 128 × 128 elements. You may make
        three launches, and each block's worth of elements may cost 24 global loads. So no thread
        has time to add up all the totals before its own. Keep a thread for each element.
    """,
    **starter_and_solution("""
        @cuda.jit
        def scan_chunks(a, out, totals):
            sums = cuda.shared.array(128, int32)
            t, i = cuda.threadIdx.x, cuda.grid(1)
            sums[t] = a[i] if i < len(a) else 0
            for reach in (1, 2, 4, 8, 16, 32, 64):
                cuda.syncthreads()
                before = sums[t - reach] if t >= reach else 0
                cuda.syncthreads()
                sums[t] += before
            if i < len(a):
                out[i] = sums[t]
            if t == 127:
                totals[cuda.blockIdx.x] = sums[t]


    +   @cuda.jit
    +   def add_the_past(out, so_far):
    +       b, i = cuda.blockIdx.x, cuda.grid(1)
    +       if b > 0 and i < len(out):
    +           out[i] += so_far[b - 1]
    +
    +
        def long_scan(a, out):
            blocks = (len(a) + 127) // 128
            totals = cuda.device_array(blocks, np.int32)
            scan_chunks[blocks, 128](a, out, totals)
    +       so_far = cuda.device_array(blocks, np.int32)
    +       scan_chunks[1, 128](totals, so_far, cuda.device_array(1, np.int32))
    +       add_the_past[blocks, 128](out, so_far)
    """),
    hints=[
        "Every element of chunk 2 is too small by the same amount. What amount?",
        "There are at most 128 totals, and you have a kernel that scans 128 elements. Launch it "
        "again, with one block.",
        "Write a small kernel that adds the scanned total of chunk `b - 1` to each element of "
        "chunk `b`. Chunk 0 is finished already.",
    ],
    explanation="""
        The ends of the launches are the waits between blocks. The middle stage is itself a scan,
        so for a longer array `long_scan` can call itself there: five launches then reach two
        million elements. Unlike the compiler's chunks of 16, every access here is coalesced.
    """,
    sizes=[700, 128, 129, 1, 128 * 128],
    inputs=lambda rng, n: {
        "a": rng.integers(1, 100, n).astype(np.int32),
        "out": np.empty(n, np.int32),
    },
    outputs="out",
    reference=lambda a: a.cumsum(),
    at_most={"launches": 3, "global_load_requests": lambda n: 24 * math.ceil(n / 128)},
    at_least={"active_threads": lambda n: n},
)


def launches_of_one_scan(n: int) -> int:
    """Its two ends, its rounds, and five to spare: fewer than a second scan would take."""
    return 2 + math.ceil(math.log2(math.ceil(n / 16))) + 5


evens_first = Exercise(
    "evens-first",
    title="Evens first",
    task="""
        This function puts the even keys before the odd ones, and keeps the order within each kind.
        Do that for each bit in turn and the keys are sorted, which is how GPUs sort. But its
        counter keeps it on the CPU. Rewrite it in plain Python and NumPy so that it runs in
        parallel. The budget has room for *one* `np.cumsum` and a few plain loops, but not for a
        second scan, nor for each thread to count the keys before its own.
    """,
    kind="loops",
    starter="""
        def evens_first(keys, out):
            place = 0
            for parity in range(2):
                for i in range(len(keys)):
                    if keys[i] % 2 == parity:
                        out[place] = keys[i]
                        place += 1
    """,
    hints=[
        "`odds = np.cumsum(keys % 2)` says how many odd keys there are up to each `i`. How many "
        "even ones does that make? You need no second scan.",
        "An even key moves left, by the number of odd keys before it. An odd key goes after all "
        "the `len(keys) - odds[-1]` even ones.",
        "The compiler cannot prove that places which come from data are all different. You know "
        "that they are, so promise it with `prange`.",
    ],
    solution="""
        def evens_first(keys, out):
            odds = np.cumsum(keys % 2)
            n = len(keys)
            for i in prange(n):
                if keys[i] % 2 == 0:
                    out[i - odds[i]] = keys[i]
                else:
                    out[n - odds[n - 1] + odds[i] - 1] = keys[i]
    """,
    explanation="""
        A counter that says where to write next is a scan in disguise. Once it is an array, every
        thread can look up its own place. An atomic counter would hand out places too, but in
        whatever order the threads arrive, and the sort depends on the order being kept.
    """,
    sizes=[1000, 511, 513],
    inputs=lambda rng, n: {"keys": rng.integers(0, 10_000, n), "out": np.empty(n, np.int64)},
    outputs="out",
    reference=lambda keys: keys[np.argsort(keys % 2, kind="stable")],
    at_most={
        "launches": launches_of_one_scan,
        "global_load_requests": lambda n: n,
        "shared_requests": lambda n: n,
    },
)

EXERCISES = [thousand_bins, scan_rows, long_scan, evens_first]
