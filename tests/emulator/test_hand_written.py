"""What people write in kernels, and the generator does not."""

import itertools

import numpy as np
import pytest
from numba import cuda, float32, int32, uint8, uint32, uint64
from numba.cuda import random

from kernelkit.emulator import compile_kernel
from kernelkit.emulator.device import printing
from kernelkit.emulator.running import workers
from kernelkit.errors import CompileError, KernelKitError

ONE = (1, 1, 1)
WEIGHTS = np.array([1, 10, 100])


@cuda.jit
def carved(a, out):
    fixed = cuda.shared.array(3, uint8)
    words = cuda.shared.array(0, int32)
    floats = cuda.shared.array(0, float32)[4:]
    weights = cuda.const.array_like(WEIGHTS)
    t = cuda.threadIdx.x
    row = a[t, 1:]
    fixed[:] = 255
    words[t], floats[t] = words.size, row[0]
    cuda.syncthreads()
    out[t] = words[3 - t] + weights[2] * floats[3 - t] + row[::-1][0] + fixed[2]
    if t == 0:
        out[4] = words[4] == floats[0].view(np.int32)


def test_dynamic_shared_arrays_overlap_each_other_and_nothing_else():
    args = (np.arange(12.0).reshape(4, 3) + 1, np.zeros(5))
    compiled = compile_kernel(carved, args)
    compiled.launch(ONE, (4, 1, 1), args, shared_bytes=42)
    np.testing.assert_array_equal(
        args[1], [*(10 + 100 * args[0][::-1, 1] + args[0][:, 2] + 255), 1]
    )
    with pytest.raises(KernelKitError, match=r"49152 bytes.*not 49155 \(3 static and 49152 dyn"):
        compiled.launch(ONE, ONE, args, shared_bytes=49152)


def test_functions_of_bits_and_of_floats(launch):
    @cuda.jit
    def kernel(x, whole, real):
        i = cuda.grid(1)
        whole[i, 0], whole[i, 1] = cuda.popc(x[i]), cuda.clz(x[i])
        whole[i, 2], whole[i, 3] = cuda.clz(uint32(x[i])), cuda.ffs(x[i])
        whole[i, 0] += x[i].bit_count() + cuda.selp(i == 1, 100, 0)
        x[i] = cuda.brev(uint64(x[i])) ^ cuda.brev(uint32(1))
        near = float32(1 + 2**-12)
        real[:] = cuda.cbrt(-27.0), float(cuda.fma(near, near, -(near * near)) + 0.0)

    x, whole, real = np.array([0, 12, -1]), np.zeros((3, 4), np.int64), np.zeros(2)
    launch(kernel, 1, 3, x, whole, real)
    assert whole.tolist() == [[0, 64, 32, 0], [104, 60, 28, 3], [128, 0, 0, 1]]
    assert list(x ^ 2**31) == [0, 3 << 60, -1]
    assert list(real) == [pytest.approx(-3), 2**-24]


def test_closures_and_inner_functions(launch):
    def make(operation, scale):
        @cuda.jit
        def kernel(a):
            def from_the_right(value):
                a[cuda.threadIdx.x] = value
                cuda.syncthreads()
                return a[(cuda.threadIdx.x + 1) % 4]

            scaled = lambda x: x * scale  # noqa: E731
            value = from_the_right(scaled(operation(cuda.threadIdx.x)))
            cuda.syncthreads()
            a[cuda.threadIdx.x] = value

        return kernel

    @cuda.jit(device=True)
    def square(x):
        return x * x

    for scale in (1, 3):
        a = np.zeros(4)
        launch(make(square, scale), 1, 4, a)
        assert list(a / scale) == [1, 4, 9, 0]


def test_signatures_convert_arguments_and_results(define):
    module = define("""
        @cuda.jit(device=True)
        def half(x):
            cuda.syncthreads()
            return x / 2

        @cuda.jit
        def kernel(out, n, x):
            out[0], out[1], out[2], out[3] = n, x, half(int32(7)), half(7.0)

        @cuda.jit
        def misuse(out):
            half(out)
    """)
    module.half.declared_signatures = ("int32(int32)", "float64(float64)")
    args, signature = (np.zeros(4), 2**32 + 5, 0.1), "void(float64[:], int32, float32)"
    compile_kernel(module.kernel, args, signature=signature).launch(ONE, ONE, args)
    assert list(args[0]) == [5, np.float32(0.1), 3, 3.5]
    with pytest.raises(
        TypeError, match=r"kernel is declared for \(array\(float64.*not \(array\(int"
    ):
        compile_kernel(module.kernel, (np.zeros(4, int), 1, 1), signature=signature)
    with pytest.raises(
        CompileError, match=r"half is declared for \(int32\) or \(float64\)"
    ) as caught:
        compile_kernel(module.misuse, args[:1])
    assert caught.value.span.code == "def half(x):"


