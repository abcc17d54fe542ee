"""Evaluate expressions for many lanes at once, and note the accesses and arithmetic in them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kernelkit.analysis.model.counts import Count
from kernelkit.analysis.model.lanes import Known, Lanes, Values, require_room
from kernelkit.analysis.model.variables import key, shape_keys
from kernelkit.ir.nodes import (
    Apply,
    Array,
    Cast,
    Const,
    Dim,
    Expr,
    Launch,
    Load,
    Pick,
    Select,
    Space,
    Var,
)
from kernelkit.ir.ops import MATH_FUNCTIONS, Op
from kernelkit.ir.types import Scalar

Action = Literal["load", "store", "atomic"]

_ARITHMETIC = MATH_FUNCTIONS - {Op.COPYSIGN} | {
    *(Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.FLOORDIV, Op.MOD, Op.POW)
}
_ELEMENTWISE = {Op.MIN: np.minimum, Op.MAX: np.maximum}


def flops_of(expr: Apply) -> int:
    """Of its outermost operation, as docs/counters.md counts them."""
    if expr.op not in _ARITHMETIC or not expr.type.is_inexact:
        return 0
    if expr.type.kind == "f" or expr.op in MATH_FUNCTIONS:
        return 1
    return 2 if expr.op in (Op.ADD, Op.SUB) else 6


@dataclass(frozen=True, eq=False)
class Access:
    """One place in a kernel that touches memory, and the lanes that reach it."""

    element: Load  # as it is written
    action: Action
    count: int  # of neighbouring elements
    lanes: Lanes
    indices: tuple[Values, ...] | None  # None where data decides
    shape: tuple[Values, ...]

    @property
    def array(self) -> Array:
        return self.element.array


@dataclass
class Trace:
    """What one kernel does, in all its launches."""

    launch: Launch
    launches: Count = field(default_factory=Count)
    blocks: Count = field(default_factory=Count)
    barriers: Count = field(default_factory=Count)
    accesses: list[Access] = field(default_factory=list)
    flops: dict[Lanes, int] = field(default_factory=dict)  # for each thread of these lanes
    has_float64: bool = False


@dataclass(frozen=True)
class Fork:
    """Who may go each way. Where data decides, `condition` is None and a lane may be on both."""

    condition: Values | None
    then: Lanes | None
    otherwise: Lanes | None


def merged(fork: Fork, then: Values | None, otherwise: Values | None) -> Values | None:
    if fork.then is None or fork.otherwise is None:
        return then if fork.then else otherwise
    if then is otherwise:
        return then
    if fork.condition is None or then is None or otherwise is None:
        return None
    require_room(fork.condition, then, otherwise)
    return np.where(fork.condition, then, otherwise)


@dataclass
class Evaluator:
    known: Known
    trace: Trace | None = None  # None on the host

    def value(self, expr: Expr, lanes: Lanes) -> Values | None:
        match expr:
            case Var() | Dim():
                return self.known.get(key(expr))
            case Const(bool(truth)):
                return np.bool_(truth)
            case Const(int(number)) if -(2**63) <= number < 2**63:
                return np.int64(number)
            case Load():
                self.access(expr, "load", 1, lanes)
            case Apply(Op.AND | Op.OR):
                return self.fork(expr, lanes).condition
            case Apply(op, args, type):
                operands: list[Values] = [self.value(arg, lanes) for arg in args]
                if type.is_inexact:
                    self.count(expr, lanes)
                elif not any(each is None for each in operands):
                    require_room(*operands)
                    if op is not Op.POW or np.all(np.greater_equal(operands[1], 0)):
                        return _typed(_ELEMENTWISE.get(op, op.value)(*operands), type)
            case Cast(operand, type):
                if (values := self.value(operand, lanes)) is not None and not type.is_inexact:
                    return _typed(values, type)
            case Select(condition, then, otherwise):
                fork = self.fork(condition, lanes)
                first = self.value(then, fork.then) if fork.then else None
                second = self.value(otherwise, fork.otherwise) if fork.otherwise else None
                return merged(fork, first, second)
            case Pick(choices, position):
                parts: list[Values] = [self.value(part, lanes) for part in (position, *choices)]
                if not any(each is None for each in parts):
                    require_room(*parts)
                    at, *options = np.broadcast_arrays(*parts)
                    return np.take_along_axis(np.stack(options), at[None] % len(options), 0)[0]
        return None

    def fork(self, condition: Expr, lanes: Lanes) -> Fork:
        match condition:
            case Apply(Op.AND | Op.OR as op, (left, right)):
                turned = _negated if op is Op.OR else lambda fork: fork
                first = turned(self.fork(left, lanes))
                if first.then is None:
                    return turned(first)
                second = turned(self.fork(right, first.then))
                both = merged(first, second.condition, np.False_)
                if both is not None:
                    return turned(Fork(both, second.then, lanes.where(~both)))
                failing = first.otherwise.joined(second.otherwise) if first.otherwise else None
                return turned(Fork(None, second.then, failing or second.otherwise))
        return forked(self.value(condition, lanes), lanes)

    def access(self, element: Load, action: Action, count: int, lanes: Lanes) -> None:
        indices = [self.value(index, lanes) for index in element.indices]
        if not self.trace or element.array.space not in (Space.GLOBAL, Space.SHARED):
            return
        shape = tuple(self.known.get(name) for name in shape_keys(element.array))
        is_known = not any(each is None for each in (*indices, *shape))
        wrapped = tuple(map(_from_the_start, indices, shape)) if is_known else None
        self.trace.accesses.append(Access(element, action, count, lanes, wrapped, shape))

    def count(self, expr: Apply, lanes: Lanes) -> None:
        if self.trace and (flops := flops_of(expr)):
            self.trace.flops[lanes] = self.trace.flops.get(lanes, 0) + flops
            self.trace.has_float64 |= expr.type.dtype.char in "dD"


def forked(condition: Values | None, lanes: Lanes) -> Fork:
    if condition is None:
        return Fork(None, lanes.at_most(), lanes.at_most())
    return Fork(condition, lanes.where(condition), lanes.where(~condition))


def _negated(fork: Fork) -> Fork:
    return Fork(None if fork.condition is None else ~fork.condition, fork.otherwise, fork.then)


def _typed(values: Values, type: Scalar) -> Values:
    """Every integer is held in 64 bits, after it has wrapped around in its own type."""
    if values.dtype == type.dtype == np.int64:
        return values
    values = values.astype(type.dtype)
    return values if type.kind == "b" else values.astype(np.int64)


def _from_the_start(index: Values, length: Values) -> Values:
    return index if index.min() >= 0 else np.where(index < 0, index + length, index)
