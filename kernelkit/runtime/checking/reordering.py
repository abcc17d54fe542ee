"""The sums and products of floats that threads take in another order than Python does."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kernelkit.ir.estimates import likely_count, likely_sizes
from kernelkit.ir.nodes import (
    Apply,
    Assign,
    Block,
    Cast,
    Const,
    Expr,
    For,
    Map,
    Reduction,
    Stmt,
    Store,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Program
from kernelkit.ir.types import Scalar
from kernelkit.ir.walk import rewrite, statements
from kernelkit.runtime.lowering import Lowering, step_named

# In roundings. They differ, so that the pushes to two sums do not cancel in their ratio.
_PUSHES = (2, -3, 5, -7)
_ROUNDING = (Op.ADD, Op.SUB, Op.MUL)


@dataclass(frozen=True)
class Reordered:
    loop: Map
    reduction: Reduction
    terms: int  # for each result, or 0 if that is not known

    @property
    def is_double(self) -> bool:
        return np.finfo(self.reduction.dtype).bits == 64


def reordered_in(lowering: Lowering) -> list[Reordered]:
    if not lowering.module.kernels:
        return []
    program = step_named(lowering, "parallelize").after
    sizes, found = likely_sizes(program), []
    for loop in (each for each in _folding(program.body) if isinstance(each, Map)):
        for reduction in (each for each in loop.reductions if each.rounds):
            nest = [each for each in _folding((loop,)) if reduction in each.reductions]
            terms = math.prod(likely_count(each.range, sizes) or 0 for each in nest)
            found.append(Reordered(loop, reduction, terms))
    return found


def _folding(block: Block) -> Iterator[For | Map]:
    return (stmt for stmt in statements(block) if isinstance(stmt, For | Map) and stmt.reductions)


def in_order(lowering: Lowering, is_pushed: bool) -> Program:
    """The program before any loop is parallel. Pushed, its float64 folds round as badly as can be.

    What then moves in the results is how far another order may move them, cancellation and later
    arithmetic included. Both runs are of our own IR, so a fault of ours is in both and drops out.
    """
    program = step_named(lowering, "parallelize").before
    targets = {(each.loop.origin, each.reduction.target) for each in reordered_in(lowering)}
    updates = {
        stmt.origin
        for loop in _folding(program.body)
        for stmt in statements(loop.body)
        if isinstance(stmt, Assign | Store)
        and (loop.origin, stmt.var if isinstance(stmt, Assign) else stmt.array) in targets
    }
    pushes = itertools.cycle(_PUSHES)

    def pushed(stmt: Stmt) -> Block:
        match stmt:
            case Assign(value=value) | Store(value=value) if (
                stmt.origin in updates and isinstance(value, Apply) and value.op in _ROUNDING
            ):
                return (replace(stmt, value=_pushed(value, next(pushes))),)
        return (stmt,)

    return replace(program, body=rewrite(program.body, pushed)) if is_pushed else program


def _pushed(value: Expr, roundings: int) -> Expr:
    info = np.finfo(value.type.dtype)
    if info.bits < 64:  # a float64 run of the reference judges these, far more finely
        return value
    real = Scalar(info.dtype, value.type.weak)
    size = Apply(Op.ABS, (value,), real)
    push: Expr = Apply(Op.MUL, (size, Const(roundings * float(info.eps), real)), real)
    push = push if real == value.type else Cast(push, value.type)
    return Apply(Op.ADD, (value, push), value.type)
