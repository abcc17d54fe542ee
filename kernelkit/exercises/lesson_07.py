"""Reductions and rounding."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.random import Generator

from kernelkit.exercises.common import Array, Complaint, Inputs, starter_and_solution
from kernelkit.grading.exercise import Exercise

BLOCKS = 3


def gaps_from(rng: Generator, n: int, lowest: int) -> Inputs:
    return {"gaps": lowest + rng.integers(0, 1000, n), "least": np.array([2**63 - 1])}


def store_least(gaps: Array, least: Array) -> None:
    least[0] = gaps.min()


narrowest_gap = Exercise(
    "narrowest-gap",
    title="The narrowest gap",
    task="""
        This kernel should find the smallest of some gaps. For those between primes it says 0. Why?
        Repair it so that it works for any int64 values, and keep to one atomic for each thread. The
        grader launches 2 blocks of 256 threads, and `least[0]` starts at the largest int64.
    """,
    answer="narrowest",
    **starter_and_solution("""
        @cuda.jit
        def narrowest(gaps, least):
    -       partial = 0
    +       partial = 2**63 - 1
            for i in range(cuda.grid(1), len(gaps), cuda.gridsize(1)):
                partial = min(partial, gaps[i])
            cuda.atomic.min(least, 0, partial)
    """),
    hints=[
        "What does a thread hand in if all its gaps are positive? And if it has no gap at all?",
        "A partial starts at its operator's identity. For which `start` is `min(start, gap)` equal "
        "to `gap`, for every int64? It must be an int64 too, which `math.inf` is not.",
    ],
    explanation="""
        Zero is the identity of a sum. That of a minimum is the type's largest value, or `math.inf`
        for floats. Starting from `gaps[0]` works too, because a minimum is the same however often a
        value counts. For a sum it would not.
    """,
    sizes=[(2000, 2), (1, 2), (513, -500), (511, 2**63 - 1001)],
    inputs=gaps_from,
    reference=store_least,
    launch=lambda: (2, 256),
    at_most={"atomics": 512},
)


def terms(rng: Generator, n: int, threads: int) -> Inputs:
    """None is zero, so a term that is lost always shows."""
    return {"values": rng.integers(1, 100, n, np.int32), "total": np.zeros(1, np.int32)}


def store_sum(values: Array, total: Array) -> None:
    total[0] = values.sum()


tree_for_any_block = Exercise(
    "tree-for-any-block",
    title="A tree for any block",
    task="""
        This tree is right for 128 or 256 threads, but with 96 it loses terms. Follow `half` by hand
        to see whose partial is never read. Make it right for any block of up to 256 threads, with
        one atomic for each block. It must stay a tree: a thread that adds up all the partials alone
        makes too many shared requests. The grader launches 3 blocks.
    """,
    answer="tree_sum",
    **starter_and_solution("""
        @cuda.jit
        def tree_sum(values, total):
            tree = cuda.shared.array(256, int32)
            t = cuda.threadIdx.x
            partial = 0
            for i in range(cuda.grid(1), len(values), cuda.gridsize(1)):
                partial += values[i]
            tree[t] = partial
    -       half = cuda.blockDim.x // 2
    +       half = 128
            while half > 0:
                cuda.syncthreads()
    -           if t < half:
    +           if t < half and t + half < cuda.blockDim.x:
                    tree[t] += tree[t + half]
                half //= 2
            if t == 0:
                cuda.atomic.add(total, 0, tree[0])
    """),
    hints=[
        "With 96 threads, `half` goes 48, 24, 12, 6, 3, 1. Three partials are left before the last "
        "round. How many does that round add up?",
        "Halving loses nothing if it starts from a power of two. Then some threads have no "
        "partner in the first rounds. What must they do?",
    ],
    explanation="""
        The step from 3 to 1 left `tree[2]` behind. So start from a power of two, and let a thread
        with no partner sit the round out. It still comes to the barrier. Compare with what
        `--reduce tree --block 96` generates.
    """,
    sizes=[(1000, 256), (1000, 96), (1000, 255), (100, 33), (5, 1), (1, 2)],
    inputs=terms,
    reference=store_sum,
    launch=lambda threads: (BLOCKS, threads),
    at_most={"atomics": BLOCKS, "shared_requests": 200 * BLOCKS},
)


def marks_of(rng: Generator, n: int) -> Inputs:
    marks = rng.integers(0, 2, n, np.int32)
    marks[:3] = marks[-3:] = 1  # so that the first pair and the last both count
    return {"marks": marks, "count": np.zeros(1, np.int32)}


def store_twins(marks: Array, count: Array) -> None:
    count[0] = (marks[:-2] * marks[2:]).sum()


climb_the_ladder = Exercise(
    "climb-the-ladder",
    title="Climb the ladder",
    task="""
        Twin primes lie 2 apart, like 17 and 19. This should count such pairs of marks, and stands
        below the bottom rung. First make it right. Then climb, and grade each rung, until you are
        within the budget: one launch, at most 32 atomics, and no barrier at all. On a long array,
        at least 1,024 threads must be at work.
    """,
    answer="count_twins",
    starter="""
        @cuda.jit
        def twins_kernel(marks, count):
            i = cuda.grid(1)
            if i < len(marks) - 2:
                count[0] += marks[i] * marks[i + 2]


        def count_twins(marks, count):
            twins_kernel[(len(marks) + 255) // 256, 256](marks, count)
    """,
    hints=[
        "An atomic makes it right. Then launch just 1,024 threads, and let each fold its share "
        "into a partial, with a grid-stride loop.",
        "With no barrier, the warps of a block cannot meet. But the lanes of a warp can, and 1,024 "
        "threads are 32 warps.",
        "After five shuffles, lane 0 of each warp has that warp's total. Every lane must take part "
        "in them, even one that had no element.",
    ],
    solution="""
        @cuda.jit
        def twins_kernel(marks, count):
            partial = 0
            for i in range(cuda.grid(1), len(marks) - 2, cuda.gridsize(1)):
                partial += marks[i] * marks[i + 2]
            for distance in (16, 8, 4, 2, 1):
                partial += cuda.shfl_down_sync(0xFFFFFFFF, partial, distance)
            if cuda.threadIdx.x % 32 == 0:
                cuda.atomic.add(count, 0, partial)


        def count_twins(marks, count):
            twins_kernel[4, 256](marks, count)
    """,
    explanation="""
        With no barrier, the warps of a block cannot meet, so each makes an atomic of its own, and
        1,024 threads are 32 warps. The shuffles stand outside every `if`, because all the lanes in
        the mask must take part. On the lesson's `is_prime`, this finds 342 pairs.
    """,
    sizes=[5000, 3, 33, 1027],
    inputs=marks_of,
    reference=store_twins,
    at_most={"atomics": 32, "barriers": 0, "launches": 1},
    at_least={"active_threads": lambda n: 1024 if n >= 5000 else None},
)


def flaw_in(numbers: Sequence[float]) -> Complaint:
    with np.errstate(all="ignore"):
        a, b, c, d = map(np.float32, numbers)
        by_loop, by_tree = ((a + b) + c) + d, (a + c) + (b + d)
    if not np.isfinite([by_loop, by_tree]).all():
        return "Keep the numbers and their sums within the range of a float32."
    exact = sum(Fraction(float(each)) for each in (a, b, c, d))
    if float(by_loop) != exact:
        return f"The loop rounds: it gives {float(by_loop)}, which is not the exact sum."
    if float(by_tree) == exact:
        return f"The loop is exact, but so is the tree. Both give {float(by_loop)}."
    return None


beat_the_tree = Exercise(
    "beat-the-tree",
    kind="value",
    title="Beat the tree",
    task="""
        A tree *usually* rounds better than a loop. Find four float32 numbers for which the loop's
        `((a + b) + c) + d` is their exact sum, and the tree's `(a + c) + (b + d)` is not.
    """,
    answer="numbers",
    starter="numbers = [1, 2, 3, 4]  # a, b, c and d",
    hints=[
        "A 1 vanishes when it is added to `2**24`. In the tree, make those two meet.",
        "In the loop, the large number must be gone before the small one comes. Terms may be "
        "negative.",
    ],
    solution="numbers = [2**24, -(2**24), 1, 1]",
    explanation="""
        The loop cancels the two large terms first, and gives 2. The tree adds a 1 to `2**24`, loses
        it, and gives 1. No fixed order is best for all data. A tree tends to win on long sums,
        because each term goes through far fewer roundings.
    """,
    check=flaw_in,
)

EXERCISES = [narrowest_gap, tree_for_any_block, climb_the_ladder, beat_the_tree]
