"""Copy an array only when the other side is about to use it.

    for t in range(steps):                 copy u to the device
        copy u to the device       ->      for t in range(steps):
        launch step                            launch step
        copy u to the host                 copy u to the host

The pass removes the copies around each launch, and then walks through the host's code, knowing
where each array is current. Legal because every use is preceded by a copy if its side is stale.

When names trade arrays (`u, new = new, u`), their twins on the device trade in step. So two names
for one array are also two names for one twin, and a write through either reaches both.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kernelkit.errors import Refusal
from kernelkit.ir.aliases import Aliases, family, partners, written_inputs
from kernelkit.ir.jumps import falls_through
from kernelkit.ir.liveness import Liveness, live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Bind,
    Block,
    Break,
    Continue,
    For,
    If,
    Launch,
    Return,
    Space,
    Stmt,
    Transfer,
    While,
)
from kernelkit.ir.printing import listed
from kernelkit.ir.program import Program
from kernelkit.ir.walk import (
    assigned,
    contains,
    defined,
    reads_memory,
    relocated,
    rewrite,
    statements,
    stored,
    touched,
    whole_arrays,
    with_expressions,
)
from kernelkit.options import Options
from kernelkit.passes.common.trees import every
from kernelkit.passes.step import Rewrite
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


def place_transfers(program: Program, options: Options) -> Rewrite:
    if not contains(program.body, Launch):
        raise Refusal("nothing runs on the device")
    tracked = family(_on_device(program.body), program.body) - _untraceable(program.body)

    def without_copy(stmt: Stmt) -> Block:
        return () if isinstance(stmt, Transfer) and stmt.array.name in tracked else (stmt,)

    changed = tracked & written_inputs(program).keys()
    outputs = [array for array in program.input_arrays if array.name in changed]
    body, holders = _keeping_hold(rewrite(program.body, without_copy), outputs, Names.of(program))
    walk = _Walk(family(tracked, body), _traded(body), holders, Liveness.of(body), Aliases.of(body))
    start = {array: Residence() for array in program.input_arrays if array.name in tracked}
    placed, end = walk.block(body, start)
    placed += walk.fetch(end, walk.outputs(end), HOST, body[-1])[0]
    return Rewrite(replace(program, body=placed), _reason(placed))


def _on_device(block: Block) -> set[str]:
    launches = every(Launch, block)
    arrays = (array for launch in launches for array in touched(launch.body).values())
    return {array.name for array in arrays if array.space is DEVICE}


def _is_cpu_loop(stmt: Stmt) -> bool:
    """Such a loop is compiled for the CPU as a whole, and can make no copies."""
    return isinstance(stmt, For | While) and not contains(stmt.body, Launch)


def _traded(block: Block) -> frozenset[str]:
    binds = every(Bind, block)
    return frozenset(array.name for bind in binds for array in (*bind.targets, *bind.sources))


def _untraceable(block: Block) -> frozenset[str]:
    """Twins cannot trade in step inside a CPU loop, so these keep their copies at each launch."""
    loops = tuple(stmt for stmt in statements(block) if _is_cpu_loop(stmt))
    return family(assigned(loops).keys() & _traded(block), block)


def _keeping_hold(
    body: Block, outputs: list[Array], names: Names
) -> tuple[Block, dict[Array, Array]]:
    """The caller must get its arrays back, even if their names have moved on."""
    holders: dict[Array, Array] = {}
    for array in outputs:
        relatives = family([array.name], body)
        if array.name not in assigned(body):
            holders[array] = array
        elif _only_swap(relatives, body):  # one of them has it, so bring them all back
            holders |= {each: each for each in (replace(array, name=n) for n in sorted(relatives))}
        else:
            at = next(at for at, stmt in enumerate(body) if array.name in assigned((stmt,)))
            holders[array] = replace(array, name=names.fresh(f"{array.name}_given"))
            note = f"the caller's array, whatever {array.name} comes to mean"
            hold = Bind((holders[array],), (array,), span=body[at].span, note=note)
            body = (*body[:at], hold, *body[at:])
    return body, holders


def _only_swap(relatives: frozenset[str], body: Block) -> bool:
    """Whether these names, once each has an array, do nothing but exchange them."""
    start = next((at for at, stmt in enumerate(body) if _traded((stmt,)) & relatives), 0)
    made = [
        s.array.name for s in body[:start] if isinstance(s, Alloc) and s.array.name in relatives
    ]
    known = live_in(body) & relatives
    later = (stmt for stmt in statements(body) if {d.name for d in defined(stmt)} & relatives)
    swaps = [isinstance(stmt, Bind) and {*stmt.targets} == {*stmt.sources} for stmt in later]
    return sorted([*known, *made]) == sorted(relatives) and swaps.count(False) == len(made)


def _reason(body: Block) -> str:
    copies = list(every(Transfer, body))
    up, down = ({c.array.name: None for c in copies if c.to is to} for to in (DEVICE, HOST))
    loops = tuple(stmt for stmt in statements(body) if isinstance(stmt, For | While))
    repeated = {stmt.array.name: None for stmt in every(Transfer, loops)}
    ways = [
        f"{listed(names)} to the {to}" for names, to in ((up, "device"), (down, "host")) if names
    ]
    lines = [f"copies {'; '.join(ways) or 'no whole array'}"]
    if repeated:
        lines.append(f"The host needs {listed(repeated)} between launches, so a loop holds copies.")
    elif contains(loops, Launch):
        lines.append("The arrays stay on the device while the host's loop runs.")
    why = "An array is copied only when the other side is about to use it, and its copy is stale."
    return "\n".join([*lines, why])


@dataclass
class _Loop:
    goal: State  # at the top of every iteration, and after the last
    ends: list[State] = field(default_factory=list)


Walked = tuple[Block, State]  # where control cannot be, the state is empty


@dataclass
class _Walk:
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
                return self._using(stmt, state, DEVICE, touched(stmt.body))
            case For() | While() if _is_cpu_loop(stmt):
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
        in_loop = {*touched((stmt,)), *assigned((stmt,))} if _is_cpu_loop(stmt) else set()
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
        early = family(_on_device((stmt,)), (stmt,)) - family(stored(outside), (stmt,))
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
