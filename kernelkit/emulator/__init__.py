"""Run the text of numba.cuda kernels on the CPU, compiled with numba.njit.

A kernel becomes a function that runs one thread as far as its next barrier, and a compiled loop
calls that function for each thread of each block. In the order in which a kernel meets them:

    source       read a function's text, and find what its global names stand for
    rewrite      make a self-contained copy that the stop button can end (with `polling`)
    translate    replace cuda.* in that copy (with `thread`, `memory` and `arithmetic`)
    guard        take the test `if i < n` out of the loop over threads
    lowering     compile the copy, with a resume point at each barrier (with `liveness`)
    blocks       the loops over blocks and threads
    kernel       compile, cache and launch (with `arguments`, `cache`, `workers` and `stopping`)

`host` gives the stop button to ordinary @njit functions, and `bounds` a line to their IndexErrors.
"""

from kernelkit.emulator.bounds import OutOfBounds
from kernelkit.emulator.host import Interruptible, interruptible
from kernelkit.emulator.kernel import CompiledKernel, compile_kernel

__all__ = ["CompiledKernel", "Interruptible", "OutOfBounds", "compile_kernel", "interruptible"]
