"""From Python source to the IR, with NumPy's types. `translate` is the way in.

The front end runs the user's code abstractly, for one set of argument types: each expression gives
a `Value`, and each statement emits IR. Read in this order:

    translate                       the rounds in which a function is translated
    source                          finding and parsing its text
    values, window                  what an expression stands for: a number, an array, a view
    outside, foreign, mirrors       arguments and globals, also those of other libraries
    builder, budget, sizes          the statements so far, and what is known of lengths
    frame, webs, moves, zeros       the variables, and which assignments share one
    statements, assignments         each kind of statement
    loops, iteration, index_names   `for` and `while`
    expressions, operators, arrays  each kind of expression
    promotion                       NumPy's type rules
    calls, helpers                  what a call calls, and inlining the user's functions
    generators                      `sum(... for ...)` and its like
    calling, functions, library     the form of a rule, and those for the functions of numbers
    refusals                        the Python that is not compiled
    expand/, masked                 whole-array statements
    cell/                           a notebook's top-level statements
"""
