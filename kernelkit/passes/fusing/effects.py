"""What a statement reads and changes, and so whether two statements may trade places."""

from __future__ import annotations

from dataclasses import dataclass

from kernelkit.analysis.accesses import arrays_used
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.nodes import Check, Stmt, Store
from kernelkit.ir.walk import assigned, contains, mentioned
from kernelkit.passes.common.trees import every
from kernelkit.passes.fusing.survey import Survey


@dataclass(frozen=True)
class Effects:
    names: frozenset[str]  # all that it mentions
    sets: frozenset[str]  # the variables that it assigns, and the arrays that it makes or rebinds
    touches: frozenset[str]  # the arrays whose elements it may load or store
    writes: frozenset[str]  # those whose elements it may change, under any name
    may_leave: bool  # by a jump or an error

    def disturbs(self, other: Effects) -> frozenset[str]:
        """What this changes, of all that the other uses."""
        return (self.sets & other.names) | (self.writes & other.touches)

    def clashes(self, other: Effects) -> frozenset[str]:
        return self.disturbs(other) | other.disturbs(self)


class EffectsOf:
    """Remembers its answers, since each statement is asked about by many neighbours."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._known: dict[int, tuple[Stmt, Effects]] = {}  # kept alive, so no id is used again

    def __call__(self, stmt: Stmt) -> Effects:
        if id(stmt) not in self._known:
            self._known[id(stmt)] = stmt, self._found(stmt)
        return self._known[id(stmt)][1]

    def _found(self, stmt: Stmt) -> Effects:
        block = (stmt,)
        stores = every(Store, block)
        return Effects(
            frozenset(mentioned(block)),
            frozenset(assigned(block)),
            arrays_used(block),
            frozenset(name for store in stores for name in self._survey.may_write(store)),
            any(jumps_out(block)) or contains(block, Check),
        )
