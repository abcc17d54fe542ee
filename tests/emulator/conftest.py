import itertools
import linecache
import textwrap
from types import SimpleNamespace

import pytest

from kernelkit.emulator import compile_kernel
from tests.emulator.checks.inspecting import dim3

HEADER = (
    "import cmath, math; import numpy as np; from numba import cuda, njit; "
    "from numba import boolean, complex64, float32, float64, int32, int64, uint8, uint64"
)
_numbers = itertools.count()


@pytest.fixture
def define():
    """Run text as a module of its own, as generated code is run. Its first line is line 2."""

    def define(text, **names):
        file = f"<emulator test {next(_numbers)}>"
        source = HEADER + "\n" + textwrap.dedent(text).lstrip("\n")
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        exec(compile(source, file, "exec"), names)
        return SimpleNamespace(**names)

    return define


@pytest.fixture
def launch():
    def launch(kernel, grid, block, *args):
        compile_kernel(kernel, args).launch(dim3(grid), dim3(block), args)

    return launch
