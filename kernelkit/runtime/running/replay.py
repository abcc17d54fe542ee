"""Run one block of an earlier launch again, on copies of what the launch was given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelkit.arch import Arch, Dim3
from kernelkit.emulator import compile_kernel
from kernelkit.emulator.checks.results import STEP_LIMIT, Inspection, Watch
from kernelkit.runtime.running.copies import Copies, arrays_among
from kernelkit.runtime.running.keeping import Kept, keep

MOST_ACCESSES = 2**19  # of a block; each takes 32 bytes


@dataclass(frozen=True, eq=False)
class Replay:
    kernel: Any
    types: tuple[Any, ...]  # Numba's, of its parameters
    arch: Arch
    shared_bytes: int
    offsets: Mapping[int, int]
    step_limit: int | None
    args: Kept[tuple[Any, ...]]

    def traced(self, grid: Dim3, block: Dim3, which: Dim3) -> Inspection:
        """Blocks run in any order, so this one runs as if it were the first."""
        args = _copied(self.args.get())
        watch = Watch(
            self.step_limit or STEP_LIMIT,
            which,
            offsets=self.offsets,
            most_requests=MOST_ACCESSES,
            most_traced=MOST_ACCESSES,
            only_traced=True,
        )
        compiled = compile_kernel(self.kernel, args, checked=True, arch=self.arch)
        return compiled.inspect(grid, block, args, self.arch, self.shared_bytes, watch)


def kept_arguments(args: Sequence[Any]) -> Kept[tuple[Any, ...]]:
    return keep(arrays_among(args), lambda: _copied(args))


def _copied(args: Sequence[Any]) -> tuple[Any, ...]:
    """Arrays that overlap still do, also inside tuples."""
    originals = {str(at): array for at, array in enumerate(arrays_among(args))}
    copies = iter(Copies.of(originals).values.values())

    def rebuilt(arg: Any) -> Any:
        if isinstance(arg, tuple):
            parts = map(rebuilt, arg)
            return type(arg)(*parts) if hasattr(arg, "_fields") else tuple(parts)
        return next(copies) if isinstance(arg, np.ndarray) else arg

    return tuple(map(rebuilt, args))
