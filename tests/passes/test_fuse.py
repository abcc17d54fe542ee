"""What `fuse` merges, what it leaves, and that the program means what it did."""

import textwrap

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.errors import Refusal
from kernelkit.ir.interpret import interpret
from kernelkit.ir.nodes import Alloc, For, Launch
from kernelkit.ir.verify import verify
from kernelkit.ir.walk import statements
from kernelkit.options import Options
from kernelkit.passes.fuse import fuse
from tests.frontend.expand.support import assert_like_numpy, function_of, through_all_passes
from tests.support import assert_same_result, define, program_of, steps_of, translation_of

rng = np.random.default_rng(0)
DATA = {
    "a": rng.random(12),
    "b": rng.random(12),
    "x": rng.random((5, 12)),
    "w": rng.random((7, 12)),
    "s": rng.random((6, 6)) + 6 * np.eye(6),
    "p": rng.permutation(12),
}


def fused(function, *args, **options):
    rewrite = fuse(program_of(function, *args), Options().updated(**options))
    verify(rewrite.program, after="fuse")
    assert_same_result(rewrite.program, function, *args)
    return rewrite


def by_hand(body):
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return define(f"def f({', '.join(DATA)}):\n{lines}")


def count(program, kind):
    return sum(isinstance(stmt, kind) for stmt in statements(program.body))


def test_a_chain_becomes_one_nest_that_loads_each_input_once():
    rewrite = fused(function_of("(a + b) * a - b", "ab"), DATA["a"], DATA["b"])
    assert str(rewrite.program).splitlines() == [
        "result = empty(float64[a.shape[0]])",
        "for i in range(a.shape[0]):",
        "    a_i = a[i]",
        "    b_i = b[i]",
        "    result[i] = (a_i + b_i) * a_i - b_i",
        "return result",
    ]
    # Three loops moved three arrays each, of 96 bytes. One is left.
    assert rewrite.reason.splitlines()[0] == "saves 2 launches and about 576 bytes"
    assert "line 2: temp and temp_2 are computed where read" in rewrite.reason


def test_the_reason_names_only_the_nests_that_are_apart_in_the_end():
    softmax = by_hand("""
        m = x.max(axis=1, keepdims=True)
        e = np.exp(x - m)
        total = e.sum(axis=1, keepdims=True)
        return e / total
    """)
    lines = fused(softmax, *DATA.values()).reason.splitlines()
    assert "line 4: a nest joins that of line 2, which has the same ranges." in lines
    assert [line for line in lines if "not join" in line] == [
        "line 5: a nest that uses m and total does not join the one that stores them: "
        "their ranges differ."
    ]


def test_the_stages_of_a_scan_stay_apart_for_what_lies_between_them():
    with pytest.raises(Refusal, match="the code between the loops needs the first"):
        fused(function_of("np.cumsum(a)", "a"), np.arange(5000))


def test_loops_written_by_hand_join_under_one_index():
    function = by_hand("""
        t = np.zeros(len(a))
        for i in range(1, len(a)):
            t[i] = a[i] - a[i - 1]
        total = 0.0
        for k in range(1, len(t)):
            total += t[k] * t[k]
        return total
    """)
    assert str(fused(function, *DATA.values()).program).splitlines() == [
        "total = 0.0",
        "for i in range(1, a.shape[0]):",
        "    t_i = a[i] - a[i - 1]",
        "    total += t_i * t_i",
        "return total",
    ]


LAUNCHES = {
    "np.sqrt(x) * np.where(a > 0.5, a, 2 * a) - np.clip(x, 0.2, 0.8)": 1,
    "a += 2 * a * b": 1,
    "a + b, a - b": 1,
    "a.min(), a.max()": 1,
    "((x - a) ** 2).sum()": 1,
    "np.tanh(a[p] * b)": 1,
    "np.maximum(x @ w.T + w[:, 0], 0)": 1,
    "np.sqrt(((x[:, None] - w[None]) ** 2).sum(axis=2))": 1,
    "flux = a[1:] - a[:-1]; flux[1:] - flux[:-1]": 1,
    "e = np.exp(x - x.max(1, keepdims=True)); e / e.sum(1, keepdims=True)": 2,
    "e = np.exp(x - x.max(1)[:, None]); e /= e.sum(1)[:, None]; e": 2,
    "(x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * a + b": 2,
    "np.tanh(np.tanh(x @ w.T) @ w)": 2,
    "for _ in range(3): a[1:-1] += 0.1 * (a[2:] - 2 * a[1:-1] + a[:-2])": 2,
    "for _ in range(3): a = a + 0.1 * (np.roll(a, 1) - a); a": 1,
    "for i in range(len(x)): x[i, 0] = (w[0] * a * i).sum()": 1,
}


@pytest.mark.parametrize("code", LAUNCHES)
def test_the_kernels_that_are_left(code):
    function = function_of(code, DATA)
    program = steps_of(function, *DATA.values())["place-transfers"].after
    assert count(program, Launch) == LAUNCHES[code]
    assert_same_result(program, function, *DATA.values())


def test_softmax_computes_its_exponentials_twice_rather_than_store_them():
    code = "e = np.exp(x - x.max(1)[:, None]); e / e.sum(1)[:, None]"
    program = fused(function_of(code, "x"), DATA["x"]).program
    assert [each.array.ndim for each in program.body if isinstance(each, Alloc)] == [1, 1, 2]


