"""Transpose and banks."""

import numpy as np
from numpy.random import Generator

from kernelkit.exercises.common import Inputs, starter_and_solution
from kernelkit.grading.exercise import Exercise


def matrices(rng: Generator, rows: int, columns: int) -> Inputs:
    a = rng.random((rows, columns), np.float32)
    return {"a": a, "out": np.empty((columns, rows), np.float32)}


def a_block_for_each_tile(rows: int, columns: int) -> tuple[tuple[int, int], tuple[int, int]]:
    return ((columns + 31) // 32, (rows + 31) // 32), (32, 32)


def sectors_of_a_copy(rows: int, columns: int) -> int | None:
    """A row that starts in the middle of a sector costs more, so only whole tiles have a limit."""
    return rows * columns // 4 if rows % 32 == columns % 32 == 0 else None


WHOLE_TILES = [(64, 96), (32, 32), (96, 32)]

any_size = Exercise(
    "any-size",
    title="Any size",
    task="""
        This transpose lacks guards, and works only if 32 divides both sizes. Make it right for any
        matrix, with the sectors of a copy and no bank conflict. The grader launches a block of
        32×32 threads for each tile, rounding up. Is one guard enough?
    """,
    answer="transpose",
    **starter_and_solution("""
        @cuda.jit
        def transpose(a, out):
            tile = cuda.shared.array((32, 33), float32)
            x, y = cuda.threadIdx.x, cuda.threadIdx.y
            top, left = cuda.blockIdx.y * 32, cuda.blockIdx.x * 32
    -       tile[y, x] = a[top + y, left + x]
    +       if top + y < a.shape[0] and left + x < a.shape[1]:
    +           tile[y, x] = a[top + y, left + x]
            cuda.syncthreads()
    -       out[left + y, top + x] = tile[x, y]
    +       if left + y < out.shape[0] and top + x < out.shape[1]:
    +           out[left + y, top + x] = tile[x, y]
    """),
    hints=[
        "A thread reads one element of `a`, and writes quite another one of `out`. At the edge, "
        "can it have the one to do and not the other?",
        "Give the load a guard made from its own indices and `a.shape`, and the store one made "
        "from its own indices and `out.shape`.",
        "The barrier stays outside both guards, since every thread of the block must reach it.",
    ],
    explanation="""
        A thread reads one element and writes another, so it needs two different guards. At the
        edge, a thread with nothing to read may still have something to write. The barrier stays
        outside both.
    """,
    sizes=[(64, 96), (31, 33), (33, 31), (1, 1), (1, 70), (100, 150)],
    inputs=matrices,
    outputs="out",
    reference=lambda a: a.T,
    launch=a_block_for_each_tile,
    at_most={"sectors": sectors_of_a_copy, "bank_conflicts": 0},
)

no_room_to_pad = Exercise(
    "no-room-to-pad",
    title="No room to pad",
    task="""
        Go from a 32-way conflict to none, and keep the tile at 32×32: the budget is 4,096 bytes of
        shared memory, and the sectors of a copy. Nothing says that an element must be kept in its
        own column, so long as the writer and the reader agree on where it is. Here 32 divides
        both sizes.
    """,
    answer="tight",
    **starter_and_solution("""
        @cuda.jit
        def tight(a, out):
            tile = cuda.shared.array((32, 32), float32)
            x, y = cuda.threadIdx.x, cuda.threadIdx.y
            top, left = cuda.blockIdx.y * 32, cuda.blockIdx.x * 32
    -       tile[y, x] = a[top + y, left + x]
    +       tile[y, (x + y) % 32] = a[top + y, left + x]
            cuda.syncthreads()
    -       out[left + y, top + x] = tile[x, y]
    +       out[left + y, top + x] = tile[x, (x + y) % 32]
    """),
    hints=[
        "Padding worked because each row started one bank further on than the row above it. Can "
        "you shift a row without making it longer?",
        "Rotate row `r` by `r` places: keep element `(r, c)` at `tile[r, (r + c) % 32]`.",
        "The writer has `r = y` and `c = x`. The reader wants `r = x` and `c = y`. Change both.",
    ],
    explanation="""
        Row `r` is rotated by `r` places, which puts every element in the same bank as padding did.
        Such a shuffle is called a *swizzle*. `x ^ y` works too, and is what `pad-banks` uses when
        padding does not fit or does not help.
    """,
    sizes=WHOLE_TILES,
    inputs=matrices,
    outputs="out",
    reference=lambda a: a.T,
    launch=a_block_for_each_tile,
    at_most={"sectors": sectors_of_a_copy, "bank_conflicts": 0, "shared_bytes": 4096},
)

quarter_turn = Exercise(
    "quarter-turn",
    title="A quarter turn",
    task="""
        This kernel turns a picture anticlockwise, as `np.rot90` does. It is right, but its stores
        are scattered. Make it move no more sectors than a copy, with no bank conflict. Again 32
        divides both sizes.
    """,
    answer="rotate",
    **starter_and_solution("""
        @cuda.jit
        def rotate(a, out):
    +       tile = cuda.shared.array((32, 33), float32)
            x, y = cuda.threadIdx.x, cuda.threadIdx.y
            top, left = cuda.blockIdx.y * 32, cuda.blockIdx.x * 32
    -       out[a.shape[1] - 1 - (left + x), top + y] = a[top + y, left + x]
    +       tile[y, x] = a[top + y, left + x]
    +       cuda.syncthreads()
    +       out[a.shape[1] - 1 - (left + y), top + x] = tile[x, y]
    """),
    hints=[
        "A quarter turn is a transpose whose rows are then put in the opposite order. Start from "
        "a staged transpose.",
        "In both global accesses, `x` must be in the last index. So after the barrier, `x` and `y` "
        "change roles, in the index of `out` and in that of the tile.",
    ],
    explanation="""
        After the barrier, `x` and `y` change roles. The rows of `out` are filled from the bottom
        up, which costs nothing: only the addresses *within* one request matter.
    """,
    sizes=WHOLE_TILES,
    inputs=matrices,
    outputs="out",
    reference=lambda a: np.rot90(a),
    launch=a_block_for_each_tile,
    at_most={"sectors": sectors_of_a_copy, "bank_conflicts": 0},
)

EXERCISES = [any_size, no_room_to_pad, quarter_turn]
