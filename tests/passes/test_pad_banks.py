import math
from dataclasses import replace

import numpy as np
import pytest

from kernelkit.analysis.model.requests import offsets
from kernelkit.arch import Arch
from kernelkit.passes.banks.layouts import layouts
from tests.analysis.model.samples import matmul, transpose
from tests.support import assert_same_result, define, steps_of

H100 = Arch.named("sm_90")


def data(*shapes, dtype=np.float32):
    return [np.random.default_rng(0).integers(0, 9, shape).astype(dtype) for shape in shapes]


def conflicts(step):
    return step.cost.counters["bank_conflicts"].value


def test_a_transposed_tile_gets_a_longer_row():
    args = data((40, 37), (37, 40))
    steps = steps_of(transpose, *args, tile=32)
    step = steps["pad-banks"]
    assert step.summary == "a_tile is padded"
    assert [line.split() for line in step.diff() if line[0] != " "] == [
        ["-", "a_tile", "=", "shared(float32[32,", "32])"],
        ["+", "a_tile", "=", "shared(float32[32,", "33])"],
    ]
    assert conflicts(steps["stage-shared"]) > conflicts(step) == 0
    assert f"from {conflicts(steps['stage-shared']):,} to 0" in step.reason
    assert_same_result(step.after, transpose, *args)


@pytest.mark.parametrize(
    ("dtype", "arch"),
    [
        (np.float64, H100),
        (np.complex128, H100),
        (np.uint8, H100),
        (np.float32, replace(H100, warp_size=64, banks=64)),
    ],
)
def test_other_elements_and_other_banks(dtype, arch):
    args = data((64, 64), (64, 64), dtype=dtype)
    steps = steps_of(transpose, *args, tile=arch.warp_size, arch=arch)
    assert conflicts(steps["stage-shared"]) > conflicts(steps["pad-banks"]) == 0


def test_with_no_room_to_pad_it_swizzles():
    args = data((40, 37), (37, 40))
    arch = replace(H100, max_static_shared_bytes=32 * 32 * 4)
    step = steps_of(transpose, *args, tile=32, arch=arch)["pad-banks"]
    assert step.summary == "a_tile is swizzled"
    assert "shared(float32[32, 32])" in str(step.after)
    assert conflicts(step) == 0
    assert_same_result(step.after, transpose, *args)


@pytest.mark.parametrize("tile", [8, 16])
def test_a_tile_narrower_than_a_warp_is_swizzled(tile):
    args = data((20, 17), (17, 20))
    step = steps_of(transpose, *args, tile=tile)["pad-banks"]
    assert (step.summary, conflicts(step)) == ("a_tile is swizzled", 0)
    assert_same_result(step.after, transpose, *args)


def test_a_deep_tile_is_not_transposed_at_the_price_of_conflicts():
    steps = steps_of(matmul, *data(*[(64, 64)] * 3), tile=32, block=(8, 8))
    assert (steps["pad-banks"].summary, conflicts(steps["vectorize"])) == ("A_tile is padded", 0)


def test_a_threads_operands_come_to_lie_side_by_side():
    args = data((20, 9), (9, 20), (20, 20))
    steps = steps_of(matmul, *args, tile=(32, 32, 8), block=(8, 4))
    assert steps["pad-banks"].summary == "A_tile is transposed and padded"
    assert "A_tile = shared(float32[8, 36]" in str(steps["pad-banks"].after)
    wide = steps["vectorize"]
    assert "copy(A_part[4], A_tile[dk, " in str(wide.after)
    assert conflicts(wide) == 0
    assert_same_result(wide.after, matmul, *args)


def test_a_tile_with_no_conflict_is_left_alone():
    args = data((32, 32), (32, 32), (32, 32))
    step = steps_of(matmul, *args, tile=16, skip="register-tile")["pad-banks"]
    assert (step.applied, step.reason) == (False, "not needed: no conflict to remove")


def test_with_no_shared_array_there_is_nothing_to_do():
    step = steps_of(transpose, *data((8, 8), (8, 8)))["pad-banks"]
    assert (step.applied, step.reason) == (False, "not needed: nothing is in shared memory")


TEAM = """
    def function(a, order, out):
        for i in range(len(a)):
            row = np.zeros(128, np.float32)
            for j in range(128):
                row[j] = a[i, j] + 1
            for j in range(64):
                out[i, j] = row[{}] + len(row)
"""


def test_a_negative_index_and_a_length_keep_their_meaning():
    function = define(TEAM.format("2 * j - 128"))
    args = *data((3, 128)), np.arange(64), *data((3, 64))
    step = steps_of(function, *args)["pad-banks"]
    assert step.summary == "row is padded"
    assert_same_result(step.after, function, *args)


def test_an_index_from_data_is_not_guessed_at():
    function = define(TEAM.format("order[j] % 128"))
    step = steps_of(function, *data((3, 128)), np.arange(64), *data((3, 64)))["pad-banks"]
    assert not step.applied
    assert "Data decides how row is read" in step.reason


@pytest.mark.parametrize("shape", [(100,), (32, 32), (5, 24), (3, 7, 80)])
def test_every_layout_gives_each_element_a_place_of_its_own(shape):
    for layout in layouts(shape, 4, H100):
        indices = layout.placed(np.indices(shape), lambda op, x, y: op.value(x, y))
        assert all(
            0 <= at.min() <= at.max() < n for at, n in zip(indices, layout.shape, strict=True)
        )
        assert len(np.unique(offsets(indices, layout.shape))) == math.prod(shape)
