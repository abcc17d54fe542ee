"""The passes. Start with `pipeline`, which gives their order, and `step`, their record.

`own` runs a user's function as a pass, `plan` reads the `passes` option, and `costing` prices each
step. `expand_arrays` shows as a step what the front end has done. Every other file here is one
pass, and opens with a sketch of its rewrite and why that is legal. Their parts are in the folders:

fusing       fuse
parallel     find-reductions and parallelize
flatten      interchange and flatten-nested
grid         map-to-grid
merging      lower-reductions
tiling       tile, register-tile and stage-shared
banks        pad-banks
vectors      vectorize
pipelining   double-buffer and async-copy
transfers    place-transfers
common       what many passes need
"""
