"""Nested loops become one kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from kernelkit.exercises.common import Array, Complaint, Inputs, starter_and_solution
from kernelkit.grading.exercise import Exercise

SIBLINGS: dict[str, Callable[[int], range]] = {
    "first": lambda i: range(i + 3, 9),
    "second": lambda i: range(2 * i + 2, 1, -2),
}


def fault_of_prediction(prediction: dict[str, Any]) -> Complaint:
    box, rows = prediction["box"], range(6)
    if not isinstance(box, range) or box.step != 1:
        return "Give the box as `range(start, stop)`."
    taken = {j for sibling in SIBLINGS.values() for i in rows for j in sibling(i)}
    if outside := [j for j in taken if j not in box]:
        return f"One of the loops takes the value {min(outside)}, which is not in your box."
    if not {box[0], box[-1]} <= taken:
        return "Your box holds every iteration, but it is not the smallest that does."
    for name, sibling in SIBLINGS.items():
        for i, j in ((i, j) for i in rows for j in box):
            if bool(prediction[name](i, j)) != (j in sibling(i)):
                does, has = ("turns away", "runs") if j in sibling(i) else ("lets in", "skips")
                return f"The {name} guard {does} i = {i}, j = {j}, which its loop {has}."
    return None


def two_tables(rng: Generator, rows: int) -> Inputs:
    return {"a": rng.random((rows, 32)), "b": rng.random((rows, 32))}


def both_siblings(a: Array, b: Array) -> None:
    a[:, 10:20] += 1
    b[:, 29:13:-3] += 1


def levelled(sound: Array) -> None:
    sound -= sound[:, :1].copy()


def ragged_rows(rng: Generator, rows: int, columns: int) -> Inputs:
    lengths = rng.integers(0, columns + 1, rows)
    lengths[-1] = columns
    sound, faded = rng.random((2, rows, columns))
    return {"sound": sound, "lengths": lengths, "faded": faded}


def faded_rows(sound: Array, lengths: Array, faded: Array) -> None:
    np.copyto(faded, sound / 2, where=np.arange(sound.shape[1]) < lengths[:, None])


box_and_guards = Exercise(
    "box-and-guards",
    kind="value",
    title="Predict the box and the guards",
    task="""
        These two siblings will share one axis, `j`. Give its bounding box as a `range`, and each
        sibling's guard as a condition on `i` and `j`. The grader tries your guards on every thread.

        ```python
        for i in range(6):
            for j in range(i + 3, 9):
                a[i, j] += 1
            for k in range(2 * i + 2, 1, -2):
                b[i, k] += 1
        ```
    """,
    answer="prediction",
    starter="""
        prediction = {
            "box": ...,
            "first": lambda i, j: True,
            "second": lambda i, j: True,
        }
    """,
    hints=[
        "Write out both ranges for `i = 0` and for `i = 5`. Which is the smallest value of all, "
        "and which the largest?",
        "A guard restates the start, the stop and the step. The second loop starts at its *top*, "
        "and takes only every other value from there.",
    ],
    solution="""
        prediction = {
            "box": range(2, 13),
            "first": lambda i, j: i + 3 <= j < 9,
            "second": lambda i, j: j <= 2 * i + 2 and j % 2 == 0,
        }
    """,
    explanation="""
        Both ends of the box come from the second loop, which always ends with 2, and starts at 12
        in the last row. So 6 × 11 threads cover the nest. The second guard need not test `j > 1`,
        because the box ensures it.
    """,
    check=fault_of_prediction,
)

be_the_compiler = Exercise(
    "be-the-compiler",
    title="Be the compiler",
    task="""
        Turn this nest into one launch, for any number of rows. Find the box, launch no more than
        one thread for each of its cells, and write both guards.

        ```python
        for i in range(len(a)):
            for j in range(10, 20):
                a[i, j] += 1
            for k in range(29, 13, -3):
                b[i, k] += 1
        ```
    """,
    answer="siblings",
    starter="""
        @cuda.jit
        def siblings_kernel(a, b):
            i = cuda.blockIdx.x
            j = cuda.threadIdx.x  # where does the box start?
            a[i, j] += 1  # under which guard?
            b[i, j] += 1  # and this?


        def siblings(a, b):
            siblings_kernel[len(a), 32](a, b)  # how wide is the box?
    """,
    hints=[
        "`k` takes the values 29, 26, 23, 20, 17 and 14. The box must hold those, and 10 to 19.",
        "Thread 0 stands for the box's first value, so add that to `cuda.threadIdx.x`.",
        "A falling loop counts its steps from the top: `29 - j` must be a multiple of 3.",
    ],
    solution="""
        @cuda.jit
        def siblings_kernel(a, b):
            i = cuda.blockIdx.x
            j = 10 + cuda.threadIdx.x
            if j < 20:
                a[i, j] += 1
            if j > 13 and (29 - j) % 3 == 0:
                b[i, j] += 1


        def siblings(a, b):
            siblings_kernel[len(a), 20](a, b)
    """,
    explanation="""
        The box is `range(10, 30)`. A falling loop counts its steps from the top. It need not *run*
        downwards, since a map has no order.
    """,
    sizes=[3, 1, 33],
    inputs=two_tables,
    reference=both_siblings,
    at_most={"launches": 1, "threads": lambda rows: 20 * rows},
    at_least={"active_threads": lambda rows: 10 * rows},
)

find_the_race = Exercise(
    "find-the-race",
    title="Find the race",
    task="""
        This naive merge should subtract each row's first sample from the whole row. The grader
        gives each row one block of 64 threads. Before you run it, name two threads that clash.
        Then add one line. Keep all the threads at work, and let each block wait only once.
    """,
    answer="level",
    **starter_and_solution("""
        @cuda.jit
        def level(sound):
            i = cuda.blockIdx.x
            first = sound[i, 0]
    +       cuda.syncthreads()
            for j in range(cuda.threadIdx.x, sound.shape[1], cuda.blockDim.x):
                sound[i, j] -= first
    """),
    hints=[
        "Every thread reads `sound[i, 0]`. Which thread changes it, and what makes that one wait?",
        "The barrier goes after the last read and before the first write. Every thread must reach "
        "it the same number of times.",
    ],
    explanation="""
        Thread 0 sets `sound[i, 0]` to zero, perhaps before thread 63 has read it. A write must wait
        for earlier reads, just as a read must wait for earlier writes. Inside the loop the barrier
        would be wrong, since with 100 columns some threads make two turns and others one.
    """,
    sizes=[(4, 128), (4, 100), (1, 1), (3, 63), (2, 65)],
    inputs=lambda rng, rows, columns: {"sound": rng.random((rows, columns))},
    reference=levelled,
    launch=lambda rows: (rows, 64),
    at_most={"barriers": lambda rows: rows},
    at_least={"active_threads": lambda rows, columns: rows * min(columns - 1, 63)},
)

help_the_host = Exercise(
    "help-the-host",
    kind="loops",
    title="Help the host",
    task="""
        These rows have different lengths. The host has no formula for the longest, so the inner
        loop stays in the thread. But you know that no row is longer than the array is wide.
        Rewrite the loops, with the same result, so that each sample gets a thread.
    """,
    answer="fade",
    starter="""
        def fade(sound, lengths, faded):
            for i in range(len(sound)):
                for j in range(lengths[i]):
                    faded[i, j] = sound[i, j] / 2
    """,
    hints=[
        "Do what `flatten-nested` would do if it knew the bound: a box, and a guard.",
        "Let `j` run to `sound.shape[1]`. The samples past a row's length must stay as they are.",
    ],
    solution="""
        def fade(sound, lengths, faded):
            for i in range(len(sound)):
                for j in range(sound.shape[1]):
                    if j < lengths[i]:
                        faded[i, j] = sound[i, j] / 2
    """,
    explanation="""
        You knew a bound that the compiler did not, and wrote the box and the guard yourself. Now
        the two loops form a plain rectangle, which needs no flattening. If one row had a million
        samples and the others ten, nearly all of the threads would idle.
    """,
    sizes=[(4, 100), (1, 1), (9, 33)],
    inputs=ragged_rows,
    reference=faded_rows,
    at_least={"active_threads": lambda lengths: lengths.sum()},
)

EXERCISES = [box_and_guards, be_the_compiler, find_the_race, help_the_host]
