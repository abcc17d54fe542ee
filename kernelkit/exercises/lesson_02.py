"""Which loops may run in parallel?"""

import itertools
import operator

import numpy as np
from numpy.random import Generator

from kernelkit.exercises.common import Complaint, Inputs
from kernelkit.grading.exercise import Exercise

EIGHT_LOOPS = {
    "A": ("range(50)", "a[i] = a[i + 50]"),
    "B": ("range(50)", "a[i] = a[i + 49]"),
    "C": ("range(50)", "a[2 * i] = a[i]"),
    "D": ("range(1, 50)", "a[2 * i] = a[2 * i - 1] + a[2 * i + 1]"),
    "E": ("range(100)", "b[i // 2] = a[i]"),
    "F": ("range(100)", "a[i] = a[i] - a[0]"),
    "G": ("range(98, -1, -1)", "a[i + 1] = a[i]"),
    "H": ("range(100)", "b[7 * i % 100] = a[i]"),
}
KINDS = {("write", "read"): "true", ("read", "write"): "anti", ("write", "write"): "output"}


class Recorder:
    """Stands for an array, and notes what is done to which element."""

    def __init__(self, name: str, accesses: list[tuple[str, object]]) -> None:
        self.name, self.accesses = name, accesses

    def __getitem__(self, index: int) -> int:
        self.accesses.append(("read", (self.name, index)))
        return 0

    def __setitem__(self, index: int, _: object) -> None:
        self.accesses.append(("write", (self.name, index)))


def verdict_on(iterations: str, body: str) -> str:
    """The lesson's rule, by brute force. Each of the eight loops breaks it in one way at most."""
    rows: list[list[tuple[str, object]]] = []
    for i in eval(iterations):
        rows.append([])
        exec(body, {"i": i, "a": Recorder("a", rows[-1]), "b": Recorder("b", rows[-1])})
    [verdict] = {
        KINDS[first, second]
        for earlier, later in itertools.combinations(rows, 2)
        for (first, element), (second, other) in itertools.product(earlier, later)
        if element == other and (first, second) in KINDS
    } or {"parallel"}
    return verdict


def unknown_word_in(verdicts: dict[str, str]) -> Complaint:
    """Or `True` for "true" would be told as a mistake of reasoning."""
    for name, verdict in verdicts.items():
        if verdict not in ("parallel", *KINDS.values()):
            return f'{name} has {verdict!r}. Write "parallel", "true", "anti" or "output".'
    return None


def with_verdicts(*verdicts: str | None) -> str:
    """Each loop stands as a comment beside the place for its verdict."""
    quoted = (f'"{each}"' if each else "..." for each in verdicts)
    entries = (f'"{name}": {each},' for name, each in zip(EIGHT_LOOPS, quoted, strict=True))
    comments = (f"for i in {iterations}: {body}" for iterations, body in EIGHT_LOOPS.values())
    lines = (f"    {entry}  # {loop}\n" for entry, loop in zip(entries, comments, strict=True))
    return f"verdicts = {{\n{''.join(lines)}}}"


eight_loops = Exercise(
    "eight-loops",
    kind="value",
    title="Eight loops",
    task="""
        `a` and `b` are separate arrays of 100 elements. Put `"parallel"` beside each loop that may
        run in parallel. Beside each of the others, put the kind of its dependence: `"true"`,
        `"anti"` or `"output"`. Use pencil and paper, and not the compiler.
    """,
    answer="verdicts",
    starter=with_verdicts(*[None] * 8),
    hints=[
        "Draw the lesson's table for the first three iterations, and for the last. Look for a "
        "column that has a W and any other mark.",
        "The kind depends on which of the two iterations *runs* first. In G, that is the one with "
        "the larger `i`.",
        "In B, compare the first iteration with the last. In F, who writes `a[0]`? In H, two "
        "iterations meet only if 7 times their distance is a multiple of 100.",
    ],
    solution=with_verdicts(
        "parallel", "anti", "true", "parallel", "output", "true", "anti", "parallel"
    ),
    explanation="""
        - **A** writes the first half, and reads the second.
        - **B** reads `a[49]` when `i` is 0, and overwrites it when `i` is 49. One pair is enough.
        - **C** writes `a[2]` when `i` is 1, and reads it when `i` is 2.
        - **D** writes even elements, and reads odd ones.
        - **E** writes `b[0]` when `i` is 0, and again when it is 1.
        - **F** sets `a[0]` to zero at once, and all the later iterations read that zero. It is
          probably not what its author meant, even in Python.
        - **G** reads `a[98]` first, and overwrites it next. Run upwards, the same body would have a
          true dependence.
        - **H** writes each element once, since 7 and 100 have no common factor.
    """,
    reference=lambda: {name: verdict_on(*loop) for name, loop in EIGHT_LOOPS.items()},
    check=unknown_word_in,
)


def flaw_in(witness: tuple[int, int]) -> Complaint:
    writer, reader = map(operator.index, witness)
    if writer not in range(100) or reader not in range(100):
        return "The loop's iterations go from 0 to 99."
    written, read = 7 * writer, 5 * reader + 103
    if written != read:
        return f"Iteration {writer} writes a[{written}], but iteration {reader} reads a[{read}]."
    if reader < writer:
        return (
            f"These two do clash, on a[{read}]. But the reader runs first, so this is an "
            "anti-dependence. Find a pair in which the writer does."
        )
    return None


