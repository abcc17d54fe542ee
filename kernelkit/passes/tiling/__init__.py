"""The parts of tile, register-tile and stage-shared.

frame         a kernel, read back as the nest that it came from
layout        a tile for each block, and a patch for each thread
loops         which of a thread's loops may be split into tiles, and the split
reuse         which footprints are worth staging
shapes        the sizes of tile, block and patch that are worth trying
plans         what each shape would stage, and its cost by the model
choice        whether to tile a kernel, and by which plan
kernels       trying a rewrite on each kernel of a program
accumulators  elements that stay in a register while a loop runs
dependence    along which axes of a patch each value varies
hoisting      what may raise, if it is worked out ahead of its condition
jam           a thread's outputs go through the loops together
copies        the cooperative copy, and guards that keep clear of barriers
unset         sources that may hold elements which were never set
"""
