"""The parts of fuse.

survey        what is true of the program before fusion
effects       what a statement reads and changes
sweeps        the nests that can be fused
state         what the rewrites share, and what they have done so far
inlining      the first rewrite: compute a temporary where it is read
joining       the second: make one nest of two
forwarding    keep in variables what no longer needs a trip to memory
temporaries   remove the arrays that nothing loads from any longer
traffic       estimate the launches and bytes, before and after
explaining    the reason
"""