name_a_witness = Exercise(
    "name-a-witness",
    kind="value",
    title="Name a witness",
    task="""
        ```python
        for i in range(100):
            a[7 * i] = a[5 * i + 103]
        ```

        A colleague has found an anti-dependence in this loop, and proposes to read from a copy of
        `a`. Show that this would change the result. Name two iterations that clash in a *true*
        dependence: first the one that writes the element, and then the one that reads it.
    """,
    answer="witness",
    starter="witness = (..., ...)  # the writer, the reader",
    hints=[
        "Set the indices equal: `7 * w == 5 * r + 103`. For a true dependence you also need "
        "`w < r`.",
        "`7 * w - 103` must be a multiple of 5, so `w` ends in 4 or 9. The first solution is "
        "`w = 19`, `r = 6`. From one solution to the next, how much does each of them grow?",
    ],
    solution="witness = (54, 55)",
    explanation="""
        Iteration 54 writes `a[378]`, and iteration 55 reads it. The solutions are (19, 6), (24, 13)
        and so on, in steps of 5 and 7. The writes move faster than the reads, and overtake them
        between `i = 51` and `i = 52`. So one loop can have both kinds of dependence, and the
        smallest witness, which is the one that the compiler shows, tells you of only one.
    """,
    check=flaw_in,
)


def square(rng: Generator, n: int) -> Inputs:
    return {"table": rng.random((n, n)), "out": np.empty(n * (n + 1) // 2)}


lose_the_counter = Exercise(
    "lose-the-counter",
    kind="loops",
    title="Lose the counter",
    task="""
        These loops pack the lower triangle of a table into a flat array, row after row. No element
        of `out` is written twice, and yet they get no threads. Remove what is carried, so that one
        launch does it all, with a thread for each row at least. If you use `prange`, be ready to
        say why its promise holds.
    """,
    answer="pack",
    starter="""
        def pack(table, out):
            k = 0
            for row in range(len(table)):
                for col in range(row + 1):
                    out[k] = table[row, col]
                    k += 1
    """,
    hints=[
        "`k` is carried, but it does not depend on the data. Could an iteration work it out from "
        "`row` and `col` alone?",
        "The rows above `row` have 1 + 2 + … + `row` elements, which is `row * (row + 1) // 2`.",
    ],
    solution="""
        def pack(table, out):
            for row in range(len(table)):
                for col in range(row + 1):
                    out[row * (row + 1) // 2 + col] = table[row, col]
    """,
    explanation="""
        A counter whose value follows from the loop's indices is called an *induction variable*.
        With a formula in its place, nothing is carried. Each row starts where the one above it
        ends, so no two iterations share an element. If the counter had moved only where the data
        passed some test, there would be no formula, and you would need lesson 8's scan.
    """,
    sizes=[40, 2, 17],
    inputs=square,
    outputs="out",
    reference=lambda table: table[np.tril_indices(len(table))],
    at_most={"launches": 1},
    at_least={"active_threads": lambda n: n},
)


def heaps(rng: Generator, n: int) -> Inputs:
    return {"sand": rng.integers(0, 1000, n), "out": np.empty(n, np.int64)}


take_do_not_give = Exercise(
    "take-do-not-give",
    kind="loops",
    title="Take, do not give",
    task="""
        Heaps of sand stand in a ring, and the wind blows a third of each onto the next. Two
        iterations add to each element of `out`. The compiler can rescue that with *atomics*, slow
        updates that take turns, which lesson 7 explains. Do without them: rewrite the loops so that
        they obey the rule, with a thread for each heap.
    """,
    answer="blow",
    starter="""
        def blow(sand, out):
            n = len(sand)
            for i in range(n):
                out[i] = 0
            for i in range(n):
                out[i] += sand[i] - sand[i] // 3
                out[(i + 1) % n] += sand[i] // 3
    """,
    hints=[
        "Iteration `i` now asks where its sand goes. Let it ask where the sand of `out[i]` comes "
        "from.",
        "`out[i]` is what heap `i` keeps, plus a third of the heap *before* it. One loop with one "
        "assignment will do.",
    ],
    solution="""
        def blow(sand, out):
            n = len(sand)
            for i in range(n):
                out[i] = sand[i] - sand[i] // 3 + sand[(i - 1) % n] // 3
    """,
    explanation="""
        The starter is a *scatter*: an iteration owns an input, and writes to several outputs. This
        is a *gather*: an iteration owns an output, and reads several inputs. The iterations still
        share elements, but now only to read them. Each third is worked out twice, which is a small
        price.
    """,
    sizes=[300, 2, 257],
    inputs=heaps,
    outputs="out",
    reference=lambda sand: sand - sand // 3 + np.roll(sand // 3, 1),
    at_most={"atomics": 0},
    at_least={"active_threads": lambda n: n},
)

EXERCISES = [eight_loops, name_a_witness, lose_the_counter, take_do_not_give]
