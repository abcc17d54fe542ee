import numpy as np
import pytest

from tests.passes.reducing import after_both, function_with, maps_of

ROW_SUMS = "for i in range(n):\n for j in range(m):\n  y[i] += a[i, j]"
COLUMN_SUMS = "for j in range(m):\n for i in range(n):\n  y[i] += a[j, i]"
GRAND_TOTAL = "for i in range(n):\n for j in range(m):\n  y[0] += a[i, j]"
PAIRS = "for i in range(n):\n for j in range(m):\n  y[i] += abs(a[0, j] - a[0, i])"
TRIANGLE = "for i in range(n):\n for j in range(i):\n  y[i] += a[i, j]"
SEGMENTS = "for i in range(n):\n for j in range(int(a[i, 0])):\n  y[i] += a[i, j]"
STEPS = "for j in range(m):\n for i in range(n):\n  y[i] += 0.1 * a[0, i]"
RECURRENCE = """
for i in range(1, n):
 s = 0.0
 for j in range(m):
  s += a[i, j] * y[i - 1]
 y[i] = s
"""
LARGEST_ROW = """
for i in range(n):
 s = 0.0
 for j in range(m):
  s += a[i, j]
 y[0] = max(y[0], s)
"""


def spread(body, n, m, **options):
    """The indices of the loops that became maps, and the reason."""
    function = function_with(body, "a, b, c, y, n, m")
    a, b, c = (np.zeros((50, 50)) for _ in range(3))
    rewrite = after_both(function, a, b, c, np.zeros(50), n, m, **options)
    return "".join(headline.split()[1] for headline in maps_of(rewrite)), rewrite


@pytest.mark.parametrize(
    ("body", "n", "m", "indices", "why"),
    [
        (ROW_SUMS, 3, 9000, "ij", "the rows are few and long"),
        (ROW_SUMS, 900, 5, "i", "5 terms for each of 900 results, merging would cost more"),
        (ROW_SUMS, 4096, 4096, "ij", "threads side by side read them best"),
        (ROW_SUMS, 4096, 100, "i", "there are threads enough without it"),
        (COLUMN_SUMS, 4096, 4096, "i", "there are threads enough without it"),
        (COLUMN_SUMS, 4, 4096, "ji", "the rows are few and long"),
        (GRAND_TOTAL, 3, 5, "ij", "threads can each fold a share"),
        (GRAND_TOTAL, 10**6, 3, "i", "each thread folds its own 3 terms"),
        (PAIRS, 300, 300, "ij", "the rows are few and long"),
        (PAIRS, 4096, 4096, "i", "there are threads enough without it"),
        (TRIANGLE, 40, 0, "i", "about 20 terms for each of 40 results"),
        (SEGMENTS, 40, 0, "i", "its length is not known beforehand"),
        (STEPS, 10, 5000, "i", "it only repeats the parallel loops inside it"),
        (RECURRENCE, 10, 3, "", "again and again, would not pay"),
        (RECURRENCE, 5000, 500, "", "again and again, would not pay"),
        (RECURRENCE, 10, 500, "j", "threads can each fold a share"),
        (LARGEST_ROW, 4, 10**6, "j", "each have work enough for a kernel"),
        (LARGEST_ROW, 5000, 8, "i", "merging would cost more"),
    ],
)
def test_the_shape_decides_and_the_step_says_why(body, n, m, indices, why):
    found, rewrite = spread(body, n, m)
    assert found == indices
    assert why in rewrite.reason


def matmul(order):
    lengths = {"i": "n", "j": "n", "k": "m"}
    loops = (" " * at + f"for {name} in range({lengths[name]}):\n" for at, name in enumerate(order))
    return "".join(loops) + "   c[i, j] += a[i, k] * b[k, j]"


@pytest.mark.parametrize("order", ["ijk", "ikj", "kij"])
@pytest.mark.parametrize(("n", "m"), [(20, 35), (8, 256), (1024, 1024)])
@pytest.mark.parametrize("reduce", ["auto", "tree"])
def test_a_matmul_keeps_its_sum_in_the_thread_and_its_note(order, n, m, reduce):
    found, rewrite = spread(matmul(order), n, m, reduce=reduce)
    assert found == "ij"
    assert "for k in range(m, sum=c):" in str(rewrite.program)


def test_a_small_product_of_very_long_rows_is_spread_unless_tiles_are_asked_for():
    assert spread(matmul("ijk"), 3, 10**5)[0] == "ijk"
    assert spread(matmul("ijk"), 3, 10**5, tile=16)[0] == "ij"
    assert spread(PAIRS, 300, 300, tile=64)[0] == "i"


def test_naming_a_strategy_spreads_rows_of_a_warp_or_more():
    assert spread(ROW_SUMS, 4096, 40, reduce="shuffle")[0] == "ij"
    assert spread(SEGMENTS, 40, 0, reduce="atomic")[0] == "ij"
    assert spread(ROW_SUMS, 4096, 5, reduce="shuffle")[0] == "i"
