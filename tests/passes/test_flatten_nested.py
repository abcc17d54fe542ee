import math
from dataclasses import replace

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.arch import DEFAULT_ARCH
from kernelkit.errors import CompileError
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.interpret import interpret
from kernelkit.ir.nodes import Barrier, Launch
from kernelkit.ir.walk import statements
from kernelkit.passes import flatten_nested
from kernelkit.passes.flatten.picture import MOST_ROWS, BoxAxis, Join
from tests.support import assert_same_result, define, steps_of, translation_of

SIBLINGS = """
def siblings(a, b, start):
    for i in range(3):
        for j in prange(start, a.shape[1]):
            a[i, j] += 1
        for k in range(b.shape[1]):
            b[i, k] += 2
"""
MIRROR = """
def mirror(a, b):
    n = a.shape[1]
    for i in range(len(a)):
        first = a[i, 0]
        for j in range(n):
            a[i, j] -= first
        for j in range(n):
            b[i, j] = a[i, n - 1 - j]
"""
TEMPORARY = """
def reverse(a):
    n = a.shape[1]
    for i in range(len(a)):
        row = a[i].copy()
        for j in range(n):
            a[i, j] = row[n - 1 - j]
"""
TRIANGLE = """
def triangle(a, visits):
    for i in range(len(a)):
        visits[i] += 1
        for j in range(i):
            a[i, j] += 1
"""


def grid(*shape):
    return np.arange(math.prod(shape)).reshape(shape) % 23


def flattened(source, *args, also=(), **options):
    """The steps, once the kernels give Python's result for these arguments and those in `also`."""
    function = define(source)
    steps = steps_of(function, *args, **{"block": (4, 2), **options})
    assert_same_result(steps["flatten-nested"].after, function, *args)
    for each in (args, *also):
        assert_same_result(steps["place-transfers"].after, function, *each)
    return steps


def step_of(source, *args, **options):
    return flattened(source, *args, **options)["flatten-nested"]


def count(step, kind):
    return sum(isinstance(stmt, kind) for stmt in statements(step.after.body))


def nest(*lines):
    return "\n        ".join(["def nest(a, b, n):\n    for i in range(len(a)):", *lines])


# The box


def test_siblings_share_an_axis_whatever_they_are_named():
    step = step_of(SIBLINGS.replace("start, a", "a"), grid(3, 9), grid(3, 5), 0)
    assert str(step.after) == (
        "for i in parallel(3):\n"
        "    for j in parallel(max(a.shape[1], b.shape[1])):\n"
        "        if j < a.shape[1]:\n"
        "            a[i, j] += 1\n"
        "        if j < b.shape[1]:\n"
        "            b[i, j] += 2"
    )
    assert step.summary == "2 loops share the axis j"


def test_a_guard_has_its_loops_ends_and_step_less_what_is_sure():
    source = nest(
        *("for j in range(1003, 1020, 2):", "    a[i, j - 1000] += 1"),
        *("for j in range(1022, 1004, -5):", "    b[i, j - 1000] += 1"),
    )
    lines = [line.strip() for line in str(step_of(source, *grid(2, 2, 23), 0).after).splitlines()]
    assert lines[1] == "for j in parallel(1003, 1023):"
    assert lines[2] == "if j < 1020 and (j - 1003) % 2 == 0:"
    assert lines[4] == "if j > 1004 and (1022 - j) % 5 == 0:"


@pytest.mark.parametrize("start", [10**6, 9])
def test_an_empty_range_adds_nothing_to_the_box(start):
    others = [(grid(3, 9), grid(3, 0), -4), (grid(3, 0), grid(3, 0), 0)]
    source = SIBLINGS.replace("start, a.shape[1]", "start, 0")
    step = step_of(source, grid(3, 9), grid(3, 5), start, also=others)
    assert step.boxes[0].axes[-1] == BoxAxis("j", 0, 5)


