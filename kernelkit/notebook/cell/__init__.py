"""Run one `%%kernelkit` cell, and leave the notebook as plain Python would have.

text          parses the body, with the lines that it has in the editor
hooks         rewrites it, so that Python asks us before each statement that we may compile
run           answers those questions, and shows the report
drivers       tells the loops to compile from those that run as Python
kernels       what a `def` becomes
record        runs the compiled loops and the calls of kernels, and gathers their reports
              (with `compiled_lines`)
loops         the check of the cell's own loops, and the variables that they leave
hand_written  launches of `@cuda.jit` kernels, and their copies
reference     `--reference` (with `variables`)
undo          takes the compiled statements back after a failure
tracebacks    hides our frames from the user's errors
"""
