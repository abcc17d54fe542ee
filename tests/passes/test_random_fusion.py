"""Random runs of loops and whole-array statements mean the same after `fuse`, and stay parallel."""

import random

import numpy as np
import pytest

from kernelkit.ir.nodes import Map, Store
from kernelkit.ir.walk import blocks
from kernelkit.passes.find_reductions import find_reductions
from kernelkit.passes.fuse import fuse
from kernelkit.passes.parallelize import parallelize
from tests.frontend.expand.support import (
    assert_like_numpy,
    attempted,
    through_all_passes,
    through_fuse,
)
from tests.support import define, program_of

VECTORS, MATRICES = "abtu", "xyv"
RANGES = ["n"] * 6 + ["len(a)", "len(t)", "1, n", "n - 1", "n - 1, -1, -1"]
INDICES = ["#"] * 12 + ["# - 1", "# + 1", "n - 1 - #", "0", "p[#]"]
STATEMENTS = [
    *["for # in range({r}): {V}[{i}] = {V}[{i}] + 2 * {V}[{i}]"] * 3,
    "for # in range({r}): {V}[#] = a[{i}] - b[{i}]",
    "for # in range({r}):\n    q = {V}[{i}]\n    {V}[#] = q * q - s",
    "for # in range({r}):\n    if {V}[#] > 2: {V}[#] = {V}[{i}]",
    "for # in range({r}): s += {V}[{i}]",
    "for # in range({r}): {V}[p[#]] += {V}[#]",
    "for # in range({r}):\n    for m in range(n): {M}[#, m] = {M}[#, m] + {V}[m]",
    "for # in range({r}):\n    for m in range(n): {M}[m, #] = {M}[#, m] + 1",
    "for # in range({r}):\n    for m in range(n): {V}[#] += {M}[#, m]",
    *("{V} = {V} + {V} * 2", "{V} += {V}[::-1] - {V}", "{V}[1:] = {V}[:-1] + {V}[1:]"),
    *("{V}[:] = ({M} - {V}).sum(1)", "{M} -= {M}.max(1)[:, None]", "{M} = {M}.T + {M}"),
    *("{V} = {M} @ {V} + {V}", "s = s + ({V} * {V}).sum()", "s = {V}[1]", "{V}[0] = s"),
    *("a, b = b, a", "{V} = {V}", "if s > 9: return s"),
]


class Blanks(dict):
    def __init__(self, seed):
        self.random = random.Random(seed)

    def __missing__(self, key):
        return self.random.choice({"V": VECTORS, "M": MATRICES, "r": RANGES, "i": INDICES}[key])


def written(seed):
    blanks = Blanks(seed)
    templates = blanks.random.choices(STATEMENTS, k=blanks.random.randint(2, 5))
    parts = [each.format_map(blanks).replace("#", blanks.random.choice("ik")) for each in templates]
    body = "\n".join(parts)
    if seed % 4 == 0:
        body = "for _ in range(2):\n    " + body.replace("\n", "\n    ")
    start = ["n = len(a)", "s = a[0]", "t, u = np.zeros(n, int), np.ones(n, int)"]
    end = f"return s + {blanks.random.choice(['0', '0', 't.sum()'])}"
    lines = "\n".join([*start, "v = np.zeros((n, n), int)", body, end])
    return "def f(a, b, x, y, p):\n    " + lines.replace("\n", "\n    ")


def arguments(seed, n=4):
    rng = np.random.default_rng(seed)
    return [*(rng.integers(0, 6, shape) for shape in (n, n, (n, n), (n, n))), rng.integers(0, n, n)]


def parallel_stores(block, is_parallel=False):
    for stmt in block:
        if isinstance(stmt, Store):
            yield stmt.origin, is_parallel
        for inner in blocks(stmt):
            yield from parallel_stores(inner, is_parallel or isinstance(stmt, Map))


def compared(seed, run):
    try:
        assert_like_numpy(define(written(seed)), *arguments(seed), run=run)
    except BaseException as error:
        error.add_note(written(seed))
        raise


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_fuse_keeps_the_meaning(first):
    for seed in range(first, first + 20):
        compared(seed, through_fuse)


@pytest.mark.parametrize("seed", [*range(80, 85), 1028])
def test_the_kernels_keep_it_too(seed):
    compared(seed, through_all_passes)


@pytest.mark.parametrize("seed", range(86, 94))
def test_what_was_parallel_stays_so(seed):
    original = program_of(define(written(seed)), *arguments(seed, n=100))
    before, after = (
        dict(parallel_stores(attempted(parallelize, attempted(find_reductions, each)).body))
        for each in (original, attempted(fuse, original))
    )
    assert all(is_parallel >= before[origin] for origin, is_parallel in after.items())
