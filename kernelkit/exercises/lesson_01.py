"""One loop becomes threads."""

from typing import Any

import numpy as np

from kernelkit.exercises.common import Array, samples, starter_and_solution
from kernelkit.grading.exercise import Exercise


def facts_of_a_launch(n: int = 5000, size: int = 192, i: int = 4000) -> dict[str, int]:
    threads = [(block, thread) for block in range(len(range(0, n, size))) for thread in range(size)]
    return {
        "blocks": len(threads) // size,
        "idle threads": len(threads[n:]),
        "block of y[4000]": threads[i][0],
        "thread of y[4000]": threads[i][1],
    }


def silenced(y: Array) -> None:
    y[5::3] = 0


def echoed(x: Array) -> Any:
    return x + np.float32(0.5) * np.pad(x, (1, 0))[:-1]


count_the_threads = Exercise(
    "count-the-threads",
    kind="value",
    title="Count the threads",
    task="""
        The loop `for i in range(5000)` sets `y[i]`, and is launched in blocks of 192 threads. How
        many blocks are there, and how many threads are idle? Which thread of which block computes
        `y[4000]`? Blocks and threads count from 0.
    """,
    answer="prediction",
    starter="""
        prediction = {
            "blocks": ...,
            "idle threads": ...,
            "block of y[4000]": ...,
            "thread of y[4000]": ...,
        }
    """,
    hints=[
        "There are no partial blocks, so round up. The idle threads are those past the end.",
        "`i = block * 192 + thread`, and `thread` is below 192. So divide, and keep the remainder.",
    ],
    solution="""
        prediction = {
            "blocks": (5000 + 191) // 192,
            "idle threads": 27 * 192 - 5000,
            "block of y[4000]": 4000 // 192,
            "thread of y[4000]": 4000 % 192,
        }
    """,
    explanation="""
        26 blocks hold 4992 threads, which is 8 too few. So a 27th is launched, and the guard idles
        184 of its threads. `y[4000]` belongs to thread 160 of block 20.
    """,
    reference=facts_of_a_launch,
)

reverse = Exercise(
    "reverse",
    title="Write the kernel by hand",
    task="""
        `reverse` should store `x` backwards in `out`, with a thread for each element, in blocks of
        128, and no block to spare. Find `i`, guard it, and choose the number of blocks. The grader
        calls `reverse` with 1000 elements, and then with other lengths.
    """,
    starter="""
        @cuda.jit
        def reverse_kernel(x, out):
            i = cuda.threadIdx.x  # which iteration is this thread's?
            out[i] = x[len(x) - 1 - i]


        def reverse(x, out):
            blocks = 1  # how many?
            reverse_kernel[blocks, 128](x, out)
    """,
    hints=[
        "`cuda.threadIdx.x` starts again from 0 in every block. How many threads are in all the "
        "blocks before this one?",
        "The number of blocks is `len(x) / 128`, rounded up. With whole numbers, add 127 first.",
        "The last block now has threads past the end. Put the store under `if i < len(x)`.",
    ],
    solution="""
        @cuda.jit
        def reverse_kernel(x, out):
            i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
            if i < len(x):
                out[i] = x[len(x) - 1 - i]


        def reverse(x, out):
            blocks = (len(x) + 127) // 128
            reverse_kernel[blocks, 128](x, out)
    """,
    explanation="""
        For 1000 elements, eight blocks are launched, and 24 threads are idle. `len(x) // 128 + 1`
        is nearly right, but launches an empty block when 128 divides the length. The formula for
        `i` is so common that it has a short form: `cuda.grid(1)`.
    """,
    sizes=[1000, 1, 127, 128, 129],
    inputs=samples,
    outputs="out",
    reference=lambda x: x[::-1],
    at_most={"blocks": lambda n: (n + 127) // 128, "threads_per_block": 128},
    at_least={"active_threads": lambda n: n},
)

start_and_step = Exercise(
    "start-and-step",
    title="A loop that starts late and skips",
    task="""
        `silence` should set `y[5]`, `y[8]`, `y[11]` and so on to zero, as
        `for i in range(5, len(y), 3)` would. Give each of those iterations a thread, in as few
        blocks of 256 as will do. The loop may be empty, and a GPU refuses an empty grid.
    """,
    answer="silence",
    **starter_and_solution("""
        @cuda.jit
        def silence_kernel(y):
    -       i = cuda.grid(1)  # start at 5, and step by 3
    +       i = 5 + cuda.grid(1) * 3
            if i < len(y):
                y[i] = 0


        def silence(y):
    -       iterations = len(y)  # how many are there?
    -       silence_kernel[(iterations + 255) // 256, 256](y)
    +       iterations = len(range(5, len(y), 3))
    +       if iterations > 0:
    +           silence_kernel[(iterations + 255) // 256, 256](y)
    """),
    hints=[
        "`cuda.grid(1)` numbers the *iterations*: 0, 1, 2 and so on. What is `i` in each of them?",
        "Python can count for you: `len(range(5, len(y), 3))`. Launch only if that is not zero.",
    ],
    explanation="""
        With 1000 elements there are 332 iterations, so two blocks are enough. A thread for each
        *element*, with the test `(i - 5) % 3 == 0`, would be right too, but two of every three
        would idle. Now compile the plain loop, and compare the generated kernel with yours.
    """,
    sizes=[1000, 6, 773, 774, 1],
    inputs=lambda rng, n: {"y": 1 + rng.random(n, np.float32)},
    reference=silenced,
    at_most={"threads": lambda n: 256 * max(1, (len(range(5, n, 3)) + 255) // 256)},
    at_least={"active_threads": lambda n: len(range(5, n, 3))},
)

one_echo = Exercise(
    "one-echo",
    kind="loops",
    title="A loop of your own",
    task="""
        `echo` adds to each sample half of the one before it. It is right, but each iteration hands
        `previous` on to the next, so no kernel comes of it. Rewrite it in plain Python, with the
        same result, so that the compiler can give the samples a thread each.
    """,
    answer="echo",
    starter="""
        def echo(x, out):
            previous = 0.0
            for i in range(len(x)):
                out[i] = x[i] + 0.5 * previous
                previous = x[i]
    """,
    hints=[
        "What is in `previous` when iteration `i` starts? Could that iteration fetch it itself?",
        "`x[i - 1]` is right for every `i` but one. What does `x[-1]` mean in Python?",
    ],
    solution="""
        def echo(x, out):
            for i in range(len(x)):
                if i > 0:
                    out[i] = x[i] + 0.5 * x[i - 1]
                else:
                    out[i] = x[i]
    """,
    explanation="""
        Two iterations now read the same `x[i]`, but reading disturbs nobody. An echo of the
        *output*, `out[i - 1]`, would be another matter: that has to be computed first. The
        generated kernel has two `if` statements, yours and the guard.
    """,
    sizes=[1000, 1, 257],
    inputs=samples,
    outputs="out",
    reference=echoed,
    at_least={"active_threads": lambda n: n - 1},
)

EXERCISES = [count_the_threads, reverse, start_and_step, one_echo]
