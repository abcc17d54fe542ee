import copy
import linecache
import random
import textwrap

import numpy as np
import pytest

from kernelkit.errors import CompileError
from kernelkit.frontend.cell.final_values import only_result
from kernelkit.frontend.cell.leftovers import translate_leftovers
from kernelkit.frontend.cell.loops import translate_loops
from kernelkit.frontend.source import parse_block
from kernelkit.ir.interpret import interpret
from kernelkit.ir.verify import verify


def loops_of(text, loops_run=True, **namespace):
    text = textwrap.dedent(text).strip() + "\n"
    linecache.cache["<cell>"] = (len(text), None, text.splitlines(keepends=True), "<cell>")
    body = parse_block(text, "<cell>", 1)
    return translate_loops(body, "<cell>", {"np": np, **namespace}, loops_run)


def cut_down(loops):
    leftovers = translate_leftovers(loops, loops.leftovers)
    translation = only_result(leftovers.translation)
    verify(translation.program, after="cutting")
    return leftovers, translation


def assert_variables_as_in_python(text, **namespace):
    expected = {"np": np, **copy.deepcopy(namespace)}
    exec(textwrap.dedent(text), expected)
    loops = loops_of(text, loops_run=False, **namespace)
    leftovers, cut = cut_down(loops)
    actual = namespace | leftovers.values(interpret(cut.program, copy.deepcopy(cut.values)))
    whole = loops.translation
    actual |= loops.carried_values(interpret(whole.program, whole.values))
    assert actual.keys() == expected.keys() - {"np", "__builtins__"}, text
    for name, value in actual.items():
        np.testing.assert_array_equal(value, expected[name], f"{name} in\n{text}", strict=True)


def test_variables_that_are_read_become_parameters_and_modules_do_not():
    x = np.ones(3)
    loops = loops_of("for i in range(n): y[i] = np.sqrt(x[i])", n=3, x=x, y=x.copy(), unused=1)
    assert loops.translation.program.name == "compute_y"
    assert set(loops.translation.program.signature.parameters) == {"n", "x", "y"}
    assert (loops.carried, loops.leftovers) == ((), ["i"])


def test_only_carried_variables_are_returned_whatever_earlier_cells_left():
    text = "for i in range(3):\n    tmp = x[i] * 2\n    total += tmp"
    loops = loops_of(text, x=np.ones(3), total=0.0, tmp=["stale"], i="stale")
    assert set(loops.parameters) == {"x", "total"}
    assert (loops.carried, loops.leftovers) == (("total",), ["i", "tmp"])


def test_a_variable_that_is_only_assigned_is_an_answer_if_its_type_stays():
    text = "for i in range(3):\n    if x[i] > 0:\n        found = i"
    assert loops_of(text, x=np.ones(3), found=-1).carried == ("found",)
    assert loops_of(text, x=np.ones(3), found=0.5).carried == ()
    assert loops_of(text, x=np.ones(3)).carried == ()


def test_an_answer_may_be_assigned_in_a_tuple():
    text = "for i in range(3):\n    if x[i] > best:\n        best, at = x[i], i"
    assert loops_of(text, x=np.ones(3), best=0.0, at=-1).carried == ("best", "at")


def test_an_undefined_total_is_refused_on_its_line():
    with pytest.raises(CompileError, match="`total` is read before it has a value") as caught:
        loops_of("for i in range(3):\n    total += i")
    assert caught.value.line == 2


def test_a_helper_may_not_read_what_the_loops_assign():
    namespace = {"y": np.zeros(3), "scale": 1}
    text = "def scaled(v): return v * scale\nfor scale in range(3): y[scale] = scaled(2)\n"
    linecache.cache["<cell>"] = (len(text), None, text.splitlines(keepends=True), "<cell>")
    exec(compile(text, "<cell>", "exec"), namespace)
    with pytest.raises(CompileError, match="Pass `scale` to that function") as caught:
        translate_loops(parse_block(text, "<cell>", 1)[1:], "<cell>", namespace)
    assert caught.value.line == 2


