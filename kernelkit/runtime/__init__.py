"""Run lowered programs on a target, check them and report.

In the order in which a call meets them:

    kernel       `Kernel`, which stands in for the user's function (with `settings` and `cache`)
    lowering     the passes' record and the emitted source, for the GPU that `targets` finds
    execute      one run of that source (with `overlap`, `faults` and `recording`)
    device       what it runs on: `emulated` or `gpu`
    supervisor   the emulator's launches for a report (with `launch_bar`)
    sanitizing   races, bad indices and counters of generated kernels, on the user's lines
    check        a run on `copies`, beside a reference (with `workload`, `progress` and `fusion`)
    reference    the user's own code, run by Python (with `functions`, `swap`, `variants`, `powers`)
    compare      whether two outcomes agree (with `tolerance`)
    report       what was found, and in `summary` and `counting` the words for it
"""