def test_an_update_that_keeps_off_the_row_and_column_it_reads_needs_no_temporary():
    def eliminate(s):
        for k in range(len(s) - 1):
            s[k + 1 :, k + 1 :] -= np.outer(s[k + 1 :, k], s[k, k + 1 :]) / 9

    assert count(fused(eliminate, DATA["s"]).program, Alloc) == 0
    assert count(steps_of(eliminate, DATA["s"])["parallelize"].after, For) == 1


REFUSED = {
    "return (x * 2) @ w.T": "each element would be computed about 7 times",
    "return x + np.exp(a)": "each element would be computed about 5 times",
    "a[1:] = a[:-1] * 2": "a is changed before its last reader has finished",
    "return np.sqrt(a)[p]": "an index into it may be negative or out of bounds",
    "return (x @ w.T).sum()": "a reduction over all rows",
    """
    t = a * 2
    for i in range(1, len(a)):
        b[i] = b[i - 1] * t[i]
    """: "a loop that reads it must run in order",
    """
    for i in range(len(a) - 1):
        a[i] = b[i]
    for i in range(len(a) - 1):
        b[i] = a[i + 1]
    """: r"`a\[i\]` and `a\[i \+ 1\]` may belong to different iterations",
    """
    total = 0.0
    for i in range(len(a)):
        a[i] *= 2
        total += a[i]
    for i in range(len(a)):
        a[i] /= total
    """: "one loop must finish with total before the next",
    """
    found = False
    for i in range(len(a)):
        a[i] *= 2
        if a[i] > 1:
            found = True
    for i in range(len(a)):
        if a[i] < b[i]:
            found = False
    return found
    """: "one loop must finish with found before the next",
    """
    for i in range(len(a)):
        a[i] *= 2
    if b[0] > 2:
        return
    for i in range(len(a)):
        a[i] += 1
    """: "may end the run",
    """
    for i in range(len(a)):
        a[i] *= 2
    top = a[3]
    for i in range(len(a)):
        a[i] -= top
    """: "needs the first, and the second needs it",
    "return a + b": "no two loops stand side by side",
}


@pytest.mark.parametrize("body", REFUSED)
def test_refusals(body):
    with pytest.raises(Refusal, match=REFUSED[body]):
        fuse(program_of(by_hand(body), *DATA.values()), Options())


@pytest.mark.parametrize(
    "code", ["a[p][:3] + 1", "np.where(b > 2, a[p], 0)", "t = a[p]; b[:] = 1 + b * 0"]
)
def test_an_index_error_survives_though_its_element_is_never_used(code):
    stray = {**DATA, "p": np.array([*range(11), 99])}
    function = function_of(code, stray)
    assert_like_numpy(function, *stray.values(), run=through_all_passes)


def test_an_element_is_computed_again_once_its_index_has_changed():
    function = by_hand("""
        t = a * 2
        for i in range(len(a)):
            before = t[p[i] % len(a)]
            p[i] += 1
            b[i] = t[p[i] % len(a)] - before
    """)
    assert count(fused(function, *DATA.values()).program, Alloc) == 0


def test_lengths_that_are_equal_in_this_call_are_assumed_to_be():
    def twice(a, b):
        for i in range(len(a)):
            b[i] = a[i] * 2
        for i in range(len(b)):
            b[i] += 1

    assert count(fused(twice, DATA["a"], DATA["b"]).program, For) == 1
    kernel = kk.kernel(twice, skip=["parallelize"])
    for length in (3, 5):
        kernel(np.ones(3), b := np.zeros(length))
        assert b.tolist() == [3, 3, 3, 1, 1][:length]


def test_a_negative_length_still_raises():
    def through(a, n):
        t = np.empty(n)
        for i in range(n):
            t[i] = a[i] * 2
        for i in range(n):
            a[i] = t[i] + 1

    program = fused(through, DATA["a"], 5).program
    assert count(program, Alloc) == 0
    with pytest.raises(ValueError, match="negative dimensions"):
        interpret(program, translation_of(through, DATA["a"], -1).values)


def test_names_that_may_be_one_array_keep_their_loops_apart():
    function = by_hand("""
        for _ in range(2):
            for i in range(1, len(a)):
                a[i] += 1
            for i in range(1, len(a)):
                x[0, i] = b[i - 1]
            b = a
    """)
    with pytest.raises(Refusal):
        fuse(program_of(function, *DATA.values()), Options())


def test_work_stays_out_of_a_reduction_that_will_run_in_order():
    with pytest.raises(Refusal, match="must run in order"):
        fused(function_of("(a * a).sum()", "a"), DATA["a"], skip=["lower-reductions"])


def test_a_dense_layer_is_one_tiled_kernel():
    def dense(x, w, b):
        return np.maximum(x @ w.T + b, 0)

    args = [rng.standard_normal(shape, np.float32) for shape in ((40, 35), (33, 35), 33)]
    report = kk.kernel(dense, tile=16).check(*args)
    applied = {step.name for step in report.lowering.steps if step.applied}
    assert report.ok
    assert len(report.launches) == 1
    assert applied >= {"fuse", "tile", "stage-shared"}
