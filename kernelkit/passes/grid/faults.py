"""A kernel cannot raise an error. The thread sets a flag and ends, and the host raises it later."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kernelkit.ir.arithmetic import FALSE, integer, negated, zero
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Block,
    Check,
    Const,
    If,
    Load,
    Return,
    Stmt,
    Store,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import text
from kernelkit.ir.types import BOOL, Scalar
from kernelkit.ir.walk import rewrite

FLAG = Scalar(np.dtype("int32"))


@dataclass
class Faults:
    """One flag for each check, so that threads which fail at once all write the same value."""

    names: Names
    checks: list[Check] = field(default_factory=list)

    @cached_property
    def flags(self) -> Array:
        return Array(self.names.fresh("faults"), FLAG.dtype, 1)

    def flagged(self, body: Block) -> Block:
        return rewrite(body, lambda stmt: self._flag(stmt) if isinstance(stmt, Check) else (stmt,))

    def _flag(self, check: Check) -> Block:
        slot, span = (integer(len(self.checks)),), check.span
        is_clear = Apply(Op.EQ, (Load(self.flags, slot), zero(FLAG)), BOOL)
        # A thread's values end with it, so the message can only name them.
        words = tuple(
            part if isinstance(part, str) else f"{{{text(part)}}}" for part in check.message
        )
        self.checks.append(replace(check, condition=is_clear, message=words))
        note = f"the host will raise {check.error.__name__}"
        stop = (Store(self.flags, slot, Const(1, FLAG), span=span, note=note), Return(span=span))
        return (
            stop if check.condition == FALSE else (If(negated(check.condition), stop, span=span),)
        )

    def watching(self, block: Block) -> Block:
        if not self.checks:
            return block
        clear: Stmt = Alloc(
            self.flags, (integer(len(self.checks)),), zero(FLAG), span=block[0].span
        )
        return (clear, *block, *self.checks)
