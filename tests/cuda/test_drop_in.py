"""`from kernelkit import cuda`, outside any cell."""

import numba.cuda
import numpy as np
import pytest
from numba import float32

import kernelkit as kk
from kernelkit import cuda
from kernelkit.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32
from kernelkit.runtime.devices import targets
from kernelkit.runtime.running import launch_bar


@cuda.jit("float32(float32, float32)", device=True, inline=True)
def times(a, b):
    return a * b


@cuda.jit("void(float32[:], float32[:], float32, int32)", fastmath=True, cache=True)
def scale(source, target, factor, n):
    i = cuda.grid(1)
    if i < n:
        target[i] = times(source[i], factor)


@cuda.jit
def draw_backwards(states, out):
    drawn = cuda.shared.array(0, float32)
    t = cuda.threadIdx.x
    drawn[t] = xoroshiro128p_uniform_float32(states, t)
    cuda.syncthreads()
    out[t] = drawn[cuda.blockDim.x - 1 - t]
    if t == 0:
        print("drew", cuda.blockDim.x)


def ramp(n=10):
    return np.arange(n, dtype=np.float32)


def test_the_usual_script():
    stream = cuda.stream()
    with stream.auto_synchronize():
        d_x = cuda.to_device(ramp(), stream=stream)
        d_y = cuda.device_array_like(d_x)
        scale[1, 32, stream](d_x, d_y, 0.5, 10)
        scale.forall(10)(d_y, d_x, 4, 10)
        scale.forall(0)(d_y, d_x, 9, 10)
    cuda.synchronize()
    assert d_x.copy_to_host().tolist() == (2 * ramp()).tolist()


def test_dynamic_shared_memory_random_numbers_and_print(capsys):
    states, out = create_xoroshiro128p_states(8, seed=1), np.zeros(8, np.float32)
    on_host = states.copy_to_host()
    draw_backwards[1, 8, 0, 32](states, out)
    assert out[::-1].tolist() == [xoroshiro128p_uniform_float32(on_host, t) for t in range(8)]
    assert capsys.readouterr().out == "drew 8\n"


def test_host_arrays_are_copied_there_and_back_each_by_itself():
    x = ramp()
    scale[1, 32](x[:-1], x[1:], 1, 9)  # in one buffer this would be a race
    assert x.tolist() == [0, *range(9)]
    scale[1, 32](x, cuda.In(x), 2, 10)
    assert x.tolist() == [0, *range(9)]
    with pytest.raises(ValueError, match="non-contiguous"):
        scale[1, 32](x[::2], x, 1, 5)


def test_mapped_memory_is_used_where_it_lies():
    x = cuda.managed_array(10, np.float32)
    x[:] = 1
    with cuda.mapped(out := ramp()) as d_out:
        scale[1, 32](x, d_out, 3, 10)
    assert out.tolist() == [3] * 10
    with pytest.raises(kk.CheckFailed, match="Race"):
        scale[1, 32](x[:-1], x[1:], 1, 9)


def test_a_fault_raises_and_leaves_host_arrays_alone():
    x, y = ramp(), ramp()
    with pytest.raises(kk.CheckFailed, match=r"target\[10\]") as caught:
        scale[4096, 256](x, y, 2, 2**20)
    assert "target[i] =" in caught.value.span.text
    assert y.tolist() == ramp().tolist()


def test_fresh_memory_remembers_what_was_written_through_any_view():
    fresh, out = cuda.device_array((2, 5), np.float32), cuda.device_array(10, np.float32)
    scale[1, 32](ramp(), fresh[0], 1, 5)
    fresh[1, :2].copy_to_device(ramp(2))
    fresh[1, 2] = 7
    scale[1, 32](fresh.ravel(), out, 1, 8)
    assert out[:8].copy_to_host().tolist() == [0, 1, 2, 3, 4, 0, 1, 7]
    twin = cuda.device_array_like(out)
    twin.copy_to_device(out)
    for unfinished in (fresh.reshape(10), twin):
        with pytest.raises(kk.CheckFailed, match=r"source\[8\]"):
            scale[1, 32](unfinished, ramp(), 1, 9)


