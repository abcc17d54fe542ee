"""Step 1: rewrite a kernel's syntax tree into a plain function that runs one thread.

Any function, a kernel or not:

    rewrite      make a self-contained copy, with the help of `names` and `syntax`
    polling      make its loops poll the stop flag
    bounds       make its bad indices say where they are

A kernel and its device functions:

    translate    replace cuda.* in that copy; start here
    members      tell which names stand for a member of cuda
    recognition  tell which stand for a copy intrinsic of a generated module
    calls        what a call of either turns into, built from the pieces in `caller`
    refusals     turn down what a GPU would not compile
    signatures   apply the signatures that cuda.jit was given
    spins        let a thread that spins give the others a turn
    guard        take the test `if i < n` out of the loop over threads
"""
