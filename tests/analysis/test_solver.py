"""The bridge to z3, against NumPy trying every value."""

import itertools
import signal
from unittest import mock

import numpy as np
import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelkit.analysis import solver
from kernelkit.analysis.solver import NoExample, is_impossible, solve
from kernelkit.ir.arithmetic import add, compare, integer, mul
from kernelkit.ir.evaluate import convert, value_at
from kernelkit.ir.nodes import Apply, Array, Cast, Const, Dim, Load, Pick, Select, Space, Var
from kernelkit.ir.ops import COMPARISONS, Op
from kernelkit.ir.types import BOOL, FLOAT, INT, Scalar

X, Y = Var("x", INT), Var("y", INT)
BOX = range(-4, 5)
IN_BOX = [compare(v, op, end) for v in (X, Y) for op, end in ((Op.GE, BOX[0]), (Op.LE, BOX[-1]))]
POINTS = [{X: x, Y: y} for x, y in itertools.product(BOX, BOX)]
NUMPY_TYPES = [Scalar(np.dtype(name)) for name in ("int8", "uint8", "int32", "int64", "uint64")]
EXACT = [Op.ADD, Op.SUB, Op.MUL, Op.FLOORDIV, Op.MOD, Op.MIN, Op.MAX]
PARTLY_KNOWN = [Op.BITAND, Op.BITOR, Op.BITXOR, Op.LSHIFT, Op.RSHIFT]
ORDERED_COMPARISONS = sorted(COMPARISONS, key=lambda op: op.name)


def numbers(ops):
    def grown(parts):
        def narrow(op, type, left, right):
            return Cast(Apply(op, (Cast(left, type), Cast(right, type)), type), INT)

        def binary(op, left, right):
            if op is Op.LSHIFT:  # Python's own integers are taken not to overflow
                right = Apply(Op.MOD, (right, integer(5)), INT)
            return Apply(op, (left, right), INT)

        unary = st.sampled_from([Op.NEG, Op.ABS, Op.INVERT])
        return st.one_of(
            st.builds(binary, st.sampled_from(ops), parts, parts),
            st.builds(narrow, st.sampled_from(ops), st.sampled_from(NUMPY_TYPES[:2]), parts, parts),
            st.builds(lambda op, part: Apply(op, (part,), INT), unary, parts),
            st.builds(lambda *args: Select(*args, INT), comparisons(parts), parts, parts),
            st.builds(lambda test: Cast(test, INT), comparisons(parts)),
        )

    leaves = st.sampled_from([X, Y]) | st.sampled_from([-7, -2, 0, 1, 3, 100]).map(integer)
    return st.recursive(leaves, grown, max_leaves=5)


def comparisons(parts):
    ops = st.sampled_from(ORDERED_COMPARISONS)
    return st.builds(lambda op, left, right: Apply(op, (left, right), BOOL), ops, parts, parts)


@settings(max_examples=80)
@given(comparisons(numbers(EXACT)))
def test_examples_are_the_smallest_that_enumeration_finds(condition):
    fitting = [point for point in POINTS if value_at(condition, point)]
    found = solve([*IN_BOX, condition], smallest=[X, Y])
    if not fitting:
        assert isinstance(found, NoExample)
    elif found is not NoExample.GAVE_UP:
        assert found in fitting
        assert (abs(found[X]), abs(found[Y])) == min((abs(p[X]), abs(p[Y])) for p in fitting)


@settings(max_examples=80)
@given(numbers(EXACT + PARTLY_KNOWN), st.sampled_from(POINTS))
def test_what_numpy_computes_is_never_called_impossible(number, point):
    # Bounds rather than equalities, which would have NumPy fold the expression for z3.
    there = [compare(var, op, value) for var, value in point.items() for op in (Op.LE, Op.GE)]
    happens = Apply(Op.EQ, (number, integer(value_at(number, point))), BOOL)
    assert not is_impossible([*there, happens])


