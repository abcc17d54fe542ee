"""Shorthands for the tests of the checks."""

import numpy as np

from kernelkit.arch import DEFAULT_ARCH
from kernelkit.emulator import compile_kernel
from kernelkit.emulator.checks.results import Watch


def dim3(sizes):
    return (*(sizes if isinstance(sizes, tuple) else (sizes,)), 1, 1)[:3]


def inspect(kernel, grid, block, *args, arch=DEFAULT_ARCH, shared_bytes=0, **settings):
    compiled = compile_kernel(kernel, args, checked=True)
    return compiled.inspect(dim3(grid), dim3(block), args, arch, shared_bytes, Watch(**settings))


def kinds(inspection):
    return [fault.kind for fault in inspection.faults]


def floats(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def zeros(*shape):
    return np.zeros(shape, np.int32)
