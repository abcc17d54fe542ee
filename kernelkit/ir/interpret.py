"""Run a program directly, with nothing to compile. Tests check each pass alone in this way.

Maps run in a shuffled order, and the device has memory of its own. So a loop that was wrongly
made parallel, a missing barrier or a missing transfer gives a wrong answer here too.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, cast

import numpy as np

from kernelkit.arch import DEFAULT_ARCH, Arch
from kernelkit.ir.evaluate import convert, evaluate
from kernelkit.ir.lockstep import POISON, DeviceFault, Wait, run_block
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Assign,
    Atomic,
    Await,
    Barrier,
    Bind,
    Block,
    Break,
    Check,
    Commit,
    Continue,
    Copy,
    Dim,
    Expr,
    For,
    If,
    Jump,
    Launch,
    Level,
    Load,
    Map,
    Range,
    Result,
    Return,
    Shuffle,
    Space,
    Stmt,
    Store,
    Taken,
    Taking,
    Transfer,
    Var,
    View,
    While,
)
from kernelkit.ir.program import Fixed, Program
from kernelkit.ir.teams import disbanded, hardware_maps, team_chain, thread_body
from kernelkit.ir.types import Scalar

Running = Generator[Wait, Any, Jump | None]  # it yields at each wait, and ends with its jump
Element = tuple[int, ...]


def interpret(
    program: Program, values: Mapping[str, Any], seed: int = 0, arch: Arch = DEFAULT_ARCH
) -> Any:
    """Run on the inputs in `values`, in place, and give the result."""
    bound = {i.binding: values[i.name] for i in program.inputs if not isinstance(i.binding, Fixed)}
    machine = _Machine(dict(bound), program, arch, random.Random(seed))
    jump = _to_the_end(machine.run(program.body))
    return machine.result(jump.value) if isinstance(jump, Return) else None


def _to_the_end(running: Running) -> Jump | None:
    """Run code that has no other thread to wait for."""
    while True:
        try:
            next(running)
        except StopIteration as end:
            return cast(Jump | None, end.value)


@dataclass
class _Machine:
    values: dict[Var | Array, Any]
    program: Program
    arch: Arch
    shuffler: random.Random
    team: list[_Machine] = field(default_factory=list)  # in a kernel, the threads of the block
    shared: dict[int, Any] = field(default_factory=dict)  # their arrays, by the Alloc's origin
    # This thread's asynchronous copies, in groups of which the last is still open.
    under_way: list[list[tuple[Any, Any]]] = field(default_factory=lambda: [[]])

    def value(self, expr: Expr) -> Any:
        return evaluate(expr, self._lookup)

    def _lookup(self, expr: Var | Dim | Load) -> Any:
        if isinstance(expr, Var):
            return self.values[expr]
        if isinstance(expr, Dim):
            return self.values[expr.array].shape[expr.axis]
        return self.values[expr.array][self._element(expr.array, expr.indices)]

    def _element(self, array: Array, indices: Iterable[Expr]) -> Element:
        element = tuple(map(self.value, indices))
        pairs = zip(element, self.values[array].shape, strict=False)
        if self.team and not all(-length <= index < length for index, length in pairs):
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
            case Taken(array, indices, takings):
                return reduce(self._taken, takings, self.result(View(array, indices)))
            case View(array, indices):
                whole = self.values[array]
                return whole[self._element(array, indices)] if indices else whole
        return self.value(result)

    def _taken(self, view: Any, taking: Taking) -> Any:
        values = (self.result(arg) for arg in taking.args)
        args = tuple(slice(*each) if isinstance(each, tuple) else each for each in values)
        member = getattr(view, taking.name)
        if taking.name == "__getitem__":
            return member(args)
        return member(*args) if args else member

    def run(self, block: Block) -> Running:
        for stmt in block:
            if jump := (yield from self._step(stmt)):
                return jump
        return None

    def _step(self, stmt: Stmt) -> Running:
        match stmt:
            case Assign() | Store():  # first, since most are
                self._act(stmt)
            case If(condition, then, otherwise):
                return (yield from self.run(then if self.value(condition) else otherwise))
            case While(condition, body):
                tests = iter(lambda: bool(self.value(condition)), False)
                return (yield from self._repeat(body, tests))
            case For(index, bounds, body):
                steps = (self.values.update({index: i}) for i in self._range(bounds))
                return (yield from self._repeat(body, steps))
            case Map(level=Level.TEAM) if self.team:
                yield from self._together(stmt)
            case Map():
                self._map(stmt)
            case Break() | Continue() | Return():
                return stmt
            case Barrier():
                yield Wait(stmt)
            case Shuffle(var, value, distance):
                taken = yield Wait(stmt, self.value(value), self.value(distance))
                self.values[var] = convert(taken, var.type)
            case _:
                self._act(stmt)
        return None

    def _act(self, stmt: Stmt) -> None:
        match stmt:
            case Assign(var, value):
                self.values[var] = self.value(value)
            case Atomic(array, indices, value, op):
                combined = Apply(op, (Load(array, indices), value), value.type)
                self._act(Store(array, indices, combined))
            case Copy(array, indices, Load(source, start), count, is_async):
                target = self._stretch(array, indices, count)
                moved = self._stretch(source, start, count)
                if is_async:
                    self.under_way[-1].append((target, moved.copy()))
                target[...] = POISON if is_async else moved
            case Commit():
                self.under_way.append([])
            case Await(pending):
                while len(self.under_way) > pending + 1:
                    for target, moved in self.under_way.pop(0):
                        target[...] = moved
            case Store(array, indices, value):
                stored = self.value(value)
                self.values[array][self._element(array, indices)] = stored
            case Alloc(array) if array.space is Space.SHARED:
                if stmt.origin not in self.shared:
                    self.shared[stmt.origin] = self._allocated(stmt)
                self.values[array] = self.shared[stmt.origin]
            case Alloc(array):
                self.values[array] = self._allocated(stmt)
            case Bind(targets, sources):
                self.values.update(zip(targets, [self.values[s] for s in sources], strict=True))
            case Check(condition, error, message) if not self.value(condition):
                raise error(
                    "".join(p if isinstance(p, str) else str(self.value(p)) for p in message)
                )
            case Launch():
                self._launch(stmt)
            case Transfer(array, to, in_place):
                source = self.values[array.at(Space.GLOBAL if to is Space.HOST else Space.HOST)]
                if in_place or to is Space.HOST:
                    self.values[array.at(to)][...] = source
                else:
                    self.values[array.at(to)] = source.copy()

    def _allocated(self, alloc: Alloc) -> Any:
        poison = convert(POISON, Scalar(alloc.array.dtype))
        contents = poison if alloc.fill is None else self.result(alloc.fill)
        return np.full(list(map(self.value, alloc.shape)), contents, alloc.array.dtype)

    def _stretch(self, array: Array, indices: Iterable[Expr], count: int) -> Any:
        """A view of the neighbouring elements that one wide access covers."""
        whole, element = self.values[array], self._element(array, indices)
        if array.name in self.program.column_major:
            whole, element = whole.T, element[::-1]
        run = whole[element[:-1]][element[-1] :][:count]
        if len(run) < count or np.ravel_multi_index(element, whole.shape, "wrap") % count:
            raise DeviceFault(f"a wide access to {array.name} is misaligned or out of bounds")
        return run

    def _repeat(self, body: Block, iterations: Iterable[object]) -> Running:
        for _ in iterations:
            match (yield from self.run(body)):
                case Break():
                    break
                case Return() as jump:
                    return jump
        return None

    def _map(self, loop: Map) -> None:
        """Each iteration gets a copy of the variables, and hands back only its reductions."""
        indices, outside = self._range(loop.range), self.values
        # An argmin runs in order, since that decides which of two equal values wins.
        has_ties = any(reduction.along for reduction in loop.reductions)
        for index in indices if has_ties else self.shuffler.sample(indices, len(indices)):
            thread = replace(self, values=outside | {loop.index: index})
            _to_the_end(thread.run(loop.body))  # a Return here ends only its own iteration
            outside.update(thread._results_of(loop))
            if index == indices[-1]:
                self.values = thread.values
        self.values.update({var: outside[var] for var in self._results_of(loop)})

    def _results_of(self, loop: Map) -> dict[Var | Array, Any]:
        targets = (var for each in loop.reductions for var in (each.target, *each.along))
        return {var: self.values[var] for var in targets if var in self.values}

    def _together(self, loop: Map) -> Running:
        """This thread's share of a map that its whole block runs."""
        if loop.reductions:  # how the threads merge their parts is for a later pass to say
            yield Wait(loop)
            if self is self.team[0]:
                self._map(replace(loop, body=disbanded(loop.body)))
                for thread in self.team:
                    thread.values.update(self._results_of(loop))
            yield Wait(loop)
            return None
        chain = team_chain(loop)
        points = itertools.product(*(self._range(each.range) for each in chain))
        number = next(at for at, thread in enumerate(self.team) if thread is self)
        for point in itertools.islice(points, number, None, len(self.team)):
            self.values.update(zip((each.index for each in chain), point, strict=True))
            yield from self.run(chain[-1].body)
        return None

    def _launch(self, launch: Launch) -> None:
        if min(map(self.value, launch.grid)) < 1:
            raise DeviceFault(f"{launch.name} is launched with no blocks")
        blocks, threads = (self._points(launch, level) for level in (Level.GRID, Level.BLOCK))
        for block in self.shuffler.sample(blocks, len(blocks)):
            first = _Machine({}, self.program, self.arch, self.shuffler)
            first.team += (
                replace(first, values=self.values | block | thread, under_way=[[]])
                for thread in threads
            )
            running = [thread.run(thread_body(launch)) for thread in first.team]
            run_block(running, self.arch.warp_size, self.shuffler)

    def _points(self, launch: Launch, level: Level) -> list[dict[Var | Array, int]]:
        """The indices of each block or thread, with x counting fastest."""
        maps = [loop for loop in hardware_maps(launch) if loop.level is level]
        maps.sort(key=lambda loop: -(loop.axis or 0))
        points = itertools.product(*(self._range(loop.range) for loop in maps))
        return [{loop.index: at for loop, at in zip(maps, each, strict=True)} for each in points]
