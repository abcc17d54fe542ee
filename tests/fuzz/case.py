"""A program with its data and its options, as text that can be printed, shrunk and run again."""

import contextlib
import inspect
import itertools
import sys
import warnings
from dataclasses import dataclass, field, replace
from unittest import mock

import numpy as np

from kernelkit.arch import Arch
from kernelkit.options import Options
from kernelkit.passes.pipeline import PIPELINE
from tests.support import define

SIZES = ("n", "m", "p")
MOST_LINES = 2500  # that Python runs. The interpreter takes as long for these as a lowering does.

# Some rewrites wait for millions of elements. An eager case gets them at sizes that we can run.
EAGER = {
    "kernelkit.frontend.expand.folds.CHUNK": 2,
    "kernelkit.frontend.expand.folds.LONGEST_PLAIN_SCAN": 4,
    "kernelkit.passes.flatten_nested.LONG_ROW": 8,
    "kernelkit.passes.parallel.spreading.WORTH_A_LAUNCH": 4,
    "kernelkit.passes.streamline.HOT_ITERATIONS": 2,
    "kernelkit.passes.streamline.MANY_THREADS": 64,
    "kernelkit.passes.vectorize.ENOUGH_THREADS": 1,
}


def data(shape, dtype, seed, low=-3, high=6, nans=0):
    """Small whole numbers: they tie often, and add up exactly in any order."""
    rng, kind = np.random.default_rng(seed), np.dtype(dtype).kind
    numbers = rng.integers(low, max(high, low + 1), shape)
    if kind == "c":
        numbers = numbers + 1j * rng.integers(low, high, shape)
    if nans:
        numbers = np.where(rng.random(shape) < nans, np.nan, numbers)
    return (numbers > 1 if kind == "b" else abs(numbers) if kind == "u" else numbers).astype(dtype)


def extreme(array):
    """With some integers at the ends of their range, where arithmetic wraps."""
    limits = np.iinfo(array.dtype)
    array[array == 5], array[array == 3] = limits.max, limits.min + (limits.min == 0) * 100
    return array


def strided(array):
    """An equal array that runs backwards through every other element of a larger one."""
    view = np.zeros([2 * length + 1 for length in array.shape], array.dtype)
    view = view[(slice(-2, None, -2),) * array.ndim]
    view[...] = array
    return view


MAKERS = {"np": np, "data": data, "extreme": extreme, "strided": strided}


@dataclass(frozen=True)
class Case:
    source: str  # its last function is the program
    setup: str  # gives the arguments and the globals their values, from n, m and p
    sizes: tuple = ((5, 3, 4),)  # it is compiled for the first n, m and p, and run with all
    options: dict = field(default_factory=dict)
    is_eager: bool = False

    def inputs(self, sizes):
        names = dict(zip(SIZES, sizes, strict=True))
        exec(self.setup, dict(MAKERS), names)
        return names

    def call(self, sizes):
        """The function and its arguments, with data of their own."""
        inputs = self.inputs(sizes)
        function = define(self.source, **inputs)
        return function, {name: inputs[name] for name in inspect.signature(function).parameters}

    def in_python(self, sizes):
        """What it returns, and what it leaves in its arrays."""
        function, arguments = self.call(sizes)
        function.__globals__["int"] = lambda x: int(np.int64(int(x)))  # raises past 64 bits
        with warnings.catch_warnings(action="ignore"), _bounded(function.__code__.co_filename):
            result = function(**arguments)
        return outcome(result, function.__globals__)

    @property
    def chosen(self):
        """`arch` may be a name with the fields to change in it."""
        options = {"target": "emulator", "arch": "sm_90", **self.options}
        if isinstance(options["arch"], tuple):
            name, changes = options["arch"]
            options["arch"] = replace(Arch.named(name), **changes)
        return Options().updated(**options)

    def until(self, last):
        """With all the passes after this one skipped."""
        later = list(PIPELINE)[list(PIPELINE).index(last) + 1 :]
        skip = sorted({*self.options.get("skip", ()), *later})
        return replace(self, options=self.options | {"skip": skip}) if later else self

    @contextlib.contextmanager
    def thresholds(self):
        with contextlib.ExitStack() as stack:
            for name, value in EAGER.items() if self.is_eager else ():
                stack.enter_context(mock.patch(name, value))
            yield

    def __repr__(self):
        texts = (f'    """\n{text.strip()}\n""",' for text in (self.source, self.setup))
        rest = f"    {self.sizes}, {self.options}{', is_eager=True' * self.is_eager}"
        return "\n".join(["Case(", *texts, rest, ")"])


@contextlib.contextmanager
def _bounded(file):
    lines, before = itertools.count(), sys.gettrace()

    def trace(frame, *_):
        if next(lines) > MOST_LINES:
            raise TimeoutError("the program runs too long")
        return trace if frame.f_code.co_filename == file else None

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)


def outcome(result, values):
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    parts = result if isinstance(result, tuple) else (result,)
    return arrays | {f"result {at}": part for at, part in enumerate(parts)}
