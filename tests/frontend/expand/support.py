"""Compare whole-array code with NumPy: its values, its dtypes and its errors."""

import copy
import warnings
from functools import partial

import numpy as np
import pytest

from kernelkit.ir.evaluate import value_at
from kernelkit.ir.interpret import interpret
from kernelkit.ir.verify import verify
from kernelkit.options import Options
from kernelkit.passes.pipeline import run_passes
from tests.support import define, translation_of


def function_of(code, names):
    """Lines that `;` parts. The last is the result, if it is an expression."""
    *lines, last = code.split("; ")
    try:
        compile(last, "", "eval")
        last = f"return {last}"
    except SyntaxError:
        pass
    body = "\n".join([*lines, last]).replace("\n", "\n    ")
    return define(f"def f({', '.join(names)}):\n    {body}")


def interpreted(function, args, lower=lambda program: program):
    translation = translation_of(function, *args)
    verify(translation.program, after="the front end")
    program = lower(translation.program)
    assert all(value_at(each.condition, program.sizes) for each in program.assumptions)
    return interpret(program, translation.values)


through_all_passes = partial(interpreted, lower=lambda each: run_passes(each, Options())[-1].after)


def assert_close(actual, expected, tolerance=None):
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, tolerance)
    elif expected is None:
        assert actual is None
    else:
        actual, expected = np.asarray(actual), np.asarray(expected)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind in "fc":
            slack = tolerance or 1000 * np.finfo(expected.dtype).eps
            np.testing.assert_allclose(actual, expected, slack, slack)
        else:
            np.testing.assert_array_equal(actual, expected)


def assert_like_numpy(function, *args, run=interpreted, tolerance=None):
    theirs, ours = copy.deepcopy(args), copy.deepcopy(args)
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = function(*theirs)
    except (IndexError, TypeError, ValueError) as error:
        kinds = (ValueError, IndexError, TypeError)
        with pytest.raises(next(kind for kind in kinds if isinstance(error, kind))):
            run(function, ours)
    else:
        assert_close((run(function, ours), ours), (expected, theirs), tolerance)
