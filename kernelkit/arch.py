"""The one description of a GPU, which the passes, the model and the emulator consult."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import Any, NamedTuple

from kernelkit.errors import OptionError

Dim3 = tuple[int, int, int]
KIB = 1024


class Space(Enum):
    HOST = "host"
    GLOBAL = "global"  # the device's main memory
    SHARED = "shared"  # common to the threads of one block
    LOCAL = "local"  # private to one thread: registers, as long as every index is a constant


class Axis(IntEnum):
    X = 0
    Y = 1
    Z = 2


class Level(Enum):
    GRID = "grid"  # one iteration for each block of the grid
    BLOCK = "block"  # one iteration for each thread of a block
    TEAM = "team"  # any number of iterations, which the threads of a block share out
    WARP = "warp"  # what `Arch.classify` calls a BLOCK map whose threads are all in one warp


class Placement(NamedTuple):
    """Where the iterations of a map run, and how many there are, if that is known."""

    level: Level
    axis: Axis | None
    size: int | None


@dataclass(frozen=True)
class Arch:
    """The defaults describe sm_90, and its rates are those of an H100."""

    name: str
    compute_capability: tuple[int, int]
    warp_size: int = 32
    max_block_threads: int = 1024
    max_block: Dim3 = (1024, 1024, 64)
    max_grid: Dim3 = (2**31 - 1, 65_535, 65_535)
    max_static_shared_bytes: int = 48 * KIB
    banks: int = 32
    bank_bytes: int = 4
    sector_bytes: int = 32
    allocation_alignment: int = 256
    widest_access_bytes: int = 16
    smallest_async_copy_bytes: int = 4

    # What one multiprocessor (SM) holds at a time, and the units in which it gives that out.
    max_sm_threads: int = 2048
    max_sm_blocks: int = 32
    sm_registers: int = 64 * KIB
    sm_shared_bytes: int = 228 * KIB
    sm_partitions: int = 4  # each has an equal share of the registers, and runs whole warps
    max_thread_registers: int = 255
    register_unit: int = 256  # for each warp
    shared_unit_bytes: int = 128  # for each block
    reserved_shared_bytes: int = KIB  # the driver's own, in each block

    # One card of this architecture, as NVIDIA advertises it. Nothing here was measured.
    card: str = "H100 SXM"
    multiprocessors: int = 132
    peak_float32: float = 67e12  # operations a second, without tensor cores; an FMA is two
    peak_float64: float = 34e12
    bandwidth: float = 3350e9  # bytes a second, to and from global memory

    @staticmethod
    def named(name: str) -> Arch:
        if name == "basic":  # only what Numba's simulator runs too, on the oldest card of CUDA 13
            return Arch(name, (7, 5), **_figures(75))
        if match := re.fullmatch(r"sm_([5-9]|1\d)(\d)", name):
            return Arch(name, (int(match[1]), int(match[2])), **_figures(int(name[3:])))
        raise OptionError(f"unknown arch {name!r}. Use 'auto', 'sm_75', 'sm_80'… or 'basic'.")

    @property
    def is_basic(self) -> bool:
        """Whether to emit only what Numba's own simulator runs too."""
        return self.name == "basic"

    @property
    def has_cuda_warps(self) -> bool:
        """Whether a warp is as wide as on NVIDIA's cards, the only ones that numba compiles for."""
        return self.warp_size == Arch.warp_size

    @property
    def copy_sizes(self) -> tuple[int, ...]:
        """The bytes that one access can move from neighbouring elements, widest first."""
        widest = self.widest_access_bytes
        return () if self.is_basic else tuple(widest >> n for n in range(widest.bit_length() - 1))

    @property
    def async_copy_sizes(self) -> tuple[int, ...]:
        """The bytes that one `cp.async` can move from global to shared memory, widest first."""
        if self.compute_capability < (8, 0):
            return ()
        return tuple(size for size in self.copy_sizes if size >= self.smallest_async_copy_bytes)

    def lanes_served(self, size: int) -> int:
        """How many lanes the banks serve at a time, when each accesses `size` shared bytes."""
        return max(1, min(self.warp_size, self.banks // max(1, size // self.bank_bytes)))

    def classify(self, level: Level, axis: Axis | None, size: int | None) -> Placement:
        """Place a map. Threads are numbered along x first, so a short run of them shares a warp."""
        divides_a_warp = size and self.warp_size % size == 0
        is_in_a_warp = level is Level.BLOCK and axis is Axis.X and divides_a_warp
        return Placement(Level.WARP if is_in_a_warp else level, axis, size)

    def memory_of(self, level: Level) -> Space:
        """The nearest memory through which the iterations at this level can exchange values.

        The lanes of a warp read each other's registers, with shuffles.
        """
        if level is Level.GRID:
            return Space.GLOBAL
        return Space.LOCAL if level is Level.WARP and not self.is_basic else Space.SHARED

    def can_stage(self, schedule: Iterable[Placement]) -> bool:
        """Whether a block of this schedule has several threads, to fill a shared tile together."""
        return self.max_static_shared_bytes > 0 and any(
            self.memory_of(place.level) is not Space.GLOBAL and place.size != 1
            for place in schedule
        )

    def block_fault(self, block: Dim3) -> str | None:
        """Why a GPU would refuse this block, if it would."""
        if (threads := math.prod(block)) > self.max_block_threads:
            return f"a block holds at most {self.max_block_threads} threads, not {threads}"
        return _axis_fault("block", "threads", block, self.max_block)

    def grid_fault(self, grid: Dim3) -> str | None:
        """Why a GPU would refuse this grid, if it would."""
        return _axis_fault("grid", "blocks", grid, self.max_grid)

    def copy_fault(self, size: int, is_async: bool) -> str | None:
        """Why a GPU could not move `size` bytes in one copy, if it could not."""
        sizes = self.async_copy_sizes if is_async else self.copy_sizes
        kind = "asynchronous" if is_async else "wide"
        if not sizes:
            return f"{self.name} has no {kind} copies"
        listed = ", ".join(map(str, reversed(sizes)))
        return None if size in sizes else f"{kind} copies move one of {listed} bytes, not {size}"


def _axis_fault(whole: str, parts: str, sizes: Dim3, limits: Dim3) -> str | None:
    for axis, size, limit in zip("xyz", sizes, limits, strict=True):
        if not 1 <= size <= limit:
            return f"a {whole} has 1 to {limit} {parts} along {axis}, not {size}"
    return None


# From the CUDA C++ Programming Guide's table of compute capabilities, and the cards' data sheets.
# fmt: off
_CARDS = {
    #     card               SMs  threads blocks  KiB   TFLOP/s 32, 64  GB/s
    50:  ("GTX 750 Ti",        5,    2048,    32,  64,     1.3,  0.04,    86),
    52:  ("Tesla M40",        24,    2048,    32,  96,     7.0,  0.2,    288),
    60:  ("Tesla P100 SXM",   56,    2048,    32,  64,    10.6,  5.3,    732),
    61:  ("Tesla P40",        30,    2048,    32,  96,    12.0,  0.37,   346),
    70:  ("Tesla V100 SXM",   80,    2048,    32,  96,    15.7,  7.8,    900),
    75:  ("T4",               40,    1024,    16,  64,     8.1,  0.25,   320),
    80:  ("A100 40 GB",      108,    2048,    32, 164,    19.5,  9.7,   1555),
    86:  ("A10",              72,    1536,    16, 100,    31.2,  0.49,   600),
    89:  ("L4",               58,    1536,    24, 100,    30.3,  0.47,   300),
    90:  ("H100 SXM",        132,    2048,    32, 228,    67.0, 34.0,   3350),
    100: ("B200",            148,    2048,    32, 228,    75.0, 37.0,   7700),
    120: ("RTX 5090",        170,    1536,    24, 100,   104.8,  1.64,  1792),
}
# fmt: on


def _figures(version: int) -> dict[str, Any]:
    """Those of the latest architecture in the table that is no newer than this one."""
    row = _CARDS[max(known for known in _CARDS if known <= version)]
    card, multiprocessors, threads, blocks, shared, float32, float64, bandwidth = row
    return {
        "max_sm_threads": threads,
        "max_sm_blocks": blocks,
        "sm_shared_bytes": shared * KIB,
        "sm_partitions": 2 if version == 60 else 4,
        "shared_unit_bytes": 128 if version >= 80 else 256,
        "reserved_shared_bytes": KIB if version >= 80 else 0,
        "card": card,
        "multiprocessors": multiprocessors,
        "peak_float32": float32 * 1e12,
        "peak_float64": float64 * 1e12,
        "bandwidth": bandwidth * 1e9,
    }


DEFAULT_ARCH = Arch.named("sm_90")
