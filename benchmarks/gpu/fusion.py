"""Time a fused chain and softmax of 8192² float32 on a GPU, beside the same expressions in CuPy.

NumPy's functions hand CuPy's arrays over to CuPy, so one function serves both sides.
"""

import math

import numpy as np

import kernelkit as kk
from benchmarks.fusion import chain, softmax
from benchmarks.gpu.card import Card, compared, lacking_cupy
from benchmarks.gpu.table import Record, Row, goal

GOAL = 1.5  # times as fast as CuPy
SHAPE, REHEARSAL_SHAPE = (8192, 8192), (19, 301)
JOBS = {"chain": (chain, 2), "softmax": (softmax, 1)}


def run(card: Card, job: str, record: Record) -> None:
    function, inputs = JOBS[job]
    shape = REHEARSAL_SHAPE if card.is_rehearsal else SHAPE
    arrays = list(np.random.default_rng(0).standard_normal((inputs, *shape), np.float32))
    title, theirs = f"{job} {shape[0]}×{shape[1]}: CuPy", math.nan
    if cupy := card.cupy():
        twins = [cupy.asarray(array) for array in arrays]
        theirs = card.seconds(lambda: function(*twins))
    record(Row(title, "ok", seconds=theirs, ratio=1) if cupy else lacking_cupy(card, title))
    ran, expected = card.run(kk.kernel(function).lower(*arrays), *arrays), function(*arrays)
    if wrong := compared(ran.result, expected, rtol=1e-3, atol=1e-5 * np.abs(expected).mean()):
        record(Row(f"{job}, fused", "FAILED", wrong))
        return
    ours = card.seconds(ran.again)
    record(Row(f"{job}, fused", "ok", seconds=ours, ratio=theirs / ours))
    record(goal(job, theirs / ours, GOAL, "CuPy"))
