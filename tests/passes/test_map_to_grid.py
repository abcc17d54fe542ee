import math

import numpy as np
import pytest

from kernelkit.arch import Arch
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.interpret import interpret
from kernelkit.ir.nodes import Launch, Map
from kernelkit.ir.printing import text
from kernelkit.ir.walk import statements
from tests.support import assert_same_result, define, steps_of, translation_of

DOUBLE = """
def double(x, y):
    for i in range(len(x)):
        y[i] = 2 * x[i]
"""
NUMBER = """
def number(a):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            a[i, j] += 100 * i + j
"""


def lowered(source, *args, **options):
    """The step, once its program has given Python's result."""
    function = define(source)
    step = steps_of(function, *args, **options)["map-to-grid"]
    assert_same_result(step.after, function, *args)
    return step


def launches(step):
    return [stmt for stmt in statements(step.after.body) if isinstance(stmt, Launch)]


def run(source, *args):
    function = define(source)
    program = steps_of(function, *args)["map-to-grid"].after
    return interpret(program, translation_of(function, *args).values)


def test_a_map_becomes_blocks_of_threads_behind_a_guard():
    step = lowered(DOUBLE, np.arange(10.0), np.zeros(10), block=4)
    assert str(step.after).splitlines() == [
        "if x.shape[0] > 0:",
        "    check x.shape[0] <= y.shape[0] else IndexError",
        "    copy x to the device",
        "    copy y to the device",
        "    launch double_kernel:",
        "        for block_x in blocks.x((x.shape[0] + 3) // 4):",
        "            for thread_x in threads.x(4):",
        "                i = block_x * 4 + thread_x",
        "                if i < x.shape[0]:",
        "                    y[i] = 2.0 * x[i]",
        "    copy y to the host",
    ]


def test_with_nothing_parallel_it_declines():
    step = lowered(DOUBLE.replace("y[i] =", "y[0] ="), np.arange(10.0), np.zeros(1))
    assert not step.applied
    assert "runs on the CPU" in step.reason


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_an_empty_range_launches_nothing(shape):
    assert lowered(NUMBER, np.zeros(shape)).applied  # the interpreter refuses an empty grid


def test_a_constant_count_that_fills_its_blocks_needs_no_guard():
    step = lowered(DOUBLE.replace("len(x)", "8"), np.arange(8.0), np.zeros(8), block=4)
    assert "if " not in str(step.after)


@pytest.mark.parametrize(
    ("shape", "block"), [((40, 70), (32, 8, 1)), ((300, 3), (4, 64, 1)), ((2, 300), (128, 2, 1))]
)
def test_a_block_has_no_more_threads_along_an_axis_than_it_can_use(shape, block):
    assert launches(lowered(NUMBER, np.zeros(shape)))[0].block == block


def test_threads_along_an_axis_with_no_loop_join_those_along_x():
    step = lowered(DOUBLE, np.arange(30.0), np.zeros(30), block=(4, 2, 2))
    assert launches(step)[0].block == (16, 1, 1)


def test_without_coalesce_the_outermost_loop_takes_x():
    step = lowered(NUMBER, np.zeros((3, 5)), skip="coalesce", block=(2, 2))
    assert "i = block_x * 2 + thread_x" in str(step.after)


@pytest.mark.parametrize("depth", [3, 4, 6])
def test_a_nest_of_any_depth_is_one_launch(depth):
    names = "pqrstu"[:depth]
    loops = [f"{'    ' * (at + 1)}for {n} in range(2 + {at}, 0, -2):" for at, n in enumerate(names)]
    store = f"{'    ' * (depth + 1)}a[{', '.join(names)}] += {' - 3 * '.join(names)}"
    a = np.zeros(range(3, 3 + depth), np.int64)
    assert len(launches(lowered("\n".join(["def deep(a):", *loops, store]), a))) == 1


def test_blocks_take_turns_when_the_grid_is_too_short():
    tiny = Arch("tiny", (9, 0), max_grid=(2, 3, 1))
    step = lowered(NUMBER, np.zeros((21, 13)), arch=tiny, block=(2, 2))
    [launch] = launches(step)
    assert [value_at(size, step.after.sizes) for size in launch.grid] == [2, 3, 1]
    assert sum(isinstance(stmt, Map) and stmt.strided for stmt in statements(launch.body)) == 2


def test_a_grid_that_is_long_enough_for_this_call_is_assumed_to_be():
    step = lowered(NUMBER, np.zeros((9, 40)))
    assert [text(each.condition) for each in step.after.assumptions] == ["a.shape[0] <= 524280"]


@pytest.mark.parametrize(
    ("index", "bad"), [("i + 2", 11), ("-2 * i", -18), ("i // 2 + 6", 10), ("3 * (9 - i)", 27)]
)
def test_the_host_checks_an_index_that_every_iteration_uses(index, bad):
    source = DOUBLE.replace("x[i]", f"x[{index}]")
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds for axis 0 of x"):
        run(source, np.arange(10.0), np.zeros(10))


