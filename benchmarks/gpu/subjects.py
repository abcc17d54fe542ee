"""Small kernels for NVIDIA's tools to watch, and the process that they watch.

`python -m benchmarks.gpu.subjects TARGET NAME...` launches them.
"""

import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba import float32

import kernelkit as kk
from benchmarks.gpu.card import Card
from benchmarks.gpu.jobs import ROOT
from benchmarks.gpu.ladders import matmul, transpose
from benchmarks.gpu.reductions import total
from kernelkit import cuda
from kernelkit.options import Options
from kernelkit.runtime.settings import pinned

FINISHED = "Every kernel has run."  # a tool that never starts its program reports no error either
THREADS, WORDS = 64, 2048


def strided_copy(a: Any, out: Any, stride: int) -> None:
    t = cuda.threadIdx.x
    out[stride * t] = a[stride * t + 1]


def through_shared(a: Any, out: Any, stride: int) -> None:
    tile, t = cuda.shared.array(WORDS, float32), cuda.threadIdx.x
    tile[stride * t] = a[t]
    cuda.syncthreads()
    out[t] = tile[stride * (THREADS - 1 - t)]


def no_barrier(a: Any, out: Any, stride: int) -> None:
    tile, t = cuda.shared.array(WORDS, float32), cuda.threadIdx.x
    tile[stride * t] = a[t]
    cuda.syncthreads()
    out[t] = tile[stride * (THREADS - 1 - t)]
    tile[stride * t] = 0
    cuda.syncthreads()
    a[t] = tile[stride * (THREADS - 1 - t)]


def split_barrier(a: Any, out: Any, stride: int) -> None:
    t = cuda.threadIdx.x
    if t % 2:
        cuda.syncthreads()
    out[t] = a[t]
    cuda.syncthreads()


@dataclass(frozen=True)
class ByHand:
    """One block, of accesses that no compiler can merge or drop."""

    function: Callable[..., None]
    stride: int = 1
    fault: str | None = None  # the kind of finding that is planted in it
    length: int = WORDS

    def emulated(self, card: Card) -> kk.Report:
        with pinned(Options("emulator", card.arch)):
            return kk.emulate(cuda.jit(self.function), 1, THREADS, *self._arguments())

    def launch(self) -> None:
        cuda.jit(self.function)[1, THREADS](*self._arguments())

    def _arguments(self) -> tuple[Any, ...]:
        a = np.ones(self.length, np.float32)
        upload = cuda.device_array_like if self.fault == "uninitialized-read" else cuda.to_device
        return upload(a), cuda.to_device(a), self.stride


@dataclass(frozen=True)
class Generated:
    function: Callable[..., Any]
    shapes: Sequence[tuple[int, ...]]
    options: dict[str, Any] = field(default_factory=dict)
    fault = None

    def emulated(self, card: Card) -> kk.Report:
        kernel = kk.kernel(self.function, target="emulator", arch=card.arch, **self.options)
        return kernel.check(*self._arguments())

    def launch(self) -> None:
        kk.kernel(self.function, **self.options)(*self._arguments())

    def _arguments(self) -> list[Any]:
        return [np.ones(shape, np.float32) for shape in self.shapes]


RAGGED_PRODUCT = [(36, 76), (76, 40), (36, 40)]
SUBJECTS: dict[str, ByHand | Generated] = {
    **{f"global stride {stride}": ByHand(strided_copy, stride) for stride in (1, 2, 32)},
    **{f"shared stride {stride}": ByHand(through_shared, stride) for stride in (1, 2, 32)},
    "naive matmul": Generated(matmul, RAGGED_PRODUCT, {"skip": ["tile"]}),
    "pipelined matmul": Generated(matmul, RAGGED_PRODUCT, {"tile": 16, "block": (4, 4)}),
    "tiled transpose": Generated(transpose, [(68, 100), (100, 68)], {"tile": 32}),
    "tree sum": Generated(total, [(5003,)], {"reduce": "tree"}),
    "shuffle sum": Generated(total, [(5003,)], {"reduce": "shuffle"}),
    "a read past the end": ByHand(strided_copy, fault="out-of-bounds", length=THREADS),
    "a read of unwritten memory": ByHand(strided_copy, fault="uninitialized-read"),
    "a missing barrier": ByHand(no_barrier, fault="race"),
    "a barrier in a branch": ByHand(split_barrier, fault="divergent-barrier"),
}


class Unavailable(Exception):
    """A tool cannot be used here, for this reason."""


def watched(card: Card, tool: Sequence[str], names: Sequence[str]) -> str:
    """What a tool and its program print. A rehearsal runs the program alone, if that is sound."""
    target = "emulator" if card.is_rehearsal else "gpu"
    program = [sys.executable, "-m", "benchmarks.gpu.subjects", target, *names]
    if card.is_rehearsal:
        if not any(SUBJECTS[name].fault for name in names):
            subprocess.run(program, cwd=ROOT, check=True)
        raise Unavailable(f"a rehearsal has no card for {tool[0]}")
    if not shutil.which(tool[0]):
        raise Unavailable(f"{tool[0]} is not on the PATH")
    done = subprocess.run([*tool, *program], cwd=ROOT, capture_output=True, errors="replace")
    print(*tool, done.stdout, done.stderr, sep="\n", flush=True)
    return done.stdout + done.stderr


def main(target: str, *names: str) -> None:
    Card.open(target)
    for name in names:
        SUBJECTS[name].launch()
    cuda.synchronize()
    print(FINISHED, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
