"""The programs that the passes' tests run on the interpreter, gathered to be run on a card.

Where those tests keep a table of programs, all of it is taken, so a new entry comes here by itself.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tests.frontend.expand.programs import PROGRAMS as WHOLE_ARRAY_PROGRAMS
from tests.frontend.expand.support import function_of
from tests.passes import folds, test_fuse, test_pipelining, tileable
from tests.passes.test_flatten_nested import MIRROR, SIBLINGS, TEMPORARY, TRIANGLE, grid, nest
from tests.passes.test_pipelining import operands
from tests.passes.test_vectorize import along, over_rows, values
from tests.support import define


@dataclass(frozen=True)
class Case:
    function: Callable
    calls: list  # the arguments of each
    options: dict = field(default_factory=dict)
    applies: tuple[str, ...] = ()  # the passes that the first call is there to try
    reference: Callable | None = None  # in NumPy, where the loops would take Python too long


def nested():
    def case(source, *calls):
        return Case(define(source), calls, {"block": (32, 2)}, ("flatten-nested",))

    def pairs(*shapes):
        return [(grid(*shape), grid(*shape), shape[-1]) for shape in shapes]

    ragged, empty = (grid(3, 70), grid(3, 45), 2), (grid(3, 0), grid(3, 0), 0)
    yield "siblings", case(SIBLINGS, ragged, empty)
    yield "barriers", case(MIRROR, grid(2, 5, 150), grid(2, 0, 3))
    yield "long rows", case(MIRROR, grid(2, 2, 20_001))
    yield "temporary", case(TEMPORARY, [grid(5, 150)], [grid(0, 150)])
    yield "triangle", case(TRIANGLE, (grid(70, 70), grid(70)), (grid(0, 0), grid(0)))
    for name, lines in ROW_NESTS.items():
        yield name, case(nest(*lines), *pairs((5, 150), (0, 150)))
    loop = ("for j in range(n):", "    for k in range(n):")
    planes = nest(
        *loop, "        b[i, j, k] = a[i, j, k]", *loop, "        a[i, j, k] = b[i, k, j]"
    )
    yield "planes", case(planes, *pairs((3, 19, 19)))
    levels = nest(
        *("for j in range(n):", "    for k in range(j + 1):", "        for p in range(n):"),
        *("            for q in range(p, n):", "                a[i, j, k, p, q] += 1"),
    )
    yield "five levels", case(levels, *pairs((2, 5, 5, 5, 5)))


ROW_NESTS = {
    "steps": (
        *("for j in range(3, n, 2):", "    a[i, j] += 1"),
        *("for j in range(n - 1, 4, -5):", "    b[i, j] += 1"),
    ),
    "beside a loop": (
        "b[i, 0] += 1",
        "scale = i + 2",
        "for j in range(n):",
        "    a[i, j] *= scale",
    ),
    "time loop": (
        "for t in range(3):",
        *("    for j in range(1, n):", "        b[i, j] = a[i, j - 1] + t"),
        *("    for j in range(1, n):", "        a[i, j] += b[i, j]"),
        *("    if t == 1:", "        continue", "    last = t"),
    ),
    "halving": (
        *("half = n // 2", "while half:", "    for j in range(half):"),
        *("        a[i, j] += a[i, j + half]", "    half //= 2"),
    ),
    "one thread for all": (
        *("run = 0", "for j in range(n):", "    run += a[i, j]", "    a[i, j] = run"),
        *("for j in range(n):", "    end = a[i, j] - run", "    b[i, j] = end"),
        *("for j in range(n):", "    b[i, j] += end + run"),
    ),
    "a team that may stop": (
        *("while b[i, 0] < 5000:", "    total = 1", "    for j in range(n):"),
        *("        total += a[i, a[i, j]]", "    b[i, 0] += total"),
    ),
}


def reductions():
    for strategy in folds.STRATEGIES:
        for name, (function, *args) in folds.SAMPLES.items():
            yield f"{name}, {strategy}", Case(function, [args], {"reduce": strategy, "block": 64})
        options, applies = {"reduce": strategy, "block": 34}, ("lower-reductions",)
        for dtype in folds.WORDS + folds.NARROW:
            calls = [folds.operands([dtype], n, seed=n) for n in (141, 1, 0)]
            name = f"every operator of {np.dtype(dtype)}, {strategy}"
            yield name, Case(folds.every_operator([dtype]), calls, options, applies)


def tiled():
    for function in tileable.PROGRAMS:
        calls = [tileable.arguments(function, *sizes) for sizes in [(19, 13, 21), (0, 13, 21)]]
        yield function.__name__, Case(function, calls, {"tile": 8}, ("stage-shared",))


def pipelined():
    matmul, both = test_pipelining.matmul, ("double-buffer", "async-copy")
    patches = {"tile": 16, "block": (4, 4)}
    whole, ragged = operands(32, 80, 48), operands(36, 76, 40)
    yield "whole tiles", Case(matmul, [whole], patches, ("register-tile", "vectorize", *both))
    yield "no depth", Case(matmul, [operands(36, 0, 40)], patches)
    for skip in ([], ["double-buffer"], ["async-copy"], ["vectorize"], ["pad-banks"]):
        applies = tuple(name for name in both if name not in skip)
        name = f"ragged, without {skip[0]}" if skip else "ragged"
        yield name, Case(matmul, [ragged], {**patches, "skip": skip}, applies)
    for dtype in ("f4", "f8", "c16"):
        yield f"single {dtype}", Case(matmul, [operands(11, 37, 9, dtype)], {"tile": 8}, both)
    for orders in ("CF", "FC", "FF"):
        calls = [operands(20, 68, 24, orders=orders)]
        yield f"orders {orders}", Case(matmul, calls, patches, ("double-buffer",))
    options, hop = {"tile": 4, "skip": ["pad-banks"]}, test_pipelining.cheapest_hop
    yield "int16", Case(hop, [operands(4, 20, 4, np.int16)], options, ("async-copy",))
    calls = [(np.arange(100.0), np.zeros(100))]
    yield "one axis", Case(test_pipelining.spread, calls, {"tile": 32}, ("double-buffer",))
    a, _, out = operands(2, 64, 64)
    yield "stored twice", Case(test_pipelining.clipped_rows, [(a, out)])


def vectorized():
    def case(function, shapes, source="f4", target="f4", order="C"):
        calls = [(values(shape, source, order), values(shape, target, order)) for shape in shapes]
        return Case(function, calls, {"block": (32,), "skip": ["tile"]}, ("vectorize",))

    lengths = (1030, 1024, 3, 0)
    for pair in [("u1", "u1"), ("i2", "i2"), ("?", "f4"), ("f4", "f8"), ("c8", "c8")]:
        yield " to ".join(pair), case(along("b[i] = a[i]"), lengths, *pair)
    for name, body in {
        "in place": "a[i] += b[0] * i",
        "gather": "a[i] = b[int(a[i]) % len(b)]",
        "written first": "b[i] = 1\n        a[i] = b[i] + a[i]",
        "choice": "t = a[i] * a[i]\n        b[i] = t if t > 4 else -t",
        "branches": "if a[i] > 0:\n            b[i] = a[i]\n        else:\n            b[i] = 0",
    }.items():
        yield name, case(along(body), lengths)
    yield "late start", case(along("b[i] = a[i] + b[i]", "range(8, len(a))"), lengths)
    for order, length in itertools.product("CF", (300, 302)):
        shape = (5, length) if order == "C" else (length, 5)
        rows = over_rows("b[i, j] = a[i, j] + j - i")
        yield f"rows of {length}, order {order}", case(rows, [shape], order=order)


def whole_arrays():
    for function, make in WHOLE_ARRAY_PROGRAMS:
        yield function.__name__, Case(function, [make(np.random.default_rng(0))])


def fused():
    for code in test_fuse.LAUNCHES:
        yield code, Case(function_of(code, test_fuse.DATA), [list(test_fuse.DATA.values())])


def large():
    """With the default options, and enough blocks to run at once. Only then does a race show."""

    def product(A, B, C):
        C[:] = A @ B

    def flip(a, out):
        out[:] = a.T

    def count(values, bins):
        bins += np.bincount(values)

    for sizes in [(1024, 1024, 1024), (1001, 515, 767)]:
        name, calls = "×".join(map(str, sizes)), [operands(*sizes)]
        yield f"matmul {name}", Case(tileable.matmul, calls, {}, ("register-tile",), product)
    for n, m in [(2048, 1024), (1501, 1027)]:
        calls = [tileable.arguments(tileable.transpose, n, m, 0)]
        yield f"transpose {n}×{m}", Case(tileable.transpose, calls, {}, ("stage-shared",), flip)
    terms, labels = [folds.floats(1_000_003)], [folds.ints(99, 1_000_003), folds.ints(9, 99)]
    for strategy in folds.STRATEGIES:
        how = {"reduce": strategy}, ("lower-reductions",)
        yield f"sum, {strategy}", Case(folds.total, [terms], *how, lambda a: 1.5 + a.sum())
        yield f"histogram, {strategy}", Case(folds.histogram, [labels], *how, count)


FAMILIES = (whole_arrays, large, pipelined, tiled, nested, vectorized, fused, reductions)
