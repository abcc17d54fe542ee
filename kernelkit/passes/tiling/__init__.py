"""The parts of tile, register-tile and stage-shared.

frame         a kernel, read back as the nest that it came from, and laid out anew
loops         which of a thread's loops may be split into tiles, and the split
reuse         which footprints are worth staging
shapes        the sizes of tile, block and patch, and their cost by the model
accumulators  elements that stay in a register while a loop runs
jam           a thread's outputs go through the loops together
copies        the cooperative copy, and guards that keep clear of barriers
"""
