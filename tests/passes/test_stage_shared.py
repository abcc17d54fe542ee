"""Tiles go through shared memory, with guards round loads and stores only."""

import numpy as np
import pytest

import kernelkit as kk
from tests.passes import tileable
from tests.passes.tileable import arguments, matmul, tiling_steps
from tests.support import assert_same_result


def staged(function, *sizes, **options):
    args = arguments(function, *sizes)
    step = tiling_steps(function, *args, **options)["stage-shared"]
    assert_same_result(step.after, function, *args)
    return step


def test_the_classic_tiled_product():
    step = staged(matmul, 5, 6, 7, tile=4, skip="register-tile")
    expected = """
for k0 in range(0, A.shape[1] - 3, 4):
    for row in together(4):
        for column in together(4):
            if i0 + row < A.shape[0]:
                A_tile[row, column] = A[i0 + row, k0 + column]
    for row in together(4):
        for column in together(4):
            if j0 + column < B.shape[1]:
                B_tile[row, column] = B[k0 + row, j0 + column]
    barrier()
    if i < A.shape[0] and j < B.shape[1]:
        for dk in range(4):
            total += A_tile[thread_y, dk] * B_tile[dk, thread_x]
    barrier()"""
    assert expected.replace("\n", "\n" + " " * 24) in str(step.after)
    assert step.summary == "tiles of A and B go through shared memory"


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (tileable.heat, ["10, 10"]),  # five reads, one halo
        (tileable.convolve, ["5, 5", "12, 12"]),
        (tileable.min_plus, ["8, 8", "8, 8"]),
        (tileable.n_body, ["8, 3", "8"]),
        (tileable.starts_and_steps, ["8, 8", "8, 8"]),  # with nothing from between the steps
        (tileable.flat_matmul, ["8, 8", "8, 8"]),
    ],
)
def test_the_tiles_are_no_larger_than_what_is_read(function, shapes):
    lines = str(staged(function, 3, 3, 3, tile=8).after).splitlines()
    assert [line.partition("[")[2][:-2] for line in lines if "= shared(" in line] == shapes


def test_a_fortran_array_is_copied_along_its_columns():
    text = str(staged(tileable.fortran_ordered, 3, 3, 3, tile=4).after)
    assert "A_tile[row, column] = A[i0 + column, k0 + row]" in text


def test_only_an_index_that_may_be_negative_is_copied_from_the_far_end():
    assert ">= -u.shape[0]" in str(staged(tileable.wrapping_round, 3, 3, 1, tile=4).after)
    assert ">= -" not in str(staged(tileable.zero_padded, 3, 3, 1, tile=4).after)


def test_one_thread_has_nobody_to_share_with():
    step = staged(matmul, 3, 3, 3, tile=4, block=(1, 1))
    assert not step.applied
    assert "no reuse" in step.summary


def test_tiles_of_16_read_each_input_a_sixteenth_as_often():
    kernel = kk.kernel(
        matmul, tile=16, skip="register-tile,vectorize,async-copy", target="emulator"
    )
    report = kernel.check(*arguments(matmul, 32, 32, 32))
    assert report.ok
    assert report.launches[0].counters.global_load_sectors == 2 * 2 * 32 * 32 * 4 // 32


def test_a_transpose_touches_each_sector_once():
    kernel = kk.kernel(tileable.transposed_sum, tile=32, target="emulator")
    report = kernel.check(*arguments(tileable.transposed_sum, 64, 64, 1))
    counters, sectors = report.launches[0].counters, 64 * 64 * 4 // 32
    assert report.ok
    assert (counters.global_load_sectors, counters.global_store_sectors) == (2 * sectors, sectors)


def test_a_halo_may_hold_elements_that_were_never_set():
    def smooth_twice(u, out):
        between = np.empty_like(u)
        for i in range(u.shape[0]):
            for j in range(u.shape[1]):
                if 0 < i < u.shape[0] - 1 or 0 < j < u.shape[1] - 1:
                    between[i, j] = 2 * u[i, j]
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                column = between[i - 1, j] + between[i + 1, j]
                out[i, j] = column + between[i, j - 1] + between[i, j + 1]

    kernel = kk.kernel(smooth_twice, tile=8, target="emulator")
    assert kernel.check(*arguments(tileable.heat, 9, 9, 1)).ok


def test_an_array_that_one_kernel_sets_whole_is_not_filled_first():
    assert "between = empty(" in str(staged(tileable.two_products, 3, 3, 3, tile=4).after)
