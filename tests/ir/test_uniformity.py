"""In these kernels `wait[0] = 0` stands for a barrier, and `seen[0] = v` asks about a value."""

import textwrap
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelkit.arch import DEFAULT_ARCH
from kernelkit.ir.arithmetic import integer, upto
from kernelkit.ir.interpret import interpret
from kernelkit.ir.lockstep import DeviceFault
from kernelkit.ir.nodes import (
    Alloc,
    Axis,
    Barrier,
    Check,
    Launch,
    Level,
    Map,
    Space,
    Store,
    Transfer,
    Var,
)
from kernelkit.ir.relocating import moved
from kernelkit.ir.types import INT
from kernelkit.ir.uniformity import Same, Uniformity
from kernelkit.ir.verify import InvalidProgram, verify
from kernelkit.ir.walk import rewrite, statements
from tests.support import define, translation_of


def kernel(text, block=(32, 2, 1)):
    source = "def f(a, seen, wait, n, b, x, y):\n" + textwrap.indent(textwrap.dedent(text), "    ")
    arrays = np.arange(64) % 3, np.zeros(1, int), np.zeros(1, int)
    translation = translation_of(define(source), *arrays, 3, 0, 0, 0)
    program = translation.program

    def on_device(stmt):
        if isinstance(stmt, Store) and stmt.array.name == "wait":
            return (Barrier(span=stmt.span),)
        return () if isinstance(stmt, Check) else (stmt,)

    spaces = {"a": Space.GLOBAL, "seen": Space.GLOBAL}
    spaces |= {s.array.name: Space.LOCAL for s in statements(program.body) if isinstance(s, Alloc)}
    body = moved(rewrite(program.body, on_device), spaces)
    for name, axis in zip("xy", Axis, strict=False):
        body = (Map(Var(name, INT), upto(block[axis]), body, axis, Level.BLOCK),)
    body = (Map(Var("b", INT), upto(2), body, Axis.X, Level.GRID),)
    launch = Launch("k", (integer(2), integer(1), integer(1)), block, body)
    copies = (Transfer(array, Space.GLOBAL) for array in program.input_arrays)
    return replace(program, body=(*copies, launch)), translation.values


def sameness(text, block=(32, 2, 1), arch=DEFAULT_ARCH):
    launch = kernel(text, block)[0].body[-1]
    stores = (s for s in statements(launch.body) if isinstance(s, Store))
    store = next(s for s in stores if s.array.name == "seen")
    return Uniformity.of(launch, arch).of_value(store.value, at=store)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seen[0] = n + a[2]", Same.GRID),
        ("seen[0] = a[b]", Same.BLOCK),
        ("seen[0] = y + b", Same.WARP),
        ("t = y * 32 + x\nseen[0] = t // 32", Same.WARP),
        ("t = b * 64 + y * 32 + x\nseen[0] = t < 96", Same.WARP),
        ("t = y * 32 + x + 1\nseen[0] = t // 32", Same.THREAD),
        ("seen[0] = x // 16", Same.THREAD),
        ("column = x\nstop = column + 1\nseen[0] = stop", Same.THREAD),
        ("v = x\nv = n\nseen[0] = v", Same.GRID),
        ("seen[0] = a[a[x]]", Same.THREAD),
        ("v = 0\nif x > 3:\n    v = 1\nseen[0] = v", Same.THREAD),
        ("if x > 3:\n    v = n\n    seen[0] = v", Same.GRID),
        ("v = 0\nfor k in range(x):\n    v += 1\nseen[0] = v", Same.THREAD),
        ("for k in range(x, 9):\n    seen[0] = k", Same.THREAD),
        ("v = 0\nfor k in range(b):\n    v += k\nseen[0] = v", Same.BLOCK),
        ("p = q = r = 0\nfor k in range(n):\n    seen[0] = p\n    p, q, r = q, r, x", Same.THREAD),
        ("v = 0\nfor k in range(n):\n    if a[x]:\n        break\n    v += 1\nseen[0] = v", 0),
        ("v = 0\nfor k in range(n):\n    seen[0] = v\n    if x:\n        continue\n    v += 1", 0),
        ("own = np.empty(2, np.int64)\nown[0] = n\nseen[0] = own[0]", Same.GRID),
        ("own = np.empty(2, np.int64)\nown[x % 2] = n\nseen[0] = own[0]", Same.THREAD),
    ],
)
def test_how_widely_a_value_is_the_same(text, expected):
    assert sameness(text) == expected


