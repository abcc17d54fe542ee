"""Warp operations, counting barriers and spins."""

from dataclasses import replace

import numpy as np
import pytest
from numba import cuda, float32, int32, int64

from kernelkit.arch import DEFAULT_ARCH
from kernelkit.emulator import compile_kernel
from kernelkit.errors import KernelKitError

FULL = 0xFFFFFFFF


@cuda.jit(device=True)
def warp_sum(value):
    distance = cuda.warpsize // 2
    while distance:
        value += cuda.shfl_xor_sync(-1, value, distance)
        distance //= 2
    return value


@cuda.jit
def sums(a, out):
    out[cuda.grid(1)] = warp_sum(a[cuda.grid(1)])


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
def test_a_shuffle_carries_every_bit_of_its_type(launch, dtype):
    a = (np.arange(-60, 68) * (2**40 + 1 if np.dtype(dtype).itemsize == 8 else 3)).astype(dtype)
    out = np.zeros_like(a)
    launch(sums, 2, 64, a, out)
    np.testing.assert_array_equal(out, a.reshape(4, 32).sum(axis=1).repeat(32))


def test_a_warp_is_as_wide_as_the_arch_says():
    args, wide = (np.arange(128), np.zeros(128, np.int64)), replace(DEFAULT_ARCH, warp_size=64)
    compile_kernel(sums, args).launch((1, 1, 1), (128, 1, 1), args, wide)
    np.testing.assert_array_equal(args[1], args[0].reshape(2, 64).sum(axis=1).repeat(64))
    args = (np.zeros((10, 64), np.int64),)
    with pytest.raises(KernelKitError, match=r"mask of 32 bits.*has 64 lanes"):
        compile_kernel(masks, args).launch((1, 1, 1), (64, 1, 1), args, wide)


@cuda.jit
def masks(out):
    t, lane = cuda.threadIdx.x, cuda.laneid
    out[0, t] = cuda.lanemask_lt()
    if lane % 4 == 1:
        out[1, t] = cuda.activemask()
    out[2, t] = cuda.activemask()
    half = 0xFFFF if lane < 16 else 0xFFFF0000
    out[3, t] = cuda.shfl_sync(half, t, lane | 15)
    out[4, t], out[5, t] = cuda.match_all_sync(half, float32(t > 20))
    if lane % 2:
        out[6, t] = cuda.shfl_up_sync(FULL, t, 1)
    else:  # the same operation, so the two branches meet
        out[6, t] = cuda.shfl_up_sync(mask=FULL, value=-t, delta=1)
    out[7, t] = cuda.syncthreads_and(t)
    out[8, t] = cuda.syncthreads_and(t + 1)
    out[9, t] = cuda.syncthreads_or(int32(t == 40)) + 2 * cuda.syncthreads_or(0)


def test_masks_name_the_lanes_that_take_part(launch):
    out, t = np.zeros((10, 48), np.int64), np.arange(48)
    launch(masks, 1, 48, out)
    lanes = np.where(t < 32, FULL, 0xFFFF)
    expected = [
        (1 << t % 32) - 1,
        np.where(t % 4 == 1, lanes & 0x22222222, 0),
        lanes,
        t | 15,
        np.where(t // 16 == 1, 0, 0xFFFF),
        t // 16 != 1,
        np.where(t % 2, 1 - t, np.where(t % 32, t - 1, -t)),
        0 * t,
        0 * t + 1,
        0 * t + 1,
    ]
    np.testing.assert_array_equal(out, expected)


@cuda.jit
def stuck(mask):
    if cuda.threadIdx.x < 16:
        cuda.syncwarp(mask)
    cuda.syncthreads()


@pytest.mark.parametrize(
    ("mask", "message"),
    [(FULL, r"waits here for thread \(16, 0, 0\), which waits on line"), (0xFF, "own lane, 8")],
)
def test_a_mask_that_names_the_wrong_lanes_is_an_error(launch, mask, message):
    launch(stuck, 1, 32, 0xFFFF)
    with pytest.raises(KernelKitError, match=message) as caught:
        launch(stuck, 1, 32, mask)
    assert caught.value.span.code == "cuda.syncwarp(mask)"


@cuda.jit(device=True)
def peek(flag):
    return cuda.atomic.add(flag, 0, 0)


@cuda.jit
def in_reverse(order, done):
    """Each thread waits for the one after it, and each block for the one before it."""
    turn = cuda.shared.array(1, int64)
    t = cuda.threadIdx.x
    if t == 0:
        turn[0] = cuda.blockDim.x - 1
        while peek(done) < cuda.blockIdx.x * cuda.blockDim.x:
            cuda.nanosleep(10)
    cuda.syncthreads()
    while True:
        if peek(turn) != t:
            continue
        order[cuda.atomic.add(done, 0, 1)] = cuda.grid(1)
        cuda.threadfence()
        cuda.atomic.sub(turn, 0, 1)
        break


def test_a_thread_that_spins_lets_the_others_run(launch):
    order = np.zeros(200 * 40, np.int64)
    launch(in_reverse, 200, 40, order, np.zeros(1, np.int64))
    np.testing.assert_array_equal(order, np.arange(order.size).reshape(200, 40)[:, ::-1].ravel())
