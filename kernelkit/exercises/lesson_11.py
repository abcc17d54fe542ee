"""Fusion: softmax."""

from typing import Any

import numpy as np
from numpy.random import Generator

from kernelkit.exercises.common import Array, starter_and_solution
from kernelkit.grading.exercise import Exercise


def scores(rng: Generator, shape: tuple[int, ...], axis: int) -> Array:
    """Along `axis` they are close, so that many count. But `exp` of any of them overflows."""
    levels = rng.uniform(100, 200, np.delete(shape, axis))
    return (np.expand_dims(levels, axis) + rng.normal(0, 2, shape)).astype(np.float32)


def largest_weight(x: Array, axis: int) -> Any:
    e = np.exp(x - x.max(axis=axis, keepdims=True))
    return (e / e.sum(axis=axis, keepdims=True)).max(axis=axis)


def warps(n: int) -> int:
    return (n + 31) // 32


surprises = Exercise(
    "surprises",
    title="Fewer launches and bytes",
    task="""
        `surprises` gets two device arrays, and computes how much each weight adds to the entropy,
        `-w * log(w)`. It takes two launches and five trips. Make that one launch and two trips.
        The emulator counts a load for each `w[i]` that you write.
    """,
    starter="""
        @cuda.jit
        def logs(w, temp):
            i = cuda.grid(1)
            if i < len(w):
                temp[i] = math.log(w[i])


        @cuda.jit
        def products(w, temp, out):
            i = cuda.grid(1)
            if i < len(w):
                out[i] = -w[i] * temp[i]


        def surprises(w, out):
            blocks = (len(w) + 127) // 128
            temp = cuda.device_array_like(w)
            logs[blocks, 128](w, temp)
            products[blocks, 128](w, temp, out)
    """,
    hints=[
        "Thread `i` of the second kernel needs only what thread `i` of the first computed. So one "
        "thread can do both, and `temp[i]` can be a variable.",
        "The formula needs `w[i]` twice. Read it into a variable once.",
    ],
    solution="""
        @cuda.jit
        def fused(w, out):
            i = cuda.grid(1)
            if i < len(w):
                weight = w[i]
                out[i] = -weight * math.log(weight)


        def surprises(w, out):
            fused[(len(w) + 127) // 128, 128](w, out)
    """,
    explanation="""
        Fusing saves the store and the load of `temp`, and the variable `weight` saves the second
        load of `w`. The emulator counts the loads in your text, though a GPU's compiler would
        probably have merged those two. It could never have merged the launches.
    """,
    sizes=[1024, 127, 129, 1],
    inputs=lambda rng, n: {
        "w": rng.uniform(0.01, 0.9, n).astype(np.float32),
        "out": np.empty(n, np.float32),
    },
    outputs="out",
    reference=lambda w: -w * np.log(w),
    at_most={"launches": 1, "sectors": lambda n: 2 * ((n + 7) // 8)},
)

top_weight = Exercise(
    "top-weight",
    title="Help the compiler",
    task="""
        The largest weight of a row says how sure the guess is. This function finds it the long way
        round, and stores a full array to do so. Rewrite it so that it takes one launch, and stores
        less than a tenth of a trip. The grader's scores are large enough to overflow `exp`.
    """,
    kind="loops",
    starter="""
        def top_weight(x):
            e = np.exp(x - x.max(axis=1, keepdims=True))
            e /= e.sum(axis=1, keepdims=True)
            return e.max(axis=1)
    """,
    hints=[
        "Before the division, what is `e` at a row's largest score?",
        "It is `exp(0)`. So the largest weight is 1 divided by the row's total, and no other "
        "weight need ever be worked out.",
    ],
    solution="""
        def top_weight(x):
            return 1 / np.exp(x - x.max(axis=1, keepdims=True)).sum(axis=1)
    """,
    explanation="""
        The largest score gives `exp(0)`, which is 1. Now `e` has a single reader, the sum, and is
        fused into it. A compiler moves operations around, but it does not do this algebra for you.
    """,
    sizes=[(12, 512), (5, 513), (3, 700)],
    inputs=lambda rng, rows, columns: {"x": scores(rng, (rows, columns), axis=1)},
    reference=lambda x: largest_weight(x, axis=1),
    at_most={"launches": 1, "global_store_sectors": lambda x: x.nbytes / 32 / 10},
)

one_pass = Exercise(
    "one-pass",
    title="Fuse the two reductions",
    task="""
        The sum had to wait for the maximum, and so each score was read twice. Here a thread finds
        the largest weight of one *column*, so that its loads are coalesced. It tries to do both in
        one loop, with the largest score *so far*. But when a larger one turns up, the terms already
        in `total` were measured against the wrong maximum. Correct them, with no further load.
    """,
    **starter_and_solution("""
        @cuda.jit
        def one_pass(x, top):
            j = cuda.grid(1)
            if j < x.shape[1]:
                greatest, total = x[0, j], float32(1)
                for i in range(1, x.shape[0]):
                    score = x[i, j]
                    if score > greatest:
    +                   total *= math.exp(greatest - score)
                        greatest = score
                    total += math.exp(score - greatest)
                top[j] = float32(1) / total
    """),
    hints=[
        "`total` is a sum of terms `exp(s - old)`, and should become one of `exp(s - new)`. By "
        "what factor does each term differ? Is it the same for all of them?",
        "Multiply `total` by `exp(old - new)`, while you still have the old maximum.",
    ],
    explanation="""
        Each old term `exp(s - old)` becomes `exp(s - new)` when it is multiplied by
        `exp(old - new)`. That factor is below 1, so nothing can overflow. This is called *online
        softmax*. It is what lets fast attention kernels work through a row piece by piece, and
        never store the scores.
    """,
    sizes=[(20, 96), (7, 63), (33, 65), (1, 1)],
    inputs=lambda rng, rows, columns: {
        "x": scores(rng, (rows, columns), axis=0),
        "top": np.empty(columns, np.float32),
    },
    outputs="top",
    reference=lambda x: largest_weight(x, axis=0),
    launch=lambda columns: ((columns + 63) // 64, 64),
    # One to spare, for a loop that reads the first row again.
    at_most={"global_load_requests": lambda rows, columns: (rows + 1) * warps(columns)},
)

EXERCISES = [surprises, top_weight, one_pass]
