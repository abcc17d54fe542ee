"""Plain loops from end to end: their results, their launches, and what a GPU would get."""

import cmath
import math
import os
import pickle
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import kernelkit as kk
from tests.frontend.samples import SAMPLES, Random
from tests.support import assert_same, define

needs_toolkit = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs numba-cuda")


def data(dtype, *shape, **limits):
    return Random(dtype, *shape, **limits)(np.random.default_rng(len(shape)))


def axpy(scale, x, y):
    for i in range(len(x)):
        y[i] += scale * x[i]


def flip(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[j][i] = a[i, j]


def product(A, B):
    C = np.zeros((len(A), B.shape[1]), A.dtype)
    for i in range(C.shape[0]):
        for j in range(C.shape[1]):
            for k in range(len(B)):
                C[i, j] += A[i, k] * B[k, j]
    return C


def relax(u, sweeps):
    other = u.copy()
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                other[i, j] = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) / 4
        u, other = other, u
    return u


def accumulate_down(a):
    for i in range(1, len(a)):
        for j in range(a.shape[1]):
            a[i, j] += a[i - 1, j]


def look_up(table, keys, out):
    for i, key in enumerate(keys):
        out[i] = table[key]


def scatter(values, places, out):
    for i in range(len(values)):
        out[places[i]] = values[i]


def clashing_names(cuda, math, range_, d_cuda):
    for float32 in range(range_):
        β = cuda[float32] * math
        d_cuda[float32] = np.sqrt(abs(β))


def trade(a, b):
    a[0] = 7
    for _ in range(3):
        a, b = b.copy(), a
        for i in range(len(a)):
            a[i] += b[-1 - i]
    return a


def has_no_factor(n):
    if n < 2:
        return False
    for factor in range(2, n):  # noqa: SIM110
        if n % factor == 0:
            return False
    return True


def mark_primes(numbers, out):
    for i in range(len(numbers)):
        out[i] = has_no_factor(numbers[i])


def signum(numbers):
    for i, n in enumerate(numbers):
        if n < 0:
            sign = -1
        elif n == 0:
            sign = 0
        elif n > 0:
            sign = 1
        numbers[i] = sign


def doubling_scan(a):
    b, gap = a.copy(), 1
    while gap < len(a):
        for i in range(len(a)):
            b[i] = a[i] + a[i - gap] if i >= gap else a[i]
        a, b, gap = b, a, 2 * gap
    return a


def follow_twice(links, places):
    turns = 0
    while turns < 2:
        for i in range(len(places)):
            places[i] = links[places[i]]
        turns += 1


def to_polar(points):
    radius, angle = np.empty(len(points)), np.empty(len(points))
    for i, (x, y) in enumerate(points):
        radius[i], angle[i] = math.hypot(x, y), math.atan2(y, x)
    return radius, angle


def fourier(x, out):
    n = len(x)
    for k in range(n):
        for t in range(n):
            out[k] += x[t] * cmath.exp(-2j * math.pi * k * t / n)


def twice(array):
    return array, array


# A function, its arguments, and how many launches and copies it needs.
CASES = {
    "ragged": (axpy, lambda: (0.3, data("f4", 1001), data("f4", 1001)), 1, 3),
    "empty": (axpy, lambda: (0.3, data("f4", 0), data("f4", 0)), 0, 3),
    "strided": (axpy, lambda: (0.3, data("f4", 90)[::-3], data("f4", 60)[::2]), 1, 3),
    "one array twice": (axpy, lambda: (0.3, *twice(data("f8", 70))), 1, 2),
    "one array twice, rebound": (trade, lambda: twice(data("i8", 70)), 6, 4),
    "Fortran order": (flip, lambda: (data("f4", 9, 35).T, data("f4", 35, 9).T), 1, 3),
    "matmul": (product, lambda: (data("i8", 9, 5), data("i8", 5, 33)), 1, 4),
    "time loop": (relax, lambda: (data("f4", 7, 12), 3), 3, 4),
    "rows in order": (accumulate_down, lambda: (data("f8", 4, 50),), 1, 2),
    "gather": (look_up, lambda: (data("f4", 9), data("i8", 60), data("f4", 60)), 1, 6),
    "scatter": (scatter, lambda: (data("f4", 60), data("i8", 60), data("f4", 9)), 0, 0),
    "return in a loop": (mark_primes, lambda: (np.arange(40), data("?", 40)), 1, 3),
    "elif with no else": (signum, lambda: (data("i8", 40),), 1, 2),
    "doubling gap": (doubling_scan, lambda: (data("i8", 40),), 6, 4),
    "flags in a while": (follow_twice, lambda: (data("i8", 9), data("i8", 40)), 2, 5),
    "unpacked rows": (to_polar, lambda: (data("f8", 40, 2),), 1, 3),
    "complex division": (fourier, lambda: (data("f8", 40), np.zeros(40, complex)), 1, 3),
    "names": (clashing_names, lambda: (data("f4", 20), 2.0, 20, data("f4", 20)), 1, 3),
}
each_case = pytest.mark.parametrize("case", CASES)


def in_python(function, arguments):
    args = arguments()
    return function(*args), args


