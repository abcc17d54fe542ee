"""A kernel cannot raise an error. The thread sets a flag and ends, and the host raises it later."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kernelkit.errors import Span
from kernelkit.ir.arithmetic import TRUE, integer, opposite, zero
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Block,
    Check,
    Const,
    Expr,
    If,
    Load,
    Return,
    Store,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import text
from kernelkit.ir.types import BOOL, Scalar
from kernelkit.ir.walk import rewrite

FLAG = Scalar(np.dtype("int32"))
Fault = tuple[type[Exception], tuple[str, ...], Span | None]  # an error, its message and its line


@dataclass
class Faults:
    """One flag for each fault, so that threads which fail at once all write the same value."""

    names: Names
    _slots: dict[Fault, int] = field(default_factory=dict)

    @cached_property
    def flags(self) -> Array:
        return Array(self.names.fresh("faults"), FLAG.dtype, 1)

    def flagged(self, body: Block) -> Block:
        return rewrite(body, lambda stmt: self._flag(stmt) if isinstance(stmt, Check) else (stmt,))

    def _flag(self, check: Check) -> Block:
        # A thread's values end with it, so the message can only name them.
        words = tuple(
            part if isinstance(part, str) else f"{{{text(part)}}}" for part in check.message
        )
        fault, span = (check.error, words, check.span), check.span
        slot = (integer(self._slots.setdefault(fault, len(self._slots))),)
        note = f"the host will raise {check.error.__name__}"
        stop = (Store(self.flags, slot, Const(1, FLAG), span=span, note=note), Return(span=span))
        fails = opposite(check.condition)
        return stop if fails == TRUE else (If(fails, stop, span=span),)

    def watching(self, block: Block) -> Block:
        if not self._slots:
            return block
        clear = Alloc(self.flags, (integer(len(self._slots)),), zero(FLAG), span=block[0].span)
        checks = (
            Check(self._is_clear(slot), error, words, span=span)
            for (error, words, span), slot in self._slots.items()
        )
        return (clear, *block, *checks)

    def _is_clear(self, slot: int) -> Expr:
        return Apply(Op.EQ, (Load(self.flags, (integer(slot),)), zero(FLAG)), BOOL)