def test_a_row_of_threads_is_a_warp_only_if_it_fills_one():
    assert sameness("seen[0] = y", block=(16, 4, 1)) is Same.THREAD
    assert sameness("seen[0] = y", arch=replace(DEFAULT_ARCH, warp_size=64)) is Same.THREAD
    assert sameness("seen[0] = y", block=(32, 1, 1)) is Same.GRID


@pytest.mark.parametrize(
    "text",
    [
        "if x < 5:\n    wait[0] = 0",
        "if y == 0:\n    wait[0] = 0",
        "column = x\nstop = column + 1\nfor k in range(stop):\n    wait[0] = 0",
        "v = 0\nwhile v < 3:\n    wait[0] = 0\n    v += a[x] + 1",
        "for k in range(n):\n    wait[0] = 0\n    if a[x] == k:\n        break",
        "for k in range(n):\n    if a[x] > k:\n        continue\n    wait[0] = 0",
        "for k in range(n):\n    if a[x] > k:\n        return\nwait[0] = 0",
    ],
)
def test_a_barrier_that_some_threads_miss_is_rejected(text):
    program, values = kernel(text)
    with pytest.raises(InvalidProgram, match=r"my pass left.*only some threads of a block"):
        verify(program, "my pass")
    with pytest.raises(DeviceFault, match="does not reach"):
        interpret(program, values)


@pytest.mark.parametrize(
    "text",
    [
        "if a[b] > 0:\n    wait[0] = 0",
        "for k in range(b, n):\n    if x < k:\n        seen[0] = 1\n    wait[0] = 0",
        "for k in range(n):\n    wait[0] = 0\n    if a[x] == k:\n        continue\n    seen[0] = 1",
        "for k in range(n):\n    if a[x] == k:\n        break\nwait[0] = 0",
        "if b == 1:\n    return\nwait[0] = 0",
    ],
)
def test_a_barrier_that_all_threads_reach_is_accepted(text):
    program, values = kernel(text)
    verify(program, "my pass")
    assert interpret(program, values) is None


VALUES = st.sampled_from(["p", "q", "r", "n", "b", "x", "1", "a[p % 9]", "q + 1", "p + r"])


@st.composite
def lines(draw, depth=0, in_loop=False):
    found = []
    for _ in range(draw(st.integers(1, 3))):
        value = draw(VALUES)
        kinds = ["set", "set", "wait", *["if", "for"] * (depth < 3), *["jump"] * in_loop]
        match draw(st.sampled_from(kinds)):
            case "set":
                found.append(f"{draw(st.sampled_from('pqr'))} = int({value})")
            case "wait":
                found.append("wait[0] = 0")
            case "jump":
                found.append(f"if ({value}) % 2: {draw(st.sampled_from(['break', 'continue']))}")
            case kind:
                head = f"if ({value}) % 2:" if kind == "if" else f"for _ in range(({value}) % 3):"
                inner = draw(lines(depth + 1, in_loop or kind == "for"))
                found += [head, *(f"    {line}" for line in inner)]
    return found


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(lines())
def test_a_kernel_that_the_verifier_accepts_never_diverges_at_a_barrier(body):
    program, values = kernel("\n".join(["p = q = r = 0", *body]), block=(4, 1, 1))
    try:
        interpret(program, values)
    except DeviceFault:
        with pytest.raises(InvalidProgram):
            verify(program, "the test")
