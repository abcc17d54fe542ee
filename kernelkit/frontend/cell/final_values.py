"""Cut a program down to the work that its return value needs.

    for i in range(n):                      if n > 0:
        s = 0.0                                 for i in range(n - 1, n):
        for k in range(m):          ->              s = 0.0
            s += A[i, k]                            for k in range(m):
        out[i] = s                                      s += A[i, k]
    return s                                return s

A variable that every iteration assigns afresh needs only the last one. Checks are dropped too, so
the whole program must already have run without an error.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelkit.frontend.translate import Translation
from kernelkit.ir.aliases import family
from kernelkit.ir.arithmetic import is_entered, last
from kernelkit.ir.jumps import jumps_out, placeholders_for
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Bind,
    Block,
    Break,
    Continue,
    For,
    If,
    Load,
    Return,
    Stmt,
    Store,
    View,
    While,
)
from kernelkit.ir.program import Program
from kernelkit.ir.walk import (
    assigned,
    contains,
    copied,
    defined,
    expressions,
    mentioned,
    names_read,
    statements,
    stored,
    subexpressions,
    touched,
    whole_arrays,
)

Memory = frozenset[str]  # the elements of the arrays that go by these names
Needs = frozenset[str | Memory]
NOTHING: Needs = frozenset()


def only_result(translation: Translation) -> Translation:
    program = translation.program
    memories = _memories(program, translation.values)
    made = {stmt.array.name for stmt in statements(program.body) if isinstance(stmt, Alloc)}
    # A view of an input is right without its elements, which the whole program has written.
    returned = (a for stmt in program.body if isinstance(stmt, Return) for a in whole_arrays(stmt))
    needs: Needs = frozenset(memories[a.name] for a in returned if memories[a.name] & made)
    # A loop that is split in two leaves two copies of its statements, which need two origins.
    body = copied(_Cutter(memories).block(program.body, needs)[0])
    body = (*placeholders_for(body, given=translation.values), *body)
    return replace(translation, program=replace(program, body=body))


def _memories(program: Program, values: Mapping[str, Any]) -> dict[str, Memory]:
    overlaps = [
        Bind((one,), (other,))
        for one, other in itertools.combinations(program.input_arrays, 2)
        if np.may_share_memory(values[one.name], values[other.name])
    ]
    arrays = (name for name, each in mentioned(program.body).items() if isinstance(each, Array))
    return {name: family([name], (*overlaps, *program.body)) for name in arrays}


@dataclass(frozen=True)
class _Cutter:
    """Each method takes what is needed after some code, and gives what is needed before it."""

    memories: Mapping[str, Memory]
    at_jump: Needs = NOTHING

    def block(self, block: Block, needs: Needs) -> tuple[Block, Needs]:
        kept: Block = ()
        for stmt in reversed(block):
            if self._matters(stmt, needs):
                part, needs = self._statement(stmt, needs)
                kept = (*part, *kept)
        return kept, needs

    def _matters(self, stmt: Stmt, needs: Needs) -> bool:
        return any(jumps_out((stmt,))) or bool(self._writes((stmt,)) & needs)

    def _writes(self, block: Block) -> Needs:
        return frozenset([*assigned(block), *(self.memories[name] for name in stored(block))])

    def _reads(self, stmt: Stmt) -> Needs:
        parts = subexpressions(*expressions(stmt))
        loaded = [part.array for part in parts if isinstance(part, Load)]
        if isinstance(stmt, Alloc) and isinstance(stmt.fill, View):
            loaded.append(stmt.fill.array)
        return frozenset([*names_read(stmt), *(self.memories[array.name] for array in loaded)])

    def _statement(self, stmt: Stmt, needs: Needs) -> tuple[Block, Needs]:
        match stmt:
            case If(_, then, otherwise):
                (then, one), (otherwise, other) = (self.block(b, needs) for b in (then, otherwise))
                stmt, needs = replace(stmt, then=then, otherwise=otherwise), one | other
            case For() if (split := self._split(stmt, needs)) is not None:
                return split
            case While(condition, body) if self._repeats_itself(body, needs):
                return self._statement(If(condition, body, span=stmt.span), needs)
            case For() | While():
                return self._loop(stmt, needs)
            case Break() | Continue():
                needs = self.at_jump
            case Alloc(array):
                needs -= {array.name, frozenset([array.name])}
            case Assign() | Bind() | Store():
                needs -= {target.name for target in defined(stmt)}
        return (stmt,), needs | self._reads(stmt)

    def _loop(self, loop: For | While, needs: Needs) -> tuple[Block, Needs]:
        if not self._matters(loop, needs):
            return (), needs
        index = {loop.index.name} if isinstance(loop, For) else set()
        needs |= self._reads(loop)
        while True:
            body, before = replace(self, at_jump=needs).block(loop.body, needs)
            if before - index <= needs:
                return (replace(loop, body=body),), needs
            needs |= before - index

    def _repeats_itself(self, body: Block, needs: Needs) -> bool:
        """Whether each iteration gives the same values, as it does to an inner loop's index."""
        if any(jumps_out(body)):
            return False
        kept = copied(self.block(body, needs)[0])
        loaded = (self.memories[name] for name in touched(kept))
        is_fresh = self._writes(body).isdisjoint([*live_in(kept), *loaded])
        return is_fresh and not contains(kept, Alloc)

    def _split(self, loop: For, needs: Needs) -> tuple[Block, Needs] | None:
        """Split off the last iteration, if the others then have less to do."""
        varying = self._writes(loop.body) | {loop.index.name}
        if self._reads(loop) & varying or any(isinstance(j, Break) for j in jumps_out(loop.body)):
            return None
        final, before = replace(self, at_jump=needs).block(loop.body, needs)
        afresh = assigned(final).keys() - self._erratic(final, varying)
        afresh -= live_in(copied(final))
        if not afresh & needs:
            return None
        before -= {loop.index.name, *afresh, *(frozenset([name]) for name in afresh)}
        bounds, last_index = loop.range, last(loop.range)
        others, before = self._loop(replace(loop, range=replace(bounds, stop=last_index)), before)
        ending = replace(loop, range=replace(bounds, start=last_index), body=final)
        both = If(is_entered(bounds), (*others, ending), span=loop.span)
        return (both,), before | needs | self._reads(loop)

    def _erratic(self, block: Block, varying: Needs) -> set[str]:
        """The names that one iteration may assign and another not."""
        erratic: set[str] = set()
        sure: set[str] = set()
        for at, stmt in enumerate(block):
            sure |= _surely_assigned(stmt)
            match stmt:
                case If(_, then, otherwise) if not self._reads(stmt) & varying:
                    erratic |= self._erratic(then, varying) | self._erratic(otherwise, varying)
                case For(body=body) if not self._reads(stmt) & varying:
                    erratic |= self._erratic(body, varying)
                case _:
                    erratic |= assigned((stmt,)).keys()
            if any(jumps_out((stmt,))):
                erratic |= assigned(block[at:]).keys()
                break
        return erratic - sure


def _surely_assigned(stmt: Stmt) -> set[str]:
    if isinstance(stmt, If) and not any(jumps_out((stmt,))):
        then, otherwise = (
            set().union(*map(_surely_assigned, side)) for side in (stmt.then, stmt.otherwise)
        )
        return then & otherwise
    return {target.name for target in defined(stmt)}
