"""The parts of tile, register-tile and stage-shared.

For all three:

kernels       trying a rewrite on each kernel of a program
frame         a kernel, read back as the nest that it came from
hoisting      what may raise, if it is worked out ahead of its condition
unset         arrays that may hold elements which were never set

For tile:

reuse         which footprints are worth staging
loops         which of a thread's loops may be split into tiles, and the split
shapes        the sizes of tile, block and patch that are worth trying
plans         what each shape would stage, and its cost by the model
choice        whether to tile a kernel, and by which plan
layout        a tile for each block, and a patch for each thread

For register-tile:

registers     elements that stay in a register while a loop runs
varying       along which axes of a patch each value varies
jam           a thread's outputs go through the loops together

For stage-shared:

copies        the cooperative copy, and guards that keep clear of barriers

Later, streamline has `whole_tiles` drop the guards that these sizes do not need.
"""