@pytest.mark.parametrize("op", [Op.FLOORDIV, Op.MOD])
@pytest.mark.parametrize("divisor", [-3, 0, 3])
@pytest.mark.parametrize("dividend", [-7, -6, 7])
def test_division_floors_as_in_python(op, dividend, divisor):
    there = [compare(X, Op.LE, dividend), compare(X, Op.GE, dividend)]
    there += [compare(Y, Op.LE, divisor), compare(Y, Op.GE, divisor)]
    expected = divmod(dividend, divisor)[op is Op.MOD] if divisor else 0
    for right in (Y, integer(divisor)):
        assert is_impossible([*there, compare(Apply(op, (X, right), INT), Op.NE, expected)])


@pytest.mark.parametrize("type", NUMPY_TYPES, ids=str)
def test_numpys_integers_wrap(type):
    value = Var("value", type)
    following = Apply(Op.ADD, (value, Const(1, type)), type)
    assert solve([Apply(Op.LT, (following, value), BOOL)]) == {value: type.limits[-1]}


def test_a_product_that_is_meant_to_overflow_has_no_known_sign():
    hashed = mul(X, 6364136223846793005)
    assert value_at(hashed, {X: 2}) < 0
    assert not is_impossible([compare(X, Op.GE, 0), compare(hashed, Op.LT, 0)])


def test_a_pick_counts_from_the_end_too():
    picked = Pick(tuple(map(integer, (5, 6, 7))), X, INT)
    assert solve([compare(picked, Op.EQ, 7)], smallest=[X]) == {X: -1}


def test_a_load_is_any_value_of_its_type_but_the_same_each_time():
    array = Array("a", np.dtype("uint8"), 1)
    here, there = (Cast(Load(array, (index,)), INT) for index in (X, Y))
    twin = Cast(Load(array.at(Space.GLOBAL), (X,)), INT)
    assert is_impossible([compare(here, Op.GT, 255)])
    assert is_impossible([Apply(Op.NE, (here, twin), BOOL)])
    assert not is_impossible([Apply(Op.NE, (here, there), BOOL)])
    assert is_impossible([compare(Dim(array, 0), Op.LT, 0)])


def test_a_float_may_differ_from_itself():
    value = Var("value", FLOAT)
    assert value_at(Apply(Op.NE, (value, value), BOOL), {value: convert(np.nan, FLOAT)})
    assert not is_impossible([Apply(Op.NE, (value, value), BOOL)])


def test_names_never_reach_the_solver_as_text():
    odd = Var("α) (assert false", INT)
    assert solve([compare(odd, Op.GT, 4)], smallest=[odd]) == {odd: 5}


def test_a_hard_question_is_given_up():
    x, y, z = (Var(name, INT) for name in "xyz")
    cubes = [mul(mul(var, var), var) for var in (x, y, z)]
    fermat = compare(add(cubes[0], cubes[1]), Op.EQ, cubes[2])
    assert solve([compare(x, Op.GT, 0), compare(y, Op.GT, 0), fermat]) is NoExample.GAVE_UP


def test_an_answer_does_not_depend_on_earlier_questions():
    question = [compare(add(mul(X, 7), mul(Y, Y)), Op.GT, 1000)]
    first = solve(question)
    for bound in range(5):
        solve([compare(mul(X, Y), Op.EQ, bound)])
    solver._solved.cache_clear()
    solver._linear_answer.cache_clear()
    assert solve(question) == first


def test_an_interrupted_question_is_no_part_of_the_next():
    interrupting = mock.patch.object(z3.Solver, "check", side_effect=KeyboardInterrupt)
    with interrupting, pytest.raises(KeyboardInterrupt):
        is_impossible([compare(X, Op.GT, 7654321)])
    assert not is_impossible([compare(X, Op.LT, 7654321)])


def test_the_stop_button_is_not_lost_while_z3_frees_a_solver():
    free = z3.Solver.__del__

    def interrupted(self):
        signal.raise_signal(signal.SIGINT)
        free(self)

    solver._solved.cache_clear()
    with mock.patch.object(z3.Solver, "__del__", interrupted), pytest.raises(KeyboardInterrupt):
        solve([compare(X, Op.GT, 0)])
