"""The cost model: what a program's kernels will do, worked out from the IR with no run.

Read in this order:

    cost        `Cost`, which is all that a user sees. Its numbers are `counts`
    tally       adds up each kernel's counters
    running     follows the statements for many `lanes` at once, and the `variables` that they set
    evaluating  the same for expressions
    classes     chooses a few iterations to stand for all, by the `trends` of their indices
    requests    the sectors and bank conflicts of one access
    formulas    the same work as formulas in the sizes, summed over the `places` where it is done
"""
