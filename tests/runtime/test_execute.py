import inspect
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

import kernelkit as kk
from kernelkit.runtime.checking.check import check
from kernelkit.runtime.kernel import prepared
from kernelkit.runtime.references.functions import own_reference
from kernelkit.runtime.report import Transfer
from kernelkit.runtime.running.overlap import overlaps_itself


def add_one(source, target):
    for i in range(len(target)):
        target[i] = source[i] + 1  # here


def gather(table, index, out):
    for i in range(len(index)):
        out[i] = 0
        out[i] = table[index[i]]  # here


def chase(links, steps):
    at = 0
    for _ in range(steps):
        links[0] += 0
        at = links[at]  # here
        links[1] += 0
    return at


def insists(x):
    for i in range(len(x)):
        assert x[i] > 0  # here
        x[i] = 1


def smooth(u, steps):
    new = u.copy()
    for _ in range(steps):
        for i in range(1, len(u) - 1):
            new[i] = (u[i - 1] + u[i + 1]) / 2
        u, new = new, u
    return u


def marked(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(at for at, line in enumerate(lines) if line.endswith("# here\n"))


@pytest.mark.parametrize("how", ["__call__", "check"])
@pytest.mark.parametrize(
    ("function", "args", "kind"),
    [
        (add_one, (np.ones(3), np.ones(4)), IndexError),
        (gather, (np.ones(3), np.array([0, 3]), np.ones(2)), IndexError),
        (chase, (np.array([1, 2, 7]), 5), IndexError),
        (insists, (np.array([1, 0]),), AssertionError),
        (add_one, (np.ones(3), np.broadcast_to(1.0, 3)), ValueError),
    ],
)
def test_pythons_errors_point_at_the_users_line(function, args, kind, how):
    with pytest.raises(kind) as caught:
        getattr(kk.kernel(function), how)(*args)
    assert caught.value.line == marked(function)


@pytest.mark.parametrize(("i", "j", "axis"), [(2, 0, 0), (-3, 0, 0), (0, 3, 1), (0, -4, 1)])
def test_a_bad_index_in_a_sequential_loop_names_its_array_and_axis(i, j, axis):
    def total(a, rows, columns):
        found = 0.0
        for k in range(len(rows)):
            found = found / 2 + a[rows[k], columns[k]]
        return found

    kernel, a = kk.kernel(total), np.ones((2, 3))
    assert kernel(a, np.array([-2, 1]), np.array([-3, 2])) == 1.5
    with pytest.raises(IndexError, match=f"axis {axis} of `a`"):
        kernel(a, np.array([0, i]), np.array([0, j]))


def test_overlapping_arrays_are_refused_and_left_alone():
    a = np.arange(9.0)
    with pytest.raises(kk.KernelKitError, match=r"overlap in memory.*source\.copy\(\)") as caught:
        kk.kernel(add_one)(a[:-1], a[1:])
    assert caught.value.line == marked(add_one)
    assert a.tolist() == list(range(9))


def test_interleaved_arrays_and_overlapping_inputs_are_fine():
    a = np.arange(6.0)
    kk.kernel(add_one)(a[1::2], a[::2])
    assert a.tolist() == [2, 1, 4, 3, 6, 5]
    index = np.array([1, 2, 0, 1])
    assert kk.kernel(gather).check(index[1:], index[:-1], np.zeros(3)).ok
    assert kk.kernel(add_one).check(np.broadcast_to(1.0, 3), np.zeros(3)).ok


def test_an_output_that_overlaps_itself_is_refused():
    with pytest.raises(kk.KernelKitError, match="`target` overlaps itself"):
        kk.kernel(add_one)(np.ones(3), as_strided(np.ones(1), (3,), (0,)))


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-7, 7)), min_size=1, max_size=3))
def test_self_overlap_agrees_with_counting(axes):
    shape, strides = zip(*axes, strict=True)
    view = as_strided(np.arange(200)[100:], shape, [8 * stride for stride in strides])
    assert overlaps_itself(view) == (len(np.unique(view)) < view.size)


@pytest.mark.parametrize("steps", [0, 3, 4])
def test_arrays_that_trade_names_end_as_in_python(steps):
    actual, expected = np.arange(40.0) ** 2, np.arange(40.0) ** 2
    result, wanted = kk.kernel(smooth)(actual, steps), smooth(expected, steps)
    np.testing.assert_array_equal([result, actual], [wanted, expected])
    assert (result is actual) == (wanted is expected)


def test_the_report_has_each_launch_and_each_copy():
    report = kk.kernel(smooth, block=32).check(np.arange(100.0), 50)
    assert [(each.grid, each.block) for each in report.launches] == [((4, 1, 1), (32, 1, 1))] * 50
    assert len(set(report.launches)) == 1
    assert [bool(each.accesses) for each in report.launches] == [True] + [False] * 49
    assert len(report.transfers) <= 4
    assert Transfer("u", "device", 800) in report.transfers


def test_a_missing_transfer_fails_the_check():
    call = prepared(kk.kernel(add_one), (np.ones(300), np.zeros(300)), {})
    module = call.lowering.module
    broken = replace(module, source=module.source.replace("target[...] =", "lost ="))
    assert broken != module
    reference = own_reference(add_one, inspect.signature(add_one))
    checked = check(replace(call.lowering, module=broken), call.values, call.options, reference)
    assert "300 of 300 elements" in checked.report.findings[0].message
