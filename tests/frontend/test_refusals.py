"""What we cannot compile is refused at its own line, with a caret and a way out."""

import numpy as np
import pytest

from kernelkit.errors import KernelKitError
from tests.support import define, program_of


def refusal(statement, *args):
    body = statement.replace("\n", "\n        ")
    function = define(f"def f(a, b):\n    for i in range(3):\n        {body}")
    with pytest.raises(KernelKitError) as caught:
        program_of(function, *(args or (np.ones(3), np.ones((3, 3)))))
    return caught.value


@pytest.mark.parametrize(
    ("statement", "culprit", "way_out"),
    [
        ("kept = []", "[]", "np.zeros"),
        ("a[i] = {1: 2}[i]", "{1: 2}", "np.zeros"),
        ("a[i] = np.sum(x for x in a)", "(x for x in a)", "`for` loop"),
        ("a[i] = min((x for x in a), default=0)", "min((x for x in a), default=0)", "`for` loop"),
        ("a[i] = [x for x in a][0]", "[x for x in a]", "fill it in a loop"),
        ("a[i] = b[i, :]", "a[i] = b[i, :]", "Take one element"),
        ("b.sort()", "b.sort", "loop over the elements"),
        ("a[i] = np.median(b)", "np.median(b)", "loop over the elements"),
        ("print(a[i])", "print(a[i])", "print afterwards"),
        ("a[i] = np.random.rand()", "np.random.rand()", "beforehand"),
        ("a[i] = missing", "missing", "Define or import"),
        ("a[i] = math.sine(1)", "math.sine", "spelling"),
        ("a[i / 2] = 0", "a[i / 2] = 0", "int(...)"),
        ("a[i, i] = 0", "a[i, i] = 0", "Give 1"),
        ("a[i] = 1j", "a[i] = 1j", ".real"),
        ("a[i] = (n := 2)", "n := 2", "line of its own"),
        ("a[i] = f(a, b)", "f(a, b)", "as a loop"),
        ("a[i] = 'text'", "a[i] = 'text'", "Pass a number"),
        ("del a", "del a", "Leave it out"),
        ("try: pass\nexcept Exception: pass", "try: pass", "`if`"),
        ("for k in range(2): pass\nelse: pass", "for k in range(2): pass", "flag"),
        ("for k in range(a[0]): pass", "for k in range(a[0]): pass", "int(...)"),
        ("for j, k in np.ndindex(b.shape): pass", "np.ndindex(b.shape)", "`for` inside another"),
        ("a[i] = (1, 2).dt", "(1, 2).dt", "Unpack the tuple"),
        ("a[i] = i % 2**64", "i % 2**64", "np.uint64"),
        ("a[i] = np.sctypeDict['f']", "np.sctypeDict['f']", "variable of its own"),
        ("a[i] = np.iinfo(a.dtype).max", "np.iinfo(a.dtype)", "np.finfo for floats"),
        ("for k in 3: pass", "3", "Loop over a range"),
    ],
)
def test_a_statement(statement, culprit, way_out):
    error = refusal(statement)
    assert (error.line, error.span.code) == (3, culprit)
    assert way_out in error.reason
    assert "^" in str(error)


@pytest.mark.parametrize(
    ("value", "way_out"),
    [
        ([1.0, 2.0], "np.array(a)"),
        (np.ones(3, np.float16), ".astype"),
        (np.array(["x"]), ".astype"),
        (np.ma.ones(3), "a.filled(value)"),
        (np.array(1.0), "a.item()"),
        (2**70, "64 bits"),
    ],
)
def test_an_argument(value, way_out):
    error = refusal("pass", value, 0)
    assert (error.line, error.span.code) == (1, "a")
    assert way_out in error.reason


def test_the_caret_stands_under_the_culprit_after_wide_characters():
    assert str(refusal("漢字 = a[i] + [][0]")).splitlines()[1:] == [
        "  line 3 | 漢字 = a[i] + [][0]",
        "         |               ^^",
    ]
