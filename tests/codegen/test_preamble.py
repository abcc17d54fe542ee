"""The host function's signature, the globals that it reads, and the assumptions that it checks."""

import inspect
import math
from dataclasses import replace

import numpy as np
import pytest

from kernelkit.codegen.emit import emit
from kernelkit.codegen.module import load
from kernelkit.ir.arithmetic import compare
from kernelkit.ir.nodes import Dim
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Assumption
from tests.codegen.running import assert_like_python, emulated, module_of, sequential
from tests.support import define, program_of


def scale(alpha, x, y):
    for i in range(len(x)):
        y[i] = alpha * x[i]


def vector(length=8):
    return np.arange(length, dtype=np.float32)


@pytest.fixture(scope="module")
def host():
    return emulated(module_of(scale, 2.0, vector(), vector()))


def test_other_sizes_and_harmless_differences_are_accepted(host):
    assert_like_python(host, scale, 3, vector(700), vector(700))
    assert_like_python(host, scale, np.float64(3), vector(0), vector(0))
    memory = vector(6)
    host(10.0, memory[::2], memory[1::2])
    assert memory.tolist() == [0, 0, 2, 20, 4, 40]


SHARED, TENTH = vector(), np.float32(0.1)


@pytest.mark.parametrize(
    ("args", "fact"),
    [
        ((2.0, np.zeros(8), vector()), "x is a 1-D array of float32"),
        ((2.0, vector(), vector().reshape(2, 4)), "y is a 1-D array of float32"),
        ((2.0, [1.0], vector()), "x is a 1-D array of float32"),
        ((2j, vector(), vector()), "alpha is one float"),
        ((np.ones(1), vector(), vector()), "alpha is one float"),
        (("2", vector(), vector()), "alpha is one float"),
        ((2.0, SHARED[:-1], SHARED[1:]), "y does not overlap x"),
        ((2.0, vector(), np.broadcast_to(np.float32(0), 8)), "y can be written"),
    ],
)
def test_other_arguments_are_refused(host, args, fact):
    with pytest.raises(ValueError, match=f"assuming that {fact}$"):
        host(*args)


def test_arguments_that_were_one_array_must_still_be():
    a = vector()
    host = emulated(module_of(scale, 2.0, a, a))
    host(2.0, a, a[:])
    assert a[3] == 6
    with pytest.raises(ValueError, match="y is the same array as x"):
        host(2.0, a, a.copy())


def test_the_assumptions_of_passes_are_checked():
    program = program_of(scale, 2.0, vector(), vector())
    short = Assumption(compare(Dim(program.input_arrays[0], 0), Op.LE, 8), 'it is "short"')
    host = emulated(emit(replace(program, assumptions=(short,)), {}))
    with pytest.raises(ValueError, match=r'x.shape\[0\] <= 8 \(it is "short"\)'):
        host(2.0, vector(9), vector(9))


def test_the_signature_and_its_defaults_are_kept():
    def pick(a, /, mode='"a"\n{b}', *, at=(1, TENTH), dtype=np.int8, top=-math.inf, no=None):
        return dtype(a[at[0]]) if mode != "b" and no is None else top

    host = load(sequential(pick, vector()))["pick"]
    assert inspect.signature(host) == inspect.signature(pick)
    assert host(vector()) == 1
    for name, other in {"mode": "b", "at": (2, 0.1), "dtype": np.int16, "no": 0}.items():
        with pytest.raises(ValueError, match=f"assuming that {name} is"):
            host(vector(), **{name: other})


def test_a_function_that_is_compiled_in_is_known_by_its_name():
    def apply(x, f=math.sqrt):
        return f(x)

    host = load(sequential(apply, 4.0))["apply"]
    assert host(9.0) == host(9.0, math.sqrt) == 3
    with pytest.raises(ValueError, match="f is sqrt"):
        host(9.0, math.exp)


LOOKUP = """
def lookup(out):
    for i in range(len(out)):
        out[i] = GAIN * TABLE[i]
"""


def test_global_numbers_and_small_arrays_are_constants_that_can_be_changed():
    table = np.array([0.1, -np.inf, np.nan], np.float32)
    lookup = define(LOOKUP, GAIN=np.float32(0.1), TABLE=table)
    module = module_of(lookup, vector(3))
    assert "\nGAIN = np.float32(0.1)\n" in module.source
    assert "\nTABLE = np.array([0.1, -math.inf, math.nan], np.float32)\n" in module.source
    assert_like_python(emulated(module), lookup, vector(3))

    out = vector(3)
    emulated(module, **{module.captured["GAIN"]: np.float32(2), "TABLE": vector(3)})(out)
    assert out.tolist() == [0, 2, 4]


def test_a_table_of_several_lines_keeps_its_values():
    table = np.random.default_rng(0).standard_normal(200) * 1e-7 * (1 - 1j)
    module = sequential(define(LOOKUP, GAIN=1, TABLE=table), table.copy())
    np.testing.assert_array_equal(load(module)["TABLE"], table, strict=True)


def test_a_large_global_array_must_be_set():
    module = sequential(define(LOOKUP, GAIN=2, TABLE=vector(1000)), vector())
    assert "TABLE = None  # Set this to a 1-D array of float32" in module.source
    with pytest.raises(ValueError, match="TABLE is a 1-D array of float32"):
        emulated(module)(vector())
