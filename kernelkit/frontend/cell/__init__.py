"""Translate the top-level statements of a notebook cell, which have no arguments and no `return`.

exposure      which of the notebook's variables some statements read
loops         the statements as a function of those variables
arrays        which whole-array statements to take, in a cell with no loop
leftovers     the variables that the function does not return
final_values  the least work that gives their values
"""
