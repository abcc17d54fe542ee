"""Step 2: compile a thread's function so that it can stop at a wait, and go on from there later.

In order:

    lowering       numba's pipeline, with a resume point at each wait
    type_refusals  turn down what only the types show that a GPU would not compile
    liveness       which variables a thread must keep while it waits
    uniformity     which of those are the same in all threads, and are kept once
    packing        a second entry, through which the one scheduler can call any kernel
"""
