"""Walk through the host's code, knowing where each array is current, and put in the copies."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kernelkit.ir.aliases import Aliases, family, partners
from kernelkit.ir.jumps import falls_through
from kernelkit.ir.liveness import Liveness
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Bind,
    Block,
    Break,
    Continue,
    Dim,
    For,
    If,
    Launch,
    Return,
    Space,
    Stmt,
    While,
)
from kernelkit.ir.relocating import relocated
from kernelkit.ir.walk import (
    all_subexpressions,
    assigned,
    contains,
    reads_memory,
    rewrite,
    statements,
    stored,
    touched,
    whole_arrays,
    with_expressions,
)
from kernelkit.passes.common.trees import every
from kernelkit.passes.transfers.residence import (
    Residence,
    State,
    conformed,
    fetched,
    met,
    only,
    written,
)

HOST, DEVICE = Space.HOST, Space.GLOBAL
Walked = tuple[Block, State]  # where control cannot be, the state is empty


def on_device(block: Block) -> set[str]:
    """The arrays that kernels use. One may be left with only its length, if its loads were dead."""
    launches = tuple(every(Launch, block))
    measured = (part.array for part in all_subexpressions(launches) if isinstance(part, Dim))
    arrays = (*touched(launches).values(), *measured)
    return {array.name for array in arrays if array.space is DEVICE}


def is_cpu_loop(stmt: Stmt) -> bool:
    """Such a loop is compiled for the CPU as a whole, and can make no copies."""
    return isinstance(stmt, For | While) and not contains(stmt.body, Launch)


@dataclass
class _Loop:
    goal: State  # at the top of every iteration, and after the last
    ends: list[State] = field(default_factory=list)


@dataclass
class Placer:
    tracked: frozenset[str]
    traded: frozenset[str]
    holders: dict[Array, Array]  # the input arrays that may be written, and their lasting names
    liveness: Liveness
    aliases: Aliases
    loops: list[_Loop] = field(default_factory=list)

    def fetch(self, state: State, arrays: Iterable[Array], space: Space, at: Stmt) -> Walked:
        return fetched(state, arrays, space, self.traded, at.span)

    def outputs(self, state: State) -> list[Array]:
        return [held if held in state else array for array, held in self.holders.items()]

    def _relevant(self, state: State, live: frozenset[str]) -> State:
        return only(state, live | {array.name for array in self.outputs(state)})

    def block(self, block: Block, state: State) -> Walked:
        placed: Block = ()
        for stmt in block:
            new, state = self._step(stmt, self._relevant(state, self.liveness.before[stmt.origin]))
            placed += new
        return placed, state

    def _step(self, stmt: Stmt, state: State) -> Walked:
        match stmt:
            case Launch():
                return self._using(stmt, state, DEVICE, on_device((stmt,)))
            case For() | While() if is_cpu_loop(stmt):
                return self._using(stmt, state, HOST, self._needed_on_host(stmt, state))
            case For() | While():
                return self._loop(stmt, state)
            case If():
                return self._branch(stmt, state)
            case Bind():
                return self._bind(stmt, state)
            case Break() | Continue():
                return (*self._rejoined(state, stmt), stmt), {}
        (*copies, _), after = self._using(stmt, state, HOST, self._needed_on_host(stmt, state))
        placed = (*copies, _reading_in_place(stmt, after))
        return placed, after if falls_through((stmt,)) else {}

    def _needed_on_host(self, stmt: Stmt, state: State) -> set[str]:
        arrays = [array for part in statements((stmt,)) for array in whole_arrays(part)]
        if contains((stmt,), Return):
            arrays += self.outputs(state)
        in_loop = {*touched((stmt,)), *assigned((stmt,))} if is_cpu_loop(stmt) else set()
        return in_loop | {array.name for array in arrays}

    def _using(self, stmt: Stmt, state: State, space: Space, used: Iterable[str]) -> Walked:
        """Run a statement on one side. What it writes goes stale on the other, under every name."""
        pairs = self.aliases.before[stmt.origin]
        changed = {partner for name in stored((stmt,)) for partner in partners(name, pairs)}
        copies, state = self.fetch(state, only(state, changed.union(used)), space, stmt)
        made = {
            part.array: Residence(is_blank=part is stmt and part.fill is None)
            for part in statements((stmt,))
            if isinstance(part, Alloc) and part.array.space is HOST
        }
        after = {**written(state, only(state, changed), space), **only(made, self.tracked)}
        return (*copies, stmt), after

    def _bind(self, bind: Bind, state: State) -> Walked:
        pairs = {t: s for t, s in zip(bind.targets, bind.sources, strict=True) if s in state}
        lonely = [source for source in pairs.values() if not state[source].has_twin]
        copies, state = self.fetch(state, lonely, DEVICE, bind)
        targets, sources = (tuple(a.at(DEVICE) for a in side) for side in (pairs, pairs.values()))
        in_step = (Bind(targets, sources, span=bind.span),) if pairs else ()
        return (*copies, bind, *in_step), {**state, **{t: state[s] for t, s in pairs.items()}}

    def _uploaded_early(self, stmt: Stmt, state: State) -> Walked:
        """Copy beforehand what kernels inside will need, unless the host writes it there."""
        outside = rewrite((stmt,), lambda part: () if isinstance(part, Launch) else (part,))
        early = family(on_device((stmt,)), (stmt,)) - family(stored(outside), (stmt,))
        return self.fetch(state, only(state, early), DEVICE, stmt)

    def _branch(self, branch: If, state: State) -> Walked:
        copies, state = ((), state) if branch.otherwise else self._uploaded_early(branch, state)
        sides = [self.block(side, state) for side in (branch.then, branch.otherwise)]
        goal = self._relevant(met(end for _, end in sides), self.liveness.after[branch.origin])
        then, otherwise = (s + conformed(end, goal, self.traded, branch.span) for s, end in sides)
        placed = replace(branch, then=then, otherwise=otherwise)
        return (*copies, _reading_in_place(placed, state)), goal

    def _loop(self, loop: For | While, state: State) -> Walked:
        """Weaken what holds at the top until the body keeps it true."""
        copies, state = self._uploaded_early(loop, state)
        live = self.liveness.before[loop.origin] | self.liveness.after[loop.origin]
        goal = state
        while True:
            self.loops.append(_Loop(goal))
            body, end = self.block(loop.body, {array: goal[array] for array in state})
            body += self._rejoined(end, loop)
            weaker = self._relevant(met([goal, *self.loops.pop().ends]), live)
            if weaker == goal:
                copies += conformed(state, goal, self.traded, loop.span)
                return (*copies, _reading_in_place(replace(loop, body=body), goal)), goal
            goal = weaker

    def _rejoined(self, state: State, at: Stmt) -> Block:
        self.loops[-1].ends.append(state)
        return conformed(state, self.loops[-1].goal, self.traded, at.span)


def _reading_in_place(stmt: Stmt, state: State) -> Stmt:
    """The host reads single elements straight from the device, rather than copy a whole array."""
    spaces = {array.name: DEVICE for array, at in state.items() if HOST not in at.current}
    return with_expressions(
        stmt, lambda expr: relocated(expr, spaces) if reads_memory(expr) else expr
    )
