"""A cell past a limit is refused, and one that runs again and again leaves nothing behind."""

import gc
from collections import Counter

import numpy as np
import pytest

from kernelkit import limits
from kernelkit.notebook import widget
from kernelkit.notebook.saved_form import saved_drawing
from tests.test_limits import TOO_LARGE, X, assert_refused, helpers, loop, summed

CASES = {
    **TOO_LARGE,
    "a sum that Python cannot parse": (limits.EXPRESSIONS, [summed(10_000)], None),
}


@pytest.mark.parametrize("case", CASES)
def test_a_cell_past_a_limit_is_refused_with_no_traceback(notebook, case):
    limit, body, calls = CASES[case]
    notebook.define(x=X, y=np.zeros(4))
    notebook.run(helpers(*calls) if calls else "pass")
    output = notebook.fail(loop(body))
    assert_refused(output.error, limit)
    assert "Traceback" not in output.printed
    assert not notebook["y"].any()


def live_objects():
    saved_drawing.cache_clear()  # it is bounded, but takes many runs to fill
    gc.collect()
    kinds = Counter(map(type, gc.get_objects()))
    ours = (kind for kind in kinds if str(kind.__module__).startswith(("kernelkit", "numba")))
    return Counter({kind: kinds[kind] for kind in ours})


def test_running_a_cell_again_keeps_nothing_of_each_run(notebook, monkeypatch):
    monkeypatch.setattr(widget, "MOST_CELLS", 1)  # this shell cannot tell that it is one cell
    monkeypatch.setattr(widget, "_runs", {})  # or each run only takes the place of another test's
    notebook.define(x=X, y=X.copy())

    def run(times):
        for _ in range(times):
            notebook.magic(loop(["y[i] = x[i] + 1"]), "--target emulator")
        return live_objects()

    # A cache may fill once, but what each run keeps grows in both stretches.
    first, second, third = run(3), run(8), run(8)
    grown = (second - first) & (third - second)
    assert not [kind for kind, count in grown.items() if count >= 8]
