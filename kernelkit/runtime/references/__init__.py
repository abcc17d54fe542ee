"""The user's own code, run by Python to give the results that a kernel should have.

Read in this order:

    reference   what a reference is, and one run of it
    functions   a function as a reference
    variants    further runs with small changes, which measure the reference's own rounding
    swap        makes those changes without touching the user's globals (with `powers`)
    workload    how many iterations a run will take, which `progress` shows as a bar
"""
