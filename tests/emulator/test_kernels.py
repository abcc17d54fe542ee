"""Kernels with no barrier."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numba import cuda, int64

import kernelkit as kk
from kernelkit.emulator import compile_kernel
from kernelkit.emulator.running import workers
from kernelkit.errors import KernelKitError


@cuda.jit
def add(a, b, c):
    i = cuda.grid(1)
    if i < c.size:
        c[i] = a[i] + b[i]


@pytest.mark.parametrize("n", [0, 1, 255, 256, 257, 5000])
def test_vector_add_writes_its_elements_and_no_others(launch, n):
    a, b, c = np.arange(n + 300.0), np.ones(n + 300), np.full(n + 300, -1.0)
    launch(add, n // 256 + 1, 256, a, b, c[:n])
    np.testing.assert_array_equal(c, np.r_[a[:n] + 1, np.full(300, -1)])


def test_arguments_may_be_strided_or_the_same_array(launch):
    a = np.arange(20.0)
    launch(add, 1, 32, a[::2], a[::-2].copy(), a[::2])
    np.testing.assert_array_equal(a[::2], 19)
    np.testing.assert_array_equal(a[1::2], np.arange(1, 20, 2))


def test_every_thread_knows_its_place(launch):
    @cuda.jit
    def places(out):
        x, y, z = cuda.grid(3)
        t, b = cuda.threadIdx, cuda.blockIdx
        facts = (t.x, t.y, t.z, b.x, b.y, b.z, cuda.blockDim.y, cuda.gridDim.z)
        for k in range(8):
            out[x, y, z, k] += facts[k]
        out[x, y, z, 8], out[x, y, z, 9], out[x, y, z, 10] = cuda.gridsize(3)

    out = np.zeros((10, 12, 8, 11), np.int64)
    launch(places, (2, 3, 4), (5, 4, 2), out)
    for x, y, z in np.ndindex(10, 12, 8):
        assert list(out[x, y, z]) == [x % 5, y % 4, z % 2, x // 5, y // 4, z // 2, 4, 4, 10, 12, 8]


GUARDS = [
    "if i < n and j < m:\n        out[j, i] += 1",
    "if i >= n or j >= m:\n        return\n    out[j, i] += 1",
    "if n - 2 >= 3 * i + 1:\n        if j < len(out) - 3:\n            out[j, i] += 1",
    "if i > 3 and i < n:\n        out[j, i] += 1",
    "if i < 5:\n        return\n    out[j, i] += 1",
    "if 20 - i < n:\n        out[j, i] += 1",
    "if i < n:\n        out[j, i] += 1\n    out[j, i] += 2",
    "i = 15 - i\n    if not i >= n:\n        out[j, i] += 1",
]


@pytest.mark.parametrize("guarded", GUARDS)
def test_a_guard_lets_through_the_threads_that_it_would_in_python(define, launch, guarded):
    module = define(
        f"@cuda.jit\ndef kernel(out, n, m):\n    i, j = cuda.grid(2)\n    {guarded}\n"
        f"def model(i, j, out, n, m):\n    {guarded}\n"
    )
    out, expected = np.zeros((2, 6, 16), np.int64)
    launch(module.kernel, (2, 2), (8, 3), out, 11, 5)
    for i, j in np.ndindex(16, 6):
        module.model(i, j, expected, 11, 5)
    np.testing.assert_array_equal(out, expected)


@cuda.jit(device=True)
def scaled_place(x, factor=2):
    return factor * x + cuda.threadIdx.x


def test_parameters_local_arrays_returns_and_device_functions(launch):
    weights = (1, 10, 100)

    @cuda.jit
    def kernel(out, n):
        i: int = cuda.grid(1)
        n += i
        for k in range(3):
            if k == 2 and i % 2:
                return
            if k < 5:
                pair = cuda.local.array((2, 2), int64)
                large = cuda.local.array(5000, out.dtype)
                pair[1, 0], large[4999] = scaled_place(n), scaled_place(factor=3, x=1)
                out[i] += weights[k] * (pair[1, 0] + large[4999])

    out, i = np.zeros(8, np.int64), np.arange(8)
    launch(kernel, 2, 4, out, 7)
    np.testing.assert_array_equal(out, np.where(i % 2, 11, 111) * (2 * (7 + i) + 3 + 2 * (i % 4)))


def test_names_are_resolved_by_value(define, launch):
    module = define("""
        from numba import cuda as cuda_
        from builtins import range as range_, max as größte
        from math import floor as down
        import numba

        @cuda_.jit
        def context(cuda, range, math):
            context = whole = first = poll_ = range__ = 名 = numba.cuda.threadIdx.x
            for max in range_(range):
                cuda[名] += größte(down(math), 0.5) + context + whole + first + poll_ + range__
    """)
    out = np.zeros(3)
    launch(module.context, 1, 3, out, 2, 1.5)
    assert list(out) == [2, 12, 22]


def test_a_long_launch_uses_several_threads_and_runs_each_block_once(monkeypatch):
    monkeypatch.setattr(workers, "CORES", 3)
    monkeypatch.setattr(workers, "_SECONDS_WORTH_A_WORKER", 1e-12)
    a, b = np.zeros(100_003), np.ones(100_003)
    compile_kernel(add, (a, b, a)).launch((1001, 1, 1), (100, 1, 1), (a, b, a))
    np.testing.assert_array_equal(a, 1)


SCALE = """
    @cuda.jit(device=True)
    def scale(x):
        return x * FACTOR

    @cuda.jit
    def kernel(a):
        a[0] = scale(a[0])