MATMUL = """
for i in range(n):
    for j in range(n):
        s = 0.0
        for k in range(n):
            s += A[i, k] * A[k, j]
        C[i, j] = s
"""


def test_the_leftovers_of_a_matmul_take_one_dot_product():
    _, cut = cut_down(loops_of(MATMUL, n=4, A=np.ones((4, 4)), C=np.zeros((4, 4))))
    text = str(cut.program)
    assert "C[" not in text
    assert text.count("range(n - 1, n)") >= 2


def test_the_indices_inside_a_while_loop_take_one_round_of_it():
    text = "while x[0] < 9:\n    for i in range(3):\n        x[i] += 1"
    _, cut = cut_down(loops_of(text, x=np.zeros(3)))
    assert "while" not in str(cut.program)
    assert_variables_as_in_python(text, x=np.zeros(3))


@pytest.mark.parametrize("n", [0, 1, 4])
@pytest.mark.parametrize(
    "text",
    [
        MATMUL,
        "for i in range(n):\n    for j in range(i + 1, n):\n        C[i, j] = A[j, i]",
        "for i in range(n):\n    t = A[i, 0]\n    A[i, 0] = t * 2\n    A[0, 1] += t",
        "for row in A:\n    for v in row:\n        pair = (v, v + 1)\n        C[0, 0] = pair[1]",
        "for i in range(n):\n    w = np.zeros(2)\n    w[i % 2] = A[i, i]\n    C[i, 0] = w[0]",
        "for t in range(n):\n    new = A.copy()\n    new[0, 0] += 1\n    old, A = A, new",
        "for i in range(n):\n    if i % 2:\n        v = i\n    else:\n        v = A[i, 0]",
        "while n > 1:\n    half = n // 2\n    n -= half",
        "for i in range(n - 1, -1, -2):\n    if A[i, 0] < 1:\n        continue\n    t = A[i, 1]",
    ],
)
def test_every_variable_ends_as_in_python(text, n):
    assert_variables_as_in_python(text, n=n, A=np.arange(16.0).reshape(4, 4), C=np.zeros((4, 4)))


def random_block(rng, known, depth):
    """Lines of a loop's body that read only the `known` variables."""
    lines, known = [], list(known)

    def value():
        a, b = rng.choice(known), rng.choice(known)
        return rng.choice([a, f"({a} + {b} + 1) % 7", f"int(x[{a} % 5])", "2"])

    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(["assign", "assign", "store", "jump", *["for", "if"] * (depth < 3)])
        name = rng.choice("pqrs")
        if kind == "assign":
            lines.append(f"{name} = {value()}")
            known.append(name)
        elif kind == "store":
            lines.append(f"x[{value()} % 5] = {value()}")
        elif kind == "jump":
            lines.append(f"if {value()} % 3 == 1: {rng.choice(['break', 'continue'])}")
        else:
            index = "ijkl"[depth]
            head = (
                f"for {index} in range({value()} % 4):" if kind == "for" else f"if {value()} % 2:"
            )
            inner = random_block(rng, known + [index] * (kind == "for"), depth + 1)
            lines += [head, *(f"    {line}" for line in inner)]
    return lines


@pytest.mark.parametrize("seed", range(8))
def test_random_loops_leave_what_python_leaves(seed):
    rng = random.Random(seed)
    for _ in range(15):
        body = "\n    ".join(random_block(rng, ["i", "m", "p"], depth=1))
        head = rng.choice(["for i in range(n):", "while n > 0:\n    n -= 1\n    i = n % 3"])
        text = f"{head}\n    {body}"
        x = np.array([rng.randrange(7) for _ in range(5)])
        assert_variables_as_in_python(text, n=rng.randrange(5), m=rng.randrange(4), p=1, x=x)
