"""The tolerance, judged on results that we make up, so that they can be wrong."""

import inspect
import math

import numpy as np
import pytest

from kernelkit.runtime.checking.compare import Comparison, compare
from kernelkit.runtime.references.functions import own_reference
from kernelkit.runtime.references.reference import run_reference
from kernelkit.runtime.references.variants import Variant

RNG = np.random.default_rng(0)


def passes(actual, function, *args, iterations=0):
    signature = inspect.signature(function)
    run, values = own_reference(function, signature).run, signature.bind(*args).arguments

    def results(variant):
        return run_reference(run, values, variant).outcome.results

    comparison = Comparison(results(Variant.PLAIN), "NumPy", results, iterations)
    return not compare({"result": actual}, comparison)


def in_order(x):
    return np.cumsum(x)[-1]  # what a loop gives, sooner


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("terms", [np.full(10**6, 0.1), RNG.random(10**6), RNG.normal(size=10**6)])
def test_a_tree_sum_passes(terms, dtype):
    x = terms.astype(dtype)
    assert passes(x.sum(), in_order, x, iterations=len(x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sum_that_cancels_to_nothing_passes(dtype):
    x = RNG.normal(size=10**5).astype(dtype)
    x -= x.mean()
    assert passes(x.sum(), in_order, x, iterations=len(x))


@pytest.mark.parametrize(
    "x",
    [
        np.ones(10**6, np.float32),
        np.float32(1 + RNG.random(10**4)),
        np.float32(np.r_[1, RNG.normal(size=10**6)]),
        1 + RNG.random(10**6),
    ],
)
def test_a_sum_that_drops_a_term_fails(x):
    assert not passes(x[1:].sum(), in_order, x, iterations=len(x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_product_in_another_order_passes_and_one_wrong_element_fails(dtype):
    def product(a, b):
        return np.cumsum(a[:, :, None] * b, axis=1)[:, -1]

    a, b = RNG.normal(size=(2, 120, 120)).astype(dtype)
    c = a @ b
    assert passes(c, product, a, b, iterations=120**3)
    c[5, 7] += 0.01 if dtype is np.float32 else 1e-10
    assert not passes(c, product, a, b, iterations=120**3)


def test_the_last_bit_of_a_library_function_passes_even_where_it_cancels():
    def slopes(n):
        return np.array([(math.sin(i + 1e-9) - math.sin(i)) * 1e9 for i in range(1, n)])

    at = np.arange(1.0, 2000)
    other_library = (np.nextafter(np.sin(at + 1e-9), 2) - np.sin(at)) * 1e9
    assert passes(other_library, slopes, 2000)
    assert not passes(other_library + 1e-4, slopes, 2000)


def test_large_elements_do_not_hide_a_wrong_small_one():
    x = np.linspace(-30, 30, 500, dtype=np.float32)
    actual = np.exp(x)
    actual[0] *= 2
    assert not passes(actual, lambda x: np.exp(x), x)


def test_float64_computed_in_float32_fails():
    x = RNG.random(100)
    assert not passes(np.float64(np.float32(x) / 3), lambda x: x / 3, x)


@pytest.mark.parametrize(
    ("actual", "expected", "agree"),
    [
        (np.nan, np.nan, True),
        (np.inf, np.inf, True),
        (-0.0, 0.0, True),
        (complex(np.nan, 1), complex(np.nan, 1), True),
        (np.inf, -np.inf, False),
        (np.nan, 1.0, False),
        (1.0, np.nan, False),
        (1e308, np.inf, False),
        (2**62 + 1, 2**62, False),
        (np.uint64(2**64 - 1), np.uint64(2**64 - 2), False),
        (True, False, False),
        (None, 0, False),
    ],
)
def test_special_values(actual, expected, agree):
    assert passes(actual, lambda x: x, expected) == agree


def test_a_reference_may_give_bools_or_an_integer_of_any_length():
    assert not passes(np.float32([0.5, 1]), lambda x: x > 1, np.float32([0.25, 2.5]))
    assert passes(math.prod(map(float, range(1, 31))), lambda: math.factorial(30))
    assert not passes(1.5, lambda: 10**400)
