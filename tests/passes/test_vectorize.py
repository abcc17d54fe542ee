import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kernelkit as kk
from kernelkit.ir.evaluate import value_at
from kernelkit.passes import vectorize
from tests.support import assert_same_result, define, program_of, steps_of

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module", autouse=True)
def any_size_pays():
    """The interpreter would take minutes over the sizes at which the pass starts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vectorize, "ENOUGH_THREADS", 1)
        yield


def values(shape, dtype=np.float32, order="C"):
    return RNG.integers(-9, 9, shape).astype(dtype, order=order)


def along(body, loop="range(len(a))"):
    return define(f"def f(a, b):\n    for i in {loop}:\n        {body}")


def over_rows(body):
    loops = "for i in range(a.shape[0]):\n        for j in range(a.shape[1]):"
    return define(f"def f(a, b):\n    {loops}\n            {body}")


def step_of(function, *args, **options):
    """The step, once the whole lowering is seen to do what the function does."""
    steps = steps_of(function, *args, **{"block": (8,), "skip": ["tile"], **options})
    assert_same_result(steps["place-transfers"].after, function, *args)
    return steps["vectorize"]


def test_each_thread_takes_a_run_and_the_last_run_may_be_ragged():
    step = step_of(along("b[i] = 2 * a[i]"), values(37), values(37))
    text = "\n".join(line.strip() for line in str(step.after).splitlines())
    assert "for block_x in blocks.x((a.shape[0] + 31) // 32):" in text
    assert (
        "i = (block_x * 8 + thread_x) * 4\n"
        "if i + 3 < a.shape[0]:\n"
        "copy(a_run[0], a[i], count=4)\n"
        "for place in range(4):\n"
        "b_run[place] = 2.0 * a_run[place]\n"
        "copy(b[i], b_run[0], count=4)\n"
        "else:\n"
    ) in text
    assert step.after.assumptions == step.before.assumptions


def test_small_kernels_stay_plain(monkeypatch):
    monkeypatch.setattr(vectorize, "ENOUGH_THREADS", 2**20)
    assert not steps_of(along("b[i] = a[i]"), values(1000), values(1000))["vectorize"].applied
    assert steps_of(along("b[i] = a[i]"), values(2**20), values(2**20))["vectorize"].applied


def test_basic_has_no_wide_accesses():
    step = step_of(along("b[i] = a[i]"), values(8), values(8), arch="basic")
    assert step.reason == "arch basic has no wide accesses"


@pytest.mark.parametrize(
    ("source", "target", "count"),
    [("u1", "u1", 16), ("i2", "i2", 8), ("?", "f4", 4), ("f4", "f8", 2), ("c8", "c8", 2)],
)
def test_the_widest_element_decides_the_count(source, target, count):
    step = step_of(along("b[i] = a[i]"), values(37, source), values(37, target))
    assert f"count={count})" in str(step.after)


def test_elements_of_16_bytes_are_wide_already():
    assert not step_of(along("b[i] = a[i]"), values(8, "c16"), values(8, "c16")).applied


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("length", "count"), [(12, 4), (6, 2)])
def test_rows_are_assumed_to_hold_whole_runs(length, count, order):
    shape = (3, length) if order == "C" else (length, 3)
    arrays = values(shape, order=order), values(shape, order=order)
    step = step_of(over_rows("b[i, j] = a[i, j] + j - i"), *arrays, block=(2, 2))
    assert f"`a.shape[{int(order == 'C')}] % {count} == 0`" in step.reason


def test_other_rows_and_views_are_lowered_afresh():
    function = over_rows("b[i, j] = 2 * a[i, j]")
    kernel, whole = kk.kernel(function), values((5, 310))
    for columns, is_wide in ((np.s_[:300], True), (np.s_[:301], False), (np.s_[1:305], True)):
        a = whole[:, columns]
        b = np.zeros(a.shape, a.dtype)
        kernel(a, b)
        np.testing.assert_array_equal(b, 2 * a)
        assert ("copy_wide" in kernel.lower(a, b).source) == is_wide


@pytest.mark.parametrize(
    "body",
    [
        "a[i] += b[0] * i",
        "a[i] = b[int(a[i]) % len(b)]",
        "b[i] = 1\n        a[i] = b[i] + a[i]",
        "t = a[i] * a[i]\n        b[i] = t if t > 4 else -t",
        "if a[i] > 0:\n            b[i] = a[i]\n        else:\n            b[i] = 0",
        "k = i + 4\n        a[i] = b[k] + b[i] + k % 3",
    ],
)
def test_bodies_that_are_widened(body):
    assert step_of(along(body), values(21), values(25)).applied


def test_an_element_that_is_written_first_is_not_loaded():
    step = step_of(along("b[i] = 1\n        a[i] = b[i]"), values(8), values(8))
    assert "copy(b_run" not in str(step.after)


@pytest.mark.parametrize(
    ("body", "loop", "why"),
    [
        ("b[i] = a[i]", "range(1, len(a))", "is not aligned to 16 bytes"),
        ("b[i] = a[2 * i]", "range(len(a) // 2)", "a[2 * i] does not walk along memory"),
        ("b[i] = a[i - 4]", "range(len(a))", "may count from the end"),
        ("if a[i] > 0: b[i] = 1", "range(len(a))", "b[i] is under a condition"),
        ("b[i] = a[i] if i < 6 else 0", "range(len(a))", "a[i] is under a condition"),
        ("b[i] = b[i + 12]", "range(len(a) // 2)", "used at another index too"),
        ("b[i] = a[i]", "range(24)", "do not come in groups of 4"),
    ],
)
def test_refusals_say_what_is_in_the_way(body, loop, why):
    step = step_of(along(body, loop), values(24), values(24))
    assert not step.applied
    assert why in step.reason


def test_odd_rows_are_declined():
    step = step_of(over_rows("b[i, j] = a[i, j]"), values((3, 7)), values((3, 7)))
    assert "rows that are not aligned" in step.reason


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 40), st.sampled_from([0, 2, 4, 8]), st.sampled_from(["i1", "f4", "f8"]))
def test_one_lowering_serves_every_length(length, start, dtype):
    function = along("b[i] = a[i] + b[i]", f"range({start}, len(a))")
    program = steps_of(function, values(40, dtype), values(40, dtype), block=4)["place-transfers"]
    args = values(length, dtype), values(length, dtype)
    sizes = program_of(function, *args).sizes
    assert all(value_at(each.condition, sizes) for each in program.after.assumptions)
    assert_same_result(program.after, function, *args)


def test_the_checker_finds_nothing_and_counts_fewer_requests():
    function, args = along("b[i] = 2 * a[i]"), (values(1030), values(1030))
    wide, plain = (kk.kernel(function, skip=skip).check(*args) for skip in ([], ["vectorize"]))
    assert wide.ok
    assert not wide.findings
    requests = [report.launches[0].counters.global_load_requests for report in (wide, plain)]
    assert requests == [8 + 3, 33]


def test_a_shared_array_of_wider_elements_shortens_the_run():
    function = define("""
        def f(a, out):
            for i in range(len(a)):
                row = np.empty(64)
                for j in range(64):
                    row[j] = a[i, j]
                for j in range(64):
                    out[i, j] = row[63 - j]
    """)
    step = step_of(function, values((3, 64)), values((3, 64)))
    assert "Each access to a moves 2 elements" in step.reason
