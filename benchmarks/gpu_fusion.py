"""Time a fused chain and softmax of 8192² float32 on a GPU, beside the same expressions in CuPy.

NumPy's functions hand CuPy's arrays over to CuPy, so one function serves both sides.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import kernelkit as kk
from benchmarks.card import Card, parser, shown
from benchmarks.fusion import chain, softmax

GOAL = 1.5  # times as fast as CuPy
SHAPE, REHEARSAL_SHAPE = (8192, 8192), (19, 301)


def speedup(card: Card, function: Callable[..., Any], arrays: list[Any]) -> float:
    ran = card.run(kk.kernel(function).lower(*arrays), *arrays)
    np.testing.assert_allclose(ran.result, function(*arrays), rtol=1e-3, atol=1e-5)
    ours, theirs = card.seconds(ran.again), math.nan
    if cupy := card.cupy():
        twins = [cupy.asarray(array) for array in arrays]
        theirs = card.seconds(lambda: function(*twins))
    figures = [shown(1e3 * ours, ".3f"), shown(1e3 * theirs, ".3f"), shown(theirs / ours, ".2f")]
    print(f"{function.__name__:9}" + "".join(f"{figure:>10}" for figure in figures), flush=True)
    return theirs / ours


def main(argv: list[str] | None = None) -> int:
    card = Card.open(parser(__doc__).parse_args(argv).rehearse)
    shape, rng = REHEARSAL_SHAPE if card.is_rehearsal else SHAPE, np.random.default_rng(0)
    a, b = (rng.standard_normal(shape, np.float32) for _ in range(2))
    print(f"{card.name}. {shape[0]:,} by {shape[1]:,} float32.")
    print(f"{'':9}" + "".join(f"{heading:>10}" for heading in ("ms", "CuPy ms", "speedup")))
    speedups = {"chain": speedup(card, chain, [a, b]), "softmax": speedup(card, softmax, [a])}
    if not card.cupy():
        print(f"The goal, {GOAL} times CuPy's speed, was not measured.")
        return int(not card.is_rehearsal)
    missed = [name for name, ratio in speedups.items() if ratio < GOAL]
    verdict = f"missed by {', '.join(missed)}" if missed else "met"
    print(f"The goal, {GOAL} times CuPy's speed, is {verdict}.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
