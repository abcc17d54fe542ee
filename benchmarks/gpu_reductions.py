"""Time the sum, the dot product and the maximum of 2**28 float32 on a GPU, beside CuPy.

A reduction does almost no arithmetic, so its limit is the rate at which the card reads memory.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import kernelkit as kk
from benchmarks.card import Card, parser, shown
from kernelkit.options import STRATEGIES

GOAL = 0.9  # of CuPy's rate, with reduce="auto"
LENGTH, REHEARSAL_LENGTH = 2**28, 5003


def total(a: Any) -> Any:
    result = 0.0
    for i in range(len(a)):
        result += a[i]
    return result


def dot(a: Any, b: Any) -> Any:
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


def largest(a: Any) -> Any:
    result = -math.inf
    for i in range(len(a)):
        result = max(result, a[i])
    return result


def compare(
    card: Card, name: str, loop: Callable[..., Any], arrays: list[Any], limit: float
) -> bool:
    """Print a row for each strategy, and tell whether `auto` misses the goal."""
    size = sum(array.nbytes for array in arrays)
    expected = getattr(np, name)(*(array.astype(np.float64) for array in arrays))
    theirs = math.nan
    if cupy := card.cupy():
        twins = [cupy.asarray(array) for array in arrays]
        theirs = size / card.seconds(lambda: getattr(cupy, name)(*twins))
    rates = {}
    for strategy in STRATEGIES:
        ran = card.run(kk.kernel(loop, reduce=strategy).lower(*arrays), *arrays)
        np.testing.assert_allclose(ran.result, expected, rtol=1e-3)
        rates[strategy] = ours = size / card.seconds(ran.again)
        figures = [shown(ours / 1e9, ".0f"), shown(theirs / 1e9, ".0f")]
        figures += [shown(ours / theirs, ".2f"), shown(ours / limit, ".2f")]
        print(f"{name:5}{strategy:9}" + "".join(f"{figure:>11}" for figure in figures), flush=True)
    return rates["auto"] < GOAL * theirs


def main(argv: list[str] | None = None) -> int:
    card = Card.open(parser(__doc__).parse_args(argv).rehearse)
    length, rng = REHEARSAL_LENGTH if card.is_rehearsal else LENGTH, np.random.default_rng(0)
    a, b = (rng.random(length, np.float32) for _ in range(2))
    limit = card.copy_bandwidth(a.nbytes)
    print(f"{card.name}. {length:,} float32. A copy moves {shown(limit / 1e9, '.0f')} GB/s.")
    print(f"{'':14}" + "".join(f"{h:>11}" for h in ("GB/s", "CuPy GB/s", "of CuPy", "of a copy")))
    loops = [("sum", total, [a]), ("dot", dot, [a, b]), ("max", largest, [a])]
    missed = [name for name, loop, arrays in loops if compare(card, name, loop, arrays, limit)]
    if not card.cupy():
        print(f"The goal, {GOAL} of CuPy's rate, was not measured.")
        return int(not card.is_rehearsal)
    verdict = f"missed by {', '.join(missed)}" if missed else "met"
    print(f"The goal, {GOAL} of CuPy's rate, is {verdict}.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
