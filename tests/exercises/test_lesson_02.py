import re

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.exercises.lesson_02 import EIGHT_LOOPS, verdict_on
from tests.exercises.support import Wrong, checks_of, defined

test_solution_passes, test_wrong_answer_fails = checks_of(
    2,
    Wrong("eight-loops", {'"F": "true"': '"F": "parallel"'}, "wrong-result", "again about 'F'"),
    Wrong("eight-loops", {'"F": "true"': '"F": True'}, "check", 'F has True. Write "parallel"'),
    Wrong("name-a-witness", "witness = (19, 6)", "check", "this is an anti-dependence"),
    Wrong("name-a-witness", "witness = (55, 54)", "check", "55 writes a[385], but iteration 54"),
    Wrong("name-a-witness", "witness = (89, 104)", "check", "from 0 to 99"),
    Wrong("name-a-witness", "witness = (54.5, 55.7)", "wrong-form", "integer"),
    Wrong(  # each row starts too early
        "lose-the-counter",
        {"row * (row + 1)": "row * (row - 1)", "row in range": "row in prange"},
        "error",
        "prange promises that the iterations are independent, but iterations row=0 and row=1 "
        "both write out[0]",
    ),
    Wrong("take-do-not-give", {"(i - 1)": "(i + 1)"}, "wrong-result", "`out` is wrong"),
)

WORDS = {
    "parallel": "can run in parallel",
    "true": r"reads \S+, which iteration \S+ writes",
    "anti": "later overwrites",
    "output": "both write",
}


@pytest.mark.parametrize("name", EIGHT_LOOPS)
def test_the_compiler_agrees_on_the_eight_loops(name):
    iterations, body = EIGHT_LOOPS[name]
    loop = defined(f"def loop(a, b):\n    for i in {iterations}:\n        {body}")["loop"]
    steps = kk.kernel(loop, target="emulator").lower(np.zeros(100), np.zeros(100)).steps
    [reason] = (step.reason for step in steps if step.name == "parallelize")
    assert re.search(WORDS[verdict_on(iterations, body)], reason)
