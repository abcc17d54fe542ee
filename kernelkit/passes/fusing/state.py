"""What the rewrites share while they work on one program."""

from __future__ import annotations

from dataclasses import dataclass, field

from kernelkit.ir.nodes import Array, Load, Stmt, Var
from kernelkit.ir.program import Assumption
from kernelkit.passes.fusing.effects import EffectsOf
from kernelkit.passes.fusing.survey import Survey
from kernelkit.passes.fusing.sweeps import Sweep


@dataclass
class State:
    survey: Survey
    effects: EffectsOf
    introduced: set[Var] = field(default_factory=set)  # the variables that this pass made
    parts: dict[int, set[int]] = field(default_factory=dict)  # of each nest that grew, by origin
    removed: list[Array] = field(default_factory=list)
    assumed: list[Assumption] = field(default_factory=list)
    _sweeps: dict[int, tuple[Stmt, Sweep | None]] = field(default_factory=dict)

    def sweep(self, stmt: Stmt) -> Sweep | None:
        if id(stmt) not in self._sweeps:
            self._sweeps[id(stmt)] = stmt, Sweep.of(stmt, self.survey)
        return self._sweeps[id(stmt)][1]

    def parts_of(self, nest: Stmt) -> set[int]:
        """The origins of the nests whose work this one does now."""
        return self.parts.get(nest.origin, {nest.origin})

    def merge(self, nest: Stmt, *others: Stmt) -> None:
        """Note that `nest` has taken over the work of the others."""
        self.parts[nest.origin] = self.parts_of(nest).union(*map(self.parts_of, others))

    def variable_for(self, element: Load) -> Var:
        """`x_ij` for `x[i, j]`"""
        letters = "".join(index.name for index in element.indices if isinstance(index, Var))
        name = self.survey.names.fresh(f"{element.array.name}_{letters or 'at'}")
        self.introduced.add(var := Var(name, element.type))
        return var
