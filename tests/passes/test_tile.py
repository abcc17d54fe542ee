"""Which kernels are tiled, how their loops are split, and what is declined."""

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.errors import OptionError
from kernelkit.ir.nodes import Launch
from kernelkit.ir.walk import statements
from kernelkit.options import Options
from kernelkit.passes.tile import candidates
from tests.passes import tileable
from tests.passes.tileable import arguments, blank_arguments, matmul, tiling_steps
from tests.support import assert_same_result, define


def launch_of(step):
    return next(stmt for stmt in statements(step.after.body) if isinstance(stmt, Launch))


def test_the_loop_with_reuse_is_split_and_its_ragged_tile_follows():
    args = arguments(matmul, 5, 6, 11)
    step = tiling_steps(matmul, *args, tile=4, block=(2, 4))["tile"]
    text = str(step.after)
    for line in [
        "for block_x in blocks.x((B.shape[1] + 3) // 4):",
        "for pj in parallel(2, axis=x):",
        "j = j0 + pj * 2 + thread_x",
        "for k0 in range(0, A.shape[1] - 3, 4):",
        "for dk in range(A.shape[1] % 4):",
    ]:
        assert line in text
    assert step.summary == "tiles of 4×4 outputs, 4 deep"
    assert_same_result(step.after, matmul, *args)


@pytest.mark.parametrize(
    ("options", "block", "tile"),
    [
        ({"tile": 16, "skip": "register-tile"}, (16, 16, 1), (16, 16)),
        ({"tile": 16}, (8, 8, 1), (16, 16)),
        ({"tile": 64}, (16, 16, 1), (64, 64)),
        ({"tile": 17}, (17, 17, 1), (17, 17)),
        ({"tile": "128,64,8", "block": (16, 8)}, (16, 8, 1), (128, 64)),
    ],
)
def test_the_options_decide_the_shape(options, block, tile):
    launch = launch_of(
        tiling_steps(matmul, *arguments(matmul, 5, 6, 7), last="tile", **options)["tile"]
    )
    assert (launch.block, launch.tile) == (block, tile)


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90"])
def test_a_large_product_gets_large_patches(arch):
    args = blank_arguments(matmul, 1024, 1024, 1024)
    step = tiling_steps(matmul, *args, last="tile", arch=arch)["tile"]
    assert step.summary == "tiles of 128×128 outputs, 8 deep"
    assert launch_of(step).block == (16, 16, 1)


@pytest.mark.parametrize(
    ("function", "sizes", "dtype", "tile"),
    [
        (matmul, (2048, 2048, 2048), np.complex128, (64, 64)),  # 8×8 would not fit in registers
        (tileable.best_stopover, (2048, 2048, 2048), np.float32, (64, 64)),
        (matmul, (100_000, 10, 64), np.float32, (16, 128)),
        (tileable.n_body, (4096, 4096, 1), np.float32, (256,)),
        (tileable.fir_filter, (1000, 100, 500), np.float32, (256,)),
        (tileable.heat, (1024, 1024, 1), np.float32, (32, 32)),
        (tileable.transpose, (1024, 1024, 1), np.float32, (32, 32)),
    ],
)
def test_other_large_kernels_are_tiled_unasked(function, sizes, dtype, tile):
    args = blank_arguments(function, *sizes, dtype)
    assert launch_of(tiling_steps(function, *args, last="tile")["tile"]).tile == tile


def test_every_candidate_can_be_asked_for():
    args = blank_arguments(matmul, 512, 512, 512)
    offered = candidates(tiling_steps(matmul, *args, last="tile")["tile"].before, Options())
    assert {"tile": (128, 128, 8), "block": (16, 16)} in offered
    for options in offered:
        launch = launch_of(tiling_steps(matmul, *args, last="tile", **options)["tile"])
        assert (launch.tile, launch.block[:2]) == (options["tile"][:2], options["block"])


def test_a_window_of_any_size_is_fixed_by_an_assumption():
    function = tileable.fir_filter
    step = tiling_steps(function, *arguments(function, 4, 4, 5), last="tile", tile=8)["tile"]
    assert "for k in range(5" in str(step.after)
    assert "room for a loop of this length" in step.after.assumptions[-1].why


def test_a_grid_that_may_be_too_short_takes_several_turns():
    arch = kk.Arch("tiny", (9, 0), max_grid=(100, 2, 1))
    for function in (tileable.batched, tileable.convolve):
        args = arguments(function, 13, 5, 6)
        step = tiling_steps(function, *args, tile=4, arch=arch)["stage-shared"]
        assert any(getattr(stmt, "strided", False) for stmt in statements(step.after.body))
        assert_same_result(step.after, function, *args)


