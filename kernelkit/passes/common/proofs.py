"""What is known at each statement of a program. Nothing is worked out until it is asked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from kernelkit.analysis.facts import Facts, facts_before
from kernelkit.analysis.signs import least_values, sign_of, signs
from kernelkit.ir.arithmetic import compare
from kernelkit.ir.nodes import Expr, Stmt, Var, While
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Program
from kernelkit.ir.walk import reads_memory


@dataclass
class Proofs:
    program: Program

    @cached_property
    def _least(self) -> Mapping[Var, int]:
        return least_values(self.program)

    @cached_property
    def facts(self) -> Mapping[int, Facts]:
        """By the origin of each statement."""
        return facts_before(self.program)

    @cached_property
    def _signs(self) -> list[Expr]:
        return signs(self.program)

    def before(self, stmt: Stmt) -> Facts:
        """The facts there, and the signs that variables keep throughout."""
        return self.facts[stmt.origin].also(*self._signs)

    def is_at_least(self, value: Expr, least: int, at: Stmt) -> bool:
        """`least` is 0 or 1. Most indices are sums of counters, and need no solver."""
        if sign_of(value, self._least) >= least:
            return True
        # What holds before a `while` may not hold when its condition is tested again.
        if isinstance(at, While) or reads_memory(value):
            return False
        return self.before(at).proves(compare(value, Op.GE, least))
