"""Verdicts, against a record of what each iteration really touches."""

import itertools
from random import Random

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kernelkit.analysis.dependences import Conflict, Dependences, Independent, Undecided
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import For
from kernelkit.ir.printing import text
from kernelkit.ir.walk import statements
from tests.analysis.programs import function_of
from tests.support import program_of

LENGTH = 40


def verdict_on(body, n=8, k=3, which=0):
    arguments = (np.zeros(LENGTH), np.zeros(LENGTH), np.zeros(LENGTH, np.int64), n, k)
    program = program_of(function_of("a, b, index, n, k", body), *arguments)
    loops = [stmt for stmt in statements(program.body) if isinstance(stmt, For)]
    return Dependences(program).of(loops[which]).verdict()


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(n): a[i] = a[i + n]",
        "for i in range(n): a[2 * i] = a[2 * i + 1]",
        "for i in range(n): a[n - 1 - i] = b[i]",
        "for i in range(n): a[-1 - i] += 1",
        "for i in range(1, n): a[i] = a[0]",
        "for i in range(0, n, 2): a[i] = a[i + 1]",
        "for i in range(len(a)): a[(i + 1) % len(a)] = i",
        "for i in range(len(a) // 2): a[i], a[-1 - i] = a[-1 - i], a[i]",
        "for i in range(n):\n if i == 0: a[0] = 1",
        "for i in range(n):\n if i % 2: continue\n a[i // 2] = 1",
        "for i in range(n):\n for j in range(k): a[i * k + j] = j",
        "for i in range(n):\n for j in range(k): a[j * n + i] = j",
        "for i in range(2):\n for j in range(n):\n  for h in range(k): a[i*n*k + j*k + h] = 0",
        "for i in range(len(a)): a[(i + k) % len(a)] = i",
        "for i in range(0, n, k):\n for j in range(i, min(i + k, n)): a[j] += 1",
        "for i in range(n):\n j = i ^ k\n if j > i: a[i], a[j] = a[j], a[i]",
        "for i in range(n):\n c = np.zeros(2)\n c[0] = b[i]\n a[i] = c[0]",
        "while k > 0:\n for i in range(k): a[i] += a[i + k]\n k //= 2",
        "s = 1\nwhile s < n:\n for i in range(s, n): b[i] = a[i - s]\n s *= 2",
    ],
)
def test_independent_at_every_size(body):
    assert verdict_on(body) == Independent()


@pytest.mark.parametrize(
    ("body", "witness"),
    [
        ("for i in range(n): a[i + 1] += a[i]", "i=1 reads a[1], which iteration i=0 writes"),
        ("for i in range(n): a[i] = a[i + k]", "i=0 reads a[3], which iteration i=3 later over"),
        ("for i in range(n, 0, -1): a[i] = a[i + 1]", "i=7 reads a[8], which iteration i=8 writes"),
        ("for i in range(n): a[2 * i] = a[2 * i + 2]", "i=0 reads a[2], which iteration i=1 later"),
        ("for i in range(n): a[i // 2] = i", "i=0 and i=1 both write a[0]"),
        ("for i in range(n): a[i & 6] = i", "i=0 and i=1 both write a[0]"),
        ("for i in range(-1, len(a)): a[i] = i", "i=-1 and i=39 both write a[39]"),
        ("for i in range(len(a)): a[i] = a[-1]", "i=0 reads a[39], which iteration i=39 later"),
        ("for i in range(n): a[np.uint8(i * 64) // 8] = i", "i=0 and i=4 both write a[0]"),
        ("for i in range(n):\n for j in range(k + 1): a[i * k + j] = j", "both write a[3]"),
        ("for i in range(n):\n j = 0\n if i > 4: j = 1\n else: j = 1\n a[j] = i", "write a[1]"),
        ("for i in range(n):\n c = a.copy()\n a[i] = c[0]", "i=1 reads a[0], which iteration i=0"),
    ],
)
def test_a_conflict_comes_with_its_smallest_witness(body, witness):
    verdict = verdict_on(body)
    assert isinstance(verdict, Conflict)
    assert verdict.is_certain
    assert witness in verdict.witness.text("i")


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("for i in range(n): a[index[i]] = i", "`a[index[i]]` depends on the contents of index"),
        ("for i in range(n):\n v = b[i]\n j = int(v)\n a[j] = i", "the contents of b"),
        ("for i in range(n):\n if b[i] > 0: a[0] = i", "`a[0]` depends on the contents of b"),
        ("for i in range(n): index[index[i]] = i", "the contents of index"),
        ("for i in range(n):\n j = i\n while j % 3: j += 1\n a[j] = i", "the value of j"),
        ("for i in range(index[0], index[1]): a[i] = i", "the contents of index"),
        ("if n: b = a\nfor i in range(n): a[i] = b[i + 1]", "a and b may be the same array"),
        ("for i in range(n): a[i | 8] = i", "too intricate"),
    ],
)
def test_what_cannot_be_decided_names_its_culprit(body, why):
    verdict = verdict_on(body)
    assert isinstance(verdict, Undecided)
    assert why in verdict.why


