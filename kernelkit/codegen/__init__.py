"""From the IR to a standalone numba.cuda module, and from that to PTX and SASS."""
