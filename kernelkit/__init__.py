"""Learn how Python loops become GPU kernels."""

import importlib as _importlib

from numba import prange

from kernelkit import cuda, ir
from kernelkit.arch import Arch
from kernelkit.cuda.emulating import emulate
from kernelkit.errors import CheckFailed, KernelKitError
from kernelkit.ir.program import Program
from kernelkit.passes.pipeline import pipeline
from kernelkit.passes.step import Step
from kernelkit.runtime.kernel import Kernel, kernel
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.report import Finding, Launch, Report
from kernelkit.runtime.settings import configure

__all__ = [
    "Arch",
    "CheckFailed",
    "Finding",
    "Kernel",
    "KernelKitError",
    "Launch",
    "Lowering",
    "Program",
    "Report",
    "Step",
    "configure",
    "cuda",
    "emulate",
    "ir",
    "kernel",
    "pipeline",
    "prange",
]


def load_ipython_extension(shell: object) -> None:
    """`%load_ext kernelkit` calls this."""
    _importlib.import_module("kernelkit.notebook.magic").register(shell)
