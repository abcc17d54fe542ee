from dataclasses import replace

import numpy as np
import pytest
from numba import prange

from kernelkit.codegen.emit import emit
from kernelkit.ir.interpret import interpret
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Barrier, For, Launch, Level, Map
from kernelkit.ir.teams import dealt
from kernelkit.ir.verify import verify
from kernelkit.ir.walk import rewrite
from kernelkit.options import Options
from kernelkit.passes.map_to_grid import map_to_grid
from tests.support import assert_same_result, program_of, translation_of


def mirror(a, out, low, high, step):
    for i in range(len(a)):
        row = np.empty(a.shape[1])
        for j in prange(a.shape[1]):
            row[j] = a[i, j]
        for j in prange(low, high, step):
            out[i, j, 0] += row[a.shape[1] - 1 - j]
        for j in prange(low, high):
            for k in prange(low, out.shape[2]):
                out[i, j, k] += 1
        for j in prange(3):
            for k in prange(5):
                out[i, j, k] *= 2
        for j in prange(1):
            out[i, j, j] -= 7


def as_team(args, threads, barriers=True):
    """Each `prange` becomes a map of the team, with a barrier before all but the first."""

    def parallel(stmt):
        if not isinstance(stmt, For):
            return (stmt,)
        body = stmt.body
        if not stmt.promised and barriers:
            body = (*body[:2], *(new for each in body[2:] for new in (Barrier(), each)))
        return (Map(stmt.index, stmt.range, body, level=Level.TEAM if stmt.promised else None),)

    program = program_of(mirror, *args)
    program = replace(program, body=rewrite(program.body, parallel))
    verify(program, "the test")
    return map_to_grid(program, Options(block=(threads, 1, 1))).program


def with_loops_dealt(program):
    names = Names.of(program)
    body = rewrite(program.body, lambda s: (dealt(s, names) if isinstance(s, Launch) else s,))
    return replace(program, body=body)


def arguments(low=1, high=12, step=2):
    return np.arange(26.0).reshape(2, 13), np.ones((2, 13, 6)), low, high, step


@pytest.mark.parametrize("threads", [1, 4, 5, 15, 32])
@pytest.mark.parametrize("bounds", [(1, 12, 2), (12, 0, -3), (0, 13, 1)])
def test_every_iteration_goes_to_exactly_one_thread(threads, bounds):
    args = arguments(*bounds)
    program = as_team(args, threads)
    for form in (program, with_loops_dealt(program)):
        verify(form, "the test")
        assert_same_result(form, mirror, *args)


def test_the_interpreter_notices_a_missing_barrier():
    args = arguments()
    interpret(as_team(args, 8, barriers=False), translation_of(mirror, *args).values)
    expected = arguments()
    mirror(*expected)
    assert not np.array_equal(args[1], expected[1])


def test_a_team_is_emitted_with_shared_memory_strides_and_a_leader():
    source = emit(as_team(arguments(), 8), {}).source
    assert "row = cuda.shared.array(13, float64)" in source
    assert "range(low + cuda.threadIdx.x * step, high, step * 8)" in source
    assert "if cuda.threadIdx.x == 0:" in source
    assert "cuda.syncthreads()" in source
