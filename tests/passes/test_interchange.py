import numpy as np
import pytest

from tests.support import assert_same_result, define, steps_of

A = np.arange(36).reshape(6, 6) % 7


def step_of(body, *args):
    function = define("def sweep(a, b, n):\n    " + "\n    ".join(body))
    steps = steps_of(function, *args, block=(4, 2))
    for name in ("interchange", "place-transfers"):
        assert_same_result(steps[name].after, function, *args)
    return steps["interchange"]


def test_a_loop_in_order_moves_inside_a_whole_nest():
    body = ["for k in range(n):", " for i in range(n):", "  for j in range(n):"]
    step = step_of([*body, "   b[i, j] = 2 * b[i, j] + a[i, k] * a[k, j]"], A, A + 1, 6)
    assert str(step.after) == (
        "for i in parallel(n):\n"
        "    for j in parallel(n):\n"
        "        for k in range(n):\n"
        "            b[i, j] = 2 * b[i, j] + a[i, k] * a[k, j]"
    )
    assert step.summary == "k moves inside i and j"


def test_two_loops_and_a_variable_move_together():
    body = [
        *("push = 0", "for t in range(n):", " push = t * t"),
        *(" for i in range(6):", "  a[i] += push - b[i]"),
        *(" for k in range(6):", "  b[k] += a[k]", "return push"),
    ]
    assert step_of(body, A[0], A[1], 4).summary == "t moves inside i"


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ([" for i in range(1, 6):", "  a[t + 1, i] = a[t, i - 1]"], "would read a[1, 1]"),
        ([" for i in range(t):", "  a[0, i] = 2 * a[0, i] + t"], "do not have one range"),
        (
            [" for i in range(6):", "  b[0, i] = a[0, i] + 1", " a, b = b, a"],
            "`a, b = b, a` stands",
        ),
        ([" n *= 2", " for i in range(6):", "  a[0, i] = 2 * a[0, i] + n"], "keep track of n"),
    ],
)
def test_a_loop_that_stays_on_the_host_says_why(body, why):
    step = step_of(["for t in range(4):", *body], A, A + 1, 3)
    assert not step.applied
    assert why in step.reason
