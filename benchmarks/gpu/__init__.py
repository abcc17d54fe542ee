"""Everything that needs a GPU, as one command: `python -m benchmarks.gpu`.

    __main__   the parts, their shares of the time, and the one table (`table`)
    jobs       runs each job of a part in a process of its own, which is `worker`

A part's file has `JOBS`, their names, and `run(card, job, record)`, which does one:

    suites                       the `gpu` tests, under pytest
    counters, findings           the emulator against NVIDIA's tools, on the kernels in `subjects`
    ladders, reductions, fusion  the speed goals, timed by `card`
"""
