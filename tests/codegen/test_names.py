"""The user's names win over ours, here and on Numba's simulator."""

import ast
import copy
import math

import numpy as np
import pytest

from kernelkit.arch import DEFAULT_ARCH
from kernelkit.codegen import toolchain
from tests.codegen.running import assert_like_python, emulated, module_of, needs_toolkit, simulated
from tests.support import assert_same, define

# The user takes every name that the module would like, and so reaches the real ones as `real_*`.
REAL = {"real_range": range, "real_min": min, "real_math": math, "real_int": int}
AWKWARD = """
def abs(cuda, np, range, math, float32, x, d_x, assume, isinstance, ValueError, α):
    min = 0
    for int in real_range(range):
        blocks = real_min(cuda[int] % math, real_math.sqrt(x[int]))
        python_min = real_int(blocks * α)
        np[int] = 0.5 * blocks + d_x[real_min(int, python_min)] + float32
    for njit in real_range(1, range):
        np[njit] += np[njit - 1]
        if np[njit] > assume:
            return njit, min
        min += 1
    return isinstance, ValueError
"""
GREEK = """
def σ(λ, μ):
    for ι in range(len(λ)):
        μ[ι] = max(λ[ι] // 0.3, 1) + round(λ[ι])
"""


def vector():
    return np.linspace(0.5, 9, 40, dtype=np.float32)


def awkward():
    args = (vector(), vector(), 40, 2.5, 1.0, vector(), vector(), 50.0, 1, 2, 3.0)
    return define(AWKWARD, **REAL), args


def greek():
    return define(GREEK), (vector(), vector())


@pytest.mark.parametrize("example", [awkward, greek])
def test_on_the_emulator(example):
    function, args = example()
    module = module_of(function, *args)
    assert module.entry == function.__name__
    assert module.kernels
    assert_like_python(emulated(module), function, *args)


def test_on_the_simulator(tmp_path):
    examples = [awkward(), greek()]
    calls = [(module_of(function, *args), args) for function, args in examples]
    for (function, args), outcome in zip(examples, simulated(calls, tmp_path), strict=True):
        after = copy.deepcopy(args)
        assert_same(outcome, (function(*after), after))


@needs_toolkit
@pytest.mark.parametrize("example", [awkward, greek])
def test_on_nvidias_compiler(example):
    function, args = example()
    assert all(toolchain.cubin(module_of(function, *args), DEFAULT_ARCH).values())


@pytest.mark.parametrize("example", [awkward, greek])
def test_every_import_and_helper_is_used(example):
    function, args = example()
    nodes = list(ast.walk(ast.parse(module_of(function, *args).source)))
    made = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    made |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    assert made - {node.id for node in nodes if isinstance(node, ast.Name)} == {function.__name__}
