"""Follow a program's statements for all the threads of a block, and one iteration of each class.

A grid is a loop like any other here, and so is a loop on the host around a launch. The model takes
it that the call succeeds: no thread fails a check.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from kernelkit.analysis.model.classes import Setting, classes_of, steady_keys
from kernelkit.analysis.model.counts import UNKNOWN
from kernelkit.analysis.model.evaluating import Evaluator, Fork, Trace, forked, merged
from kernelkit.analysis.model.lanes import Lanes, Values, require_room
from kernelkit.analysis.model.variables import changed_keys, is_shape_key, key, new_shapes, owner_of
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.liveness import live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Assign,
    Atomic,
    Barrier,
    Bind,
    Block,
    Break,
    Continue,
    Copy,
    Dim,
    For,
    If,
    Launch,
    Level,
    Load,
    Map,
    Return,
    Shuffle,
    Stmt,
    Store,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Program
from kernelkit.ir.teams import dealt
from kernelkit.ir.walk import contains

MOST_STEPS = 256  # in all the loops that must be followed one iteration after another

Way = Callable[[Lanes], Lanes | None]  # runs some code, and gives the lanes that reach its end


def traces(program: Program, setting: Setting) -> list[Trace]:
    """One for each kernel that is launched at this call's sizes. It may raise `TooMany`."""
    sizes = program.sizes.items()
    known = {key(name): np.int64(size) for name, size in sizes if isinstance(name, Var | Dim)}
    runner = _Runner(dict(known), setting=setting, names=Names.of(program), steps_left=MOST_STEPS)
    with np.errstate(all="ignore"):
        runner.block(program.body, Lanes())
    return list(runner.kernels.values())


