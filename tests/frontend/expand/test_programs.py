"""Whole programs: their expansion, their kernels, and their check against NumPy."""

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.codegen.module import load
from kernelkit.ir.nodes import Alloc, Map
from kernelkit.ir.walk import statements
from tests.frontend.expand import programs
from tests.frontend.expand.support import assert_like_numpy, through_all_passes
from tests.support import program_of, steps_of

ARGUMENTS = {function: make(np.random.default_rng(0)) for function, make in programs.PROGRAMS}


@pytest.mark.parametrize("function", ARGUMENTS, ids=lambda function: function.__name__)
def test_a_program_and_its_kernels_agree_with_numpy(function):
    assert_like_numpy(function, *ARGUMENTS[function])
    assert_like_numpy(function, *ARGUMENTS[function], run=through_all_passes)


def shift_and_scale(a, b):
    a[1:] = a[:-1]
    b[:] = 2 * a
    return a.sum()


def test_the_expansion_is_the_first_step():
    step = kk.kernel(shift_and_scale).lower(np.ones(5), np.ones(5)).steps[0]
    line = shift_and_scale.__code__.co_firstlineno + 1
    assert (step.name, step.applied) == ("expand-arrays", True)
    assert f"line {line}: `a[1:] = a[:-1]` became 2 loop nests, for temp and a." in step.reason
    assert str(step.before).splitlines() == ["a[1:] = a[:-1]", "b[:] = 2 * a", "return a.sum()"]
    assert "<svg" in step.before.svg()
    assert str(step.after).splitlines() == [
        "temp = empty(float64[a.shape[0] - 1])",
        "for i in range(a.shape[0] - 1):",
        "    temp[i] = a[i]",
        "for i in range(a.shape[0] - 1):",
        "    a[i + 1] = temp[i]",
        "for i in range(a.shape[0]):",
        "    b[i] = 2.0 * a[i]",
        "total = 0.0",
        "for i in range(a.shape[0]):",
        "    total += a[i]",
        "return total",
    ]


def test_loops_alone_have_no_such_step():
    def double(a):
        for i in range(len(a)):
            a[i] *= 2

    assert "expand-arrays" not in [step.name for step in kk.kernel(double).lower(np.ones(5)).steps]


def test_parts_of_one_array_that_never_meet_need_no_temporary():
    def eliminate(a):
        for k in range(len(a) - 1):
            a[k + 1 :] -= a[k]

    program = program_of(eliminate, np.ones((4, 4)))
    assert not any(isinstance(stmt, Alloc) for stmt in statements(program.body))


def test_a_scan_whose_length_data_decides_is_parallel():
    def running(a, ends):
        return np.cumsum(a[: ends[0]])

    body = steps_of(running, np.ones(5000), np.ones(1, int))["parallelize"].after.body
    assert sum(isinstance(stmt, Map) for stmt in statements(body)) == 3


def test_each_stage_of_a_long_scan_is_parallel():
    def running(a):
        return np.cumsum(a)

    body = steps_of(running, np.ones(5000))["parallelize"].after.body
    assert sum(isinstance(stmt, Map) for stmt in statements(body)) == 3


def test_assignment_through_many_indices_is_parallel_and_the_last_wins():
    def scatter(a, order, b):
        a[order] = 2 * b

    order = np.random.default_rng(0).integers(-50, 50, 300)
    report = kk.kernel(scatter).check(np.zeros(50), order, np.arange(300.0))
    assert report.ok
    assert report.launches[-1].counters.active_threads == 300


def test_a_swap_between_launches_leaves_its_array_on_the_device():
    def mix(a, steps):
        for k in range(steps):
            a[[0, k]] = a[[k, 0]]
            a *= 2

    report = kk.kernel(mix).check(np.arange(40.0), 3)
    assert report.ok
    assert [each.name for each in report.transfers].count("a") == 2


def test_one_mask_on_both_sides_is_one_loop():
    def step(z, c):
        alive = abs(z) < 2
        z[alive] = z[alive] ** 2 + c[alive]

    body = steps_of(step, np.ones(5000), np.ones(5000))["parallelize"].after.body
    assert [type(stmt) for stmt in body] == [Map]


def add(a, b):
    return a + b


def test_a_kernel_compiles_again_for_shapes_that_fit_in_another_way():
    kernel = kk.kernel(add, skip=["parallelize"])
    for shapes in (((2, 3), (2, 3)), ((2, 3), (2, 1))):
        a, b = map(np.ones, shapes)
        np.testing.assert_array_equal(kernel(a, b), a + b)
    with pytest.raises(ValueError, match=r"broadcast together with shapes \(2, 3\) \(2, 2\)"):
        kernel(np.ones((2, 3)), np.ones((2, 2)))


def test_the_host_function_refuses_shapes_that_do_not_match():
    host = load(kk.kernel(add).lower(np.ones(3), np.ones(3)).module)["add"]
    with pytest.raises(ValueError, match="must match"):
        host(np.ones(3), np.ones(4))


def test_the_check_allows_for_pairwise_sums_and_blas():
    def mixed(a, b):
        return a.sum(axis=1), a @ b, np.cumsum(b), np.exp(b) - np.expm1(b) - 1

    rng = np.random.default_rng(0)
    a, b = rng.random((40, 3000), np.float32), rng.standard_normal(3000, np.float32)
    assert kk.kernel(mixed).check(a, b).ok
