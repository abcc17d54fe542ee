"""The parts of double-buffer and async-copy.

tile_copies   the copies that fill shared tiles, and what happens between them and a barrier
tile_loops    a loop that copies one tile after another
prefetch      a copy in two halves, so that work can go between its loads and its stores
"""
