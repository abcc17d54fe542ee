"""Whether a run agrees with its reference.

Read in this order:

    check         runs both sides, and gathers the findings
    compare       finds the values that differ (with `mismatch` and `places`, for the report)
    tolerance     how far floats may differ
    reordering    the sums that threads take in another order, which may differ further
    widening      a second run in float64, which finds a lost term that rounding hid
    rounding      advice on a difference that passed
    multiply_add  advice on a difference that only a GPU has
    blame         the first pass that broke the program
    answers       the reference's results, kept to judge a run with other settings
"""