@pytest.mark.parametrize(
    ("bounds", "width"),
    [("5000, 5012", 12), ("0, 6000, 500", 12), ("i * 900, i * 900 + 7", 9), ("0, 40, n", 10)],
)
def test_iterations_are_counted_where_the_box_would_be_idle_or_unknown(bounds, width):
    source = nest("for j in range(9):", "    a[i, j] += 1", f"for j in range({bounds}):")
    step = step_of(f"{source}\n            b[i, j] += j", grid(2, 9), grid(2, 6000), 4)
    assert step.boxes[0].axes[-1] == BoxAxis("j_number", 0, width)


def test_a_statement_beside_a_loop_runs_once_even_if_the_loop_is_empty():
    source = nest("b[i] += 1", "scale = i + 2", "for j in range(n):", "    a[i, j] *= scale")
    step = step_of(source, grid(3, 9), grid(3), 9, also=[(grid(3, 9), grid(3), 0)])
    assert "parallel(max(n, 1)):\n        if j == 0:\n            b[i] += 1" in str(step.after)


def test_five_levels_with_triangles_among_them_are_one_kernel():
    source = nest(
        "for j in range(2):",
        "    b[i, j] += 1",
        "    for k in range(j + 1):",
        "        for i_ in range(2):",
        "            for m in range(i_, 3):",
        "                a[i, j, k, i_, m] += 1",
    )
    grid_step = flattened(source, grid(2, 2, 2, 2, 3), grid(2, 2), 0)["map-to-grid"]
    assert grid_step.summary.startswith("one thread for each (i, j, k, i_, m)")


def test_bounds_follow_a_helpers_swapped_arguments_and_its_index_is_its_own():
    source = """
        def fill(a, plane, rows, cols):
            for i in range(rows):
                a[plane, i, 8] = -1
                for j in range(cols):
                    a[plane, i, j] += 10 * i + j

        def swapped(a, rows, cols):
            for i in range(len(a)):
                fill(a, i, cols, rows)
    """
    box = step_of(source, grid(2, 9, 9), 3, 7).boxes[-1]
    assert [axis.high for axis in box.axes] == [2, 7, 3]


def test_a_product_in_the_order_i_k_j_becomes_a_perfect_nest():
    source = nest(
        "for k in range(n):", "    x = a[i, k]", "    for j in range(n):", "        b[i, j] += x"
    )
    lines = str(step_of(source, *grid(2, 4, 4), 4).after).splitlines()
    assert lines[1] == "    for j in parallel(n):"
    assert not any("if" in line for line in lines)


def test_the_host_evaluates_no_bound_that_python_would_not():
    source = nest("b[i] += 1", "if n:", "    for j in range(12 // n):", "        a[i, j] += 1")
    function, a, b = define(source), grid(2, 6), grid(2)
    assert step_of(source, a, b, 2).applied
    kk.kernel(function, target="emulator")(a, b, 0)
    assert (a.tolist(), b.tolist()) == (grid(2, 6).tolist(), [1, 2])


def test_a_variable_that_changed_does_not_cancel_its_old_value():
    source = nest(
        *("x = 0", "if i:", "    x = 1", "old = x", "if i:", "    x += 9"),
        *("for j in range(x - old):", "    a[i, j] += 1"),
    )
    assert "the host cannot tell" in step_of(source, grid(2, 9), None, 0).reason


def test_indices_under_a_guard_are_still_checked_on_the_host():
    function = define(SIBLINGS)
    args = (grid(3, 9), grid(2, 5), 0)
    steps = steps_of(function, *args)
    assert "Each thread checks" not in steps["map-to-grid"].reason
    with pytest.raises(IndexError, match="index 2 is out of bounds for axis 0 of b"):
        interpret(steps["place-transfers"].after, translation_of(function, *args).values)


def test_variables_read_after_the_nest_come_from_the_last_iteration():
    source = """
        def double(a, b, n):
            value, j = -1, -1
            for i in range(len(a)):
                for j in range(n):
                    value = 2 * a[i, j]
                    a[i, j] = value
                for k in range(b.shape[1]):
                    b[i, k] += 1
            return value, j
    """
    empty = (grid(2, 5), grid(2, 9), 0)
    assert "axis" in step_of(source, grid(2, 5), grid(2, 9), 5, also=[empty]).summary


