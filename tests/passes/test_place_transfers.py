import numpy as np
import pytest

from tests.support import assert_same_result, define, steps_of

SMOOTH = """
        for i in range(1, len(u) - 1):
            new[i] = u[i - 1] + u[i + 1]
"""


def copies(source, *args):
    """The lines that copy, indented as in the program, once it has given Python's result."""
    function = define(source)
    program = steps_of(function, *args)["place-transfers"].after
    assert_same_result(program, function, *args)
    return [line for line in str(program).splitlines() if line.lstrip().startswith("copy ")]


def test_an_array_stays_on_the_device_between_two_kernels():
    source = """
        def chain(x, y):
            between = np.empty_like(x)
            for i in range(len(x)):
                between[i] = x[i] + 1
            for i in range(len(x)):
                y[i] = between[-1 - i]
    """
    assert copies(source, np.arange(5.0), np.zeros(5)) == [
        "copy x to the device",
        "copy y to the device",
        "copy y to the host",
    ]


@pytest.mark.parametrize("steps", [0, 1, 2, 3])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("pass", "u, new = new, u"),
        ("pass", "spare = u; u = new; new = spare"),
        ("new = np.zeros_like(u)", "u = new"),
        ("pass", "u = new.copy()"),
        ("pass", "new[0] = new[1]; u, new = new, u"),
        ("if u[2] > 20: break", "u, new = new, u"),
    ],
)
def test_a_time_loop_holds_no_copy(before, after, steps):
    header = "def sweep(u, new, steps):\n    for _ in range(steps):\n"
    source = f"{header}        {before}{SMOOTH}        {after}\n    return u"
    made = copies(source, np.arange(7.0), np.ones(7), steps)
    assert made
    assert not [line for line in made if line.startswith(" ")]


def test_a_sequential_loop_between_launches_gets_the_array_and_gives_it_back():
    source = """
        def sweep(u, steps):
            for _ in range(steps):
                for i in range(len(u)):
                    u[i] *= 2
                for i in range(1, len(u)):
                    u[i] += u[i - 1]
    """
    assert copies(source, np.arange(5.0), 3) == [
        "    copy u to the device",
        "    copy u to the host",
    ]


def test_an_early_return_brings_the_arguments_back_too():
    source = """
        def maybe(a, b):
            for i in range(len(a)):
                a[i] += 1
            if a[0] > 0:
                return 1
            for i in range(len(a)):
                b[i] = a[i]
            return 2
    """
    assert copies(source, np.ones(4), np.zeros(4)).count("    copy a to the host") == 1


def test_with_no_launch_it_declines():
    step = steps_of(define("def first(a):\n    return a[0]"), np.ones(3))["place-transfers"]
    assert not step.applied
    assert "nothing runs on the device" in step.reason