def test_arguments_of_every_kind_reach_a_kernel_under_the_scheduler(launch):
    @cuda.jit
    def kernel(out, strided, flag, pair, z, small):
        cuda.syncwarp()
        out[0] = strided[1, 1] + flag + pair[0] + pair[1][0] + z + small

    out, strided = np.zeros(1, complex), np.arange(20.0).reshape(4, 5)[::-2, 1:].T
    launch(kernel, 1, 1, out, strided, True, (np.float32(0.5), np.ones(1)), 2j, np.int8(-3))
    assert out[0] == strided[1, 1] - 0.5 + 2j


def test_random_numbers_are_those_of_numbas_generator(launch):
    @cuda.jit
    def kernel(states, out):
        i = cuda.grid(1)
        out[i, 0] = random.xoroshiro128p_uniform_float32(states, i)
        out[i, 1] = random.xoroshiro128p_normal_float64(states, i)

    states, out = np.empty(4, random.xoroshiro128p_dtype), np.zeros((4, 2))
    states.view(np.uint64)[:] = np.random.default_rng(0).integers(2**63, size=8)
    on_host = states.copy()
    launch(kernel, 2, 2, states, out)
    draws = (random.xoroshiro128p_uniform_float32, random.xoroshiro128p_normal_float64)
    np.testing.assert_allclose(out, [[draw(on_host, i) for draw in draws] for i in range(4)], 1e-6)
    np.testing.assert_array_equal(states, on_host)


@cuda.jit
def talks(x):
    print("{at}", cuda.blockIdx, x, (uint64(-1), x > 0), "100%")


def test_print_writes_what_a_gpu_would(launch, capsys):
    launch(talks, 2, 1, np.float32(0.5))
    line = "{{at}} ({}, 0, 0) 0.500000 (18446744073709551615, True) 100%\n"
    assert capsys.readouterr().out == line.format(0) + line.format(1)


def test_a_launch_prints_only_so_much(launch, capsys):
    launch(talks, 100, 1024, np.float32(0.5))
    text = capsys.readouterr().out
    assert text.endswith("the rest is left out]\n")
    assert len(text) < printing.MOST_CHARACTERS + 200


@cuda.jit(device=True)
def put(a, i):
    a[i] = 1


@cuda.jit(device=True)
def whole(a):
    return a


@cuda.jit
def strays(a, way, i):
    if way == 0:
        put(a, i)
    elif way == 1:
        cuda.atomic.add(a, i, 1)
    elif way == 3:
        cuda.atomic.add(whole(a), i, 1)
    else:
        pair = (a, 0.0)
        pair[0][:][i] += 1


@pytest.mark.parametrize(
    ("way", "code"), [(0, "a[i]"), (1, "cuda.atomic.add(a, i, 1)"), (2, "pair[0][:][i]")]
)
def test_a_bounded_launch_stops_at_a_bad_index(way, code):
    memory = np.zeros(12)
    compiled = compile_kernel(strays, (memory, 0, 0), bounded=True)
    compiled.launch(ONE, ONE, (memory[4:8], way, -4))
    for index in (4, -5):
        with pytest.raises(IndexError, match="out of bounds") as caught:
            compiled.launch(ONE, ONE, (memory[4:8], way, index))
        assert caught.value.span.code == code
    assert list(np.flatnonzero(memory)) == [4]


def test_a_bounded_atomic_keeps_to_an_array_that_a_call_gives():
    args = (np.zeros(8)[:4], 3, 4)
    with pytest.raises(IndexError, match="out of bounds"):
        compile_kernel(strays, args, bounded=True).launch(ONE, ONE, args)
    assert not args[0].base.any()


@pytest.mark.parametrize("cores", [1, 2])
def test_progress_rises_to_the_number_of_blocks(monkeypatch, cores):
    monkeypatch.setattr(workers, "CORES", cores)
    monkeypatch.setattr(workers, "_SECONDS_A_BATCH", 1e-4)
    monkeypatch.setattr(workers, "_WAIT_SECONDS", 1e-3)
    args, heard = (np.zeros(1), 1, 0), []
    compiled = compile_kernel(strays, args, bounded=True)
    compiled.launch((5000, 1, 1), (256, 1, 1), args, progress=lambda *now: heard.append(now))
    assert args[0][0] == 5000 * 256
    assert heard[0][0] < 5000
    assert heard[-1] == (5000, 5000)
    assert all(before <= after for before, after in itertools.pairwise(heard))
