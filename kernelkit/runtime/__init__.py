"""Run lowered programs on a target, check them and report.

Read in this order:

    kernel       `Kernel`, which stands in for the user's function
    settings     the defaults of its options
    lowering     the record of the passes, and the emitted source
    cache        which earlier lowering fits a call
    running/     one run of that source, which is all that a plain call needs
    devices/     what it runs on: the emulator or a GPU
    references/  the user's own code, run by Python to give the expected results
    checking/    whether a run agrees with its reference, and which pass is to blame if not
    report       what a checked run found, did and took
    wording/     the text of reports, lowerings and costs
    tuning       the search for the best sizes of tile and block
"""
