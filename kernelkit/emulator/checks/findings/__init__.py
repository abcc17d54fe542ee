"""Put what the monitor has noted into words, each finding with a repair.

`evidence` names the arrays, threads and lines of a note. `faults` lists the errors, with the help
of `races` and `copy_faults`, and `advice` lists the rest.
"""
