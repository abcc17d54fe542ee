"""Expand whole-array NumPy into loops. Each operation gets its own array and its own nest.

table       every supported function, and the rule that expands it
rules       those rules that call other functions
shapes      lengths, axes and broadcasting
nests       the loops that fill a new array
indexing    slices, gathers and masks
writing     assignment to many elements, whose right side is read first
scattering  assignment through indices that may repeat
layout      reshape, transpose and their kin
folds       reductions and scans
products    `@`, `dot` and `einsum`
making      arrays from numbers, or from another array
grids       arrays of indices and of coordinates
joining     `concatenate` and its kin
recipes     functions that are written in terms of the others
numerics    more of those: statistics, calculus and searches
"""
