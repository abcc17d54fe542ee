"""Run the text of numba.cuda kernels on the CPU, compiled with numba.njit.

A kernel becomes a function that runs one thread as far as its next *wait*: a barrier, a warp
operation or a spin. A compiled loop calls that function for each thread of each block, and again
after each wait. Read `kernel`, which takes these steps, and `thread`, which they all share. Then:

    rewriting    1. the kernel's syntax tree becomes that function
    device          what it calls in place of cuda's members
    compiling    2. numba compiles it, with a resume point at each wait
    running      3. the loops over blocks and threads
    checks       the same steps, with a monitor that finds faults and counts

`host` uses step 1 alone, to give the stop button to an ordinary @njit function. The rest is shared:

    source       read a function's text, and find what its global names stand for
    size         hold a hand-written kernel to the limits on the size of code
    arguments    the types of a call's arguments
    cache        keep compiled code, in memory and on disk
    stopping     let the stop button end compiled code
    locating     give the user's line to the errors of numba and of compiled code
    hooks        how compiled code speaks to the monitor
    native       the calls into numba
    emitting     the pieces of LLVM that many intrinsics need
"""

from kernelkit.emulator.host import Interruptible, interruptible
from kernelkit.emulator.kernel import CompiledKernel, compile_kernel
from kernelkit.emulator.locating import OutOfBounds

__all__ = ["CompiledKernel", "Interruptible", "OutOfBounds", "compile_kernel", "interruptible"]
