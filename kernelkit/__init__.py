"""Learn how Python loops become GPU kernels."""

import importlib as _importlib

from numba import prange

from kernelkit import cuda, ir
from kernelkit.arch import Arch
from kernelkit.cuda.emulating import emulate
from kernelkit.errors import CheckFailed, KernelKitError
from kernelkit.grading.exercise import Exercise
from kernelkit.grading.hints import hint, solution
from kernelkit.grading.judge import grade
from kernelkit.grading.verdict import Grade
from kernelkit.ir.program import Program
from kernelkit.passes.pipeline import pipeline
from kernelkit.passes.step import Step
from kernelkit.pictures import picture
from kernelkit.runtime.kernel import Kernel, kernel
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.report import Finding, Launch, Report
from kernelkit.runtime.settings import configure

__all__ = [
    "Arch",
    "CheckFailed",
    "Exercise",
    "Finding",
    "Grade",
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
    "grade",
    "hint",
    "ir",
    "kernel",
    "picture",
    "pipeline",
    "prange",
    "solution",
]


def load_ipython_extension(shell: object) -> None:
    """`%load_ext kernelkit` calls this."""
    _importlib.import_module("kernelkit.notebook.magic").register(shell)
