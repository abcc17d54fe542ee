"""Make a kernel tell the monitor of its accesses, branches and arithmetic.

On the syntax tree, before numba sees it:

    marking    number the nodes, and add the calls in `markers`
    idioms     what the syntax tells: which loops may never end, and the like
    bypasses   which code lies beyond each wait

On numba's typed IR, as it emits LLVM:

    probing    find each access, however it is spelled
    probes     emit the call of the monitor for it, or else one of the `shortcuts`
    effects    which arrays a function may write, and how many flops a statement has
"""
