"""Warps of 64 lanes, as AMD's cards have, from a user's call down to the counters."""

from dataclasses import replace

import numpy as np
import pytest
from numba import cuda, float32

import kernelkit as kk

WIDE = replace(kk.Arch.named("sm_90"), warp_size=64)
EVERY_LANE = 0xFFFFFFFFFFFFFFFF


@cuda.jit
def warp_operations(out):
    t, lane = cuda.threadIdx.x, cuda.laneid
    out[0, t] = lane + 1000 * cuda.warpsize
    out[1, t] = cuda.shfl_xor_sync(EVERY_LANE, t, 63)
    out[2, t] = cuda.shfl_down_sync(-1, t, 40)
    out[3, t] = cuda.any_sync(EVERY_LANE, t == 63) + 2 * cuda.all_sync(EVERY_LANE, t > 40)
    out[4, t] = cuda.ballot_sync(EVERY_LANE, lane % 3 == 0)
    out[5, t] = cuda.popc(cuda.lanemask_lt())
    out[6, t] = cuda.match_any_sync(EVERY_LANE, lane // 48)
    out[7, t] = cuda.match_all_sync(EVERY_LANE, t // 64)[0]
    if lane >= 60:
        out[8, t] = cuda.activemask()


@pytest.mark.parametrize("checks", [True, False])
def test_warp_operations_reach_every_lane(checks):
    out, t = np.zeros((9, 128), np.uint64), np.arange(128)
    assert not kk.emulate(warp_operations, 1, 128, out, arch=WIDE, checks=checks).findings
    lane = t % 64
    assert out[0].tolist() == (lane + 64_000).tolist()
    assert out[1].tolist() == (t ^ 63).tolist()
    assert out[2].tolist() == np.where(lane < 24, t + 40, t).tolist()
    assert out[3].tolist() == [1] * 64 + [2] * 64
    assert set(out[4].tolist()) == {sum(1 << each for each in range(0, 64, 3))}
    assert out[5].tolist() == lane.tolist()
    assert out[6, [0, 63]].tolist() == [2**48 - 1, 2**64 - 2**48]
    assert set(out[7].tolist()) == {EVERY_LANE}
    assert out[8, 127] == 2**64 - 2**60


@cuda.jit
def exchange(a, mask, stride):
    tile = cuda.shared.array(2048, float32)
    t = cuda.threadIdx.x
    tile[stride * t] = a[t]
    cuda.syncwarp(mask)
    if t < 32:
        a[t] = tile[stride * (63 - t)]


def exchanged(mask=-1, stride=1, arch=WIDE):
    return kk.emulate(exchange, 1, 64, np.ones(64, np.float32), mask, stride, arch=arch)


def test_syncwarp_orders_the_lanes_of_a_wide_warp_only():
    assert exchanged().ok
    assert [finding.kind for finding in exchanged(arch="sm_90").findings] == ["race"]


def test_a_mask_for_narrow_warps_leaves_lanes_out():
    assert "is lane 32, and its mask is 0xffffffff" in exchanged(0xFFFFFFFF).findings[0].message


@pytest.mark.parametrize(("stride", "conflicts"), [(1, 0), (32, 3 * 31)])
def test_a_request_has_64_lanes_and_the_banks_serve_half_at_a_time(stride, conflicts):
    counters = exchanged(stride=stride).launches[0].counters
    assert (counters.global_load_requests, counters.global_load_sectors) == (1, 8)
    assert (counters.shared_requests, counters.bank_conflicts) == (2, conflicts)
    assert counters.divergent_branches == 1


@pytest.mark.parametrize("lanes", [48, 128])
def test_other_widths_are_refused(lanes):
    with pytest.raises(kk.KernelKitError, match="powers of two, with at most 64 lanes"):
        exchanged(arch=replace(WIDE, warp_size=lanes))


def double(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j] = 2 * a[i, j]


def test_loops_are_laid_out_and_counted_in_wide_warps():
    a = np.ones((8, 64), np.float32)
    report = kk.kernel(double, arch=WIDE, target="emulator").check(a, np.zeros_like(a))
    (launch,) = report.launches
    assert report.ok
    assert launch.block[0] == 64
    assert (launch.counters.global_load_requests, launch.counters.global_load_sectors) == (8, 64)


def total(a):
    s = 0
    for i in range(len(a)):
        s += a[i]
    return s


def test_a_reduction_shuffles_across_64_lanes_and_only_on_the_emulator():
    kernel, a = kk.kernel(total, arch=WIDE, target="emulator", reduce="shuffle"), np.arange(1000)
    assert kernel.check(a).ok
    assert kernel(a) == a.sum()
    with pytest.raises(kk.KernelKitError, match="warps of 64 lanes, which would be wrong"):
        kernel.lower(a).ptx()


def transpose(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]


def test_a_tile_is_staged_and_padded_for_wide_warps():
    a = np.arange(128 * 128, dtype=np.float32).reshape(128, 128)
    report = kk.kernel(transpose, arch=WIDE, target="emulator", tile=64).check(a, np.zeros_like(a))
    counters = report.launches[0].counters
    assert not report.findings
    assert counters.shared_requests > 0 == counters.bank_conflicts
    assert counters.global_load_sectors == counters.global_store_sectors == a.nbytes // 32
