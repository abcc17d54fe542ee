"""Which threads are sure to agree on a value, and which reach a statement together.

    i = block_x * 256 + thread_x        i differs from thread to thread,
    stop = counts[i]                    and so does what is loaded there,
    for k in range(stop):               so threads leave this loop at different times,
        steps += 1                      and end with different counts.
    first = counts[block_x]             This is the same throughout a block.

A value is compared among the threads that reach it. Memory is taken to be free of races, so threads
that load one element between the same two barriers get one value.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum

from kernelkit.arch import DEFAULT_ARCH, Arch
from kernelkit.ir.arithmetic import Linear, sub
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Assign,
    Block,
    Break,
    Const,
    Continue,
    Expr,
    For,
    If,
    Launch,
    Level,
    Load,
    Loop,
    Map,
    Return,
    Shuffle,
    Space,
    Stmt,
    Store,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.teams import hardware_maps, thread_body, thread_number
from kernelkit.ir.types import INT
from kernelkit.ir.walk import assigned, expressions, operands, stored, substitute


class Same(IntEnum):
    """The largest group of threads throughout which something is the same."""

    THREAD = 0
    WARP = 1
    BLOCK = 2
    GRID = 3


@dataclass(frozen=True)
class _State:
    """How widely control and each name are the same, at one point of the kernel."""

    control: Same = Same.GRID
    values: Mapping[str, Same] = field(default_factory=dict)  # what is not here came from the host
    along_lanes: frozenset[Var] = frozenset()  # each is its lane's number, plus whole warps

    def setting(self, name: str, same: Same) -> _State:
        others = frozenset(var for var in self.along_lanes if var.name != name)
        return _State(self.control, {**self.values, name: same}, others)

    def at_most(self, same: Same, names: Iterable[str]) -> _State:
        lowered = {name: min(same, self.values.get(name, Same.GRID)) for name in names}
        others = frozenset(var for var in self.along_lanes if var.name not in lowered)
        return _State(self.control, {**self.values, **lowered}, others)

    def under(self, same: Same) -> _State:
        return replace(self, control=min(self.control, same))

    def met(self, other: _State) -> _State:
        """What holds where two paths join."""
        values = dict(other.values)
        values |= {name: min(same, values.get(name, same)) for name, same in self.values.items()}
        lanes = self.along_lanes & other.along_lanes
        return _State(min(self.control, other.control), values, lanes)


@dataclass
class Uniformity:
    launch: Launch
    warp_size: int
    _written: frozenset[str]
    _before: dict[int, _State] = field(default_factory=dict)  # by origin
    _anywhere: _State = field(default_factory=_State)
    _at_top: dict[int, _State] = field(default_factory=dict)  # of each loop, as far as is known
    _jumps: list[tuple[Stmt, _State]] = field(default_factory=list)  # that have not landed yet

    @staticmethod
    def of(launch: Launch, arch: Arch = DEFAULT_ARCH) -> Uniformity:
        found, state = Uniformity(launch, arch.warp_size, stored(launch.body)), _State()
        for loop in hardware_maps(launch):
            found._before[loop.origin] = state
            state = found._set(state, loop.index.name, found._of_hardware(loop))
        found._block(thread_body(launch), state)
        return found

    def of_value(self, expr: Expr, at: Stmt | None = None) -> Same:
        """Just before a statement, or else wherever in the kernel it varies most."""
        return self._value(expr, self._before[at.origin] if at else self._anywhere)

    def of_control(self, stmt: Stmt) -> Same:
        """Either all the threads of such a group reach the statement, or none does."""
        return self._before[stmt.origin].control

    def _of_hardware(self, loop: Map) -> Same:
        block, axis = self.launch.block, loop.axis or 0
        if loop.level is Level.GRID:
            return Same.BLOCK
        if block[axis] == 1:
            return Same.GRID
        return Same.THREAD if math.prod(block[:axis]) % self.warp_size else Same.WARP

    def _value(self, expr: Expr, state: _State) -> Same:
        same = min((self._value(part, state) for part in operands(expr)), default=Same.GRID)
        match expr:
            case Var(name):
                return state.values.get(name, Same.GRID)
            case Load(array) if array.space is Space.LOCAL:
                return min(same, state.values.get(array.name, Same.GRID))
            case Load(array) if array.name in self._written:
                return min(same, Same.BLOCK)
            case Apply(Op.FLOORDIV | Op.LT | Op.GE, (left, Const(int(limit)))):
                if limit % self.warp_size == 0 and self._runs_along_lanes(left, state):
                    return max(same, Same.WARP)  # as in `thread // 32`, or `thread < 64`
        return same

    def _runs_along_lanes(self, expr: Expr, state: _State) -> bool:
        """Whether it is the thread's number, plus whole warps on which a warp agrees."""
        if expr.type != INT:
            return False
        number = thread_number(self.launch)
        rest = Linear.of(sub(substitute(expr, dict.fromkeys(state.along_lanes, number)), number))
        return rest.offset % self.warp_size == 0 and all(
            factor % self.warp_size == 0 and self._value(term, state) >= Same.WARP
            for term, factor in rest.terms.items()
        )

    def _set(self, state: _State, name: str, same: Same) -> _State:
        self._anywhere = self._anywhere.at_most(same, [name])
        return state.setting(name, same)

    def _blurred(self, state: _State, same: Same, block: Block) -> _State:
        """Threads that may not all have run a block may differ in whatever it changes."""
        if same is Same.GRID:
            return state
        changed = [*assigned(block), *stored(block)]
        self._anywhere = self._anywhere.at_most(same, changed)
        return state.at_most(same, changed)

    def _block(self, block: Block, state: _State) -> _State:
        for stmt in block:
            self._before[stmt.origin], earlier = state, len(self._jumps)
            state = replace(self._after(stmt, state), control=state.control)
            for _, at_jump in self._jumps[earlier:]:  # the threads that jumped are missing now
                state = state.under(at_jump.control)
        return state

    def _after(self, stmt: Stmt, state: _State) -> _State:
        same = min((self._value(each, state) for each in expressions(stmt)), default=Same.GRID)
        match stmt:
            case Assign(var, value):
                after = self._set(state, var.name, same)
                if same is Same.THREAD and self._runs_along_lanes(value, state):
                    return replace(after, along_lanes=after.along_lanes | {var})
                return after
            case Shuffle(var):
                return self._set(state, var.name, Same.THREAD)
            case Alloc(array):
                return self._set(state, array.name, same)
            case Store():
                return self._blurred(state, same, (stmt,))
            case If(_, then, otherwise):
                one, other = (self._block(side, state.under(same)) for side in (then, otherwise))
                return self._blurred(one.met(other), same, (stmt,))
            case For() | Map() | While():
                return self._loop(stmt, state, same)
            case Break() | Continue() | Return():
                self._jumps.append((stmt, state))
        return state

    def _loop(self, loop: Loop, state: _State, bounds: Same) -> _State:
        """Weaken what holds at the top until the body keeps it true."""
        is_dealt = isinstance(loop, Map) and loop.level is not None
        top, earlier = state.met(self._at_top.get(loop.origin, state)), len(self._jumps)
        while True:
            del self._jumps[earlier:]
            if isinstance(loop, While):
                self._before[loop.origin] = top  # its test is made before every iteration
                repeats, inside = self._value(loop.condition, top), top
            else:
                repeats = Same.THREAD if is_dealt else bounds
                start, step = (self._value(e, state) for e in (loop.range.start, loop.range.step))
                inside = self._set(top, loop.index.name, repeats if is_dealt else min(start, step))
            end = replace(self._block(loop.body, inside.under(repeats)), control=top.control)
            for jump, at_jump in self._jumps[earlier:]:
                end = self._blurred(end.met(at_jump), at_jump.control, loop.body)
                if isinstance(jump, Continue) or isinstance(loop, Map):  # the thread comes back
                    end = replace(end, control=top.control)
                else:
                    top = top.under(at_jump.control)
            if (weaker := top.met(end)) == self._at_top.get(loop.origin):
                break
            top = self._at_top[loop.origin] = weaker
        leaving = self._jumps[earlier:] if not isinstance(loop, Map) else []
        self._jumps[earlier:] = [each for each in leaving if isinstance(each[0], Return)]
        after = self._blurred(weaker, repeats, loop.body)
        if isinstance(loop, Map) and is_dealt:  # every thread gets the team's finished results
            for name in (v.name for each in loop.reductions for v in (each.target, *each.along)):
                after = after.setting(name, min(state.values.get(name, Same.GRID), Same.BLOCK))
        return after
