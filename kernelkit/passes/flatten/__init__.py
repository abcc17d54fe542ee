"""The parts of flatten-nested and interchange.

What is known about one level of a nest:

setting       the nest, its body and the facts that hold in it
scopes        the loops, conditions and variables around each statement
extents       how far an inner loop may reach
crossings     whether an element passes from one thread to another

What is done to it first:

leaders       one thread runs what must happen once
last_values   variables that are read after the nest
temporaries   room for the arrays that an iteration makes

What it becomes:

box           one more axis of the grid, whose range `axes` chooses
team          a block for each outer iteration, with `barriers`
split         a launch for each piece

`picture` is what a view draws of the outcome, and `sampling` works it out.
"""
