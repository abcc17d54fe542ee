import copy
from random import Random

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kernelkit.errors import CompileError, Refusal
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.interpret import interpret
from kernelkit.ir.nodes import For, Map
from kernelkit.ir.printing import text
from kernelkit.ir.verify import verify
from kernelkit.ir.walk import statements
from kernelkit.options import Options
from kernelkit.passes.parallelize import parallelize
from tests.analysis.programs import function_of, random_arguments, random_function
from tests.support import assert_same, assert_same_result, program_of, translation_of

PARAMETERS = "a, b, order, n, m"


def arguments(n=6, m=3):
    return (np.arange(12.0) - 4, np.arange(12.0) ** 2, np.arange(12)[::-1].copy(), n, m)


def parallelized(body, **sizes):
    """The rewrite, once it is known to be valid and to do what Python does."""
    function = function_of(PARAMETERS, body)
    rewrite = parallelize(program_of(function, *arguments(**sizes)), Options())
    verify(rewrite.program, after="parallelize")
    assert_same_result(rewrite.program, function, *arguments(**sizes))
    return rewrite


def refusal(body, **sizes):
    with pytest.raises(Refusal) as caught:
        parallelized(body, **sizes)
    return caught.value.reason


def test_the_loops_of_one_array_statement_share_a_sentence():
    assert parallelized("return a[:, None] + b").reason.splitlines() == [
        "2 loops can run in parallel",
        "line 2: each of 2 loops can run in parallel: "
        "no iteration touches an element that another one writes.",
    ]


def test_matmul_is_parallel_in_all_but_its_sum():
    matmul = function_of(
        "A, B, C",
        """
        for i in range(C.shape[0]):
            for j in range(C.shape[1]):
                for k in range(A.shape[1]):
                    C[i, j] += A[i, k] * B[k, j]
        """,
    )
    matrices = [np.random.default_rng(seed).random((4, 4)) for seed in range(3)]
    before = program_of(matmul, *matrices)
    rewrite = parallelize(before, Options())
    assert str(rewrite.program).splitlines() == [
        "for i in parallel(C.shape[0]):",
        "    for j in parallel(C.shape[1]):",
        "        for k in range(A.shape[1]):",
        "            C[i, j] += A[i, k] * B[k, j]",
    ]
    safe = "can run in parallel: no iteration touches an element that another one writes."
    assert rewrite.reason.splitlines() == [
        "i and j can run in parallel; k must run in order",
        f"line 2: the loop over i {safe}",
        f"line 3: the loop over j {safe}",
        "line 4: the loop over k must run in order: "
        "iteration k=1 reads C[0, 0], which iteration k=0 writes. "
        "C holds a sum, which only find-reductions can free from its order.",
    ]
    assert_same_result(rewrite.program, matmul, *matrices)
    old, new = before.body[0], rewrite.program.body[0]
    assert (new.origin, new.span, new.axis) == (old.origin, old.span, None)


def test_continue_becomes_a_branch():
    rewrite = parallelized("for i in range(n):\n if a[i] < 0: continue\n b[i] = 1")
    assert "continue" not in str(rewrite.program)
    assert "if not a[i] < 0" in str(rewrite.program)


def test_a_proof_for_these_sizes_is_recorded_as_an_assumption():
    rewrite = parallelized("for i in range(n): a[i] = a[i + m]", n=4, m=5)
    assert [text(each.condition) for each in rewrite.program.assumptions] == ["m >= n"]
    assert "provided that m >= n" in rewrite.reason


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(n):\n t = a[i]\n t += 1\n b[i] = t",
        "t = 0.0\nfor i in range(n):\n t = a[i]\n b[i] = t\nreturn t",
        "for i in range(n): b[i] = 0\nreturn i",
        "t = 1.0\nfor i in range(n):\n for j in range(m): t = a[j] + i\n b[i] = t\nreturn t",
        "j = 7\nfor i in range(n):\n for j in range(m): pass\n b[i] = j",
        "t = 1.0\nfor i in range(n):\n for j in range(i + 1): t = a[j]\n b[i] = t",
        "t = 1.0\nfor i in range(n):\n if m > 1: t = a[i]\n b[i] = t\nreturn t",
        "for i in range(n):\n c = np.zeros(2)\n c[1] += a[i]\n b[i] = c[1]",
        "for i in range(n):\n assert a[i] < 99\n b[i] = 0",
        "for i in range(n):\n if i:\n  if a[i] < 0: continue\n  b[i] = 2\n t = a[i]\n b[i] += t",
    ],
)
@pytest.mark.parametrize("m", [0, 3])
def test_variables_that_each_iteration_has_to_itself(body, m):
    assert any(isinstance(stmt, Map) for stmt in parallelized(body, m=m).program.body)


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("a[0] = 1", "there is no loop"),
        ("while n > 0: n -= 1", "the while loop must run in order"),
        ("for i in range(n): a[i + 1] += a[i]", "i=1 reads a[1], which iteration i=0 writes"),
        ("for i in range(n): a[order[i]] = i", "the contents of order. If no two iterations"),
        ("t = 0.0\nfor i in range(n): t += a[i]\nreturn t", "reads t as an earlier one left it"),
        ("t = 0.0\nfor i in range(n):\n if a[i] < 0: t = a[i]\n b[i] = t", "reads t as"),
        ("t = 0\nfor i in range(n):\n if a[i] < 0: t = i\nreturn t", "later code reads t"),
        ("t = 0\nfor i in range(n):\n if a[i] > 0: continue\n t = i\nreturn t", "later code"),
        ("for i in range(n):\n c = np.zeros(2)\nreturn c", "later code reads c"),
        ("for i in range(n):\n if a[i] > 0: break\n b[i] = 0", "the `break` on line 3"),
        ("for i in range(n):\n if a[i] > 0: return i\nreturn 0", "the `return` on line 3"),
        ("for i in range(n): a, b = b, a\nreturn a", "`a, b = b, a` changes which array"),
    ],
)
def test_a_refusal_says_why(body, why):
    assert why in refusal(body)