@pytest.mark.parametrize(
    ("body", "k", "provided"),
    [
        ("for i in range(n): a[i] = a[i + k]", 20, ["k >= n"]),
        ("for i in range(n): a[i] = a[i + k]", np.int64(20), ["a.shape[0] >= n", "k >= n"]),
        ("for i in range(k, n): a[i] = 0", 1, ["k >= 0"]),
        ("for i in range(n): a[i * k] = 0", 2, ["k > 0"]),
        ("for i in range(n): a[i] = a[i + 10]", 0, ["n == 8"]),
    ],
)
def test_what_holds_only_for_some_sizes_assumes_little(body, k, provided):
    assert list(map(text, verdict_on(body, k=k).provided)) == provided


def test_a_single_iteration_is_not_worth_an_assumption():
    verdict = verdict_on("for i in range(n): a[i + 1] = a[i]", n=1)
    assert isinstance(verdict, Conflict)
    assert not verdict.is_certain


def test_an_input_that_changes_is_never_assumed():
    body = "for _ in range(3):\n for i in range(n): a[i] = a[i + k]\n k -= 9"
    assert "the value of k" in verdict_on(body, k=20, which=1).why


def test_a_value_that_z3_only_guesses_at_makes_no_witness():
    body = "for t in range(n):\n s = t | 8\n for i in range(8): a[i] = a[i + s]"
    assert not isinstance(verdict_on(body, which=1), Conflict)


def test_a_value_that_doubles_in_size_is_cut_off():
    squarings = " j = j * j % 7 + j\n" * 60
    assert "the value of j" in verdict_on(f"for i in range(n):\n j = i\n{squarings} a[j] = 0").why


INDICES = ["i", "-i", "i + k", "i - 1", "2 * i", "2 * i + 1", "n - i", "i // 2", "i % 3", "k"]
INDICES += [
    "i * k",
    "i * k + n * k",
    "i // k",
    "i // -2",
    "i % -3",
    "(i + k) % len(a)",
    "min(i, 2)",
    "abs(i)",
    "i + n",
]
RANGES = ["n", "k, n", "-2, n", "n, k, -1", "1, n, 2", "n, -3, -2", "0, n, abs(k) + 1"]
GUARDS = ["True", "True", "i % 2 == 0", "i > k", "i < 1 or i > 3"]


def collisions(bounds, guard, write, read, length, n, k):
    """By enumeration: (writer, other, element). None if an index is out of bounds."""
    names = {"a": range(length), "n": n, "k": k}
    running = [i for i in eval(f"range({bounds})", names) if eval(guard, names, {"i": i})]
    try:
        touched = {i: [eval(f"a[{at}]", names, {"i": i}) for at in (write, read)] for i in running}
    except (IndexError, ZeroDivisionError):
        return None
    pairs = itertools.permutations(running, 2)
    return {(i, j, touched[i][0]) for i, j in pairs if touched[i][0] in touched[j]}


@settings(max_examples=50)
@given(st.integers(0, 2**32))
def test_verdicts_agree_with_enumeration(seed):
    random = Random(seed)
    parts = bounds, guard, write, read = list(
        map(random.choice, (RANGES, GUARDS, INDICES, INDICES))
    )
    sizes = length, n, k = random.randint(6, 14), random.randint(2, 6), random.randint(-4, 7)
    assume((real := collisions(*parts, *sizes)) is not None)
    function = function_of(
        "a, n, k", f"for i in range({bounds}):\n if {guard}: a[{write}] = a[{read}]"
    )
    program = program_of(function, np.zeros(length), n, k)
    match Dependences(program).of(program.body[-1]).verdict():
        case Conflict(witness, is_certain=True):
            assert (witness.writer, witness.other, *witness.element) in real
        case Independent(provided):
            assert all(value_at(each, program.sizes) for each in provided)
            assert not real
            for others in itertools.product((5, 8), range(7), range(-4, 8)):
                values = dict(zip(program.sizes, others, strict=True))
                if all(value_at(each, values) for each in provided):
                    assert not collisions(*parts, *others)
        case _:
            assert len(eval(f"range({bounds})", {"n": n, "k": k})) < 2
