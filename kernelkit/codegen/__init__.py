"""From the IR to a standalone numba.cuda module, and from that to PTX and SASS.

Read in this order:

    emit        puts the module together, and gives a `module`
    statements  the statements that read the same everywhere, as `lines` of text
    host        the host function, which opens with the checks of `preamble`
    kernels     its @cuda.jit functions (with `loop_forms`, `atomics` and `copies`)
    host_loops  its @njit functions
    dialect     expressions, in the `python_dialect` of the host function or the `numba_dialect`
    arithmetic  helper functions, for operations where those two differ from NumPy
    literals    Python's values as text
    scope       the module's own names: its imports and helpers
    toolchain   NVIDIA's compiler, linker and disassembler
"""