@pytest.mark.parametrize(
    "inner",
    [
        "for j in range(m): t = a[j]\n b[i] = t\n t = a[i]",
        "for j in range(i % 2): t = a[i]\n b[i] = t",
        "for j in range(m):\n  if a[i] > 0: break\n  t = a[i]\n b[i] = t",
    ],
)
def test_an_inner_loop_that_may_not_assign_leaves_a_variable_carried(inner):
    function = function_of(PARAMETERS, f"t = 1.0\nfor i in range(n):\n {inner}")
    try:
        reason = parallelize(program_of(function, *arguments()), Options()).reason
    except Refusal as refused:
        reason = refused.reason
    assert "the loop over i must run in order: an iteration reads t" in reason


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("for i in prange(1, n): a[i] += a[i - 1]", "i=2 reads a[1], which iteration i=1 writes"),
        ("for i in prange(n): a[0] = i", "iterations i=0 and i=1 both write a[0]"),
        ("for i in prange(n):\n a[0] += 1\n b[i] = a[0]", "reads a[0]"),
        ("for i in prange(n):\n b[i] = m\n m += 1", "reads m as an earlier one left it"),
    ],
)
def test_a_false_promise_is_an_error_on_its_line(body, why):
    with pytest.raises(CompileError, match="Use range") as caught:
        parallelized(body)
    assert why in caught.value.reason
    assert caught.value.line == 2


@pytest.mark.parametrize(
    "body",
    [
        "t = 0.0\nfor i in prange(n): t += a[i]\nreturn t",
        "for i in prange(n): b[0] += a[i]",
        "for i in prange(n):\n old = b[0]\n b[0] = old + a[i]",
        "for i in prange(n): b[order[i] % 2] += 1",
        "for i in prange(n):\n if a[i] > b[0]: b[0] = a[i]",
        "for i in prange(n):\n if a[i] < 0: b[i // 2] += 1",
    ],
)
def test_sums_under_prange_stay_in_order(body):
    assert "the loop over i must run in order" in refusal(body)


@pytest.mark.parametrize("count", ["n // 6", "order[-2]"])
def test_a_promise_that_one_iteration_keeps_is_no_error(count):
    assert "for some inputs" in refusal(f"for i in prange({count}): a[i + 1] = a[i]")


@pytest.mark.parametrize(
    "body",
    [
        "for i in prange(n): b[order[i]] = a[i]",
        "for i in prange(n):\n if a[i] == 0: b[0] = i",
        "for i in prange(n):\n for k in range(order[i + 1], order[i]): a[k] *= i",
        "for i in prange(order[5], order[0]): a[i] *= 2",
    ],
)
def test_a_promise_about_data_is_trusted(body):
    assert "over i can run in parallel: prange is trusted" in parallelized(body).reason


@pytest.mark.parametrize(
    ("body", "summary"),
    [
        ("for value in a: t = value", "value can run in parallel"),
        ("for i in range(n): b[i] = 0\nreturn i", "i can run in parallel"),
        ("for i in range(n): a[i] = 0\nfor i in range(n): b[i] = 0", "2 loops can run in parallel"),
        (
            "for _ in range(m):\n for i in range(n): a[i] += 1",
            "i can run in parallel; the loop on line 2 must run in order",
        ),
    ],
)
def test_the_summary_uses_the_users_names(body, summary):
    assert parallelized(body).reason.splitlines()[0] == summary


def test_only_the_loop_inside_a_time_loop_is_parallel():
    body = "for t in range(m):\n for i in range(1, 11): b[i] = a[i - 1] + a[i + 1]\n a, b = b, a"
    loops = statements(parallelized(body).program.body)
    assert [type(stmt) for stmt in loops if isinstance(stmt, For | Map)] == [For, Map]


@settings(max_examples=30)
@given(st.integers(0, 2**32))
def test_random_programs_keep_their_meaning_at_other_sizes_too(seed):
    random = Random(seed)
    function, first = random_function(random), random_arguments(random)
    try:
        program = parallelize(program_of(function, *first), Options()).program
    except Refusal:
        assume(False)
    verify(program, after="parallelize")
    for given_arguments in [first, *(random_arguments(random) for _ in range(6))]:
        ours, theirs = copy.deepcopy(given_arguments), copy.deepcopy(given_arguments)
        call = translation_of(function, *ours)
        if not all(value_at(each.condition, call.program.sizes) for each in program.assumptions):
            assert given_arguments is not first
            continue
        try:
            expected = function(*theirs)
        except (IndexError, ValueError):
            continue
        assert_same((interpret(program, call.values, seed), ours), (expected, theirs))
