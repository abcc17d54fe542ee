"""The parts of find-reductions and parallelize.

hidden_accumulators   reductions that are written with nothing to fold into
decisions             what is decided about each loop, and the words for it
spreading             which reductions are worth spreading over threads
nan_order             a min or max whose order matters only if there is a NaN
"""