NEST = """
    def f(A, B, C, index):
        for i in range(A.shape[0]):
            for j in range(B.shape[1]):
"""
PRODUCT = "C[i, j] += A[i, k] * B[k, j]"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (["C[i, j] = 2 * A[i, j]"], "no reuse"),
        (["stop = j + 1", "for k in range(stop):", f"    {PRODUCT}"], "not uniform on line 5"),
        (
            ["if i != j:", "    for k in range(len(B)):", f"        {PRODUCT}"],
            "not uniform on line 4",
        ),
        (
            ["for k in range(len(B)):", f"    {PRODUCT}", "    if C[i, j] > 40:", "        break"],
            "not uniform",
        ),
        (["for k in range(len(B)):", "    C[i, j] += A[i, index[k]] * B[k, j]"], "may end early"),
    ],
)
def test_what_is_declined(body, words):
    function = define(NEST + "\n".join(" " * 16 + line for line in body))
    args = (*arguments(matmul, 6, 6, 6), np.arange(6))
    steps = tiling_steps(function, *args, tile=4, skip="flatten-nested")
    assert not steps["tile"].applied
    assert not steps["stage-shared"].applied
    assert words in steps["tile"].reason
    assert_same_result(steps["stage-shared"].after, function, *args)


def test_an_array_that_is_also_written_is_not_staged():
    def spread(a):
        for i in range(1, a.shape[0]):
            for j in range(a.shape[1]):
                a[i, j] += a[0, j]

    step = tiling_steps(spread, np.ones((9, 9)), tile=4)["tile"]
    assert not step.applied
    assert "also writes" in step.summary


def test_a_small_kernel_stays_plain():
    step = tiling_steps(matmul, *arguments(matmul, 64, 64, 64))["tile"]
    assert not step.applied
    assert "Give `tile`" in step.reason


def test_a_tile_that_does_not_fit_is_named():
    step = tiling_steps(matmul, *arguments(matmul, 4, 4, 4), tile=512)["tile"]
    assert (step.applied, step.summary) == (False, "tile=512 does not fit in shared memory")


def test_a_block_must_divide_its_tile():
    with pytest.raises(OptionError, match="16 outputs along y cannot be shared equally by 5"):
        kk.kernel(matmul, tile=16, block=(4, 5))
    with pytest.raises(OptionError, match=r"all the threads of block=\(4, 4, 1\) lie along x"):
        tiling_steps(tileable.matvec, *arguments(tileable.matvec, 4, 4, 4), tile=8, block=(4, 4))


@pytest.mark.parametrize("tile", [1, "big", (16, 16), (16, 0, 8), 2.5])
def test_a_bad_tile_is_an_error(tile):
    with pytest.raises(OptionError, match="tile takes one whole number"):
        kk.kernel(matmul, tile=tile)


@pytest.mark.parametrize(("block", "sizes"), [((4, 1), (3, 8, 8)), ((1, 4), (8, 3, 8))])
def test_a_copy_is_guarded_when_a_whole_turn_of_the_patch_is_past_the_edge(block, sizes):
    args = arguments(matmul, *sizes)
    step = tiling_steps(matmul, *args, tile=8, block=block, skip="register-tile")["stage-shared"]
    assert step.applied
    assert_same_result(step.after, matmul, *args)


@pytest.mark.parametrize("width", [0, 2])
@pytest.mark.parametrize("term", ["A[i, k % width % A.shape[1]]", "A[i // width % len(A), 0]"])
def test_nothing_is_divided_ahead_of_its_condition(term, width):
    function = define(f"""
        def function(A, B, C, width):
            for i in range(C.shape[0]):
                for j in range(C.shape[1]):
                    for k in range(len(B)):
                        if width > 0:
                            C[i, j] += {term}
                        C[i, j] += B[k, j]
    """)
    args = *arguments(matmul, 5, 6, 7), width
    step = tiling_steps(function, *args, tile=4, arch="basic")["stage-shared"]
    assert step.applied
    assert "C_element" in str(step.after)
    assert "A_element" not in str(step.after)
    assert ("A_tile" in str(step.after)) == ("width != 0" in str(step.after))
    assert_same_result(step.after, function, *args)


def test_a_tuple_is_not_indexed_past_the_end_of_a_ragged_tile():
    function = define("""
        def function(A, B, C):
            columns = (2, 0, 1)
            for i in range(C.shape[0]):
                for j in range(C.shape[1]):
                    for k in range(len(B)):
                        if k < 3:
                            C[i, j] += A[i, columns[k] % A.shape[1]]
                        C[i, j] += B[k, j]
    """)
    args = arguments(matmul, 5, 6, 7)
    step = tiling_steps(function, *args, tile=4)["stage-shared"]
    assert step.summary == "tiles of B go through shared memory"
    assert_same_result(step.after, function, *args)
