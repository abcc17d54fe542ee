"""Keep running results in registers, and take a thread's whole patch through its loops at once.

    for pi, pj in patch:                      for k in range(n):
        for k in range(n):                        for pi in patch: A_part[pi] = A[i, k]
            C[i, j] += A[i, k] * B[k, j]  ->      for pj in patch: B_part[pj] = B[k, j]
                                                  for pi, pj in patch:
                                                      C_element[pi, pj] += A_part[pi] * B_part[pj]

An 8×8 patch then takes 16 loads for 64 multiply-adds, where it took 128. Legal because the outputs
are independent, each keeps the order of its own steps, and no other thread touches an element
while it is in a register.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

from kernelkit.errors import Refusal
from kernelkit.ir.aliases import family
from kernelkit.ir.arithmetic import constant
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Alloc, Array, Axis, For, Launch, While
from kernelkit.ir.printing import as_written, listed
from kernelkit.ir.program import Program
from kernelkit.ir.teams import with_thread_body
from kernelkit.ir.walk import contains
from kernelkit.options import Options
from kernelkit.passes.common.proofs import Proofs
from kernelkit.passes.step import Rewrite
from kernelkit.passes.tiling.frame import Frame
from kernelkit.passes.tiling.jam import Jam
from kernelkit.passes.tiling.kernels import Changed, each_kernel
from kernelkit.passes.tiling.plans import OTHER_REGISTERS, REGISTER_BYTES
from kernelkit.passes.tiling.registers import Registers
from kernelkit.passes.tiling.unset import filling_kernels

NOTHING = "no loop has anything more to keep in registers"


def register_tile(program: Program, options: Options) -> Rewrite:
    legal = (
        "No other thread touches these elements, and each output's steps keep their order, so the "
        "result is the same."
    )
    return each_kernel(program, _RegisterTiler(program, options).kernel, legal)


@dataclass
class _RegisterTiler:
    program: Program
    options: Options

    @cached_property
    def proofs(self) -> Proofs:
        return Proofs(self.program)

    @cached_property
    def names(self) -> Names:
        return Names.of(self.program)

    @cached_property
    def _filling(self) -> dict[Array, set[int]]:
        return filling_kernels(self.program)

    def _unset(self, launch: Launch) -> frozenset[str]:
        """The arrays that start with no fill, and that no other kernel sets all of."""
        blank = [array.name for array, by in self._filling.items() if by <= {launch.origin}]
        return family(blank, self.program.body) if blank else frozenset()

    def kernel(self, launch: Launch) -> Changed:
        if not contains(launch.body, For, While):
            raise Refusal(f"{NOTHING}\nIts threads run no loop.")
        frame, names = Frame.of(launch), self.names.copy()
        registers = Registers(frame, self.proofs, self.options.limits, names, self._unset(launch))
        frame = replace(frame, work=registers.kept(frame.work))
        held = registers.accumulators + registers.constants
        elements = list(dict.fromkeys(map(as_written, held)))
        stay = "stay in registers" if elements[1:] else "stays in a register"
        kept = f"{listed(elements)} {stay} while the loop runs. " if elements else ""
        jam = Jam(frame, self.options.limits, names)
        if why_not := self._obstacle(jam):
            if not elements:
                raise Refusal(f"{NOTHING}\n{why_not}")
            summary = f"{elements[0]} {'and others ' * bool(elements[1:])}{stay}"
            return Changed(with_thread_body(launch, frame.thread_body()), summary, kept + why_not)
        sizes = {loop.axis: constant(loop.range.stop) for loop in frame.patch}
        patch = "×".join(str(sizes.get(axis, 1)) for axis in (Axis.X, Axis.Y)[: len(launch.tile)])
        sources = dict.fromkeys(array.name for array, _, _ in jam.operands)
        shared = f", so each load from {listed(sources)} serves several" if sources else ""
        return Changed(
            with_thread_body(launch, jam.thread_body()),
            f"each thread keeps a patch of {patch} outputs in registers",
            f"a thread's {patch} outputs go through the loops together{shared}. {kept}".rstrip(),
        )

    def _obstacle(self, jam: Jam) -> str | None:
        """Why the patch loops stay outermost, if they do."""
        if not jam.frame.patch:
            return "Each thread has one output."
        if contains(jam.frame.work, Alloc):
            return "Each output makes an array of its own, so they take turns."
        if not any(map(jam.varying.is_common, jam.work)):
            return "A thread's outputs go different ways through its loops, so they take turns."
        needed = OTHER_REGISTERS + sum(
            math.prod(constant(length) or 0 for length in alloc.shape)
            * max(1, alloc.array.dtype.itemsize // REGISTER_BYTES)
            for alloc in jam.allocs
        )
        if needed > (most := self.options.limits.max_thread_registers):
            return f"A whole patch would need about {needed} registers, and a thread has {most}."
        return None
