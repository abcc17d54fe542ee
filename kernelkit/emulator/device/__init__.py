"""What the members of cuda become: numba intrinsics, which write LLVM for the CPU.

An intrinsic is called once with the types of its arguments. It answers with its signature, and a
function that emits its instructions. From the simplest on:

    registers    laneid, warpsize, grid and their like
    scalars      popc, fma and the other functions of plain numbers
    arithmetic   the math functions and operators in which a GPU differs from numba.njit
    printing     print
    memory       shared and local arrays
    atomics      cuda.atomic and the fences
    collectives  barriers, shuffles and votes
    copies       wide and asynchronous copies
"""
