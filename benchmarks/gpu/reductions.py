"""Time the sum, the dot product and the maximum of 2**28 float32 on a GPU, beside CuPy.

A reduction does almost no arithmetic, so its limit is the rate at which the card reads memory.
"""

import math
from typing import Any

import numpy as np

import kernelkit as kk
from benchmarks.gpu.card import Card, compared, lacking_cupy
from benchmarks.gpu.table import Record, Row, goal, rate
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


JOBS = {"sum": (total, 1), "dot": (dot, 2), "max": (largest, 1)}


def run(card: Card, job: str, record: Record) -> None:
    loop, inputs = JOBS[job]
    length = REHEARSAL_LENGTH if card.is_rehearsal else LENGTH
    arrays = list(np.random.default_rng(0).random((inputs, length), np.float32))
    arrays[0][length // 3] = 2  # or many elements would be as good as the largest
    gigabytes = sum(array.nbytes for array in arrays) / 1e9
    expected = getattr(np, job)(*(array.astype(np.float64) for array in arrays))
    copy = card.copy_seconds(arrays[0]) * inputs / 2  # to move as many bytes as the loop reads
    theirs = math.nan

    def timed(what: str, seconds: float) -> Row:
        note = "" if card.is_rehearsal else f"{copy / seconds:.2f} of a copy's bandwidth"
        return Row(what, "ok", note, seconds, rate(gigabytes, seconds, "GB/s"), theirs / seconds)

    title = f"{job} of {length:,}: CuPy"
    if cupy := card.cupy():
        twins = [cupy.asarray(array) for array in arrays]
        theirs = card.seconds(lambda: getattr(cupy, job)(*twins))
    record(timed(title, theirs) if cupy else lacking_cupy(card, title))
    ours = {}
    for strategy in STRATEGIES:
        ran = card.run(kk.kernel(loop, reduce=strategy).lower(*arrays), *arrays)
        wrong, what = compared(ran.result, expected, rtol=1e-3), f"{job}, {strategy}"
        ours[strategy] = math.nan if wrong else card.seconds(ran.again)
        record(Row(what, "FAILED", wrong) if wrong else timed(what, ours[strategy]))
    record(goal(f"{job}, by default", theirs / ours["auto"], GOAL, "CuPy"))
