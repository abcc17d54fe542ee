"""What kernels run on.

Read in this order:

    targets     which device to use
    device      what a run needs from one
    emulated    the emulator as a device
    gpu         a card as a device, through numba.cuda
    resident    arguments that are on the card already, whose memory `gpu_memory` reaches
    diagnosis   why a card failed, which `gpu_faults` turns into an error

The three `gpu` modules import numba.cuda, so they are loaded on demand.
"""
