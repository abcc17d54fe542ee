"""What many tests need: a function's IR, and a comparison with what Python makes of it."""

import ast
import copy
import inspect
import linecache
import math
import textwrap
import zlib

import numba
import numpy as np

from kernelkit.frontend.translate import translate
from kernelkit.ir.interpret import interpret
from kernelkit.options import Options
from kernelkit.passes.pipeline import run_passes


def translation_of(function, *args, **named):
    bound = inspect.signature(function).bind(*args, **named)
    bound.apply_defaults()
    return translate(function, bound.arguments)


def program_of(function, *args, **named):
    return translation_of(function, *args, **named).program


def assert_same(actual, expected):
    """Equal shapes, dtypes and integers, and floats within a few roundings."""
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif not isinstance(expected, np.ndarray | np.generic | int | float | complex):
        assert actual is expected or actual == expected
    elif np.asarray(expected).dtype.kind in "fc":
        tolerance = 200 * np.finfo(np.asarray(expected).dtype).eps
        strict = isinstance(expected, np.ndarray)
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=strict)
    else:
        np.testing.assert_array_equal(actual, expected, strict=isinstance(expected, np.ndarray))


def assert_same_result(program, function, *args):
    """Interpreting `program` on copies of the arguments does what `function` does."""
    theirs, ours = copy.deepcopy(args), copy.deepcopy(args)
    with np.errstate(all="ignore"):
        expected = function(*theirs)
    result = interpret(program, translation_of(function, *ours).values)
    assert_same((result, ours), (expected, theirs))


def define(text, **names):
    """The last function in some source text, which reads as if it came from a file."""
    source = textwrap.dedent(text).lstrip("\n")
    file = f"<test {zlib.crc32(source.encode())}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace = {"np": np, "math": math, "prange": numba.prange, **names}
    exec(compile(source, file, "exec"), namespace)
    return namespace[ast.parse(source).body[-1].name]


def steps_of(function, *args, **options):
    steps = run_passes(program_of(function, *args), Options().updated(**options))
    return {step.name: step for step in steps}
