"""Find a kernel's faults and count its work, as it runs. docs/faults.md says what is found.

    results        what to ask of a checked launch, and what it tells; start here
    inspecting     one checked launch, from compiling to its results:
    instrumenting  puts a probe at each access and branch of the kernel
    watching       lays out the monitor's memory (with `arrays`), and reads it afterwards
    monitor        the compiled code that the probes and the scheduler call
    findings       puts the monitor's notes into words
    trace          the accesses of one block, for drawing

Compiled code knows each probe by a number, its *site*. These go on from the sites of `translate`.
"""
