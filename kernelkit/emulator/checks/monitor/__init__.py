"""The compiled code that watches a kernel run. It is the same for all kernels, and kept on disk.

    state      all that it remembers; start here
    entry      what it does at each event
    shadow     races, and reads of unwritten memory
    ordering   whether one access is bound to come before another
    requests   the counters, and hangs
    flights    asynchronous copies

It is written as C would be, with the pointers of `structs` and the calls of `functions`.
"""