"""


def test_code_is_shared_by_text_globals_and_types(define):
    args = (np.ones(1),)
    kernel = define(SCALE, FACTOR=0.0).kernel
    compiled = compile_kernel(kernel, args)
    assert compile_kernel(kernel, (np.ones(5),)) is compiled
    assert compile_kernel(define("    pass" + SCALE, FACTOR=0.0).kernel, args).code is compiled.code
    assert compile_kernel(kernel, (np.ones(1, np.float32),)).code is not compiled.code

    compile_kernel(define(SCALE, FACTOR=-0.0).kernel, args).launch((1, 1, 1), (1, 1, 1), args)
    assert np.signbit(args[0][0])


def test_a_kernel_keeps_the_globals_that_it_was_compiled_with(define, launch):
    module = define("@cuda.jit\ndef kernel(a):\n    a[0] = TABLE[1]", TABLE=np.arange(3.0))
    a = np.zeros(1)
    compile_kernel(module.kernel, (a,))
    module.TABLE[1] = 9
    launch(module.kernel, 1, 1, a[:])
    assert a[0] == 1


@pytest.mark.parametrize(
    ("grid", "block", "message"),
    [
        ((1, 1, 1), (2048, 1, 1), "at most 1024 threads, not 2048"),
        ((1, 1, 1), (1, 1, 128), "1 to 64 threads along z"),
        ((1, 70_000, 1), (1, 1, 1), "1 to 65535 blocks along y"),
        ((0, 1, 1), (1, 1, 1), "blocks along x, not 0"),
        ((1.5, 1, 1), (1, 1, 1), "three integers"),
        ((1, 1, 1), (4, 4), "three integers"),
    ],
)
def test_a_launch_that_a_gpu_would_refuse_is_refused(grid, block, message):
    args = (np.zeros(1),) * 3
    with pytest.raises(KernelKitError, match=message):
        compile_kernel(add, args).launch(grid, block, args)


def test_a_launch_with_other_types_is_refused():
    compiled = compile_kernel(add, (np.zeros(1),) * 3)
    with pytest.raises(KernelKitError, match="was compiled for"):
        compiled.launch((1, 1, 1), (1, 1, 1), (np.zeros(1, np.int8),) * 3)


def test_shared_memory_may_fill_its_limit_but_not_pass_it(define, launch):
    text = """
        @cuda.jit
        def kernel(a):
            small = cuda.shared.array(4, float32, alignment=16)
            large = cuda.shared.array(shape=N, dtype=np.float32)
            small[3], large[0], large[N - 1] = 1, 2, 4
            a[0] = small[3] + large[0] + large[N - 1]
    """
    a = np.zeros(1)
    launch(define(text, N=12_284).kernel, 1, 1, a)
    assert a[0] == 7
    with pytest.raises(KernelKitError, match=r"49152 bytes of static shared.*not 49156") as caught:
        launch(define(text, N=12_285).kernel, 1, 1, a)
    assert caught.value.line == 5


REVERSE = """
import numpy as np
from numba import cuda, float32
from kernelkit.emulator import compile_kernel

@cuda.jit(device=True)
def barrier():
    cuda.syncthreads()

@cuda.jit
def reverse(a):
    tile = cuda.shared.array(4, float32)
    tile[cuda.threadIdx.x] = a[cuda.grid(1)]
    barrier()
    a[cuda.grid(1)] = 0
    other = cuda.shfl_xor_sync(15, tile[cuda.laneid], 3)
    cuda.atomic.add(a, cuda.grid(1), other * cuda.popc(cuda.warpsize))

a = np.arange(4)
compile_kernel(reverse, (a,)).launch((1, 1, 1), (4, 1, 1), (a,))
print(a, type(reverse).__name__, getattr(cuda, "implementation", ""))
"""

WITHOUT_NUMBA_CUDA = """
import sys
sys.meta_path[:] = [f for f in sys.meta_path if type(f).__name__ != "NumbaCudaFinder"]
"""


@pytest.mark.parametrize(
    ("prelude", "simulate", "expected"),
    [("", "1", "FakeCUDAKernel"), (WITHOUT_NUMBA_CUDA, "0", "Built-in")],
    ids=["simulator", "built-in target"],
)
def test_other_kinds_of_numba_cuda(tmp_path, prelude, simulate, expected):
    script = tmp_path / "reverse.py"
    script.write_text(prelude + REVERSE)
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": simulate}
    run = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert run.stdout.startswith("[3 2 1 0]"), run.stderr
    assert expected in run.stdout


@pytest.mark.parametrize("checked", [False, True])
def test_unusual_python_means_what_it_means_in_python(define, checked):
    text = """
        from kernelkit.cuda import copies

        @cuda.jit
        def kernel(out, n):
            def twice(WIDTH):
                return 2 * WIDTH

            i = 0
            while i < (n := n - 1):
                i += 1
            for _ in range(HUGE):
                break
            out[0], out[1], out[2] = i, n, twice(5) + WIDTH
            copies.copy_wide(out, (4,), out, (0,), 16)
    """
    out = np.zeros(6, np.int64)
    kernel = define(text, WIDTH=3, HUGE=2**64 - 1).kernel
    assert kk.emulate(kernel, 1, 1, out, 10, checks=checked).ok
    assert out.tolist() == [5, 4, 13, 0, 5, 4]
