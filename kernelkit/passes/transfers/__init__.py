"""The parts of place-transfers.

residence   where each array is current, and the copies that bring it somewhere else
outputs     the caller's arrays, which must come back whatever their names have come to mean
placing     the walk through the host's code, which puts each copy in its place
"""