def test_a_sum_over_a_triangle_is_one_reduction():
    source = """
        def lower(a):
            total = 0
            for i in range(len(a)):
                total += 1
                for j in range(i):
                    total += a[i, j]
            return total
    """
    function, a = define(source), grid(70, 70)
    step = steps_of(function, a, skip=["map-to-grid"])["flatten-nested"]
    assert "for j in parallel(max(a.shape[0] - 1, 1), sum=total)" in str(step.after)
    assert_same_result(step.after, function, a)


# Teams


def test_a_barrier_stands_where_an_element_changes_hands():
    step = step_of(MIRROR, *grid(2, 2, 20))
    assert str(step.after).splitlines()[2:] == [
        "    first = a[i, 0]",
        "    barrier()",
        "    for j in together(n):",
        "        a[i, j] -= first",
        "    barrier()",
        "    for j in together(n):",
        "        b[i, j] = a[i, n - 1 - j]",
    ]
    assert (
        "thread j=1 would read a[0, 0] in `a[i, 0]`, and thread j=0 would write it" in step.reason
    )
    assert [piece.join for piece in step.boxes[0].pieces] == [Join.BARRIER] * 2


def test_no_barrier_stands_between_loops_that_keep_to_their_own_elements():
    loop = ("for j in range(n):", "    for k in range(n):")
    source = nest(
        *(*loop, "        b[i, j, k] = a[i, j, k]"),
        *(*loop, "        b[i, j, k] += 1"),
        *(*loop, "        a[i, j, k] = b[i, k, j]"),
    )
    step = step_of(source, *grid(2, 2, 3, 3), 3)
    assert [piece.join for piece in step.boxes[0].pieces] == [Join.NOTHING] * 2 + [Join.BARRIER]


@pytest.mark.parametrize(("jump", "barriers"), [("pass", 2), ("continue", 3), ("break", 2)])
def test_a_time_loop_waits_before_its_next_turn(jump, barriers):
    source = nest(
        "for t in range(3):",
        *("    for j in range(1, n):", "        b[i, j] = a[i, j - 1] + t"),
        *("    for j in range(1, n):", "        a[i, j] += b[i, j]"),
        *("    if t == 1:", f"        {jump}", "    last = t"),
    )
    assert count(step_of(source, *grid(2, 2, 20), 20), Barrier) == barriers


def test_a_range_that_halves_is_shared_out_by_a_team():
    source = nest(
        *("half = n // 2", "while half:", "    for j in range(half):"),
        *("        a[i, j] += a[i, j + half]", "    half //= 2"),
    )
    assert step_of(source, grid(2, 16), None, 16).summary == "a block for each i, with 1 barrier"


def test_a_variable_that_one_thread_works_out_reaches_the_others():
    source = nest(
        *("run = 0", "for j in range(n):", "    run += a[i, j]", "    a[i, j] = run"),
        *("for j in range(n):", "    end = a[i, j] - run", "    b[i, j] = end"),
        *("for j in range(n):", "    b[i, j] += end + run"),
    )
    assert "Shared memory holds run_shared" in step_of(source, *grid(2, 2, 12), 12).reason


def test_a_team_stops_when_one_thread_fails_at_what_would_end_its_loop():
    function = define("""
        def drain(a, at, left):
            for i in range(len(a)):
                while left[i] > 0:
                    for j in range(a.shape[1]):
                        a[i, j] += 1
                    left[i] -= at[at[i]]
    """)
    kernel, left = kk.kernel(function, target="emulator", step_limit=10**6), np.array([3, 5])
    report = kernel.check(grid(2, 40), np.array([1, 1]), left.copy())
    assert report.ok
    assert report.launches[0].block == (64, 1, 1)
    with pytest.raises(IndexError, match="out of bounds for axis 0 of at"):
        kernel.check(grid(2, 40), np.array([1, 9]), left)


def test_a_team_that_may_stop_still_adds_up_its_rows():
    source = nest(
        "while b[i, 0] < 5000:",
        "    total = 1",
        "    for j in range(n):",
        "        total += a[i, a[i, j]]",
        "    b[i, 0] += total",
    )
    steps = flattened(source, grid(2, 300), grid(2, 1), 300, block=(32,))
    assert "has_failed" in str(steps["place-transfers"].after)