@pytest.mark.parametrize(
    "target", ["emulator", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
@each_case
def test_a_call_and_its_check(case, target):
    function, arguments, launches, transfers = CASES[case]
    kernel = kk.kernel(function, target=target)
    assert_same(in_python(kernel, arguments), in_python(function, arguments))
    report = kernel.check(*arguments())
    assert report.ok
    assert (len(report.launches), len(report.transfers)) == (launches, transfers)


@pytest.mark.parametrize("skip", ["parallelize", "coalesce", "map-to-grid", "place-transfers"])
def test_the_result_stays_right_without_a_pass(skip):
    function, arguments, *_ = CASES["time loop"]
    kernel = kk.kernel(function, skip=[skip], target="emulator")
    assert_same(in_python(kernel, arguments), in_python(function, arguments))


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (axpy, (0.3, np.ones(9), np.ones(8))),
        (look_up, (np.ones(9), np.arange(10), np.ones(10))),
        (scatter, (np.ones(10), np.arange(10), np.ones(9))),
    ],
)
def test_an_index_past_the_end_raises_on_its_line(function, args):
    with pytest.raises(IndexError) as caught:
        kk.kernel(function)(*args)
    assert caught.value.line == function.__code__.co_firstlineno + 2


EVERYTHING = {name: case[:2] for name, case in CASES.items()} | {
    function.__name__: (function, arguments) for function, arguments in SAMPLES
}


@needs_toolkit
@pytest.mark.parametrize("name", EVERYTHING)
def test_every_kernel_links_to_a_cubin(name):
    function, arguments = EVERYTHING[name]
    lowering = kk.kernel(function, arch="sm_80").lower(*arguments())
    resources = lowering.resources()
    assert len(resources) == str(lowering.steps[-1].after).count("launch ")
    assert all(each.registers > 0 for each in resources.values())


@needs_toolkit
def test_a_python_float_does_not_bring_float64_into_a_float32_kernel():
    ptx = kk.kernel(axpy).lower(*CASES["ragged"][1]()).ptx()
    assert ".f32" in ptx
    assert ".f64" not in ptx


@needs_toolkit
@pytest.mark.parametrize(
    "factor",
    ["0.5 * i", "i / 4", "0.1 if i % 3 else scale", "(0.1, scale)[i % 2]", "-math.exp(x[i])"],
)
def test_nor_does_one_that_a_thread_only_rounds(factor):
    function = define(f"""
        def scaled(x, scale):
            for i in range(len(x)):
                factor = {factor}
                x[i] *= factor
    """)
    kernel = kk.kernel(function)
    assert ".f64" not in kernel.lower(data("f4", 40), 0.3).ptx()
    assert kernel.check(data("f4", 40), 0.3).ok


def test_python_floats_keep_their_digits_until_the_last_operation():
    function = define("""
        def small_change(x):
            for i in range(len(x)):
                grown = math.exp(x[i])
                x[i] = grown - 1
    """)
    x = np.full(40, 1e-9, np.float32)
    kk.kernel(function)(x)
    np.testing.assert_allclose(x, 1e-9, rtol=1e-6)


def sieve(n):
    is_prime = np.ones(n, bool)
    for i in range(2, n):
        for j in range(i * i, n, i):
            is_prime[j] = False
    return is_prime


def last_corner(a):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            a[i, j] = i
    return i, j


@pytest.mark.parametrize(
    ("function", "args", "has", "lacks"),
    [
        (flip, (np.ones((3, 3)), np.ones((3, 3))), '("out", out, a.shape[0] - 1, axis=1)', "raise"),
        (sieve, (99,), "if j < n:", "i == 0"),
        (last_corner, (np.ones((3, 3)),), "j = cuda.blockIdx.x", "_index"),
        (to_polar, (np.ones((3, 2)),), "return radius, angle", "faults"),
    ],
)
def test_the_source_reads_as_a_person_would_write_it(function, args, has, lacks):
    source = kk.kernel(function).lower(*args).source.partition("def assume")[0]
    assert has in source
    assert lacks not in source


def test_a_check_that_the_host_took_over_still_raises():
    with pytest.raises(ValueError, match="expected 2 values"):
        kk.kernel(to_polar)(np.ones((40, 3)))


def test_a_bad_index_is_raised_after_a_counted_while_loop():
    with pytest.raises(IndexError, match=r"links\[places\[i\]\] is out of bounds"):
        kk.kernel(follow_twice)(np.array([5, 1]), np.zeros(40, int))


SIMULATE = """
import pickle, sys
sys.modules["kernelkit"] = None
outcomes = []
for source, name, args in pickle.load(sys.stdin.buffer):
    exec(source, namespace := {})
    outcomes.append((namespace[name](*args), args))
pickle.dump(outcomes, sys.stdout.buffer)
"""


def test_the_source_runs_on_numbas_own_simulator_without_us():
    cases = [case[:2] for case in CASES.values()]
    jobs = [
        (kk.kernel(f, arch="basic", block=(4, 2)).lower(*make()).source, f.__name__, make())
        for f, make in cases
    ]
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    output = subprocess.check_output(
        [sys.executable, "-c", SIMULATE], input=pickle.dumps(jobs), env=environment
    )
    for outcome, case in zip(pickle.loads(output), cases, strict=True):
        assert_same(outcome, in_python(*case))


def picky(a, n):
    if n < 0:
        raise ValueError(f"n is {n}")
    for i in range(1, n):
        assert a[i - 1] < 3, f"too big before {i}"
        a[i] = a[i - 1] + 1


def test_the_users_own_errors_keep_their_values():
    with pytest.raises(ValueError, match="n is -2"):
        kk.kernel(picky)(np.zeros(9), -2)
    with pytest.raises(AssertionError, match="too big before 4"):
        kk.kernel(picky)(np.zeros(9), 9)
