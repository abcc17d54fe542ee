"""Whatever changes between two calls, the second one sees it.

Most of these functions have no loop, and so cost no compile. The cache that they test is the same.
"""

import importlib
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import kernelkit as kk
from kernelkit import cuda


@dataclass
class Setting:
    level: int


def first(v, step=1, *, more=0):
    return v + step + more + OFFSET


def negated(v):
    return -v


def outer(v):
    return first(v)


def table_at(table=np.ones(1)):  # noqa: B008
    return table[0]


def everything(x, scale=1):
    switch = (10 if FLAGS else 0) + (100 if SETTING == WANTED else 0)
    return outer(x[0]) * scale + switch + ITEMS[1] + HOLDER.value + TABLE[0] + table_at()


OFFSET, FLAGS, ITEMS, TABLE = 0, {}, [0, 1], np.zeros(1)
SETTING, WANTED, HOLDER = Setting(1), Setting(2), types.SimpleNamespace(value=0)
HERE = globals()
CHANGES = {
    "a global's value": lambda m: m.setitem(HERE, "OFFSET", 5),
    "a global's type": lambda m: m.setitem(HERE, "OFFSET", 0.5),
    "a global array": lambda m: m.setitem(HERE, "TABLE", np.full(1, 3.0)),
    "a global array's dtype": lambda m: m.setitem(HERE, "TABLE", np.full(1, 3j)),
    "a helper's helper": lambda m: m.setitem(HERE, "first", negated),
    "a helper's code": lambda m: m.setattr(outer, "__code__", negated.__code__),
    "a helper's default": lambda m: m.setattr(first, "__defaults__", (4,)),
    "a keyword's default": lambda m: m.setitem(first.__kwdefaults__, "more", 4),
    "a default array": lambda m: m.setattr(table_at, "__defaults__", (np.full(1, 9.0),)),
    "the kernel's own default": lambda m: m.setattr(everything, "__defaults__", (3,)),
    "a list": lambda m: m.setitem(HERE, "ITEMS", [0, 2]),
    "an attribute": lambda m: m.setattr(HOLDER, "value", 8),
    "the truth of a dict": lambda m: m.setitem(FLAGS, "on", True),
    "the equality of objects": lambda m: m.setattr(SETTING, "level", 2),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_is_seen_and_so_is_its_end(change):
    kernel, x = kk.kernel(everything), np.full(1, 2.0)
    before = kernel(x)
    with pytest.MonkeyPatch.context() as patch:
        change(patch)
        assert kernel(x) == everything(x) != before
    assert kernel(x) == everything(x) == before


def test_closures_dtypes_and_contents_are_read_at_each_call():
    @kk.kernel
    def total(x):
        return x[0] + x[1] + extra[0] * factor

    extra, factor, x = [1], 1, np.array([200, 100], np.uint8)
    with np.errstate(all="ignore"):
        assert (total(x), total(x.astype(np.int16))) == (45, 301)
        x[1], extra[0], factor = 1, 2, 3
        assert total(x) == 207


MODULE = """
import math
from kernelkit import cuda

def scaled(x):
    return math.fabs(x[0]) * {}

@cuda.jit
def mark(x):
    x[0] = {}
"""


def test_a_file_that_is_edited_needs_a_reload(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    file, x = tmp_path / "edited.py", np.ones(1)
    file.write_text(MODULE.format(2, 2))
    module = importlib.import_module("edited")
    del sys.modules["edited"]
    file.write_text(MODULE.format(2, 2) + "# elsewhere\n")
    assert kk.kernel(module.scaled)(x) == 2
    file.write_text(MODULE.format(30, 30))
    with pytest.raises(kk.KernelKitError, match=r"edited\.py has been edited since `scaled`"):
        kk.kernel(module.scaled)(x)
    with pytest.raises(kk.KernelKitError, match="edited since `mark`"):
        module.mark[1, 1](cuda.to_device(x))
    assert kk.kernel(importlib.import_module("edited").scaled)(x) == 30
    del sys.modules["edited"]


def test_two_notebooks_with_the_same_text_keep_their_own_meanings():
    """Generated modules are shared by their text, and the values of their globals must not be."""
    one, other = (
        kk.kernel(types.FunctionType(first.__code__, {"OFFSET": offset})) for offset in (10, 20)
    )
    assert [each(1, 2, more=3) for each in (one, other, one)] == [16, 26, 16]


def test_threads_share_a_kernel_and_nothing_else():
    @kk.kernel
    def shift(x, y, by):
        for i in range(len(x)):
            y[i] = x[i] + by

    def work(by):
        x, y = np.arange(100.0 + by), np.zeros(100 + by)
        for _ in range(20):
            shift(x, y, float(by))
        return (y == x + by).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))
