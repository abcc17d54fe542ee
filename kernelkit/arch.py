"""The facts about a GPU that passes and the emulator consult."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from kernelkit.errors import OptionError

Dim3 = tuple[int, int, int]


@dataclass(frozen=True)
class Arch:
    name: str
    compute_capability: tuple[int, int]
    warp_size: int = 32
    max_block_threads: int = 1024
    max_block: Dim3 = (1024, 1024, 64)
    max_grid: Dim3 = (2**31 - 1, 65_535, 65_535)
    max_static_shared_bytes: int = 48 * 1024
    banks: int = 32
    bank_bytes: int = 4
    sector_bytes: int = 32
    allocation_alignment: int = 256

    @staticmethod
    def named(name: str) -> Arch:
        if name == "basic":  # only what Numba's simulator runs too, on the oldest card of CUDA 13
            return Arch(name, (7, 5))
        if match := re.fullmatch(r"sm_([5-9]|1\d)(\d)", name):
            return Arch(name, (int(match[1]), int(match[2])))
        raise OptionError(f"unknown arch {name!r}. Use 'auto', 'sm_75', 'sm_80'… or 'basic'.")

    @property
    def is_basic(self) -> bool:
        """Whether to emit only what Numba's own simulator runs too."""
        return self.name == "basic"

    def block_fault(self, block: Dim3) -> str | None:
        """Why a GPU would refuse this block, if it would."""
        if (threads := math.prod(block)) > self.max_block_threads:
            return f"a block holds at most {self.max_block_threads} threads, not {threads}"
        return _axis_fault("block", "threads", block, self.max_block)

    def grid_fault(self, grid: Dim3) -> str | None:
        """Why a GPU would refuse this grid, if it would."""
        return _axis_fault("grid", "blocks", grid, self.max_grid)


def _axis_fault(whole: str, parts: str, sizes: Dim3, limits: Dim3) -> str | None:
    for axis, size, limit in zip("xyz", sizes, limits, strict=True):
        if not 1 <= size <= limit:
            return f"a {whole} has 1 to {limit} {parts} along {axis}, not {size}"
    return None


DEFAULT_ARCH = Arch.named("sm_90")
