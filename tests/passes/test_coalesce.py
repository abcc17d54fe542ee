import numpy as np

from tests.support import assert_same_result, define, steps_of

COPY = """
def copy(a, b):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            b[i, j] = a[i, j]
"""
A = np.arange(35.0).reshape(5, 7)


def axes(step):
    lines = [line.split() for line in str(step.after).splitlines() if "axis=" in line]
    return {words[1]: words[-1][5] for words in lines}


def test_x_follows_the_last_axis_of_a_c_ordered_array():
    step = steps_of(define(COPY), A, A + 1)["coalesce"]
    assert str(step.after) == (
        "for i in parallel(a.shape[0], axis=y):\n"
        "    for j in parallel(a.shape[1], axis=x):\n"
        "        b[i, j] = a[i, j]"
    )
    assert step.summary == "neighbouring threads walk along j"
    assert_same_result(step.after, define(COPY), A, A + 1)


def test_neighbours_stay_adjacent_through_a_window_and_a_table():
    source = """
        def smear(a, b, rows):
            for i in range(len(a)):
                for j in range(2, a.shape[1] - 1):
                    for k in range(j - 1, j + 2):
                        b[i, j] += a[i, k]
                    for step in (-1, 1):
                        b[i, j] += a[rows[i], j + step]
    """
    step = steps_of(define(source), A, A + 1, np.arange(5))["coalesce"]
    assert "adjacent elements in b[i, j], a[i, k] and a[rows[i], j + step];" in step.reason


def test_x_follows_the_first_axis_of_a_fortran_ordered_array():
    step = steps_of(define(COPY), A.T, A.T + 1)["coalesce"]
    assert axes(step) == {"i": "x", "j": "y"}


def test_the_order_in_which_the_loops_are_written_does_not_matter():
    function = define("""
        def matmul(A, B, C):
            for j in range(C.shape[1]):
                for i in range(C.shape[0]):
                    for k in range(A.shape[1]):
                        C[i, j] += A[i, k] * B[k, j]
    """)
    step = steps_of(function, A, A.T.copy(), np.zeros((5, 5)))["coalesce"]
    assert axes(step) == {"i": "y", "j": "x"}


def test_a_transpose_keeps_its_stores_together_and_says_what_is_scattered():
    function = define(COPY.replace("b[i, j]", "b[j, i]"))
    step = steps_of(function, A, A.T.copy())["coalesce"]
    assert axes(step) == {"i": "x", "j": "y"}
    assert "adjacent elements in b[j, i]; scattered elements in a[i, j]" in step.reason


def test_a_flat_index_is_followed_through_a_variable():
    function = define("""
        def fill(a, rows, cols):
            for i in range(rows):
                for j in range(cols):
                    at = j * rows + i
                    a[at] = i - j
    """)
    assert axes(steps_of(function, np.zeros(35), 5, 7)["coalesce"]) == {"i": "x", "j": "y"}


def test_one_loop_leaves_nothing_to_choose():
    function = define("def clear(a):\n    for i in range(len(a)):\n        a[i] = 0")
    step = steps_of(function, np.ones(4))["coalesce"]
    assert not step.applied
    assert "no nest" in step.reason
