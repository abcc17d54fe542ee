"""However a kernel spells an access, the monitor hears of it."""

import numpy as np
import pytest
from numba import cuda
from numba.cuda.random import xoroshiro128p_dtype, xoroshiro128p_uniform_float32

from kernelkit.emulator import compile_kernel
from kernelkit.errors import CompileError, KernelKitError
from tests.emulator.checks.inspecting import floats, inspect, kinds, zeros

READS = {
    "x = a[1][2]": 1,
    "x = a[1:, ::-1][0, 1]": 1,
    "x = a.T[2, 1] + a[..., 2][1]": 2,
    "x = a.reshape(12)[6] + a.flat[6]": 2,
    "x = a[np.uint8(1), -2]": 1,
    "x = sum(a[1]) + max(a[:, 2]) + min(a[1, 2:])": 4 + 3 + 2,
    "x = a.sum() + np.sum(a[1])": 12 + 4,
    "_, _, x, _ = a[1]": 4,
    "x = 5 in a[1]": 4,
    "for x in a[1]: pass": 4,
    "for x in a.flat: pass": 12,
    "for x in a.T.flat: pass": 12,
    "for _, x in np.ndenumerate(a): pass": 12,
    "for _, (x, _) in enumerate(zip(a[1], a[:, 0])): pass": 3 + 3,
    "for row in a: x = row[2]": 3,
}
WRITES = {
    "a[1][2] = 1": 1,
    "a[1] = 1": 4,
    "a[:, 1:3] = 1": 6,
    "a[1, 1:3] = (1, 2)": 2,
    "a.flat[6] = 1": 1,
    "a[1].fill(1)": 4,
    "np.sin(a[0], a[1])": 4,
    "put((0, a[1]))": 1,
}


def test_each_spelling_races_and_is_counted(define):
    spellings = [*READS, *WRITES]
    cases = "".join(
        f"\n    elif which == {number}:\n        {text}" for number, text in enumerate(spellings)
    )
    module = define(f"""
@cuda.jit(device=True)
def put(pair):
    pair[1][2] = 1

@cuda.jit
def kernel(a, out, which):
    x = float32(0)
    if cuda.threadIdx.x == 1:
        cuda.atomic.add(a, (1, 2), 1){cases}
    out[cuda.threadIdx.x] = x
""")
    for number, text in enumerate(spellings):
        found = inspect(module.kernel, 1, 2, floats(3, 4), floats(2), number)
        errors = {fault.message for fault in found.faults if fault.severity == "error"}
        assert errors == {"Race on global `a[1, 2]`."}, text
        loads, stores = (
            found.counters.global_load_requests,
            found.counters.global_store_requests - 1,
        )
        assert (loads if text in READS else stores) == {**READS, **WRITES}[text], text


def test_an_argument_is_watched_however_the_kernel_comes_to_write_it(define):
    module = define("""
        @cuda.jit(device=True)
        def pick(a, b):
            return b

        @cuda.jit(device=True)
        def put(value, target):
            target[0] = value

        @cuda.jit
        def kernel(a, b, pair, rows, c):
            t = cuda.threadIdx.x
            pick(a, b)[0] = t
            put(t, pair[1])
            for row in rows:
                row[0] = t
            put(target=c, value=t)
    """)
    found = inspect(
        module.kernel, 1, 2, zeros(2), zeros(2), (zeros(1), zeros(1)), zeros(1, 1), floats(1)
    )
    assert {fault.message.split("`")[1] for fault in found.faults} == {
        *("b[0]", "pair[1][0]", "rows[0, 0]", "c[0]")
    }


@cuda.jit
def stray(a, out, i):
    out[0] = a[0, i]
    a[0, i] = 1
    cuda.atomic.add(a, (0, i), 1)
    row = a[i]
    row[0] = 1
    row[:] = 1
    a[i, :] = 1
    a[np.uint64(-1), 0] = 1
    a.flat[4 * i] = 1


@pytest.mark.parametrize("index", [4, -5, 2**40])
def test_an_access_out_of_bounds_is_not_made(index):
    whole, out = zeros(12, 4), np.ones(1, np.int32)
    found = inspect(stray, 1, 1, whole[4:8], out, index)
    assert kinds(found) == ["out-of-bounds"] * 7  # a bad row is told once, not at each use
    assert found.faults[0].message.startswith(f"`a[0, {index}]` is out of bounds: axis 1 of `a`")
    assert not whole.any()
    assert out[0] == 0


@cuda.jit(device=True)
def given(value, test):
    return value if test else None


def test_a_number_or_an_array_that_might_be_none_is_watched_too():
    @cuda.jit
    def kernel(a, test):
        a[0] = given(7, test)
        given(a, test)[2] = 1

    whole = zeros(3)
    assert kinds(inspect(kernel, 1, 1, whole[:2], True)) == ["out-of-bounds"]
    assert whole.tolist() == [7, 0, 0]
    with pytest.raises(KernelKitError, match=r"a thread of kernel failed: .*got None"):
        inspect(kernel, 1, 1, whole[:2], False)


@cuda.jit
def draw(states, out, share):
    i = cuda.grid(1)
    out[i] = xoroshiro128p_uniform_float32(states, 0 if share else i)


def test_a_fault_inside_a_library_goes_on_the_line_that_calls_it():
    states = np.ones(8, xoroshiro128p_dtype)
    assert kinds(inspect(draw, 1, 8, states, floats(8), False)) == []
    (fault,) = inspect(draw, 1, 8, states, floats(8), True).faults
    assert fault.message == "Race on global `states[0]`."
    assert fault.span.code.startswith("xoroshiro128p_uniform_float32(")


TEXT = """
@cuda.jit
def kernel(a):{gap}
    a[cuda.threadIdx.x] = {value}
"""


def test_kernels_with_one_text_share_code_but_not_lines(define):
    near, far = (define(TEXT.format(gap=gap, value=1)).kernel for gap in ("", "\n\n"))
    lines = [inspect(kernel, 1, 2, zeros(1)).faults[0].span.line for kernel in (near, far)]
    assert lines == [4, 6]
    assert len({id(compile_kernel(k, [zeros(1)], checked=True).code) for k in (near, far)}) == 1


def test_code_that_does_not_compile_is_refused_on_its_own_line(define):
    with pytest.raises(CompileError) as caught:
        inspect(define(TEXT.format(gap="\n", value="a.colour")).kernel, 1, 1, zeros(1))
    assert caught.value.line == 5


def test_each_way_to_compile_has_its_own_way_to_run(define):
    kernel, one, args = define(TEXT.format(gap="", value=1)).kernel, (1, 1, 1), [zeros(1)]
    with pytest.raises(KernelKitError, match="checked=True"):
        compile_kernel(kernel, args).inspect(one, one, args)
    with pytest.raises(KernelKitError, match="inspect"):
        compile_kernel(kernel, args, checked=True).launch(one, one, args)
