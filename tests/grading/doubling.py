"""One exercise and one right kernel, which many tests share so that it is compiled once."""

from dataclasses import replace

import numpy as np
from numba import cuda

import kernelkit as kk

DOUBLE = kk.Exercise(
    "double",
    sizes=[300, 1, 129],
    inputs=lambda rng, n: {"x": rng.random(n, np.float32), "out": np.empty(n, np.float32)},
    outputs="out",
    reference=lambda x: 2 * x,
    hints=["First.", "Second."],
    solution="answer = 1",
    explanation="Because.",
)


@cuda.jit
def scale(x, out, factor):
    i = cuda.grid(1)
    if i < len(x):
        out[i] = factor * x[i]


def scaled(x, out, factor=2):
    scale[(len(x) + 127) // 128, 128](x, out, factor)


def graded(answer, exercise=DOUBLE, **changes):
    return kk.grade(replace(exercise, **changes), answer, practice=True)


def assert_fails(grade, kind, says, on=None):
    """`on` is code on the line that the finding must point at."""
    assert not grade.ok
    finding = grade.findings[0]
    assert (finding.kind, says in repr(grade)) == (kind, True), repr(grade)
    assert on is None or on in finding.span.text, repr(grade)
