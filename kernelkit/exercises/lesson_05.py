"""Shared memory and barriers: six broken kernels, each with another fault."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from kernelkit.exercises.common import Array, Inputs, starter_and_solution
from kernelkit.grading.exercise import Exercise

LENGTHS = [300, 127, 128, 129, 1]


def blocks(n: int) -> int:
    return (n + 127) // 128


def a_thread_for_each(n: int) -> tuple[int, int]:
    return blocks(n), 128


def samples_with_halo(halo: int) -> Callable[[Generator, int], Inputs]:
    return lambda rng, n: {
        "a": rng.integers(1, 1000, n + halo).astype(np.float32),
        "out": np.empty(n, np.float32),
    }


# Two loads for each of a block's four warps: enough for any way to fill a tile, but not to skip it.
ONE_TILE = {"global_load_requests": lambda n: 8 * blocks(n), "barriers": blocks}


bends = Exercise(
    "bends",
    title="Bends in a road",
    task="""
        Six kernels follow, each with another fault. In each, try to find the fault by eye before
        you read its grade. A repair must keep the tile, so loads from global memory have a budget,
        and a block may wait only once. Blocks have 128 threads. A task says where it differs.

        The first measures how sharply a road bends: `a[i] - 2 * a[i + 1] + a[i + 2]`. Its author
        remembered both the halo and the barrier. Repair it without a second barrier.
    """,
    **starter_and_solution("""
        @cuda.jit
        def bends(a, out):
            tile = cuda.shared.array(130, float32)
            t, i = cuda.threadIdx.x, cuda.grid(1)
            if i < len(a):
                tile[t] = a[i]
    -       cuda.syncthreads()
            if t < 2 and i + 128 < len(a):
                tile[t + 128] = a[i + 128]
    +       cuda.syncthreads()
            if i < len(out):
                out[i] = tile[t] - float32(2) * tile[t + 1] + tile[t + 2]
    """),
    hints=[
        "Cut the kernel into phases at its barrier. In which phase is the halo written, and in "
        "which is it read?",
        "Threads 0 and 1 write the halo, and threads 126 and 127 read it. Move the barrier to "
        "between those two, outside every `if`.",
    ],
    explanation="""
        Rule 1. The halo is part of the tile, so the barrier must follow the *last* write. Only two
        outputs in 128 are at risk, and on a GPU they might be right in most runs.
    """,
    sizes=LENGTHS,
    inputs=samples_with_halo(2),
    outputs="out",
    reference=lambda a: np.diff(a, 2),
    launch=a_thread_for_each,
    at_most=ONE_TILE,
)


def next_generation(world: Array) -> Any:
    crowd = sliding_window_view(world, (3, 3)).sum(axis=(2, 3))
    return (crowd == 3) | (crowd == 4) & (world[1:-1, 1:-1] == 1)


life = Exercise(
    "life",
    title="The Game of Life",
    task="""
        In Conway's game, a cell's fate depends on the 3×3 window around it. `world` has a border
        of one cell, and `out` has none. Blocks have 16×16 threads, and 16 divides both sizes of
        `out`. This kernel gets nearly every cell right. Which does it get wrong?
    """,
    **starter_and_solution("""
        @cuda.jit
        def life(world, out):
            tile = cuda.shared.array((18, 18), int32)
            x, y = cuda.threadIdx.x, cuda.threadIdx.y
            top, left = cuda.blockIdx.y * 16, cuda.blockIdx.x * 16
    -       tile[y + 1, x + 1] = world[top + y + 1, left + x + 1]
    -       if y < 2:  # the rows above and below
    -           tile[17 * y, x + 1] = world[top + 17 * y, left + x + 1]
    -       if x < 2:  # the columns to the left and right
    -           tile[y + 1, 17 * x] = world[top + y + 1, left + 17 * x]
    +       for number in range(16 * y + x, 18 * 18, 16 * 16):
    +           row, column = number // 18, number % 18
    +           tile[row, column] = world[top + row, left + column]
            cuda.syncthreads()
            crowd = 0
            for di in range(3):
                for dj in range(3):
                    crowd += tile[y + di, x + dj]
            out[top + y, left + x] = crowd == 3 or (crowd == 4 and tile[y + 1, x + 1] == 1)
    """),
    hints=[
        "The tile has 18 × 18 = 324 cells. Count how many the three copies fill.",
        "The corners are missing. Add a case for them, or drop all the cases and deal the 324 "
        "cells out among the 256 threads, as `with_halo` does.",
    ],
    explanation="""
        A halo has corners. Nothing wrote them, so they held whatever was left in shared memory.
        That is often zero, and most cells of a real game are dead, so the fault could hide for a
        long time. Dealing the cells out leaves no case to forget.
    """,
    sizes=[(32, 48), (16, 16), (48, 16)],
    inputs=lambda rng, rows, columns: {
        "world": (rng.random((rows + 2, columns + 2)) < 0.4).astype(np.int32),
        "out": np.empty((rows, columns), np.int32),
    },
    outputs="out",
    reference=next_generation,
    launch=lambda rows, columns: ((columns // 16, rows // 16), (16, 16)),
    at_most={
        "global_load_requests": lambda out: 5 * out.size // 32,  # with no tile, a warp makes 9
        "barriers": lambda out: out.size // 256,
    },
)

loudest = Exercise(
    "loudest",
    title="The loudest sample",
    task="""
        A level meter shows the loudest of nine samples: `out[i]` is `a[i : i + 9].max()`. This
        kernel worked when its window had five, and then somebody widened it.
    """,
    **starter_and_solution("""
        @cuda.jit
        def loudest(a, out):
    -       tile = cuda.shared.array(132, float32)
    +       tile = cuda.shared.array(136, float32)
            t, start = cuda.threadIdx.x, cuda.blockIdx.x * 128
    -       for k in range(t, 132, 128):
    +       for k in range(t, len(tile), 128):
                if start + k < len(a):
                    tile[k] = a[start + k]
            cuda.syncthreads()
            if start + t < len(out):
                best = tile[t]
                for k in range(1, 9):
                    best = max(best, tile[t + k])
                out[start + t] = best
    """),
    hints=[
        "What is the largest index of `tile` that thread 127 reads?",
        "A window of nine needs a halo of eight. The tile's size is written in two places.",
    ],
    explanation="""
        A tile holds the block's outputs, plus the window, less one: 128 + 9 - 1. A GPU need not
        notice an index past a shared array, and may just read whatever lies next to it. Write the
        size once, and derive the rest from it.
    """,
    sizes=LENGTHS,
    inputs=samples_with_halo(8),
    outputs="out",
    reference=lambda a: sliding_window_view(a, 9).max(axis=1),
    launch=a_thread_for_each,
    at_most=ONE_TILE,
)

weekly_rain = Exercise(
    "weekly-rain",
    title="A week of rain",
    task="""
        `a` holds each day's rain, and `out[i]` is the total of the seven days from day `i` on. The
        kernel is right whenever 128 divides `len(out)`. Make it right for any length.
    """,
    **starter_and_solution("""
        @cuda.jit
        def weekly_rain(a, out):
            tile = cuda.shared.array(134, float32)
            t, start = cuda.threadIdx.x, cuda.blockIdx.x * 128
    -       if start + t < len(out):
    -           for k in range(t, min(134, len(a) - start), 128):
    -               tile[k] = a[start + k]
    -           cuda.syncthreads()
    +       for k in range(t, min(134, len(a) - start), 128):
    +           tile[k] = a[start + k]
    +       cuda.syncthreads()
            total = float32(0)
            if start + t < len(out):
                for day in range(7):
                    total += tile[t + day]
                out[start + t] = total
    """),
    hints=[
        "Follow a thread of the last block that has no output. Does it reach the barrier?",
        "Moving the barrier is half of the repair. In the last block, who copies the six days "
        "after the last output?",
        "The copy's loop already stops at the end of `a`. It needs no other guard.",
    ],
    explanation="""
        Rule 3. The threads past the end went round the barrier. They also had work to do before
        it, since the last outputs need six days that only those threads copy. A copy is guarded
        by whether its *input* exists, and a store by whether its *output* does.
    """,
    sizes=LENGTHS,
    inputs=samples_with_halo(6),
    outputs="out",
    reference=lambda a: sliding_window_view(a, 7).sum(axis=1),
    launch=a_thread_for_each,
    at_most=ONE_TILE,
)

streaks = Exercise(
    "streaks",
    title="Row after row",
    task="""
        Here a block smears a strip of a picture sideways. It walks down the strip, and uses the
        same tile for each row in turn. It is right for a picture of one row. You may have two
        barriers for each row. Can you do with one?
    """,
    **starter_and_solution("""
        @cuda.jit
        def streaks(a, out):
            tile = cuda.shared.array(130, float32)
            t, start = cuda.threadIdx.x, cuda.blockIdx.x * 128
            for row in range(len(a)):
                for k in range(t, min(130, a.shape[1] - start), 128):
                    tile[k] = a[row, start + k]
                cuda.syncthreads()
                if start + t < out.shape[1]:
                    out[row, start + t] = tile[t] + tile[t + 1] + tile[t + 2]
    +           cuda.syncthreads()
    """),
    hints=[
        "A phase can reach round the end of a loop. What does a quick thread do next, after it "
        "has stored its output?",
        "It refills the tile while slower threads still read the old row. Make it wait, at a "
        "barrier that every thread reaches.",
    ],
    explanation="""
        Rule 2. The reads of one row and the writes of the next were in the same phase, though in
        the text a barrier stands between them. Every loop that refills a tile needs this second
        barrier, as lesson 9's will. To do with one, declare two tiles and use `tiles[row % 2]`.
    """,
    sizes=[(5, 300), (2, 127), (3, 129), (1, 1)],
    inputs=lambda rng, rows, n: {
        "a": rng.integers(1, 1000, (rows, n + 2)).astype(np.float32),
        "out": np.empty((rows, n), np.float32),
    },
    outputs="out",
    reference=lambda a: a[:, :-2] + a[:, 1:-1] + a[:, 2:],
    launch=a_thread_for_each,
    at_most={
        "global_load_requests": lambda rows, n: 8 * rows * blocks(n),
        "barriers": lambda rows, n: 2 * rows * blocks(n),
    },
)


def cooled(ring: Array, steps: int) -> None:
    for _ in range(steps):
        ring[:] = (np.roll(ring, 1) + ring + np.roll(ring, -1)) / 3


long_ring = Exercise(
    "long-ring",
    title="A long ring",
    task="""
        This ring is too long for one block, so each step is a launch, and the answer is the host's
        function. `ring` is on the device already, and must hold the result at the end. Within a
        block, every rule is kept. Keep a thread for each piece, and make at most two launches for
        each step. The data must stay on the device: `cuda.device_array_like(a)` makes an empty
        array there, and `b[:] = a` copies one to another.
    """,
    answer="cool_ring",
    **starter_and_solution("""
        @cuda.jit
        def one_step(old, new):
            tile = cuda.shared.array(130, float32)
            t, start, n = cuda.threadIdx.x, cuda.blockIdx.x * 128, len(old)
            for k in range(t, 130, 128):
                tile[k] = old[(start + k + n - 1) % n]
            cuda.syncthreads()
            if start + t < n:
                new[start + t] = (tile[t] + tile[t + 1] + tile[t + 2]) / float32(3)


        def cool_ring(ring, steps):
            blocks = (len(ring) + 127) // 128
    +       old, new = ring, cuda.device_array_like(ring)
            for _ in range(steps):
    -           one_step[blocks, 128](ring, ring)
    +           one_step[blocks, 128](old, new)
    +           old, new = new, old
    +       if old is not ring:
    +           ring.copy_to_device(old)
    """),
    hints=[
        "Block 1's halo holds the last piece of block 0. What if block 0 has finished before "
        "block 1 starts?",
        "No barrier can help. Make a second ring with `cuda.device_array_like(ring)`, and let the "
        "two change roles after each launch.",
        "After an odd number of steps, the result is in the spare ring. "
        "`ring.copy_to_device(other)` copies `other` into `ring`.",
    ],
    explanation="""
        Rule 4. The tile protects a block from its own writes, but its halo is another block's
        output. With two rings, no launch writes anything that it reads. Test such a loop on both
        an odd and an even number of steps, since the result ends up in a different ring.
    """,
    sizes=[(1100, 3), (129, 2), (127, 1), (1, 4)],
    inputs=lambda rng, n, steps: {"ring": rng.random(n, np.float32), "steps": steps},
    reference=cooled,
    at_most={"launches": lambda steps: 2 * steps},
    at_least={"threads": lambda n: n},
)

EXERCISES = [bends, life, loudest, weekly_rain, streaks, long_ring]
