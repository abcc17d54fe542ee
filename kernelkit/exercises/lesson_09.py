"""Matmul I: tiles and the roofline."""

import numpy as np
from numpy.random import Generator

from kernelkit.exercises.common import Inputs, factors, starter_and_solution, whole_numbers
from kernelkit.grading.exercise import Exercise


def a_block_for_each_tile(rows: int, columns: int) -> tuple[tuple[int, int], tuple[int, int]]:
    return (columns // 16, rows // 16), (16, 16)


def loads_with_tiles(rows: int, depth: int, columns: int) -> int:
    """In each step, each warp loads its part of two tiles."""
    return (rows * columns // 32) * ((depth + 15) // 16) * 2


WHOLE_TILES = [(32, 64, 48), (16, 16, 16), (48, 32, 16)]

one_barrier_short = Exercise(
    "one-barrier-short",
    title="One barrier short",
    task="""
        Someone has saved a barrier. Before you run the cell, name two threads and an element that
        they fight over. With what depth would the kernel be right as it stands? Then repair it,
        with at most two barriers in each step. The grader launches blocks of 16×16 threads, and 16
        divides all the sizes. Keep the tiles.
    """,
    answer="thrifty",
    **starter_and_solution("""
        @cuda.jit
        def thrifty(A, B, C):
            A_tile = cuda.shared.array((16, 16), float32)
            B_tile = cuda.shared.array((16, 16), float32)
            x, y = cuda.threadIdx.x, cuda.threadIdx.y
            j, i = cuda.grid(2)
            total = float32(0)
            for k0 in range(0, A.shape[1], 16):
                A_tile[y, x] = A[i, k0 + x]
                B_tile[y, x] = B[k0 + y, j]
                cuda.syncthreads()
                for dk in range(16):
                    total += A_tile[y, dk] * B_tile[dk, x]
    +           cuda.syncthreads()
            C[i, j] = total
    """),
    hints=[
        "A fast thread finishes its 16 multiply-adds, and goes on to the next step. What does it "
        "do first there? What may a slow thread still be doing?",
        "It is lesson 2's anti-dependence: a write must wait for the reads before it. Put a "
        "barrier between the last read of one step and the first write of the next.",
    ],
    explanation="""
        Thread (0, 0) may finish its sum and refill `A_tile[0, 0]`, while thread (1, 0) has yet to
        read the old value. With a depth of 16 there is only one step, and no refill, so a test at
        that size would have passed.
    """,
    sizes=WHOLE_TILES,
    inputs=factors,
    outputs="C",
    reference=lambda A, B: A @ B,
    launch=a_block_for_each_tile,
    at_most={
        "global_load_requests": loads_with_tiles,
        "barriers": lambda C, depth: (C.size // 256) * (depth // 16) * 2,
    },
)


def fares(rng: Generator, rows: int, depth: int, columns: int, scale: float) -> Inputs:
    made = factors(rng, rows, depth, columns)
    return made | {name: made[name] * np.float32(scale) for name in "AB"}


cheapest_connection = Exercise(
    "cheapest-connection",
    title="The cheapest connection",
    task="""
        `A[i, k]` is the fare from town `i` to airport `k`, and `B[k, j]` the fare from there to
        town `j`. The cheapest trip has the shape of a product, with `+` for `*` and `min` for `+`.
        Here 16 divides the numbers of towns, but there may be any number of airports. Why does
        everyone fly for free? Repair it for fares of any size, and keep the tiles.
    """,
    answer="cheapest",
    **starter_and_solution("""
        @cuda.jit
        def cheapest(A, B, C):
            A_tile = cuda.shared.array((16, 16), float32)
            B_tile = cuda.shared.array((16, 16), float32)
            x, y = cuda.threadIdx.x, cuda.threadIdx.y
            j, i = cuda.grid(2)
    -       best, filler = float32(np.inf), float32(0)
    +       best, filler = float32(np.inf), float32(np.inf)
            for k0 in range(0, A.shape[1], 16):
                A_tile[y, x] = A[i, k0 + x] if k0 + x < A.shape[1] else filler
                B_tile[y, x] = B[k0 + y, j] if k0 + y < A.shape[1] else filler
                cuda.syncthreads()
                for dk in range(16):
                    best = min(best, A_tile[y, dk] + B_tile[dk, x])
                cuda.syncthreads()
            C[i, j] = best
    """),
    hints=[
        "With 20 airports, the second step has 4 real ones. What are the fares through the other "
        "12?",
        "A filler must never win the `min`, however dear the real fares are.",
    ],
    explanation="""
        With 20 airports, the zeros invented twelve more, with free flights. A filler must leave the
        result alone, and for `min` that is infinity. Stopping the inner loop at the true depth
        works too, whatever the operator.
    """,
    sizes=[(32, 20, 48, 1), (16, 1, 16, 1), (16, 32, 32, 1), (32, 15, 16, 1e36)],
    inputs=fares,
    outputs="C",
    reference=lambda A, B: (A[:, :, None] + B).min(axis=1),
    launch=a_block_for_each_tile,
    at_most={"global_load_requests": loads_with_tiles},
)


def both_by_rows(rng: Generator, rows: int, depth: int, columns: int) -> Inputs:
    A, Bt = whole_numbers(rng, rows, depth), whole_numbers(rng, columns, depth)
    return {"A": A, "Bt": Bt, "C": np.empty((rows, columns), np.float32)}


rows_times_rows = Exercise(
    "rows-times-rows",
    title="Rows times rows",
    task="""
        This kernel computes `A @ Bt.T`, where `Bt` holds the columns of `B` as its rows. It is
        right, but its copy of `Bt` walks down a column. Change which thread copies which element,
        so that it loads no more sectors than the lesson's `tiled` would. Then get rid of the bank
        conflicts that this brings. Again 16 divides all the sizes.
    """,
    answer="by_rows",
    **starter_and_solution("""
        @cuda.jit
        def by_rows(A, Bt, C):
            A_tile = cuda.shared.array((16, 16), float32)
    -       B_tile = cuda.shared.array((16, 16), float32)
    +       B_tile = cuda.shared.array((16, 18), float32)
            x, y = cuda.threadIdx.x, cuda.threadIdx.y
            j, i = cuda.grid(2)
            j0 = cuda.blockIdx.x * 16
            total = float32(0)
            for k0 in range(0, A.shape[1], 16):
                A_tile[y, x] = A[i, k0 + x]
    -           B_tile[y, x] = Bt[j0 + x, k0 + y]
    +           B_tile[x, y] = Bt[j0 + y, k0 + x]
                cuda.syncthreads()
                for dk in range(16):
                    total += A_tile[y, dk] * B_tile[dk, x]
                cuda.syncthreads()
            C[i, j] = total
    """),
    hints=[
        "The thread that copies an element need not be one that uses it. Exchange `x` and `y` on "
        "both sides of the copy of `Bt`.",
        "The store now goes down columns of `B_tile`, so pad its rows, as in lesson 6.",
        "A warp here covers *two* neighbouring columns of 16. Which width puts one column in the "
        "even banks, and the other in the odd?",
    ],
    explanation="""
        With `x` and `y` exchanged the load is coalesced, and the store goes down a column of the
        tile, as in lesson 6. A warp here covers *two* columns of 16. A width of 18 gives one column
        the even banks and the other the odd, where 17 would leave one conflict in each request.
    """,
    sizes=WHOLE_TILES,
    inputs=both_by_rows,
    outputs="C",
    reference=lambda A, Bt: A @ Bt.T,
    launch=a_block_for_each_tile,
    at_most={
        "global_load_sectors": lambda rows, depth, columns: (
            4 * loads_with_tiles(rows, depth, columns)
        ),
        "bank_conflicts": 0,
    },
)


def both_by_columns(rng: Generator, rows: int, depth: int, columns: int) -> Inputs:
    At, B = whole_numbers(rng, depth, rows), whole_numbers(rng, depth, columns)
    return {"At": At, "B": B, "C": np.empty((rows, columns), np.float32)}


def a_sixteenth_of_the_loads(rows: int, depth: int, columns: int) -> int | None:
    """The starter's warps cover 2 rows of 16. A small product has too little to share."""
    warps = ((rows + 1) // 2) * ((columns + 15) // 16)
    return warps * 2 * depth // 16 if min(rows, depth, columns) > 40 else None


sixteen_times_fewer = Exercise(
    "sixteen-times-fewer",
    title="Sixteen times fewer",
    task="""
        This computes `At.T @ B` with no tiles: `At` holds the rows of `A` as its columns. Make it
        right for any sizes, with no scattered access. Where all three sizes are over 40, it must
        make *at least* 16 times fewer loads than it does now. The lesson's `ragged` reached 15.6,
        so a copy of it will not do. The launch is yours to choose.
    """,
    answer="product",
    starter="""
        @cuda.jit
        def product_kernel(At, B, C):
            j, i = cuda.grid(2)
            if i < C.shape[0] and j < C.shape[1]:
                total = float32(0)
                for k in range(len(B)):
                    total += At[k, i] * B[k, j]
                C[i, j] = total


        def product(At, B, C):
            rows, columns = C.shape
            grid = ((columns + 15) // 16, (rows + 15) // 16)
            product_kernel[grid, (16, 16)](At, B, C)
    """,
    hints=[
        "Get it right with tiles of 16 first. Every thread copies and waits, a tile is filled with "
        "zeros past the edge, and each guard tests the indices of its own access.",
        "In the copy of `At`, `x` must be in the last index: `At[k0 + y, i0 + x]`, where `i0` is "
        "the block's first row of `C`. So that tile is transposed too.",
        "Tiles of 16 save a factor of 16 at best, and ragged edges take some of it back. A block "
        "may have up to 1,024 threads.",
    ],
    solution="""
        @cuda.jit
        def product_kernel(At, B, C):
            At_tile = cuda.shared.array((32, 32), float32)
            B_tile = cuda.shared.array((32, 32), float32)
            x, y = cuda.threadIdx.x, cuda.threadIdx.y
            j, i = cuda.grid(2)
            i0 = cuda.blockIdx.y * 32
            (rows, columns), depth = C.shape, len(B)
            total = float32(0)
            for k0 in range(0, depth, 32):
                k = k0 + y
                At_tile[y, x] = At[k, i0 + x] if k < depth and i0 + x < rows else float32(0)
                B_tile[y, x] = B[k, j] if k < depth and j < columns else float32(0)
                cuda.syncthreads()
                for dk in range(32):
                    total += At_tile[dk, y] * B_tile[dk, x]
                cuda.syncthreads()
            if i < rows and j < columns:
                C[i, j] = total


        def product(At, B, C):
            rows, columns = C.shape
            grid = ((columns + 31) // 32, (rows + 31) // 32)
            product_kernel[grid, (32, 32)](At, B, C)
    """,
    explanation="""
        Tiles of 32 would save a factor of 32 on round sizes, which leaves room for the ragged
        edges. A thread copies from column `i0 + x` of `At`, which has nothing to do with its own
        row `i`, so that is the index to guard. The tile needs no padding: a warp writes one of its
        rows, and all its lanes read one word.
    """,
    sizes=[(70, 45, 90), (1, 1, 1), (31, 33, 17), (33, 31, 15), (61, 97, 43)],
    inputs=both_by_columns,
    outputs="C",
    reference=lambda At, B: At.T @ B,
    at_most={"global_load_requests": a_sixteenth_of_the_loads},
    forbid="uncoalesced",
)

EXERCISES = [one_barrier_short, cheapest_connection, rows_times_rows, sixteen_times_fewer]
