import copy
import re

import numpy as np
import pytest

from kernelkit.arch import DEFAULT_ARCH, Arch
from kernelkit.codegen import toolchain
from kernelkit.codegen.emit import emit
from kernelkit.ir import nodes
from kernelkit.ir.arithmetic import integer, mul, sub, upto
from kernelkit.ir.nodes import Alloc, Array, Axis, Copy, Level, Load, Map, Space, Var
from kernelkit.ir.types import INT
from kernelkit.ir.verify import InvalidProgram, verify
from tests.codegen.running import built, emulated, needs_toolkit

THREADS = 8


def reversing(dtype, size=16, is_async=True, name="a"):
    """Reverses the rows of an array, through shared memory and registers."""
    dtype, thread, zero = np.dtype(dtype), Var("t", INT), integer(0)
    count, host = size // dtype.itemsize, Array(name, dtype, 2)
    a, tile = host.at(Space.GLOBAL), Array("tile", dtype, 1, Space.SHARED)
    mine, other = Array("mine", dtype, 1, Space.LOCAL), sub(integer(THREADS - 1), thread)
    body = (
        Alloc(tile, (integer(THREADS * count),)),
        Alloc(mine, (integer(count),)),
        Copy(tile, (mul(thread, integer(count)),), Load(a, (thread, zero)), count, is_async),
        *((nodes.Commit(), nodes.Await(0)) if is_async else ()),
        nodes.Barrier(),
        Copy(mine, (zero,), Load(tile, (mul(other, integer(count)),)), count),
        nodes.Store(mine, (zero,), Load(mine, (integer(count - 1),))),
        Copy(a, (thread, zero), Load(mine, (zero,)), count),
    )
    threads = Map(thread, upto(THREADS), body, Axis.X, Level.BLOCK)
    launch = nodes.Launch("reverse", (integer(1),) * 3, (THREADS, 1, 1), (threads,))
    return built(
        [host], [nodes.Transfer(host, Space.GLOBAL), launch, nodes.Transfer(a, Space.HOST)]
    )


def test_copies_are_calls_of_intrinsics_that_the_module_defines():
    source = emit(reversing("float32"), {}).source
    assert "copy_async(tile, (cuda.threadIdx.x * 4,), a, (cuda.threadIdx.x, 0), 16)" in source
    assert "    commit_copies()\n    wait_for_copies(0)\n    cuda.syncthreads()\n" in source
    assert "cuda.local.array(4, float32, alignment=16)" in source
    assert source.index("def pointer_to") < source.index("@cuda.jit")
    assert not re.search("(from|import) kernelkit", source)
    assert max(map(len, source.splitlines())) <= 100


@pytest.mark.parametrize(
    ("dtype", "size", "name"), [("float32", 16, "a"), ("complex64", 16, "types"), ("int8", 4, "ir")]
)
def test_the_emulator_runs_them_whatever_the_users_names(dtype, size, name):
    a = np.arange(THREADS * size // np.dtype(dtype).itemsize).astype(dtype).reshape(THREADS, -1)
    expected = copy.copy(a[::-1])
    expected[:, 0] = expected[:, -1]
    emulated(emit(reversing(dtype, size, name=name), {}))(a)
    assert np.array_equal(a, expected)


@needs_toolkit
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int16", "bool"])
def test_each_copy_is_one_instruction_and_a_local_array_stays_in_registers(dtype):
    module = emit(reversing(dtype, is_async=False), {})
    sass = toolchain.sass(module, DEFAULT_ARCH)
    assert re.findall(r"\b(?:LDG|STS|STG)\S*", sass) == ["LDG.E.128", "STS.128", "STG.E.128"]
    assert ".local" not in toolchain.ptx(module, DEFAULT_ARCH)


@needs_toolkit
@pytest.mark.parametrize(("size", "instruction"), [(16, "LDGSTS.E.BYPASS.128"), (4, "LDGSTS.E")])
def test_an_asynchronous_copy_passes_through_no_register(size, instruction):
    sass = toolchain.sass(emit(reversing("float32", size), {}), Arch.named("sm_80"))
    assert re.findall(r"\b(?:LDG|STS)\S*", sass) == [instruction, "LDGDEPBAR"]


def test_the_verifier_asks_the_architecture():
    with pytest.raises(InvalidProgram, match="sm_75 has no asynchronous copies"):
        verify(reversing("float32"), "the test", Arch.named("sm_75"))
    with pytest.raises(InvalidProgram, match="16 bytes, not 32"):
        reversing("float32", size=32, is_async=False)