def test_device_arrays_have_views_and_elements():
    a = np.arange(12).reshape(3, 4)
    d = cuda.to_device(a)
    a[0, 0] = 99
    assert (d[0, 0], d[-1][1], len(d), d.shape, d.dtype, d.nbytes) == (0, 9, 3, (3, 4), a.dtype, 96)
    d[:, 1] = -1
    assert np.asarray(d.T)[1].tolist() == [-1, -1, -1]
    assert [part.size for part in d.ravel().split(5)] == [5, 5, 2]
    assert d.view(np.int32).shape == (3, 8)
    assert d.copy_to_host(a) is a
    assert a[0].tolist() == [0, -1, 2, 3]
    assert cuda.device_array_like(a.T).is_f_contiguous()
    assert cuda.to_device(d) is d
    assert cuda.is_cuda_array(d)
    assert not cuda.is_cuda_array(a)


@pytest.mark.parametrize(
    ("attempt", "kind", "words"),
    [
        (lambda d: d.copy_to_device(np.zeros(10)), TypeError, "dtype"),
        (lambda d: d.copy_to_host(ramp(9)), ValueError, "shape"),
        (lambda d: d.copy_to_host(ramp(20)[::2]), ValueError, "strides"),
        (lambda d: d[10], IndexError, "out of bounds"),
        (lambda d: d[[1, 2]], TypeError, "integers and slices"),
        (lambda d: d.reshape(2, 5)[:, :2].ravel(), NotImplementedError, "copy"),
        (lambda d: scale(d, d, 1, 1), ValueError, r"scale\[blocks, threads\]"),
        (lambda d: scale[4](d, d, 1, 1), ValueError, r"scale\[blocks, threads\]"),
        (lambda d: scale[1, 1](np.zeros(3), d, 1, 1), kk.KernelKitError, "declared for"),
        (lambda d: cuda.jit("int32(int32)"), TypeError, "void"),
        (lambda d: cuda.jit("nonsense("), kk.KernelKitError, "signature"),
        (lambda d: cuda.reduce(max), kk.KernelKitError, "no cuda.reduce"),
        (lambda d: cuda.select_device(1), kk.KernelKitError, "no device 1"),
        (lambda d: cuda.get_current_device().CLOCK_RATE, AttributeError, "no CLOCK_RATE"),
        (lambda d: cuda.event().elapsed_time(cuda.event()), kk.KernelKitError, "record"),
    ],
)
def test_misuse_and_what_is_not_covered_get_clear_errors(attempt, kind, words):
    with pytest.raises(kind, match=words) as caught:
        attempt(cuda.to_device(ramp()))
    assert "lambda d:" in caught.value.span.text


def test_the_emulator_never_passes_for_a_gpu():
    start, end = cuda.event(), cuda.event()
    start.record()
    end.record()
    with pytest.warns(UserWarning, match="nothing about a GPU"):
        assert cuda.event_elapsed_time(start, end) >= 0
    card = cuda.get_current_device()
    assert (cuda.is_available(), "emulator" in card.name, card.WARP_SIZE) == (True, True, 32)


def test_on_a_gpu_every_name_is_numbas_own(monkeypatch):
    assert cuda.threadIdx is numba.cuda.threadIdx
    monkeypatch.setattr(targets, "best_target", lambda: targets.Target("gpu", "a card"))
    kk.configure(target="auto")
    assert (cuda.jit, cuda.to_device) == (numba.cuda.jit, numba.cuda.to_device)


def test_only_a_long_run_shows_progress(monkeypatch, capsys):
    args = (cuda.to_device(ramp(2**20)), cuda.device_array(2**20, np.float32), 1, 2**20)
    scale[1, 32](*args)
    assert not capsys.readouterr().err
    monkeypatch.setattr(launch_bar, "QUIET_SECONDS", 0)
    monkeypatch.setattr(launch_bar, "_TICK_SECONDS", 0.001)
    scale[4096, 256](*args)
    shown = capsys.readouterr().err
    assert "Checking scale" in shown
    assert "of 4096 blocks" in shown


def test_a_launch_refuses_what_would_lose_a_mask_or_a_write():
    @cuda.jit
    def clear(a):
        a[0] = 0

    with pytest.raises(TypeError, match="cannot take a MaskedArray"):
        clear[1, 1](np.ma.masked_array(ramp()))
    with pytest.raises(kk.KernelKitError, match="an array that it may write"):
        clear[1, 1](np.frombuffer(bytes(8)))
    with pytest.raises(TypeError, match=r"only by position\. Drop `a=`"):
        clear[1, 1](a=ramp())


def test_slips_on_the_host_are_explained():
    with pytest.raises(TypeError, match=r"takes NumPy's: np\.float32"):
        cuda.device_array(4, float32)
    with pytest.raises(TypeError, match="a shape takes whole numbers"):
        cuda.device_array((4, 4 / 2))
    with pytest.raises(TypeError, match="fills a NumPy array"):
        cuda.device_array(1).copy_to_host([0])
