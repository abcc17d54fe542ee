"""Give each step the cost of the program that it leaves."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kernelkit.analysis.model.cost import Cost
from kernelkit.errors import Refusal
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.nodes import Launch
from kernelkit.ir.program import Program
from kernelkit.options import Options
from kernelkit.passes.common.trees import every
from kernelkit.passes.map_to_grid import map_to_grid
from kernelkit.passes.step import Step


def with_costs(steps: Sequence[Step], options: Options, sizes: Sizes) -> tuple[Step, ...]:
    """Nothing is worked out until a step's cost is asked for."""
    costs = _Costs(tuple(steps), options, sizes)
    return tuple(
        replace(step, _costing=functools.partial(costs.after, at)) for at, step in enumerate(steps)
    )


@dataclass
class _Costs:
    steps: tuple[Step, ...]
    options: Options
    sizes: Sizes  # of the call, which may be a later one than the steps were made for
    _found: dict[int, Cost] = field(default_factory=dict)

    def after(self, at: int) -> Cost:
        if at not in self._found:
            self._found[at] = self._cost(at)
        return self._found[at]

    def _cost(self, at: int) -> Cost:
        step, program = self.steps[at], self.steps[at].after
        if at and step.name != "map-to-grid" and _does_the_same(step.before, program):
            return self.after(at - 1)
        later = [each.name for each in self.steps[at + 1 :]]
        if "map-to-grid" in later and "map-to-grid" not in self.options.skip:
            mapping = at + 1 + later.index("map-to-grid")
            if self.steps[mapping].before is program:
                return self.after(mapping)
            program = self._as_kernels(replace(program, sizes=self.sizes))
        return Cost(replace(program, sizes=self.sizes), self.options.limits)

    def _as_kernels(self, program: Program) -> Program:
        """What map-to-grid would make of it, were the passes in between left out."""
        try:
            return map_to_grid(program, self.options).program
        except Refusal:
            return program


def _does_the_same(before: Program, after: Program) -> bool:
    """Whether a step changed nothing, or nothing but what lies between the kernels."""
    if before is after:
        return True
    old, new = (list(every(Launch, side.body)) for side in (before, after))
    return bool(new) and old == new
