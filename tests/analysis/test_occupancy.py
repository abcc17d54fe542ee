import math
from dataclasses import replace

import pytest

from kernelkit.analysis.occupancy import Work, occupancy, roofline
from kernelkit.arch import Arch

H100 = Arch.named("sm_90")


@pytest.mark.parametrize(
    ("arch", "threads", "registers", "shared", "blocks", "fraction", "limit"),
    [
        ("sm_90", 256, 32, 0, 8, 1.0, "threads"),
        ("sm_90", 256, 33, 0, 6, 0.75, "registers"),
        ("sm_90", 256, 128, 16384, 2, 0.25, "registers"),
        ("sm_90", 32, 16, 0, 32, 0.5, "blocks"),
        ("sm_90", 128, 32, 48 * 1024, 4, 0.25, "shared memory"),
        ("sm_75", 256, 32, 32 * 1024, 2, 0.5, "shared memory"),
        ("sm_90", 1024, 65, 0, 0, 0, "registers"),
        ("sm_90", 256, 32, 48 * 1024 + 1, 0, 0, "shared memory"),
    ],
)
def test_the_scarcest_resource_sets_the_occupancy(
    arch, threads, registers, shared, blocks, fraction, limit
):
    held = occupancy(Arch.named(arch), threads, registers, shared)
    assert (held.blocks, held.fraction, held.limit) == (blocks, fraction, limit)


def test_a_block_takes_whole_warps_of_any_width():
    assert occupancy(H100, 96, 16, 0).blocks == 21
    assert occupancy(replace(H100, warp_size=64), 96, 16, 0).blocks == 16


def test_the_slowest_part_sets_the_time():
    full = occupancy(H100, 256, 32, 0)
    copy = roofline(H100, Work(132_000, 0, H100.bandwidth), full)
    assert (copy.seconds, copy.limit) == (pytest.approx(1, rel=1e-3), "global memory")
    doubles = roofline(H100, Work(132_000, H100.peak_float64, 0, is_float64=True), full)
    assert (doubles.seconds, doubles.limit) == (pytest.approx(1, rel=1e-3), "arithmetic")
    assert roofline(H100, Work(132_000, 1e9, 1e6, 1e12), full).limit == "shared memory"
    assert roofline(H100, Work(1, 10, 10), full).limit == "the launch"


def test_too_few_blocks_or_warps_cost_time():
    def seconds(blocks, threads, registers):
        held = occupancy(H100, threads, registers, 0)
        return roofline(H100, Work(blocks, 1e9, 1e10), held).seconds

    assert seconds(1320, 256, 32) < seconds(1320, 256, 255) < seconds(13, 256, 255)
    assert math.isinf(seconds(1320, 1024, 255))
