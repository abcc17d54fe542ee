"""Where each array's current contents are, and the copies that bring them somewhere else."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from kernelkit.errors import Span
from kernelkit.ir.arithmetic import shape_of
from kernelkit.ir.nodes import Alloc, Array, Block, Space, Stmt, Transfer


@dataclass(frozen=True)
class Residence:
    """What holds on every path to a point. The contents are always current somewhere."""

    current: frozenset[Space] = frozenset([Space.HOST])
    has_twin: bool = False  # there is an array on the device, current or not
    is_blank: bool = False  # nothing has been written yet, so there is nothing to copy

    def met(self, other: Residence) -> Residence:
        """Where two paths join: what both can reach with the fewest copies."""
        current = self.current & other.current or self.current
        return Residence(current, self.has_twin or other.has_twin, self.is_blank and other.is_blank)


State = Mapping[Array, Residence]


def met(states: Iterable[State]) -> State:
    joint: dict[Array, Residence] = {}
    for state in states:
        joint |= {array: joint.get(array, at).met(at) for array, at in state.items()}
    return joint


def only(state: State, names: Collection[str]) -> State:
    return {array: at for array, at in state.items() if array.name in names}


def written(state: State, arrays: Iterable[Array], space: Space) -> State:
    stale = {array for array in arrays if array in state}
    return {
        array: Residence(frozenset([space]), at.has_twin) if array in stale else at
        for array, at in state.items()
    }


def fetched(
    state: State, arrays: Iterable[Array], space: Space, shared: Collection[str], span: Span | None
) -> tuple[Block, State]:
    """Make arrays current in a space. A twin with several names must be refilled, not replaced."""
    copies: list[Stmt] = []
    after = dict(state)
    for array in arrays:
        if (at := after.get(array)) is None or space in at.current:
            continue
        if not at.is_blank:
            in_place = space is Space.GLOBAL and at.has_twin and array.name in shared
            copies.append(Transfer(array, space, in_place, span=span))
        elif not at.has_twin:
            copies.append(Alloc(array.at(space), shape_of(array), span=span))
        after[array] = replace(at, current=at.current | {space}, has_twin=True)
    return tuple(copies), after


def conformed(state: State, goal: State, shared: Collection[str], span: Span | None) -> Block:
    """The copies after which all that `goal` says is true."""
    copies: list[Stmt] = []
    for array, wanted in goal.items():
        lacks_twin = array in state and wanted.has_twin and not state[array].has_twin
        needs_twin = lacks_twin and (array.name in shared or wanted.is_blank)
        for space in (Space.HOST, Space.GLOBAL):
            if space in wanted.current or (space is Space.GLOBAL and needs_twin):
                more, state = fetched(state, [array], space, shared, span)
                copies += more
    return tuple(copies)
