"""`Cost`: what the model says of one program."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernelkit.analysis.model.counts import UNKNOWN, Count
from kernelkit.analysis.model.lanes import TooMany
from kernelkit.analysis.model.tally import COUNTERS, KernelCost, global_bytes, kernel_costs
from kernelkit.arch import Arch
from kernelkit.ir.program import Program

if TYPE_CHECKING:
    from kernelkit.analysis.model.formulas import Formulas


@dataclass(frozen=True, repr=False, eq=False)
class Cost:
    """What a program's kernels will do at this call's sizes, by a model. Nothing is run.

    `counters` has the emulator's names, summed over all launches.
    """

    _program: Program
    arch: Arch

    @functools.cached_property
    def _kernels(self) -> tuple[KernelCost, ...] | None:
        try:
            return kernel_costs(self._program, self.arch)
        except TooMany:  # so many loops that not even one sample from each will fit
            return None

    @property
    def kernels(self) -> tuple[KernelCost, ...]:
        """Those that this call launches."""
        return self._kernels or ()

    @functools.cached_property
    def counters(self) -> Mapping[str, Count]:
        start = UNKNOWN if self._kernels is None else Count()
        return {
            name: sum((kernel.counters[name] for kernel in self.kernels), start)
            for name in COUNTERS
        }

    @property
    def global_sectors(self) -> Count:
        """Loaded and stored."""
        return self.counters["global_load_sectors"] + self.counters["global_store_sectors"]

    @property
    def global_bytes(self) -> Count:
        """In the sectors that travel to or from global memory."""
        return global_bytes(self.counters, self.arch)

    @property
    def intensity(self) -> float | None:
        """Flops for each of those bytes, unless data decides."""
        flops, moved = self.counters["flops"], self.global_bytes
        if flops.value is None or not moved.value or flops.is_bound or moved.is_bound:
            return None
        return flops.value / moved.value

    @property
    def seconds(self) -> float | None:
        """The kernels' time by the roofline. It is for comparing, and no GPU has measured it."""
        times = [kernel.estimate.seconds for kernel in self.kernels if kernel.estimate]
        return sum(times) if times and len(times) == len(self.kernels) else None

    @functools.cached_property
    def formulas(self) -> Formulas:
        # Loaded on demand, since sympy takes longer to import than a small cell does to run.
        formulas = importlib.import_module("kernelkit.analysis.model.formulas")
        found: Formulas = formulas.formulas_of(self._program)
        return found

    def __repr__(self) -> str:
        return str(importlib.import_module("kernelkit.runtime.wording.costs").cost_text(self))

    def _repr_mimebundle_(self, **_: object) -> object:
        return importlib.import_module("kernelkit.notebook.display").cost_bundle(self)
