"""Step 3: call a compiled thread for each thread of each block.

From the outside in:

    launch_errors  refuse what a GPU would not launch, and say why a block is stuck
    workers        share the blocks out among the cores
    launching      one core's memory, and its call of either kind of loop:
    blocks         the quick loops, for kernels with no wait but syncthreads (with `rows`)
    scheduler      the general one, for warp operations, spins and checks
"""
