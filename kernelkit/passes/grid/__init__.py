"""The parts of map-to-grid, in the order in which a nest of maps meets them.

placement      which maps become kernels, and what else must join them on the device
local_arrays   arrays that an iteration makes for itself
bounds         no thread may index outside an array
host_checks    the indices that the host can check for all threads at once
faults         a kernel cannot raise an error, so it sets a flag
stopping       a team ends together once one of its threads has failed
last_values    variables that are read after the loop
accumulators   the targets of reductions go where all threads can reach them
geometry       blocks, threads and the guard
parameters     what is the same for all threads is worked out on the host
precision      a Python float that is only read as a float32 becomes one
"""
