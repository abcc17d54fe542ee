"""From Shift-Enter to the full report, in a real notebook kernel, against numba.njit's compile."""

import itertools
import textwrap
from collections.abc import Iterator

from jupyter_client.manager import run_kernel

from benchmarks.measure import Result, medians, seconds

SETUP = """
%load_ext kernelkit
import numba, numpy as np
"""
# New names make a new cell of it: no cache of ours has seen its text, its proofs or its graphs.
DATA = "n{0} = 40; A{0}, B{0}, C{0} = np.random.default_rng(0).random((3, 40, 40), np.float32)"
LOOPS = """\
for i{0} in range(n{0}):
    for j{0} in range(n{0}):
        for k{0} in range(n{0}):
            C{0}[i{0}, j{0}] += A{0}[i{0}, k{0}] * B{0}[k{0}, j{0}]
"""
NJIT = (
    "@numba.njit('void(int64, float32[:, ::1], float32[:, ::1], float32[:, ::1])')\n"
    "def matmul(n{0}, A{0}, B{0}, C{0}):\n" + textwrap.indent(LOOPS, "    ")
)


def results() -> Iterator[Result]:
    with run_kernel() as client:

        def run(cell: str) -> None:
            reply = client.execute_interactive(cell, output_hook=lambda _: None)["content"]
            if reply["status"] != "ok":
                raise RuntimeError(f"{reply['ename']}: {reply['evalue']}")

        numbers, cells = itertools.count(), []

        def new_cell() -> float:
            number = next(numbers)
            run(DATA.format(number))
            cells.append("%%kernelkit --target emulator\n" + LOOPS.format(number))
            return seconds(lambda: run(cells[-1]))

        run(SETUP)
        new, again, njit = medians(
            new_cell,
            lambda: seconds(lambda: run(cells[-1])),
            lambda: seconds(lambda: run(NJIT.format(next(numbers)))),
            rounds=7,
        )
    yield Result("a new 40³ matmul cell / njit's compile", new, njit, goal=25)
    yield Result("the same cell again / njit's compile", again, njit, goal=3)
