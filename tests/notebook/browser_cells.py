"""The cells that the browser tests run."""

from kernelkit.notebook.saving import WIDGET

SETUP = """%load_ext kernelkit
import numpy as np
from kernelkit import cuda
x, y = np.ones(300), np.zeros(300)"""
DOUBLE = """%%kernelkit --target emulator --report report
for i in range(len(x)):
    y[i] = 2 * x[i]"""
RACE = """%%kernelkit --target emulator
@cuda.jit
def shift(x):
    i = cuda.grid(1)
    if i < 299:
        x[i] = x[i + 1]
shift[3, 128](x)"""
# As in a front end that has no extension of ours.
WIDGET_ALONE = f"display({{{WIDGET!r}: report._repr_mimebundle_()[{WIDGET!r}]}}, raw=True)"

# For the further tabs
MATRICES = """\
from numba import cuda
a, b = np.ones((64, 64), np.float32), np.zeros((64, 64), np.float32)"""
LOOPS = """\
%%kernelkit --target emulator
for i in range(64):
    for j in range(64):
        a[i, j] += 1"""
RACY = """\
%%kernelkit --target emulator --expect race
@cuda.jit
def flip(a, b):
    tile = cuda.shared.array((32, 32), np.float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    tile[y, x] = a[y, cuda.grid(1)]
    cuda.syncthreads()
    b[y, cuda.grid(1)] = tile[x, y]
    tile[y, x] = 0  # <img src=x>
flip[2, (32, 32)](a, b)"""