def test_an_index_in_an_empty_inner_loop_is_no_error():
    source = """
        def total(x, y, m):
            for i in range(len(y)):
                for k in range(m):
                    y[i] += x[i + 100]
    """
    assert lowered(source, np.ones(3), np.zeros(3), 0).applied


def test_an_index_under_a_condition_rests_on_an_assumption():
    source = DOUBLE.replace("y[i]", "if x[i] > 3: y[i]")
    step = lowered(source, np.arange(10.0), np.zeros(10))
    assert [text(each.condition) for each in step.after.assumptions] == ["y.shape[0] >= x.shape[0]"]
    assert "faults" not in str(step.after)


@pytest.mark.parametrize(
    "statement",
    [
        "y[i] = x[order[i]]",
        "y[i] = x[order[order[i] % 4]]",
        "y[i] = order[i] >= 0 and x[order[i]]",
        "while x[order[i] + int(y[i])] < 2: y[i] += 1",
    ],
)
def test_each_thread_checks_an_index_that_comes_from_data(statement):
    source = f"def gather(x, order, y):\n    for i in range(len(y)):\n        {statement}"
    step = lowered(source, np.arange(4.0), np.array([3, -4, 0, 2]), np.zeros(4))
    assert "Each thread checks the bounds of" in step.reason
    with pytest.raises(IndexError, match="out of bounds for axis 0 of x"):
        run(source, np.arange(4.0), np.array([4, 0, 0, 2]), np.zeros(4))


def test_a_while_is_checked_at_every_turn_and_not_just_its_first():
    source = """
        def skip(a, out):
            for i in range(len(out)):
                k = i
                while a[k] > 0:
                    k += 1
                out[i] = k
    """
    assert (
        "Each thread checks the bounds of a[k]" in lowered(source, np.eye(4)[1], np.zeros(3)).reason
    )


def test_an_index_that_is_not_reached_is_not_checked():
    source = """
        def gather(x, order, y):
            for i in range(len(y)):
                y[i] = x[order[i]] if order[i] != 99 else -1
    """
    assert lowered(source, np.arange(4.0), np.array([3, 99, 0]), np.zeros(3)).applied


def test_an_assert_in_a_kernel_is_raised_by_the_host():
    source = DOUBLE.replace("        y[i]", "        assert x[i] < 5, 'too big'\n        y[i]")
    assert lowered(source, np.arange(5.0), np.zeros(5)).applied
    with pytest.raises(AssertionError, match="too big"):
        run(source, np.arange(6.0), np.zeros(6))


def test_python_floats_that_all_threads_share_are_worked_out_on_the_host():
    source = """
        def fall(v, g, dt):
            for i in range(len(v)):
                half = dt / 2
                if g > 0:
                    v[i] += g * half * v[i]
    """
    [launch] = launches(lowered(source, np.ones(5, np.float32), 9.8, 0.1))
    kernel = "\n".join(map(repr, launch.body))
    assert "float64" not in kernel
    assert "g_half_f32" in kernel


def test_a_variable_that_needs_no_data_is_not_fetched_from_the_device():
    step = lowered(NUMBER + "    return i, j", np.zeros((3, 5)))
    assert len(launches(step)) == 1
    assert "empty(" not in str(step.after)


def test_the_last_thread_hands_back_a_variable_that_comes_from_data():
    source = NUMBER + "            kept = a[i, j]\n    return kept"
    assert "last_kept[0] = kept" in str(lowered(source, np.ones((3, 5))).after)


SCRATCH = """
def reverse(a):
    for i in range(len(a)):
        row = a[i].copy()
        for j in range(len(row)):
            a[i, j] = row[-1 - j]
"""


def test_a_small_array_that_an_iteration_makes_is_local_to_its_thread():
    step = lowered(SCRATCH, np.arange(12.0).reshape(4, 3))
    assert "row = empty(float64[3])" in str(step.after)
    assert "a.shape[1] == 3" in [text(each.condition) for each in step.after.assumptions]


def test_a_large_one_keeps_its_loop_on_the_host():
    step = lowered(SCRATCH, np.arange(1200.0).reshape(2, 600), skip=["flatten-nested"])
    assert "i stays on the CPU: each iteration makes row, which is too large" in step.reason


def test_a_million_tiny_launches_are_not_made():
    function = define(NUMBER.replace("100 * i + j", "a[i - 1, j]"))
    step = steps_of(function, np.zeros((10**6, 3)))["map-to-grid"]
    assert not step.applied
    assert "never fill one warp" in step.reason


def test_a_statement_between_launches_joins_them_on_the_device():
    source = """
        def decay(u, steps):
            for step in range(steps):
                for i in range(len(u)):
                    u[i] *= 0.5
                u[0] = u[-1] + step
    """
    step = lowered(source, np.arange(5.0), 3)
    assert [math.prod(launch.block) for launch in launches(step)] == [256, 1]
