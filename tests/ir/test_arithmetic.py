from hypothesis import given
from hypothesis import strategies as st

from kernelkit.ir.arithmetic import integer, is_entered, last, nth, simplified, trip_count
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Apply, Range, Var
from kernelkit.ir.ops import COMPARISONS, Op
from kernelkit.ir.printing import text
from kernelkit.ir.types import BOOL, INT

X, Y, Z = (Var(name, INT) for name in "xyz")
SMALL = st.integers(-9, 9)
OPS = st.sampled_from([Op.ADD, Op.SUB, Op.MUL, Op.MIN, Op.MAX])
INTEGERS = st.recursive(
    st.sampled_from([X, Y, Z]) | SMALL.map(integer),
    lambda parts: st.builds(Apply, OPS, st.tuples(parts, parts), st.just(INT)),
    max_leaves=8,
)
TESTS = st.builds(
    Apply,
    st.sampled_from(sorted(COMPARISONS, key=str)),
    st.tuples(INTEGERS, INTEGERS),
    st.just(BOOL),
)


@given(INTEGERS | TESTS, SMALL, SMALL, SMALL)
def test_simplifying_and_printing_keep_the_value(expr, x, y, z):
    expected = value_at(expr, {X: x, Y: y, Z: z})
    assert eval(text(simplified(expr)), {"x": x, "y": y, "z": z}) == expected


@given(SMALL, SMALL, SMALL.filter(bool), st.booleans())
def test_ranges_agree_with_pythons(start, stop, step, is_constant):
    bounds, known = Range(X, Y, integer(step) if is_constant else Z), {X: start, Y: stop, Z: step}
    count = value_at(trip_count(bounds), known)
    indices = [value_at(nth(bounds, integer(at)), known) for at in range(count)]
    assert indices == list(range(start, stop, step))
    assert value_at(is_entered(bounds), known) == bool(indices)
    assert not indices or value_at(last(bounds), known) == indices[-1]
