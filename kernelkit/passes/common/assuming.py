"""Prove something with the help of what is true of this call's sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from kernelkit.analysis.assumptions import exactly, fewest
from kernelkit.analysis.facts import Facts, fixed_inputs
from kernelkit.ir.arithmetic import compare
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.nodes import Cast, Dim, Expr
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Assumption, Program
from kernelkit.ir.types import INT

SHORT = 16  # an axis of x, y and z, or of a small table, is often indexed by constants


@dataclass
class Assuming:
    """Collects the assumptions that it makes. The host function will check each one."""

    sizes: Sizes
    made: list[Assumption] = field(default_factory=list)

    @staticmethod
    def of(program: Program) -> Assuming:
        fixed = fixed_inputs(program)
        return Assuming({size: int(at) for size, at in program.sizes.items() if size in fixed})

    def proves(self, facts: Facts, goal: Expr, candidates: Sequence[Expr], why: str) -> bool:
        """Each candidate is true now. The earlier ones are preferred."""
        facts = facts.also(*(assumption.condition for assumption in self.made))

        def suffice(more: Sequence[Expr]) -> bool:
            return facts.also(*more).proves(goal)

        if suffice([]):
            return True
        if not suffice(candidates):
            return False
        self.made += (Assumption(each, why) for each in fewest([], list(candidates), suffice))
        return True

    def fixes(self, facts: Facts, goal: Expr, why: str) -> bool:
        """For what is laid out when a kernel is compiled, and so may need the exact sizes."""
        return self.proves(facts, goal, exactly(self.sizes), why)

    def floors(self, length: Dim) -> list[Expr]:
        """Candidates that say an axis has at least 1 element, at least 2, and so on."""
        most = min(SHORT, self.sizes.get(length, 0))
        return [compare(length, Op.GE, least) for least in range(1, most + 1)]

    def short_sizes(self) -> list[Expr]:
        """Candidates that pin each small size to its value."""
        return exactly({size: at for size, at in self.sizes.items() if 0 < at <= SHORT})

    def fits_grid(self, facts: Facts, count: Expr, room: int) -> bool:
        """Whether one axis of a grid has room for so many iterations."""
        goal, why = compare(count, Op.LE, room), "the iterations fit in one grid"
        return self.proves(facts, goal, self._ceilings(room), why)

    def _ceilings(self, limit: int) -> list[Expr]:
        sizes = {s if s.type == INT else Cast(s, INT): at for s, at in self.sizes.items()}
        below = [
            compare(size, Op.LE, most)
            for most in (limit, limit // 2)  # half leaves room for a count such as `n + 2`
            for size, at in sizes.items()
            if at <= most
        ]
        return below + [compare(size, Op.GE, 0) for size, at in sizes.items() if 0 <= at <= limit]
