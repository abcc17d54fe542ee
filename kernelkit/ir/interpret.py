"""Run a program directly, so that tests can check each pass alone.

Maps run in a shuffled order, and the device has memory of its own. So a loop that was wrongly
made parallel, or a missing transfer, gives a wrong answer here too.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelkit.ir.evaluate import convert, evaluate
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Bind,
    Block,
    Break,
    Check,
    Continue,
    Dim,
    Expr,
    For,
    If,
    Launch,
    Load,
    Map,
    Range,
    Result,
    Return,
    Space,
    Stmt,
    Store,
    Transfer,
    Var,
    View,
    While,
)
from kernelkit.ir.program import Fixed, Program
from kernelkit.ir.types import Scalar

Jump = Break | Continue | Return | None
POISON = 111  # what uninitialised memory holds


class DeviceFault(Exception):
    """A kernel touched memory outside its arrays, or was launched with no blocks."""


def interpret(program: Program, values: Mapping[str, Any], seed: int = 0) -> Any:
    """Run on the inputs in `values`, in place, and give the result."""
    bound = {i.binding: values[i.name] for i in program.inputs if not isinstance(i.binding, Fixed)}
    machine = _Machine(dict(bound), random.Random(seed))
    jump = machine.run(program.body)
    return machine.result(jump.value) if isinstance(jump, Return) else None


@dataclass
class _Machine:
    values: dict[Var | Array, Any]
    shuffler: random.Random
    in_kernel: bool = False

    def value(self, expr: Expr) -> Any:
        return evaluate(expr, self._lookup)

    def _lookup(self, expr: Var | Dim | Load) -> Any:
        match expr:
            case Dim(array, axis):
                return self.values[array].shape[axis]
            case Load(array, indices):
                return self.values[array][self._element(array, indices)]
        return self.values[expr]

    def _element(self, array: Array, indices: Iterable[Expr]) -> tuple[int, ...]:
        element = tuple(map(self.value, indices))
        pairs = zip(element, self.values[array].shape, strict=False)
        if self.in_kernel and not all(-length <= index < length for index, length in pairs):
            raise DeviceFault(f"{array.name}{list(element)} is out of bounds")
        return element

    def _range(self, bounds: Range) -> range:
        return range(*map(self.value, (bounds.start, bounds.stop, bounds.step)))

    def result(self, result: Result) -> Any:
        match result:
            case None:
                return None
            case tuple():
                return tuple(map(self.result, result))
            case View(array, indices):
                whole = self.values[array]
                return whole[self._element(array, indices)] if indices else whole
        return self.value(result)

    def run(self, block: Block) -> Jump:
        return next(filter(None, map(self._step, block)), None)

    def _step(self, stmt: Stmt) -> Jump:
        match stmt:
            case Assign(var, value):
                self.values[var] = self.value(value)
            case Store(array, indices, value):
                stored = self.value(value)
                self.values[array][self._element(array, indices)] = stored
            case Alloc(array, shape, fill):
                poison = convert(POISON, Scalar(array.dtype))
                contents = poison if fill is None else self.result(fill)
                self.values[array] = np.full(list(map(self.value, shape)), contents, array.dtype)
            case Bind(targets, sources):
                self.values.update(zip(targets, [self.values[s] for s in sources], strict=True))
            case If(condition, then, otherwise):
                return self.run(then if self.value(condition) else otherwise)
            case While(condition, body):
                return self._repeat(body, iter(lambda: bool(self.value(condition)), False))
            case For(index, bounds, body):
                steps = (self.values.update({index: i}) for i in self._range(bounds))
                return self._repeat(body, steps)
            case Map():
                self._map(stmt)
            case Break() | Continue() | Return():
                return stmt
            case Check(condition, error, message) if not self.value(condition):
                raise error(
                    "".join(p if isinstance(p, str) else str(self.value(p)) for p in message)
                )
            case Launch(name, grid, _, body):
                if min(map(self.value, grid)) < 1:
                    raise DeviceFault(f"{name} is launched with no blocks")
                _Machine(dict(self.values), self.shuffler, in_kernel=True).run(body)
            case Transfer(array, to, in_place):
                source = self.values[array.at(Space.GLOBAL if to is Space.HOST else Space.HOST)]
                if in_place or to is Space.HOST:
                    self.values[array.at(to)][...] = source
                else:
                    self.values[array.at(to)] = source.copy()
        return None

    def _repeat(self, body: Block, iterations: Iterable[object]) -> Return | None:
        for _ in iterations:
            match self.run(body):
                case Break():
                    break
                case Return() as jump:
                    return jump
        return None

    def _map(self, loop: Map) -> None:
        indices = self._range(loop.range)
        outside = self.values
        for index in self.shuffler.sample(indices, len(indices)):
            thread = _Machine(outside | {loop.index: index}, self.shuffler, self.in_kernel)
            thread.run(loop.body)  # a Return here ends only its own thread
            if index == indices[-1]:
                self.values = thread.values