def test_a_few_short_rows_get_a_team_too():
    assert "barrier" in step_of(MIRROR, grid(3, 6), grid(3, 6)).summary


def test_a_temporary_lives_in_shared_memory_if_it_fits():
    steps = flattened(TEMPORARY, grid(2, 40))
    assert "Shared memory holds row" in steps["flatten-nested"].reason
    small = replace(DEFAULT_ARCH, max_static_shared_bytes=256)
    step = step_of(TEMPORARY, grid(2, 40), arch=small, also=[(grid(3, 7),)])
    assert step.summary.startswith("row in global memory")


def test_a_row_sum_is_shared_out_and_reaches_every_thread():
    source = nest(
        *("total = 0", "for j in range(n):", "    total += a[i, j]"),
        *("for j in range(n):", "    a[i, j] -= total"),
    )
    assert "together(n, sum=total)" in str(
        step_of(source, grid(2, 300), None, 300, block=None).after
    )


# Launches


def test_a_few_long_rows_get_a_launch_for_each_piece(monkeypatch):
    monkeypatch.setattr(flatten_nested, "LONG_ROW", 20)
    steps = flattened(MIRROR, *grid(2, 2, 20), also=[grid(2, 0, 3)])
    assert steps["flatten-nested"].summary.startswith("i is split into 3 launches")
    assert "An array carries first across" in steps["flatten-nested"].reason
    assert count(steps["map-to-grid"], Launch) == 3


def test_a_time_loop_in_a_few_long_rows_moves_to_the_host(monkeypatch):
    monkeypatch.setattr(flatten_nested, "LONG_ROW", 10)
    source = nest(
        *("shift = i + 1", "for t in range(3):"),
        *("    for j in range(1, n):", "        b[i, j] = a[i, j - 1] + t"),
        *("    for j in range(n):", "        a[i, j] = b[i, j] + shift"),
    )
    step = step_of(source, *grid(2, 2, 12), 12)
    assert str(step.after).startswith("for t in range(3):\n    for i in parallel")


# Refusals


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        (["for j in prange(b[i, 0], b[i, 1]):", "    a[i, j] += 1"], "`b[i, 0]` and `b[i, 1]`"),
        (["x = a[i, 0]", "for j in range(3):", "    a[i, j] -= x"], "would be idle"),
        (
            [
                *("x = 1", "for t in range(99):", "    x = (3 * x + i) % 7"),
                *("for j in range(3):", "    a[i, j] = x"),
            ],
            "would gain little",
        ),
    ],
)
def test_an_inner_loop_that_stays_in_the_thread_says_why(lines, why):
    step = step_of(nest(*lines), grid(2, 9), grid(2, 2), 0)
    assert not step.applied
    assert step.summary == "the loop over j runs inside each thread"
    assert why in step.reason


def test_a_false_promise_in_a_nest_is_refused_with_the_smallest_witness():
    source = """
        def spill(a):
            for i in prange(len(a) - 1):
                for j in prange(a.shape[1]):
                    a[i, j] = 1
                for j in prange(5, a.shape[1]):
                    a[i + 1, j] = 2
    """
    with pytest.raises(CompileError, match=r"i=0 and i=1 both write a\[1, 5\]"):
        steps_of(define(source), grid(4, 9))


# The picture


def test_the_picture_shows_a_triangle_in_a_few_rows_whatever_its_size():
    side = 10**5
    args = (np.broadcast_to(0, (side, side)), grid(side))
    step = steps_of(define(TRIANGLE), *args, skip=["map-to-grid"])["flatten-nested"]
    (box,) = step.boxes
    assert box.axes == (BoxAxis("i", 0, side), BoxAxis("j", 0, side - 1))
    beside, loop = box.pieces
    assert (beside.label, beside.guard, beside.is_loop) == ("visits[i] += 1", "j == 0", False)
    assert beside.cells == (range(1),) * MOST_ROWS
    assert (loop.label, loop.line, loop.guard) == ("for j in range(i)", 4, "j < i")
    assert loop.cells == tuple(range(i) for (i,) in box.rows)
    assert all(value_at(each.condition, step.after.sizes) for each in step.after.assumptions)
