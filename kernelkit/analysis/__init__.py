"""Questions about a program, answered without changing it. Read each group from the top.

What is known at a statement?

    knowledge    a set of conditions, and what follows from them
    facts        the conditions that hold before each statement
    signs        variables that stay positive round a loop, such as a doubling stride
    solver       the only calls to z3, in the text that `smtlib` and `products` write

May a loop run in parallel?

    scalars      variables that tie its iterations together
    accesses     the elements that one iteration touches, as `tracing` finds them
    collisions   "two iterations meet", as a question for the solver
    dependences  the verdict, for all sizes or with the `assumptions` that this call meets

Is an accumulator a reduction?

    reductions   the verdict
    updates      each update in one form, seen through the temporaries of `definitions`
    folds        the terms of one update

What can a block of threads share?

    reads        its loads, with the loops and conditions around them
    footprints   the boxes that those loads cover

What will it cost?

    model/       the counters of its kernels, and their formulas (with `algebra`, for sympy)
    occupancy    the blocks that a multiprocessor holds, and the time by the roofline
"""
