"""Wherever the stop button lands, the data is as it was, and the next run is right."""

import sys

import numpy as np
from numba import cuda

import kernelkit as kk
from tests.notebook.magic_support import cell

CELL = """
    for i in range(4):
        y[i] += 2 * x[i]
    halfway = True
    for i in range(4):
        y[i] += 2 * x[i]
"""
# A function of ours, and which of its calls is interrupted: most are in the second loop.
STAGES = {
    "translating": ("translate_loops", 2),
    "running the passes": ("run_passes", 2),
    "emitting": ("emit.py:emit", 2),
    "launching": ("Sanitizer.launch", 2),
    "checking": ("run_reference", 2),
    "writing back": ("Copies.write_back", 2),
    "written back": ("Undo.assign", 2),
    "drawing the report": ("report_view", 1),
}


def interrupting(wanted, count):
    calls = []

    def trace(frame, *_):
        code = frame.f_code
        if code.co_qualname == wanted or f"{code.co_filename}:{code.co_name}".endswith(wanted):
            calls.append(code)
            if len(calls) == count:
                raise KeyboardInterrupt

    return trace


def test_an_interrupt_takes_the_cell_back(notebook):
    notebook.define(x=np.arange(4.0), y=np.ones(4))
    notebook.magic(CELL, "--static")  # so that the trace does not slow a compile down
    notebook.define(y=np.ones(4), i="unused")
    before, tracer = (notebook["y"].tolist(), "unused", cuda.to_device), sys.gettrace()
    for stage, place in STAGES.items():
        sys.settrace(interrupting(*place))
        try:
            output = notebook.attempt(cell(CELL, "--static"))
        finally:
            sys.settrace(tracer)
        assert isinstance(output.error, KeyboardInterrupt), stage
        assert (notebook["y"].tolist(), notebook["i"], cuda.to_device) == before, stage
    notebook.magic(CELL, "--static")
    assert notebook["y"].tolist() == [1, 5, 9, 13]


def test_a_loop_on_the_emulators_device_arrays_is_compiled_and_taken_back(notebook):
    y = kk.cuda.to_device(np.ones(4))
    notebook.define(x=kk.cuda.to_device(np.arange(4.0)), y=y)
    notebook.fail(f"{CELL}    raise KeyboardInterrupt", "--static")
    assert y.copy_to_host().tolist() == [1] * 4
    assert "Matches NumPy" in notebook.magic(CELL, "--static").report_text
    assert (notebook["y"], y.copy_to_host().tolist()) == (y, [1, 5, 9, 13])
