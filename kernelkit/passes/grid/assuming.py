"""Prove something with the help of what is true of this call's sizes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from kernelkit.analysis.facts import Facts, fixed_inputs
from kernelkit.ir.arithmetic import compare
from kernelkit.ir.nodes import Cast, Expr
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Assumption, Program
from kernelkit.ir.types import INT


@dataclass
class Assuming:
    """Collects the assumptions that it makes. The host function will check each one."""

    sizes: dict[Expr, int]
    made: list[Assumption] = field(default_factory=list)

    @staticmethod
    def of(program: Program) -> Assuming:
        fixed = fixed_inputs(program)
        return Assuming(
            {
                size if size.type == INT else Cast(size, INT): int(value)
                for size, value in program.sizes.items()
                if size in fixed and int(value) in INT.limits
            }
        )

    def proves(self, facts: Facts, goal: Expr, candidates: Iterable[Expr], why: str) -> bool:
        facts = facts.also(*(assumption.condition for assumption in self.made))
        if facts.proves(goal):
            return True
        if not facts.also(*(candidates := list(candidates))).proves(goal):
            return False
        self.made += (Assumption(needed, why) for needed in _fewest(facts, goal, candidates))
        return True

    def orderings(self) -> list[Expr]:
        """Which sizes are at least as large as which."""
        pairs = itertools.permutations(self.sizes.items(), 2)
        signs = [compare(size, Op.GE, 0) for size, value in self.sizes.items() if value >= 0]
        return signs + [compare(a, Op.LE, b) for (a, x), (b, y) in pairs if x <= y]

    def ceilings(self, limit: int) -> list[Expr]:
        below = [compare(size, Op.LE, limit) for size, at in self.sizes.items() if at <= limit]
        return below + [compare(size, Op.GE, 0) for size, at in self.sizes.items() if at >= 0]

    def exact_values(self) -> list[Expr]:
        return [compare(size, Op.EQ, value) for size, value in self.sizes.items()]


def _fewest(facts: Facts, goal: Expr, enough: Sequence[Expr]) -> list[Expr]:
    """A part of `enough` that proves the goal and has nothing to spare, found by halving."""
    if facts.proves(goal):
        return []
    if len(enough) == 1:
        return list(enough)
    early, late = enough[: len(enough) // 2], enough[len(enough) // 2 :]
    needed = _fewest(facts.also(*early), goal, late)
    return _fewest(facts.also(*needed), goal, early) + needed
