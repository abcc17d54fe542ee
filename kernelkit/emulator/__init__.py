"""Run the text of numba.cuda kernels on the CPU, compiled with numba.njit.

A kernel becomes a function that runs one thread as far as its next wait, and a compiled loop calls
that function for each thread of each block. In the order in which a kernel meets them:

    source       read a function's text, and find what its global names stand for
    size         hold a hand-written kernel to the limits on the size of code
    rewrite      make a self-contained copy that the stop button can end (with `polling`)
    translate    replace cuda.* in that copy (with `members`, `calls`, `signatures` and `spins`)
    refusals     turn down what a GPU would not compile
    guard        take the test `if i < n` out of the loop over threads
    lowering     compile the copy, with a resume point at each wait (with `liveness`, `uniformity`)
    blocks       the quick loops over blocks and threads (with `rows`)
    scheduler    the general one, for warp operations, spins and checks (with `packing`, `stored`)
    kernel       compile, cache and launch (with `arguments`, `limits`, `launching` and `workers`)

What cuda's members become is in `thread`, `registers`, `memory`, `collectives`, `atomics`,
`scalars`, `arithmetic`, `printing` and `raising`. The intrinsics of generated modules are found by
`recognition`, and become `copies`. `checks` finds faults and counts.

`host` gives the stop button to ordinary @njit functions, and `bounds` a line to their IndexErrors.
"""

from kernelkit.emulator.bounds import OutOfBounds
from kernelkit.emulator.host import Interruptible, interruptible
from kernelkit.emulator.kernel import CompiledKernel, compile_kernel

__all__ = ["CompiledKernel", "Interruptible", "OutOfBounds", "compile_kernel", "interruptible"]
