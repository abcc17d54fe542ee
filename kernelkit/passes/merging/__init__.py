"""The parts of lower-reductions.

operators    identities, and how two partial results become one
updates      which updates of a loop go to one element, and so can go to a partial
striding     a capped grid, whose threads take many iterations each
groups       which threads of a block have partials for the same result
strategies   atomics, a tree or shuffles, and the choice between them
bins         a block's private copy of a scatter's target
grids        a kernel whose whole grid reduces
teams        a loop that the threads of one block reduce
explaining   the reason
"""
