"""What the tests of reductions share: small functions over one set of arguments, and two passes."""

import contextlib
import textwrap

import numpy as np

from kernelkit.errors import Refusal
from kernelkit.ir.nodes import Map
from kernelkit.ir.printing import headline
from kernelkit.ir.verify import verify
from kernelkit.ir.walk import statements
from kernelkit.options import Options
from kernelkit.passes.find_reductions import find_reductions
from kernelkit.passes.parallelize import parallelize
from kernelkit.passes.step import Rewrite
from tests.support import assert_same_result, define, program_of

HELPERS = """
def plus(p, q):
    return p + q
def larger(p, q):
    if q > p:
        return q
    return p
def raised(best, value):
    if value > best:
        best = value
    return best
def lesser(least, at, value, i):
    if value < least:
        least, at = value, i
    return least, at
def plus_row(total, m, row):
    for j in range(m.shape[1]):
        total += m[row, j]
    return total
def distance(x, i):
    gap = x[i] - 1
    return gap * gap
"""


def function_with(body, parameters="x, k, m, out, bins"):
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return define(f"{HELPERS}def f({parameters}):\n{body}\n")


def arguments(n=14, seed=0, nans=()):
    """Few distinct values, so that there are ties, and sums that are exact in any order."""
    rng = np.random.default_rng(seed)
    x, m = rng.integers(-3, 4, n) / 2, rng.integers(-3, 4, (n, 5)) / 2
    x[list(nans)] = np.nan
    return x, rng.integers(-3, 4, n), m, np.arange(5.0) - 2, np.arange(4, dtype=np.int16)


def after_both(function, *args, **options):
    """After find-reductions and parallelize, with the second one's reason."""
    program, chosen = program_of(function, *args), Options().updated(**options)
    if "find-reductions" not in chosen.skip:
        with contextlib.suppress(Refusal):
            program = find_reductions(program, chosen).program
    verify(program, after="find-reductions")
    try:
        rewrite = parallelize(program, chosen)
    except Refusal as refusal:
        rewrite = Rewrite(program, refusal.reason)
    verify(rewrite.program, after="parallelize")
    return rewrite


def checked(body, args=None, **options):
    """The same, once the program is known to do what Python does."""
    function, args = function_with(body), args or arguments()
    rewrite = after_both(function, *args, **options)
    assert_same_result(rewrite.program, function, *args)
    return rewrite


def maps_of(rewrite):
    return [headline(stmt) for stmt in statements(rewrite.program.body) if isinstance(stmt, Map)]
