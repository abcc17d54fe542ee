"""Elements move to registers, and a patch goes through its loops together."""

import numpy as np
import pytest

from tests.passes import tileable
from tests.passes.tileable import arguments, matmul, tiling_steps
from tests.support import assert_same_result


def kept(function, *args, **options):
    step = tiling_steps(function, *args, last="register-tile", **options)["register-tile"]
    assert_same_result(step.after, function, *args)
    return step


def lines_of(step):
    return [line.strip() for line in str(step.after).splitlines()]


def test_the_patch_loops_go_innermost_with_no_guard():
    step = kept(matmul, *arguments(matmul, 5, 7, 9), tile=8, block=(2, 4))
    lines = lines_of(step)
    at = lines.index("total[pi, pj] += A_part[pi] * B_part[pj]")
    assert lines[at - 2 : at] == ["for pi in range(2):", "for pj in range(4):"]
    assert "A_part[pi] = A[i, k0 + dk] if i < A.shape[0] else 0.0" in lines
    assert "j = j0 + thread_x * 4 + pj" in lines  # a run of 16 bytes
    assert step.summary == "each thread keeps a patch of 4×2 outputs in registers"


def test_a_value_of_one_row_is_kept_once_for_that_row():
    function = tileable.cosines
    lines = lines_of(kept(function, *arguments(function, 5, 7, 9), tile=8, block=(2, 4)))
    assert {"xx = empty(float32[2])", "yy = empty(float32[4])", "dot = empty(float32[2, 4])"} <= {
        *lines
    }


def test_an_untiled_kernel_adds_in_a_register_too():
    function = tileable.fortran_ordered
    step = kept(function, *arguments(function, 3, 4, 5))
    assert {"C_element = C[i, j]", "C[i, j] = C_element"} <= {*lines_of(step)}
    assert step.summary == "C[i, j] stays in a register"


def test_a_loop_that_is_never_entered_touches_nothing():
    def rows(A, out):
        for i in range(A.shape[0]):
            for k in range(A.shape[1]):
                out[i] = out[i] / 2 + A[i, k]

    assert kept(rows, np.ones((5, 0)), np.ones(2)).applied


def test_an_element_stays_in_memory_if_another_index_may_mean_it():
    def mixing(A, out):
        for i in range(A.shape[0]):
            for k in range(A.shape[1]):
                out[i, 0] += A[i, k] * out[i, k]

    def from_both_ends(A, out):
        for i in range(A.shape[0]):
            for k in range(A.shape[1]):
                out[i, 0] += A[i, k] * out[i, -1]

    assert not kept(mixing, np.ones((3, 4)), np.ones((3, 4))).applied
    assert not kept(from_both_ends, np.ones((3, 4)), np.ones((3, 1))).applied


def test_an_element_that_only_one_output_writes_stays_in_memory():
    def first_row(A, out):
        for i in range(A.shape[0]):
            for k in range(A.shape[1]):
                if i == 0:
                    out[0] = out[0] / 2 + A[i, k]

    assert not kept(first_row, np.ones((3, 4)), np.ones(1)).applied


def test_two_outputs_with_one_index_do_not_both_write_it_back():
    def even_rows(A, out):
        for i in range(8):
            half = i // 2
            for k in range(A.shape[1]):
                if i % 2 == 0:
                    out[half] = out[half] / 2 + A[i, k]

    step = kept(even_rows, np.ones((8, 4)), np.ones(4))
    assert "launch" in str(step.after)
    assert not step.applied


def test_an_idle_output_does_not_write_back_an_element_from_the_far_end():
    def delayed(A, out):
        for i in range(A.shape[0]):
            for k in range(A.shape[1]):
                if i >= 3:
                    out[i - 3] = out[i - 3] / 2 + A[i, k]

    step = kept(delayed, np.ones((8, 4)), np.ones(5))
    assert "launch" in str(step.after)
    assert not step.applied


def test_an_element_that_may_be_unset_is_not_loaded_ahead_of_its_first_store():
    def halving(A):
        out = np.empty(len(A))
        for i in range(A.shape[0]):
            for k in range(A.shape[1]):
                if k == 0:
                    out[i] = 1
                out[i] = out[i] / 2 + A[i, k]
        return out

    step = kept(halving, np.ones((5, 3)))
    assert "launch" in str(step.after)
    assert not step.applied


def test_sums_under_a_condition_stay_in_registers_across_tiles():
    step = kept(tileable.n_body, *arguments(tileable.n_body, 3, 3, 1), tile=4)
    assert "force[i, 2] = force_element_3" in lines_of(step)


@pytest.mark.parametrize(
    ("function", "arch"), [(tileable.with_a_while, "sm_90"), (tileable.skipping_some, "basic")]
)
def test_what_could_fail_on_a_filler_keeps_its_guard(function, arch):
    lines = lines_of(kept(function, *arguments(function, 3, 3, 5), tile=4, block=(2, 2), arch=arch))
    hot = lines[lines.index("for dk in range(4):") : lines.index("if A.shape[1] % 4 > 0:")]
    assert "if i < C.shape[0] and j < C.shape[1]:" in hot


def test_a_patch_too_large_for_the_registers_takes_turns():
    step = kept(matmul, *arguments(matmul, 3, 3, 3), tile=32, block=(2, 1))
    assert not step.applied
    assert "a thread has 255" in step.reason
