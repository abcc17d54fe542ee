"""The cost model: what a program's kernels will do, worked out from the IR with no run.

`running` follows the lanes of a few warps, which `classes` chooses to stand for all the rest.
`requests` prices their accesses, and `tally` adds up. `formulas` does the like with symbols.
"""
