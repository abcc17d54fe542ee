"""The emulator and the card give the same results."""

import cmath
import copy
import itertools

import numpy as np
import pytest
from numba import types

import kernelkit as kk
from kernelkit import cuda
from kernelkit.options import Options
from kernelkit.runtime.settings import pinned
from tests.emulator.test_arithmetic import NAN, VALUES
from tests.frontend.expand.support import assert_close
from tests.gpu import cases
from tests.support import define

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore")]

FUSED = "(1 + tiny) * (1 - tiny) - 1"  # the one difference that is meant
NAMES = {"cuda": cuda, "cmath": cmath} | {
    name: getattr(types, name) for name in ("float32", "float64", "complex64", "int32", "uint8")
}
COLLECTIVES = [
    "cuda.shfl_sync(0xFFFFFFFF, x, 37)",
    "cuda.shfl_up_sync(0xFFFFFFFF, x, 3)",
    "cuda.shfl_down_sync(0xFFFFFFFF, x, 5)",
    "cuda.shfl_xor_sync(0xFFFFFFFF, x, 9)",
    "cuda.ballot_sync(0xFFFFFFFF, x > 3)",
    "cuda.any_sync(0xFFFFFFFF, x > 5) + 2 * cuda.all_sync(0xFFFFFFFF, x < 6)",
    "cuda.match_any_sync(0xFFFFFFFF, x)",
    "cuda.syncthreads_count(int32(x > 3))",
    "cuda.laneid + 100 * cuda.popc(x)",
]


def launched(target, lines, grid, block, **arguments):
    """What a kernel with these lines leaves in its first argument."""
    function = define("\n    ".join([f"def kernel({', '.join(arguments)}):", *lines]), **NAMES)
    with pinned(Options(target)):
        args = [cuda.to_device(x) if isinstance(x, np.ndarray) else x for x in arguments.values()]
        cuda.jit(function)[grid, block](*args)
        return args[0].copy_to_host()


def assert_rows_agree(target, expressions, lines, grid, block, **arguments):
    """`out` has a row for each expression."""
    ours, theirs = (
        launched(each, lines, grid, block, **arguments) for each in ("emulator", target)
    )
    rows = zip(expressions, ours, theirs, strict=True)
    differences = [f"{what}: {a} / {b}" for what, a, b in rows if not np.array_equal(a, b, True)]
    assert not differences, f"emulator / card: {'; '.join(differences)}"


def test_arithmetic_at_its_edges(target):
    expressions = [each for each in VALUES if each != FUSED]
    lines = [f"out[{k}] = {each}" for k, each in enumerate(expressions)]
    scalars = {"big": 1e30, "half": 0.5, "nan": NAN, "zero": 0}
    assert_rows_agree(target, expressions, lines, 1, 1, out=np.zeros(len(lines)), **scalars)


def test_shuffles_and_votes_in_a_block_of_two_axes(target):
    lines = ["t = cuda.threadIdx.y * 8 + cuda.threadIdx.x", "x = a[t]"]
    lines += [f"out[{k}, t] = {each}" for k, each in enumerate(COLLECTIVES)]
    out, a = np.zeros((len(COLLECTIVES), 64), np.int64), np.arange(64, dtype=np.int32) ** 2 % 11
    assert_rows_agree(target, COLLECTIVES, lines, 1, (8, 8), out=out, a=a)


@pytest.mark.parametrize(
    ("dtype", "names"),
    [("i4", "add sub min max and_ or_ xor"), ("f8", "add min max nanmin nanmax")],
)
def test_atomics_from_many_blocks(dtype, names, target):
    names = names.split()
    lines = ["i = cuda.grid(1)"]
    lines += [f"cuda.atomic.{name}(out, ({k}, i % 7), a[i])" for k, name in enumerate(names)]
    a = np.random.default_rng(0).integers(-999, 999, 50 * 64).astype(dtype)
    assert_rows_agree(target, names, lines, 50, 64, out=np.full((len(names), 7), 5, dtype), a=a)


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=f"generated: {family.__name__}, {name}")
        for family in (cases.pipelined, cases.tiled, cases.nested, cases.fused, cases.reductions)
        for name, case in itertools.islice(family(), 1, None, 11)
    ],
)
def test_a_generated_program(case, target):
    def outcome(where):
        args = copy.deepcopy(list(case.calls[0]))
        return [kk.kernel(case.function, target=where, **case.options)(*args), args]

    assert_close(outcome(target), outcome("emulator"))