@dataclass(kw_only=True)
class _Runner(Evaluator):
    setting: Setting
    names: Names
    kernels: dict[str, Trace] = field(default_factory=dict)
    steps_left: int

    def block(self, block: Block, lanes: Lanes) -> Lanes | None:
        for stmt in block:
            if (rest := self._statement(stmt, lanes)) is None:
                return None
            lanes = rest
        return lanes

    def _statement(self, stmt: Stmt, lanes: Lanes) -> Lanes | None:
        match stmt:
            case Assign(var, value):
                self.known[var.name] = self.value(value, lanes)
            case Shuffle(var, value):
                self.value(value, lanes)
                self.known[var.name] = None
            case Copy(array, indices, Load() as source, count):
                self.access(source, "load", count, lanes)
                self.access(Load(array, indices), "store", count, lanes)
            case Atomic():
                self._atomic(stmt, lanes)
            case Store(array, indices, value):
                self.value(value, lanes)
                self.access(Load(array, indices), "store", 1, lanes)
            case Alloc() | Bind():
                self.known |= {name: self.value(x, lanes) for name, x in new_shapes(stmt).items()}
            case Barrier() if self.trace:
                self.trace.barriers += lanes.blocks
            case Break() | Continue() | Return():
                return None
            case If(condition, then, otherwise):
                fork = self.fork(condition, lanes)
                if self.trace and fork.condition is None and then and isinstance(then[-1], Return):
                    return self.block(otherwise, lanes)  # a check, which every thread passes
                return self._branch(fork, lanes, self._way(then), self._way(otherwise))
            case Map(index, _, body, axis, Level.BLOCK) if self.trace and axis is not None:
                block, numbers = self.trace.launch.block, _thread_numbers(lanes)
                self.known[index.name] = numbers // math.prod(block[:axis]) % block[axis]
                self.block(body, lanes)
            case For() | Map() | While():
                self._loop(stmt, lanes)
                leaves = not self.trace and contains(stmt.body, Return)
                return lanes.at_most() if leaves else lanes
            case Launch():
                self._launch(stmt, lanes)
        return lanes

    def _atomic(self, atomic: Atomic, lanes: Lanes) -> None:
        element = Load(atomic.array, atomic.indices)
        self.value(atomic.value, lanes)
        passes_nan = element.type.is_inexact and atomic.op in (Op.MINIMUM, Op.MAXIMUM)
        if atomic.op is Op.MUL or passes_nan:
            # No GPU has these. A thread reads, and then tries to swap until it comes first.
            self.access(element, "load", 1, lanes)
            element, lanes = Load(atomic.array, ()), replace(lanes, trust=UNKNOWN)
            self.count(Apply(atomic.op, (), element.type), lanes)
        self.access(element, "atomic", 2 if element.type.kind == "c" else 1, lanes)

    def _way(self, block: Block) -> Way:
        return functools.partial(self.block, block)

    def _branch(self, fork: Fork, lanes: Lanes, then: Way, otherwise: Way) -> Lanes | None:
        before = dict(self.known)
        first = then(fork.then) if fork.then else None
        after, self.known = self.known, before
        second = otherwise(fork.otherwise) if fork.otherwise else None
        ends = Fork(fork.condition, first, second)
        for name, values in after.items():
            self.known[name] = merged(ends, values, self.known.get(name, values))
        if first is fork.then and second is fork.otherwise:
            return lanes
        return first.joined(second) if first else second

    def _launch(self, launch: Launch, lanes: Lanes) -> None:
        if launch.name not in self.kernels:
            self.kernels[launch.name] = Trace(dealt(launch, self.names.copy()))
        trace, outside = self.kernels[launch.name], dict(self.known)
        trace.launches += lanes.threads
        x, y, z = (self.value(extent, lanes) for extent in launch.grid)
        if x is None or y is None or z is None:
            trace.blocks = UNKNOWN
        else:
            trace.blocks += lanes.total(lanes.spread(x * y * z, 0)[..., 0])
        threads, width = math.prod(launch.block), self.setting.arch.warp_size
        lanes = replace(lanes, warps=-(-threads // width), width=width)
        self.trace = trace
        self.block(trace.launch.body, lanes.where(_thread_numbers(lanes) < threads) or lanes)
        self.trace, self.known = None, outside

    def _loop(self, loop: For | Map | While, lanes: Lanes) -> None:
        """A loop that carries a known integer is followed step by step, and others by classes."""
        changed = changed_keys(loop.body)
        carried = {name for name in changed if self.known.get(name) is not None}
        if carried:
            live = live_in((loop,))
            shapes = set(filter(is_shape_key, carried))
            steady = steady_keys(shapes, loop.body, self.known, self.setting)
            changed = [name for name in changed if name not in steady]
            carried = {name for name in carried - steady if owner_of(name) in live}
        jumps = {type(jump) for jump in jumps_out(loop.body)}
        if Break in jumps or (Return in jumps and not self.trace):
            lanes = lanes.at_most()
        can_step = not jumps & {Break, Continue}
        if isinstance(loop, While):
            if not (can_step and self._while(loop, lanes)):
                self._uncounted(loop, changed, lanes)
        elif self.trace or carried or contains(loop.body, Launch):
            self._for(loop, changed, bool(carried) and can_step, lanes)
        else:
            self.known |= dict.fromkeys(changed)

    def _while(self, loop: While, lanes: Lanes) -> bool:
        """Follow it, and say whether it came to an end."""
        everyone, ended = lanes, np.False_
        while self.steps_left:
            self.steps_left -= 1
            fork = self.fork(loop.condition, lanes)
            if fork.then is None or fork.condition is None:
                return fork.then is None
            ended = ended | ~fork.condition
            whole = Fork(~ended, fork.then, everyone.where(ended))
            self._branch(whole, everyone, self._way(loop.body), self._way(()))
            lanes = fork.then
        return False

    def _uncounted(self, loop: For | Map | While, changed: list[str], lanes: Lanes) -> None:
        """Data decides how often it runs, so whatever it does is unknown. The rest is not."""
        lanes = replace(lanes, trust=UNKNOWN)
        self.known |= dict.fromkeys(changed)
        if isinstance(loop, While):
            self.fork(loop.condition, lanes)
        else:
            self.known[loop.index.name] = None
        self.block(loop.body, lanes)
        self.known |= dict.fromkeys(changed)

    def _for(self, loop: For | Map, changed: list[str], must_step: bool, lanes: Lanes) -> None:
        bounds = loop.range
        start, stop, step = (self.value(x, lanes) for x in (bounds.start, bounds.stop, bounds.step))
        if start is None or stop is None or step is None:
            return self._uncounted(loop, changed, lanes)
        require_room(start, stop, step)
        counts = np.maximum(0, -((start - stop) // step))
        require_room(counts, lanes.mask)
        most = int(np.where(lanes.mask, counts, 0).max())
        fewest = int(np.where(lanes.mask, counts, most).min())
        if must_step and most <= self.steps_left // 2:
            self.steps_left -= most
            for number in range(most):
                self.known[loop.index.name] = start + number * step
                fork = forked(number < counts, lanes)
                self._branch(fork, lanes, self._way(loop.body), self._way(()))
        elif most:
            self.known |= dict.fromkeys(changed)
            chosen = classes_of(loop, start, step, range(fewest, most), self.known, self.setting)
            numbers, outside = lanes.on_next_axis(chosen.iterations), dict(self.known)
            require_room(numbers, start, step, counts)
            self.known[loop.index.name] = start + numbers * step
            inside = lanes.repeated(chosen.weights, chosen.is_sampled)
            if running := inside if fewest == most else inside.where(numbers < counts):
                self.block(loop.body, running)
            self.known = outside
        return None


def _thread_numbers(lanes: Lanes) -> Values:
    return np.arange(lanes.warps * lanes.width).reshape(lanes.warps, lanes.width)
